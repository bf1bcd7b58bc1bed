"""Single-linkage groups of points, for strangers who keep appearing."""

from __future__ import annotations

import numpy as np

from pcacore._search.index import ExactIndex
from pcacore._types import Array

_LINKED_AT_ONCE = 128


def number_chains(points: Array, reach: float, min_size: int) -> Array:
    """Number the sets of at least `min_size` points that steps of `reach` join; others get -1."""
    from scipy.sparse import coo_array, csgraph

    index, n = ExactIndex(points), len(points)
    chains: Array = np.arange(n)
    # Frames of one face are all neighbours, so only a block's links are held at once.
    for start in range(0, n, _LINKED_AT_ONCE):
        block = slice(start, start + _LINKED_AT_ONCE)
        neighbours = index.within(points[block], reach)[1]
        ends = chains[block].repeat(np.diff(neighbours.offsets)), chains[neighbours.values]
        links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(n, n))
        chains = csgraph.connected_components(links, directed=False)[1][chains]
    large = np.bincount(chains) >= min_size
    return np.where(large, large.cumsum() - 1, -1)[chains]
