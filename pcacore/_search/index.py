"""The exact search index."""

from __future__ import annotations

import os
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from pcacore._checks import FLOAT32, FLOAT64, as_matrix, check_count, result_type
from pcacore._machine import require_memory
from pcacore._search.metrics import METRICS, largest_key
from pcacore._search.plan import run_batches
from pcacore._search.ragged import Ragged
from pcacore._search.store import Store
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pcacore._kernels.search import Batch


# One lock for each index. A child process starts without them, as their holders are not copied.
_adding: WeakKeyDictionary[ExactIndex, threading.Lock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_adding.clear)


class ExactIndex:
    """Nearest-neighbour and radius search with the answers of a float64 scan of every row.

    Ties go to the lowest index. Answers do not depend on the batch size, the threads or the
    instruction set. Any number of threads may search, also while one adds.

    Parameters
    ----------
    gallery : array-like of shape (n_rows, n_features)
        Finite values of any real dtype, at most 1e150 in magnitude. The index keeps its own
        copy, in that dtype. There may be no rows yet.
    metric : {"euclidean", "sqeuclidean", "cosine", "dot"}, default "euclidean"
        ``"cosine"`` is 1 minus the cosine. ``"dot"`` is the dot product, largest first.

    Attributes
    ----------
    gallery : ndarray of shape (n_rows, n_features)
        The rows so far, read-only. ``len(index)`` is their number.
    metric : str
    shape : tuple of int
    dtype : numpy.dtype

    Examples
    --------
    >>> index = ExactIndex([[0, 0], [3, 4], [6, 8]])
    >>> index.search([[3, 0]], k=2)
    (array([[3., 4.]]), array([[0, 1]]))
    """

    def __init__(self, gallery: ArrayLike, *, metric: str = "euclidean") -> None:
        if not isinstance(metric, str) or metric not in METRICS:
            raise ValueError(f"metric must be one of {METRICS}, not {metric!r}")
        rows = as_matrix(gallery, "gallery")
        if rows.shape[1] < 1:
            raise ValueError(f"gallery needs at least 1 column, but has shape {rows.shape}")
        self._store = Store.holding([rows], rows.dtype.newbyteorder("="), metric, "gallery")

    @property
    def gallery(self) -> Array:
        rows = self._store.rows
        rows.flags.writeable = False
        return rows

    @property
    def metric(self) -> str:
        return self._store.metric

    @property
    def shape(self) -> tuple[int, int]:
        return self._store.count, self._store.buffer.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._store.buffer.dtype

    def __len__(self) -> int:
        return self._store.count

    def __repr__(self) -> str:
        n, d = self.shape
        return f"ExactIndex(<{n} x {d} {self.dtype}>, metric={self.metric!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"gallery": self._store.rows, "metric": self.metric}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ExactIndex.__init__(self, state["gallery"], metric=state["metric"])

    def add(self, rows: ArrayLike) -> None:
        """Append rows, in time proportional to their number on average.

        Parameters
        ----------
        rows : array-like of shape (n_new, n_features)
            They get the next indices. If the gallery's dtype cannot hold a value (for a float
            dtype, to within its rounding), none is added.
        """
        array = self._matching(rows, "rows")
        with _adding.setdefault(self, threading.Lock()):
            try:
                self._store = self._store.with_rows(array, "rows")
            except ValueError:  # raised once all workers have finished
                raise
            except BaseException:
                # A worker may still be writing to the spare rows, so they are given up.
                self._store = replace(self._store, buffer=self._store.rows)
                raise

    def search(self, queries: ArrayLike | None, k: int) -> tuple[Array, Array]:
        """Find the `k` nearest rows to each query.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or None
            None asks for the neighbours of each gallery row, leaving out the row itself.
        k : int

        Returns
        -------
        distances : ndarray of shape (n_queries, k)
            Nearest first. float32 if the gallery and the queries are both float32 or float16, and
            otherwise float64.
        indices : ndarray of int64, of the same shape
        """
        store = self._store
        array = None if queries is None else self._matching(queries, "queries")
        count = store.count if array is None else len(array)
        k = _checked_k(k, store.count, array is None)
        size = 16 * k * (count + 3 * min(count, 16))  # the results, and a batch's lists
        require_memory(size, "this search", "Ask for fewer neighbours, or search in batches.")
        distances = np.empty((count, k), _distance_type(store, array))
        indices = np.empty((count, k), np.int64)

        def collect(start: int, stop: int, batch: Batch) -> None:
            _finish(batch, distances, indices, start * k)

        if count:
            run_batches(store, array, k, 0.0, collect)
        return distances, indices

    def within(self, queries: ArrayLike | None, radius: float) -> tuple[Ragged, Ragged]:
        """Find every row within `radius` of each query.

        Parameters
        ----------
        queries : array-like of shape (n_queries, n_features), or None
            None asks for the neighbours of each gallery row, leaving out the row itself.
        radius : float
            The largest distance, inclusive, in the metric's own units. For ``"dot"``, the
            smallest product.

        Returns
        -------
        distances, indices : sequence of ndarray
            One array for each query, nearest first, with the dtypes of `search`. They are views
            of the sequence's ``values``, from ``offsets[i]`` to ``offsets[i + 1]``.
        """
        store = self._store
        array = None if queries is None else self._matching(queries, "queries")
        limit = largest_key(radius, store.metric)
        count = store.count if array is None else len(array)
        require_memory(8 * count, "this search", "Search in batches.")
        dtype, offsets = _distance_type(store, array), np.zeros(count + 1, np.int64)
        pieces: dict[int, tuple[Array, Array]] = {}
        answered = found = 0

        def collect(start: int, stop: int, batch: Batch) -> None:
            nonlocal answered, found
            size = batch.count(offsets, start + 1)
            answered, found = answered + stop - start, found + size
            # The first queries tell, with room for doubt, what all of them will need: once in
            # pieces, and once joined.
            likely = 32 * found * max(1, count / answered / 4)
            require_memory(likely, "this radius", "Use a smaller one.")
            pieces[start] = np.empty(size, dtype), np.empty(size, np.int64)
            _finish(batch, *pieces[start], 0)

        if count:
            run_batches(store, array, 0, limit, collect)
        if len(pieces) == 1:
            distances, indices = pieces[0]
        else:
            in_order = [pieces[start] for start in sorted(pieces)]
            distances = np.concatenate([np.empty(0, dtype), *(piece[0] for piece in in_order)])
            indices = np.concatenate([np.empty(0, np.int64), *(piece[1] for piece in in_order)])
        offsets = np.add.accumulate(offsets)
        return Ragged(distances, offsets), Ragged(indices, offsets)

    def _matching(self, data: ArrayLike, name: str) -> Array:
        array, width = as_matrix(data, name), self._store.buffer.shape[1]
        if array.shape[1] != width:
            raise ValueError(f"{name} has {array.shape[1]} columns, but the gallery has {width}")
        return array


def _checked_k(k: Any, rows: int, own: bool) -> int:
    count = check_count(k, "k")
    if count > rows - own:
        others = f", so each has {max(rows - 1, 0)} others" if own else ""
        raise ValueError(f"k is {k}, but the gallery has only {rows} rows{others}")
    return count


def _distance_type(store: Store, queries: Array | None) -> np.dtype[Any]:
    single = queries is None or result_type(queries) is FLOAT32
    return result_type(store.buffer) if single else FLOAT64


def _finish(batch: Batch, distances: Array, indices: Array, first: int) -> None:
    if not batch.finish(distances, indices, first):
        raise ValueError("a distance is too large for float32; use a float64 gallery")
