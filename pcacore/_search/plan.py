"""Spreading a search over threads: by queries, or by gallery rows when queries are few."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import log2
from typing import TYPE_CHECKING

from pcacore import _pool
from pcacore._machine import memory_bytes
from pcacore._search.metrics import explain_refusal
from pcacore._search.store import Store
from pcacore._types import Array

if TYPE_CHECKING:
    from pcacore._kernels.search import Batch, Tree

# A batch shares each panel of the gallery, and keeps its own data in the second-level cache.
_BATCH_BYTES, _LONGEST_BATCH, _SHORTEST_SHARED_BATCH = 2**19, 256, 32
_PANEL_UNIT, _ENTRY_BYTES = 48, 24
# A tree beats the screen from about this many rows, times 4 for each dimension.
_TREE_ROWS = 2


def run_batches(
    store: Store,
    queries: Array | None,
    k: int,
    limit: float,
    collect: Callable[[int, int, Batch], object],
) -> None:
    """Search with each batch of queries, and call ``collect(start, stop, batch)`` on it."""
    own, width = queries is None, store.buffer.shape[1]
    rows = store.rows if queries is None else queries
    pair_cost = 4 + width / 3
    tree = _tree_for(store, len(rows), pair_cost)
    covered = tree.rows if tree else 0
    kept = k or 10
    ranking_cost = kept * (600 + 8 * width + 400 * log2(1 + store.count / kept))
    query_cost = (store.count - covered) * pair_cost + ranking_cost + 40 * width

    # A tile does the work of four queries, however few it has.
    cost = max(len(rows), 4) * query_cost
    is_small = cost < 2 * _pool.SMALLEST_TASK
    threads = 1 if is_small else min(_pool.thread_count(), int(cost / _pool.SMALLEST_TASK))
    room = memory_bytes() // _ENTRY_BYTES // (1 + threads)

    def open_batch(start: int, stop: int) -> Batch:
        batch: Batch = store.kernels.Batch(store.gallery, rows, start, stop, k, limit, own, room)
        if batch.refused >= 0:
            explain_refusal(rows, batch.refused, "queries")
        if tree:
            batch.descend(tree)
        return batch

    if is_small:
        batch = open_batch(0, len(rows))
        batch.scan(covered, store.count)
        collect(0, len(rows), batch)
        return

    def scan(batch: Batch, size: int, first: int, last: int) -> Iterator[None]:
        # Steps allow for a screen that prunes nothing.
        for start, stop in _pool.steps(first, last, size * pair_cost * 6, _PANEL_UNIT):
            batch.scan(start, stop)
            yield

    def search(start: int, stop: int) -> Iterator[None]:
        batch = open_batch(start, stop)
        yield from scan(batch, stop - start, covered, store.count)
        collect(start, stop, batch)

    longest = min(_LONGEST_BATCH, max(16, _BATCH_BYTES // (2 * width + _ENTRY_BYTES * k)))
    if tree or len(rows) >= _SHORTEST_SHARED_BATCH * threads or store.count < 64 * k * threads:
        rounds = -(-len(rows) // (longest * threads))
        _pool.run([search(*piece) for piece in _pool.split(0, len(rows), rounds * threads, 8)])
        return
    for start, stop in _pool.split(0, len(rows), -(-len(rows) // longest)):
        parts = _pool.split(0, store.count, threads, _PANEL_UNIT)
        batches = [open_batch(start, stop) for _ in parts]
        _pool.run([scan(b, stop - start, *part) for b, part in zip(batches, parts, strict=True)])
        for other in batches[1:]:
            batches[0].absorb(other)
        collect(start, stop, batches[0])


def _tree_for(store: Store, queries: int, pair_cost: float) -> Tree | None:
    """Return the store's tree, built anew once scans of rows outside it have cost as much.

    The first tree costs little more than the index did, so a second search is reason enough.
    """
    width = store.buffer.shape[1]
    if width > store.kernels.WIDEST_TREE or store.metric == "dot":
        return None
    paid = max(queries, 8)  # a scan takes about as long for fewer
    if store.count * paid < queries * _TREE_ROWS * 4**width:
        return None
    is_reused = store.scanned and not store.tree
    store.scanned += paid * pair_cost * (store.count - (store.tree.rows if store.tree else 0))
    if is_reused or store.scanned > store.count * (800 + 150 * width):
        store.tree, store.scanned = store.kernels.Tree(store.gallery), 0.0
    return store.tree
