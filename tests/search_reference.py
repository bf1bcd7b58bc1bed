"""The naive twin of `ExactIndex`: a scan of every row in NumPy, right to the last bit."""

from unittest.mock import patch

import numpy as np
from numpy.testing import assert_array_equal

from pcacore._search import plan

METRICS = ["euclidean", "sqeuclidean", "cosine", "dot"]


def ordered_sum(terms):
    """Add term i to partial sum i % 8, and then the eight partial sums in order."""
    partial = [0.0] * 8
    for i, term in enumerate(terms):
        partial[i % 8] = partial[i % 8] + term
    total = partial[0]
    for value in partial[1:]:
        total = total + value
    return total


def unit_rows(rows):
    """Normalise by way of a power of two, which keeps the squares in range."""
    power = np.ldexp(1.0, -np.frexp(np.abs(rows).max(axis=1))[1])
    factor = 1 / np.sqrt(ordered_sum(np.square(rows.T * power)))
    return rows * (power * factor)[:, None]


def is_single(array):
    return array.dtype.kind == "f" and array.dtype.itemsize <= 4


def by_every_way(index, ask):
    """Yield answers by the way that the index picks, and then by each way that it could."""
    yield ask()
    store = index._store
    ways = [(None, None)]
    if len(index):
        ways.append((None, store.codes or store.encode()))
    if len(index) and index.shape[1] <= 8 and index.metric != "dot":
        ways.append((store.tree or store.kernels.Tree(store.gallery), None))
    for way in ways:
        with patch.object(plan, "choose", return_value=(*way, 16 * index.gallery.size)):
            yield ask()


class Scan:
    """Every row in order for each query. Without queries, each row's neighbours but itself."""

    def __init__(self, gallery, queries, metric="euclidean"):
        self.gallery, self.queries, self.metric = gallery, queries, metric
        asked = gallery if queries is None else queries
        self.dtype = np.float32 if is_single(gallery) and is_single(asked) else np.float64

        X, Q = gallery.astype(np.float64), asked.astype(np.float64)
        if metric == "cosine":
            X, Q = unit_rows(X), unit_rows(Q)
        columns = zip(Q.T[:, :, None], X.T.copy(), strict=True)
        sums = ordered_sum(q * x if metric == "dot" else np.square(q - x) for q, x in columns)

        order = np.argsort(-sums if metric == "dot" else sums, axis=1, kind="stable")
        if queries is None:
            order = order[order != np.arange(len(X))[:, None]].reshape(len(X), len(X) - 1)
        sums = np.take_along_axis(sums, order, axis=1)
        if metric == "euclidean":
            sums = np.sqrt(sums)
        self.distances = np.minimum(sums / 2, 2) if metric == "cosine" else sums
        self.indices = order.astype(np.int64)

    def check_search(self, index, k, part=slice(None)):
        """Assert that `index` agrees on the k nearest, for the queries in `part`."""
        queries = None if self.queries is None else self.queries[part]
        for found in by_every_way(index, lambda: index.search(queries, k)):
            self._compare(*found, np.s_[part, :k])

    def check_within(self, index, radius):
        """Assert that `index` agrees on the rows in reach."""
        inside = self.distances >= radius if self.metric == "dot" else self.distances <= radius
        for distances, indices in by_every_way(index, lambda: index.within(self.queries, radius)):
            assert_array_equal([len(found) for found in distances], inside.sum(axis=1))
            assert_array_equal(indices.offsets, distances.offsets)
            self._compare(distances.values, indices.values, inside)

    def radius_at(self, query, rank):
        """A radius that just reaches a neighbour, and its float32 distance if that is reported."""
        exact = self.distances[query, rank]
        both = float(exact), float(self.dtype(exact))
        return min(both) if self.metric == "dot" else max(both)

    def _compare(self, distances, indices, where):
        assert_array_equal(indices, self.indices[where], strict=True)
        assert_array_equal(distances, self.distances[where].astype(self.dtype), strict=True)
