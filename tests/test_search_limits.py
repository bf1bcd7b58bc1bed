"""The edges of search: interrupted adds, memory, boundary radii, and ties in the tree."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import ExactIndex, TooLargeError
from pcacore._search import plan, store


def test_an_interrupted_add_gives_up_the_rows_it_may_still_be_writing(rng, monkeypatch):
    index = ExactIndex(rng.standard_normal((100, 3)))
    index.add(np.zeros((1, 3)))
    spare = index._store.buffer

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store.Store, "_fill", interrupt)
        index.add(np.ones((5, 3)))
    index.add(np.full((5, 3), 2.0))
    spare[101:] = 1  # the abandoned worker, finishing late
    assert_array_equal(index.gallery[101:], 2)


def test_a_radius_that_takes_in_too_much_stops_growing(rng, monkeypatch):
    index = ExactIndex(rng.standard_normal((5000, 9)))
    monkeypatch.setattr(plan, "memory_bytes", lambda: 100_000)
    with pytest.raises(TooLargeError, match="radius"):
        index.within(index.gallery[:50], 100)


def test_opposite_vectors_are_at_cosine_distance_two(rng):
    rows = rng.standard_normal((300, 3))
    index = ExactIndex(rows, metric="cosine")
    assert index.search(-rows, 300)[0].max() == 2
    assert {len(found) for found in index.within(-rows, 2)[1]} == {300}


def test_a_float32_radius_admits_no_larger_distance():
    index = ExactIndex(np.float32([[1 + 2**-23]]))
    assert index.within(np.float32([[-(2**-24)]]), np.float32(1 + 2**-23))[1][0].size == 0


def test_the_tree_breaks_ties_by_index(rng):
    index = ExactIndex(rng.random((20000, 2)))
    _, indices = index.search(np.full((500, 2), 1e20), 3)
    assert index._store.tree is not None
    assert_array_equal(indices, np.tile([0, 1, 2], (500, 1)))
