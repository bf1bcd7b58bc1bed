"""The thread pool: how it cuts work, where that runs, and what happens when it fails."""

import threading
import time
from itertools import count, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcacore import _pool, threads

COSTLY = 4 * _pool.SMALLEST_TASK
PATIENCE = 30  # seconds; only a failing test waits this long

counts = st.integers(1, 300)
costs = st.sampled_from([1.0, 1e5, COSTLY, 1e9])
units = st.sampled_from([1, 8, 48])
thread_counts = st.integers(1, 8)


def assert_partition(pieces, start, stop, unit):
    ends = [start] + [end for _, end in pieces]
    assert pieces == list(pairwise(ends))
    assert ends[-1] == stop
    assert all(first < last and (first - start) % unit == 0 for first, last in pieces)


def run_on_each_thread(n, action):
    """Call `action` from n threads of the pool at once."""
    barrier = threading.Barrier(n, timeout=PATIENCE)

    def task():
        barrier.wait()
        yield action()

    with threads(n):
        _pool.run([task() for _ in range(n)])


@given(st.integers(0, 100), counts, st.floats(0, 400), units)
def test_split_is_an_even_partition(start, length, parts, unit):
    pieces = _pool.split(start, start + length, parts, unit)
    assert_partition(pieces, start, start + length, unit)
    assert len(pieces) == max(1, min(int(parts), len(range(0, length, unit))))
    assert np.ptp([len(range(*piece, unit)) for piece in pieces]) <= 1


@given(counts, costs, units, st.none() | counts, thread_counts)
def test_map_ranges_covers_everything_once_and_in_order(length, cost, unit, longest, n):
    calls = []

    def work(*piece):
        calls.append(piece)
        return piece

    with threads(n):
        pieces = _pool.map_ranges(work, length, cost, unit, longest)
    assert_partition(pieces, 0, length, unit)
    assert sorted(calls) == pieces
    if longest:
        assert max(stop - start for start, stop in pieces) <= longest + 2 * unit


@given(counts, costs, units, thread_counts)
def test_sum_ranges_adds_everything_once(length, cost, unit, n):
    calls = []

    def add(start, stop, total):
        calls.append((start, stop))
        total[start:stop] += 1

    with threads(n):
        total = _pool.sum_ranges(add, length, cost, (length,), unit)
    assert_partition(sorted(calls), 0, length, unit)
    assert total.tolist() == [1] * length


@pytest.mark.parametrize("n", [2, 5])
def test_sums_repeat_bit_for_bit_whatever_the_timing(rng, n):
    terms = rng.standard_normal((200, 50)) * 10 ** rng.uniform(-8, 8, (200, 50))

    def total_with(delays):
        def add(start, stop, total):
            time.sleep(delays[start])
            total += terms[start:stop].sum(axis=0)

        with threads(n):
            return _pool.sum_ranges(add, 200, COSTLY, (50,)).tobytes()

    assert len({total_with(rng.uniform(0, 1e-3, 200)) for _ in range(5)}) == 1


def where(start, stop):
    time.sleep(1e-3)  # long enough for any invited worker to join in
    return threading.get_ident()


def test_a_small_job_is_one_call_on_the_calling_thread():
    with threads(4):
        assert _pool.map_ranges(where, 1000, 1.0) == [threading.get_ident()]


@pytest.mark.parametrize("n", [1, 2, 3])
def test_idle_workers_beyond_the_limit_stay_out(n):
    run_on_each_thread(6, lambda: None)
    with threads(n):
        assert len(set(_pool.map_ranges(where, 100, COSTLY))) <= n


def test_nested_jobs_stay_on_their_thread():
    places = {}

    def nested():
        places[threading.get_ident()] = set(_pool.map_ranges(where, 100, COSTLY))

    run_on_each_thread(6, lambda: None)
    run_on_each_thread(3, nested)
    assert len(places) == 3
    assert threading.get_ident() in places
    assert all(inner == {outer} for outer, inner in places.items())


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_reaches_the_caller_and_the_pool_survives(error, in_caller):
    caller, limit = threading.get_ident(), _pool.thread_count()

    def fail():
        if (threading.get_ident() == caller) == in_caller:
            raise error("from a task")

    with pytest.raises(error, match="from a task"):
        run_on_each_thread(2, fail)
    assert _pool.thread_count() == limit
    survivors = set()
    run_on_each_thread(2, lambda: survivors.add(threading.get_ident()))
    assert len(survivors) == 2


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_stops_the_other_tasks(in_caller):
    caller, barrier = threading.get_ident(), threading.Barrier(2, timeout=PATIENCE)
    deadline, started, steps = time.monotonic() + PATIENCE, count(), []

    def task():
        next(started)
        barrier.wait()
        if (threading.get_ident() == caller) == in_caller:
            raise KeyError
        while time.monotonic() < deadline:
            steps.append(None)
            yield time.sleep(1e-3)

    with threads(2), pytest.raises(KeyError):
        _pool.run([task() for _ in range(6)])
    taken = len(steps)
    time.sleep(0.03)
    assert len(steps) <= taken + 1
    assert time.monotonic() < deadline
    assert next(started) == 2


def test_the_caller_does_everything_when_no_thread_can_start(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(_pool, "_workers", _pool._Workers())
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with threads(4):
        assert set(_pool.map_ranges(where, 8, COSTLY)) == {threading.get_ident()}
