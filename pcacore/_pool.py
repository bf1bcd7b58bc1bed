"""A lazy, fork-safe thread pool for kernels that release the GIL.

The caller works too, so a job finishes even while other callers keep the workers busy. Work is
cut into short steps, between which Ctrl-C is heard. Cuts depend only on the job and the thread
count, never on timing, so results repeat bit for bit.

Costs, here and throughout, are counted in float64 multiply-adds at a kernel's full speed.
"""

import operator
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from queue import SimpleQueue
from typing import Generic, TypeVar

import numpy as np

from pcacore._kernels.bell import Bell
from pcacore._machine import usable_cpus
from pcacore._types import Doubles

# Handing a task to a worker takes about as long as this much work.
SMALLEST_TASK = 1.5e6
_LONGEST_STEP = 5e8
# More tasks than threads lets the others make up for one that the system has paused. That is only
# worth it for tasks this many times the smallest.
TASKS_PER_THREAD, _SPARE_TASK = 4, 4

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_limit: ContextVar[int | None] = ContextVar("pcacore_threads", default=None)


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Set how many threads pcacore's kernels use, for calls made by this thread.

    The default is the number of CPUs that the process may use, or ``OMP_NUM_THREADS`` if that
    is smaller. NumPy's and SciPy's BLAS keep their own settings.

    Parameters
    ----------
    n : int
        The number of threads, the caller included.

    Examples
    --------
    >>> with threads(1):
    ...     pass
    """
    if operator.index(n) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {n}")
    token = _limit.set(int(n))
    try:
        yield
    finally:
        _limit.reset(token)


def thread_count() -> int:
    return _limit.get() or usable_cpus()


class _Mailbox(Generic[_Item]):
    """A queue whose readers stay awake for a moment before they sleep."""

    def __init__(self) -> None:
        self._items: SimpleQueue[_Item] = SimpleQueue()
        self._bell = Bell()

    def put(self, item: _Item) -> None:
        self._items.put(item)
        self._bell.ring()

    def get(self) -> _Item:
        if self._items.empty():
            self._bell.listen()
        return self._items.get()


class _Job:
    """Tasks that any thread may claim. A task is an iterator that does one step per item."""

    def __init__(self, tasks: Sequence[Iterator[object]]) -> None:
        self.unclaimed = list(reversed(tasks))
        self.outcomes: _Mailbox[BaseException | None] = _Mailbox()
        self.abandoned = False

    def work(self) -> None:
        while not self.abandoned:
            try:
                task = self.unclaimed.pop()
            except IndexError:
                return
            for _ in task:
                if self.abandoned:
                    return
            self.outcomes.put(None)


class _Workers:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._jobs: _Mailbox[_Job] = _Mailbox()
        self._lock = threading.Lock()
        self._started = 0

    def invite(self, job: _Job, count: int) -> None:
        with self._lock:
            while self._started < count:
                try:
                    threading.Thread(target=self._serve, name="pcacore", daemon=True).start()
                except RuntimeError:  # out of threads, or shutting down: the caller does it all
                    break
                self._started += 1
        for _ in range(min(count, self._started)):
            self._jobs.put(job)

    def _serve(self) -> None:
        _limit.set(1)
        while True:
            job = self._jobs.get()
            try:
                job.work()
            except BaseException as error:
                job.abandoned = True
                job.outcomes.put(error)
            del job


_workers = _Workers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.reset)


def run(tasks: Sequence[Iterator[object]]) -> None:
    """Run every task to its end. Jobs started from inside a task stay on its thread."""
    job = _Job(tasks)
    helpers = min(thread_count(), len(tasks)) - 1
    token = _limit.set(1)
    try:
        _workers.invite(job, helpers)
        job.work()
        for _ in tasks:
            if (error := job.outcomes.get()) is not None:
                raise error
    finally:
        job.abandoned = True
        _limit.reset(token)


def split(start: int, stop: int, parts: float, unit: int = 1) -> list[tuple[int, int]]:
    """Cut a range into at most `parts` even pieces whose inner ends are multiples of `unit`."""
    units = -(-(stop - start) // unit)
    count = max(1, min(int(parts), units))
    ends = [min(start + units * i // count * unit, stop) for i in range(count + 1)]
    return list(pairwise(ends))


def steps(start: int, stop: int, item_cost: float, unit: int = 1) -> list[tuple[int, int]]:
    """Cut a range into pieces that each take a few hundredths of a second at most."""
    return split(start, stop, 1 + (stop - start) * item_cost / _LONGEST_STEP, unit)


def most_inline() -> float:
    """The cost up to which a job is not worth sharing, however many threads there are."""
    return 2 * SMALLEST_TASK


def task_count(cost: float, most_each: int = TASKS_PER_THREAD) -> int:
    """How many tasks to cut a job into: as many for each of the threads that it can keep busy."""
    if cost < most_inline() or (threads := min(thread_count(), int(cost / SMALLEST_TASK))) == 1:
        return 1
    return threads * max(1, min(int(cost / threads / (_SPARE_TASK * SMALLEST_TASK)), most_each))


def is_inline(cost: float) -> bool:
    """Whether a job is best done in one piece, by the caller."""
    return cost < _LONGEST_STEP and task_count(cost) == 1


def map_ranges(
    work: Callable[[int, int], _Result],
    count: int,
    item_cost: float,
    unit: int = 1,
    longest: int | None = None,
) -> list[_Result]:
    """Return ``work(start, stop)`` for consecutive pieces of ``range(count)``.

    No piece is much longer than `longest`, for work that needs memory in proportion.
    """
    cost = count * item_cost
    parts = max(task_count(cost), cost / _LONGEST_STEP, 1 + count // longest if longest else 1)
    if parts < 2:
        return [work(0, count)]
    pieces = split(0, count, parts, unit)
    results: dict[int, _Result] = {}

    def task(start: int, stop: int) -> Iterator[None]:
        results[start] = work(start, stop)
        yield

    run([task(*piece) for piece in pieces])
    return [results[start] for start, _ in pieces]


def sum_ranges(
    add: Callable[[int, int, Doubles], object],
    count: int,
    item_cost: float,
    shape: tuple[int, ...],
    unit: int = 1,
) -> Doubles:
    """Return the total that ``add(start, stop, total)`` builds over ``range(count)``."""
    total = np.zeros(shape)
    cost = count * item_cost
    if is_inline(cost):
        add(0, count, total)
        return total
    # Each task has a total of its own, which must be cheap beside its work and small in memory.
    parts = task_count(cost, TASKS_PER_THREAD if total.nbytes < 2**19 else 1)
    pieces = split(0, count, min(parts, max(2, cost / (400 * total.size))), unit)
    totals = [total] + [np.zeros(shape) for _ in pieces[1:]]

    def task(piece: tuple[int, int], own: Doubles) -> Iterator[object]:
        for start, stop in steps(*piece, item_cost, unit):
            yield add(start, stop, own)

    run([task(piece, own) for piece, own in zip(pieces, totals, strict=True)])
    for own in totals[1:]:
        total += own
    return total
