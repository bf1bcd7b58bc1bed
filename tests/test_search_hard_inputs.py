"""Searches that other libraries get wrong. Outliers and clusters are in test_search_paths."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import ExactIndex
from search_reference import METRICS, Scan


def test_float32_far_from_the_origin_at_any_batch_size(rng):
    rows = (rng.standard_normal((4500, 32)) + 1e3).astype(np.float32)
    scan = Scan(rows[:500], rows[500:])
    index = ExactIndex(scan.gallery)
    for batch in (4000, 3999, 20, 1):
        scan.check_search(index, 3, slice(batch))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_query_in_the_gallery_is_at_zero(isa, rng, metric, dtype):
    gallery = (rng.standard_normal((300, 50)) + 7).astype(dtype)
    distances, indices = ExactIndex(gallery, metric=metric).search(gallery, 1)
    assert_array_equal(distances, 0)
    assert_array_equal(indices[:, 0], np.arange(300))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8, np.int64])
def test_ties_on_a_grid_go_to_the_lowest_index(isa, dtype):
    grid = np.indices((3, 3), dtype).reshape(2, 9).T
    index = ExactIndex(grid, metric="sqeuclidean")
    for k in range(1, 10):
        distances, indices = index.search(grid[[4]], k)
        assert indices[0].tolist() == [4, 1, 3, 5, 7, 0, 2, 6, 8][:k]
        assert distances[0].tolist() == [0, 1, 1, 1, 1, 2, 2, 2, 2][:k]


def test_own_neighbours_keep_a_duplicate_and_drop_the_row(isa):
    _, indices = ExactIndex(np.ones((4, 3))).search(None, 2)
    assert indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("factor", [1e-100, 1e3, 1e17, 1e100])
def test_queries_and_added_rows_out_of_range(isa, rng, metric, factor):
    rows = rng.standard_normal((1100, 12))
    rows[1000:] *= factor
    queries = rng.standard_normal((12, 12))
    queries[::2] *= factor
    index = ExactIndex(rows[:1000], metric=metric)
    Scan(rows[:1000], queries, metric).check_search(index, 5)
    index.add(rows[1000:])
    Scan(rows, queries, metric).check_search(index, 5)


@pytest.mark.parametrize("scale", [1e-42, 1e-24, 1e30])
def test_float32_whose_squares_leave_its_range(isa, rng, scale):
    rows = (scale * rng.standard_normal((510, 9))).astype(np.float32)
    Scan(rows[:500], rows[500:]).check_search(ExactIndex(rows[:500]), 4)


def test_gallery_in_order_of_falling_distance(isa, rng):
    gallery = np.linspace(100, 1, 3000)[:, None] * np.ones(10)
    Scan(gallery, rng.standard_normal((7, 10))).check_search(ExactIndex(gallery), 10)
