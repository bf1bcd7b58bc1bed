"""Choosing a way to search, and spreading it over threads: by queries, or else by gallery rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from pcacore import _pool
from pcacore._machine import memory_bytes
from pcacore._search.metrics import explain_refusal
from pcacore._search.store import Store
from pcacore._types import Array

if TYPE_CHECKING:
    from pcacore._kernels.search import Batch, Codes, Tree

# A batch shares each pass over the gallery, so it may take more memory for a larger one.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 2**20, 2**22
_LONGEST_BATCH, _SHORTEST_SHARED_BATCH = 512, 32
_PANEL_UNIT = 48
_ROWS_IN_RADIUS = 30  # a guess, for sizing batches
_ENTRY_BYTES = 40  # in a list, and while it is sorted
_PER_CYCLE = 8  # of the pool's units of cost


def choose(store: Store, queries: Array, k: int) -> tuple[Tree | None, Codes | None, float]:
    """Return the tree or the codes to search with, if either is faster, and the cycles it takes.

    They are built once that is sure to pay, or the index is searched again and so likely kept.
    Rows added after a tree are scanned, until that has cost as much as a new tree.
    """
    direct, screen, descent, encoding, growing = store.kernels.costs(
        store.gallery, len(queries), queries.itemsize, k
    )
    is_kept, store.searched = store.searched, True
    if not is_kept:
        screen, descent = screen + encoding, descent + growing
    if descent < direct and descent < screen:
        tree = store.tree
        outside = direct * (1 - tree.rows / store.count) if tree else 0
        store.outside_tree += outside
        if not tree or store.outside_tree > growing:
            tree, outside = store.kernels.Tree(store.gallery), 0
            store.tree, store.outside_tree = tree, 0
        return tree, None, descent + outside
    if screen < direct:
        return None, store.codes or store.encode(), screen
    return None, None, direct


def run_batches(
    store: Store,
    queries: Array | None,
    k: int,
    limit: float,
    collect: Callable[[int, int, Batch], object],
) -> None:
    """Search with each batch of queries, and call ``collect(start, stop, batch)`` on it."""
    own, rows = queries is None, store.rows if queries is None else queries
    count, width = rows.shape
    tree, codes, cycles = choose(store, rows, k)
    covered = tree.rows if tree else 0
    kept = k or _ROWS_IN_RADIUS
    cycles += count * (100 + width + 20 * kept)  # reading queries, and sorting what they find
    tasks = _PER_CYCLE * cycles / _pool.SMALLEST_TASK
    threads = 1 if tasks < 2 else min(_pool.thread_count(), int(tasks))
    room = memory_bytes() // _ENTRY_BYTES // (1 + threads)

    def open_batch(start: int, stop: int) -> Batch:
        batch: Batch = store.kernels.Batch(
            store.gallery, codes, rows, start, stop, k, limit, own, room
        )
        if batch.refused >= 0:
            explain_refusal(rows, batch.refused, "queries")
        if tree:
            batch.descend(tree)
        return batch

    if tasks < 2 and count <= _LONGEST_BATCH:
        batch = open_batch(0, count)
        batch.scan(covered, store.count)
        collect(0, count, batch)
        return

    def scan(batch: Batch, size: int, first: int, last: int) -> Iterator[None]:
        # Steps allow for a screen that prunes nothing.
        for start, stop in _pool.steps(first, last, size * (16 + width), _PANEL_UNIT):
            batch.scan(start, stop)
            yield

    def search(start: int, stop: int) -> Iterator[None]:
        batch = open_batch(start, stop)
        yield from scan(batch, stop - start, covered, store.count)
        collect(start, stop, batch)

    size = min(max(8 * store.count * width, _LEAST_BATCH_BYTES), _MOST_BATCH_BYTES)
    longest = min(_LONGEST_BATCH, max(16, size // (10 * width + 48 * kept)))
    if tree or count >= _SHORTEST_SHARED_BATCH * threads or store.count < 64 * max(k, 8) * threads:
        rounds = -(-count // (longest * threads))
        _pool.run([search(*piece) for piece in _pool.split(0, count, rounds * threads, 8)])
        return
    for start, stop in _pool.split(0, count, -(-count // longest)):
        parts = _pool.split(0, store.count, threads, _PANEL_UNIT)
        batches = [open_batch(start, stop) for _ in parts]
        _pool.run([scan(b, stop - start, *part) for b, part in zip(batches, parts, strict=True)])
        for other in batches[1:]:
            batches[0].absorb(other)
        collect(start, stop, batches[0])
