"""On small inputs of every kind, an index returns the bits of the naive scan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcacore
from pcacore import ExactIndex
from search_reference import METRICS, Scan
from strategies import LAYOUTS, dtypes, layouts, lengths, offsets, seeds, stored_as

CLOUDS = {
    "round": lambda rng, n, d: rng.standard_normal((n, d)),
    "grid": lambda rng, n, d: rng.integers(-1, 2, (n, d)).astype(float),
    "duplicates": lambda rng, n, d: rng.standard_normal((5, d))[rng.integers(5, size=n)],
    "uneven rows": lambda rng, n, d: rng.standard_normal((n, d)) * 10 ** rng.uniform(-6, 0, (n, 1)),
    "uneven columns": lambda rng, n, d: rng.standard_normal((n, d)) * np.logspace(0, -6, d),
    "near-ties": lambda rng, n, d: rng.integers(2, size=(n, d)) + rng.normal(0, 1e-15, (n, d)),
}

clouds = st.sampled_from(list(CLOUDS.values()))
metrics = st.sampled_from(METRICS)
gallery_sizes = lengths(2) | st.integers(90, 200)


def without_zero_rows(rows):
    rows[~rows.any(axis=1), 0] = 1
    return rows


@st.composite
def scans(draw, metrics=metrics, own_rows=False):
    """Queries come from the gallery's cloud, in its dtype, as floats, or in another range."""
    rng = np.random.default_rng(draw(seeds))
    n, m, d = draw(gallery_sizes), draw(st.integers(1, 20)), draw(lengths())
    cloud = draw(clouds)(rng, n + m, d)
    stored = without_zero_rows(stored_as(cloud, draw(dtypes), draw(offsets)))
    gallery = LAYOUTS[draw(layouts)](stored[:n])
    if own_rows:
        return Scan(gallery, None, draw(metrics))
    match draw(st.sampled_from(["same", "same", "between", "other"])):
        case "same":
            queries = stored[n:]
        case "between":
            queries = stored[n:].astype(np.float64) + rng.uniform(-0.5, 0.5, (m, d))
        case _:
            queries = without_zero_rows(stored_as(cloud[n:], draw(dtypes), draw(offsets)))
    return Scan(gallery, LAYOUTS[draw(layouts)](queries), draw(metrics))


def neighbour_counts(scan):
    most = scan.indices.shape[1]
    return st.integers(1, min(most, 4)) | st.integers(1, most) | st.just(most)


def index_of(scan):
    return ExactIndex(scan.gallery, metric=scan.metric)


@pytest.mark.parametrize("metric", METRICS)
@given(data=st.data())
def test_nearest(isa, metric, data):
    scan = data.draw(scans(st.just(metric)))
    scan.check_search(index_of(scan), data.draw(neighbour_counts(scan)))


@given(scan=scans(own_rows=True), data=st.data())
def test_own_neighbours(isa, scan, data):
    scan.check_search(index_of(scan), data.draw(neighbour_counts(scan)))


@given(scan=scans() | scans(own_rows=True), data=st.data())
def test_within_a_radius_that_ends_on_a_row(isa, scan, data):
    radius = scan.radius_at(0, data.draw(neighbour_counts(scan)) - 1)
    scan.check_within(index_of(scan), radius)


@given(scan=scans(), data=st.data())
def test_gallery_added_in_pieces(isa, scan, data):
    cuts = data.draw(st.lists(st.integers(0, len(scan.gallery)), min_size=1, max_size=5))
    first, *others = np.split(scan.gallery, sorted(cuts))
    index = ExactIndex(first, metric=scan.metric)
    for piece in others:
        if len(index):
            # Whatever a search builds must follow the additions.
            Scan(index.gallery, scan.queries[:1], scan.metric).check_search(index, 1)
        index.add(piece)
    scan.check_search(index, data.draw(neighbour_counts(scan)))


@given(scan=scans(), threads=st.integers(1, 5), batch=st.integers(1, 9), data=st.data())
def test_threads_and_batches(isa, scan, threads, batch, data):
    k = data.draw(neighbour_counts(scan))
    with pcacore.threads(threads):
        index = index_of(scan)
        for start in range(0, len(scan.queries), batch):
            scan.check_search(index, k, slice(start, start + batch))


@given(cloud=clouds, metric=metrics, d=lengths(), decades=st.integers(0, 140), seed=seeds)
def test_bounds_on_rows_of_very_different_sizes(isa, cloud, metric, d, decades, seed):
    rng = np.random.default_rng(seed)
    rows = without_zero_rows(cloud(rng, 412, d)) * 10 ** rng.uniform(-decades, decades, (412, 1))
    rows[np.abs(rows).max(axis=1) < 1e-150] = 1
    scan = Scan(rows[:400], rows[400:], metric)
    index = index_of(scan)
    for k in (1, 7, 90):
        scan.check_search(index, k)


@given(scan=scans(), data=st.data())
def test_rows_narrow_enough_for_a_tree(isa, scan, data):
    narrow = data.draw(st.integers(1, 3))
    gallery, queries = (
        without_zero_rows(a[:, :narrow].copy()) for a in (scan.gallery, scan.queries)
    )
    scan = Scan(gallery, data.draw(st.sampled_from([queries, None])), scan.metric)
    index, k = index_of(scan), data.draw(neighbour_counts(scan))
    scan.check_search(index, k)
    scan.check_within(index, scan.radius_at(0, k - 1))


@pytest.mark.parametrize("scale", [1e-140, 1e140])
@given(cloud=clouds, metric=metrics, d=lengths(), offset=st.sampled_from([0, 1e6]), seed=seeds)
def test_extreme_scales(isa, scale, cloud, metric, d, offset, seed):
    rows = (cloud(np.random.default_rng(seed), 110, d) + offset) * scale
    rows[np.abs(rows).max(axis=1) < 1e-150] = scale  # too short to have a direction
    scan = Scan(rows[:100], rows[100:], metric)
    scan.check_search(index_of(scan), 3)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_every_remainder_of_panel_and_vector(isa, rng, dtype):
    for n in range(1, 100):
        rows = rng.uniform(0, 255, (n + 1 + n % 13, 1 + 29 * n % 70)).astype(dtype)
        scan = Scan(rows[:n], rows[n:])
        scan.check_search(index_of(scan), min(n, 2))
