"""Galleries large enough to reach the screens, the threads and the tree."""

from functools import lru_cache

import numpy as np
import pytest

import pcacore
from pcacore import ExactIndex
from search_reference import METRICS, Scan, by_every_way


def clusters(rng, n, d):
    centres = 1e4 * rng.standard_normal((4, d))
    return centres[rng.integers(4, size=n)] + 1e-2 * rng.standard_normal((n, d))


def with_outlier(rng, n, d):
    rows = rng.standard_normal((n, d))
    rows[n // 3] = 1e12
    return rows


CLOUDS = {
    "round": lambda rng, n, d: rng.standard_normal((n, d), np.float32),
    "far from the origin": lambda rng, n, d: rng.standard_normal((n, d)) + 1e9,
    "bytes": lambda rng, n, d: rng.integers(1, 256, (n, d), np.uint8),
    "signed bytes": lambda rng, n, d: rng.choice(np.int8([-128, -1, 127]), (n, d)),
    "grid": lambda rng, n, d: rng.integers(1, 6, (n, d)).astype(np.float32),
    "one point": lambda rng, n, d: np.full((n, d), 0.1),
    "tight clusters far apart": clusters,
    "one huge outlier": with_outlier,
}


@lru_cache(maxsize=24)  # each instruction set comes back to the same scans
def scan_of(cloud, n, m, d, metric="euclidean"):
    rows = CLOUDS[cloud](np.random.default_rng([n, d]), n + m, d)
    return Scan(rows[:n], rows[n:], metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("cloud", CLOUDS)
def test_thousands_of_rows(isa, cloud, metric):
    scan = scan_of(cloud, 6007, 29, 19, metric)
    index = ExactIndex(scan.gallery, metric=metric)
    for k in (1, 10, 300):
        scan.check_search(index, k)
    scan.check_within(index, scan.radius_at(0, 20))


@pytest.mark.parametrize("cloud", ["round", "grid", "bytes", "tight clusters far apart"])
@pytest.mark.parametrize(("n", "m"), [(60001, 2), (2003, 301)], ids=["few queries", "many"])
def test_threads_share_the_gallery_or_the_queries(cloud, n, m):
    scan = scan_of(cloud, n, m, 24)
    for threads in (1, 2, 5):
        with pcacore.threads(threads):
            index = ExactIndex(scan.gallery)
            scan.check_search(index, 17)
            scan.check_search(index, 17, slice(1))
            scan.check_within(index, scan.radius_at(0, 20))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("cloud", ["round", "grid", "tight clusters far apart"])
def test_tree_in_few_dimensions_with_rows_added_beside_it(cloud, metric):
    rows = CLOUDS[cloud](np.random.default_rng(0), 2600, 2)
    queries = rows[-100:]
    index = ExactIndex(rows[:2100], metric=metric)
    index.search(rows[:2000], 1)  # enough queries to earn a tree
    for stop in (2100, 2101, 2550):
        index.add(rows[len(index) : stop])
        scan = Scan(rows[:stop], queries, metric)
        scan.check_search(index, 7)
    scan.check_within(index, scan.radius_at(0, 20))


@pytest.mark.parametrize("cloud", ["round", "bytes", "one point", "one huge outlier"])
@pytest.mark.parametrize("d", [1, 3, 5, 8])
def test_narrow_rows(isa, cloud, d):
    scan = scan_of(cloud, 4101, 10, d)
    scan.check_search(ExactIndex(scan.gallery), 12)


@pytest.mark.parametrize("cloud", ["round", "grid", "tight clusters far apart"])
@pytest.mark.parametrize("d", [1, 10], ids=["tree", "screen"])
def test_own_neighbours(cloud, d):
    scan = Scan(CLOUDS[cloud](np.random.default_rng(0), 1100, d), None)
    index = ExactIndex(scan.gallery)
    scan.check_search(index, 5)
    scan.check_within(index, scan.radius_at(0, 5))


@pytest.mark.parametrize(("d", "aid"), [(3, "tree"), (30, "codes")])
def test_a_second_or_a_large_search_earns_codes_or_a_tree(rng, d, aid):
    rows = rng.standard_normal((20000, d))
    index = ExactIndex(rows)
    index.search(rows[:1], 4)
    assert (index._store.tree, index._store.codes) == (None, None)
    index.search(rows[:1], 4)
    assert getattr(index._store, aid) is not None
    index = ExactIndex(rows)
    index.search(rows[:2000], 4)
    assert getattr(index._store, aid) is not None


@pytest.mark.parametrize("cloud", ["round", "grid", "one huge outlier"])
def test_lists_of_every_length_are_sorted(isa, cloud):
    scan = scan_of(cloud, 150, 2, 3)
    index = ExactIndex(scan.gallery)
    for rank in range(150):
        scan.check_within(index, scan.radius_at(0, rank))


@pytest.mark.parametrize("scale", [1e-161, 1e-152, 1e149])
def test_keys_at_the_ends_of_their_range_are_sorted(isa, rng, scale):
    rows = scale * rng.standard_normal((403, 2)) * np.logspace(0, -8, 403)[:, None]
    for metric in ("sqeuclidean", "dot"):
        scan = Scan(rows[3:], rows[:3], metric)
        for k in (40, 400):
            scan.check_search(ExactIndex(scan.gallery, metric=metric), k)


def test_bytes_whose_codes_are_whole_in_some_rows_only(isa, rng):
    rows = rng.integers(-128, -120, (520, 12), np.int8)
    rows[::50] = rng.integers(-128, 128, (11, 12), np.int8)
    for queries in (rows[500:], rows[500:].view(np.uint8)):
        scan = Scan(rows[:500], queries)
        index = ExactIndex(scan.gallery)
        scan.check_search(index, 9)
        scan.check_within(index, scan.radius_at(0, 30))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
@pytest.mark.parametrize("cloud", ["round", "bytes", "tight clusters far apart"])
def test_queries_share_wide_rows(isa, cloud, metric):
    scan = scan_of(cloud, 331, 13, 131, metric)
    index = ExactIndex(scan.gallery, metric=metric)
    scan.check_search(index, 60)
    scan.check_within(index, scan.radius_at(0, 250))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "dot"])
def test_rows_so_wide_that_many_are_in_doubt(isa, metric):
    scan = scan_of("round", 900, 9, 1501, metric)
    index = ExactIndex(scan.gallery, metric=metric)
    for k in (1, 4, 30):
        scan.check_search(index, k)


@pytest.mark.parametrize("asked", [np.uint8, np.int8, bool])
@pytest.mark.parametrize("stored", [np.uint8, np.int8, bool])
def test_bytes_of_every_pair_of_kinds(isa, rng, stored, asked):
    rows = rng.choice(np.uint8([0, 0, 0, 1, 127, 128, 255]), (721, 37))
    scan = Scan(rows[:700].astype(stored), rows[700:].astype(asked))
    index = ExactIndex(scan.gallery)
    scan.check_search(index, 5)
    scan.check_within(index, scan.radius_at(0, 30))


@pytest.mark.parametrize("metric", ["sqeuclidean", "dot"])
@pytest.mark.parametrize("cloud", [*CLOUDS])
def test_long_lists_are_sorted(cloud, metric):
    scan = scan_of(cloud, 5003, 3, 9, metric)
    index = ExactIndex(scan.gallery, metric=metric)
    for k in (2400, 3700, 5003):
        scan.check_search(index, k)
    scan.check_within(index, scan.radius_at(0, 5002))


@pytest.mark.parametrize("metric", ["sqeuclidean", "dot"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_wide_rows_wrap_no_accumulator(isa, rng, metric, dtype):
    d = 140_000  # 127² · d is past 2³¹
    filled = np.linspace(0, 1, 12)[:, None]
    gallery = (255 * (rng.random((12, d), np.float32) < filled)).astype(dtype)
    queries = gallery[[0, -1]]
    X, Q = gallery.astype(np.int64), queries.astype(np.int64)[:, None]
    exact = (Q * X if metric == "dot" else (Q - X) ** 2).sum(axis=2)
    order = np.argsort(-exact if metric == "dot" else exact, kind="stable")[:, :3]
    expected = np.take_along_axis(exact, order, axis=1)
    index = ExactIndex(gallery, metric=metric)
    for distances, indices in by_every_way(index, lambda: index.search(queries, 3)):
        np.testing.assert_array_equal(indices, order)
        np.testing.assert_array_equal(distances, expected.astype(distances.dtype))


def test_codes_that_all_fall_in_one_lane(isa):
    gallery = np.zeros((3, 20_000, 64), np.float32)
    gallery[1:, :, :4] = [[[1]], [[-1]]]
    index = ExactIndex(gallery.reshape(3, -1), metric="sqeuclidean")
    for _, indices in by_every_way(index, lambda: index.within(index.gallery, 80_000)):
        assert [list(found) for found in indices] == [[0, 1, 2], [1, 0], [2, 0]]
