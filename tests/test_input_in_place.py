"""The input is read where it lies: never written to, and never copied whole."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

import pcacore
from pcacore import PCA
from reference import assert_meets_promise, assert_same_bits
from strategies import make_matrix, matrices, options


def peak_bytes(job):
    job()  # Lazy imports allocate too.
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module", params=["uint8", "float32", ">f8"])
def mapped(request, tmp_path_factory):
    """A read-only map of 64 MB, well above the blocks that two threads hold."""
    tile = make_matrix((200, 160), dtype=request.param, offset=0.1)
    path = tmp_path_factory.mktemp("mapped") / "rows.npy"
    np.save(path, np.tile(tile, (64_000_000 // tile.nbytes, 1)))
    return np.load(path, mmap_mode="r"), tile


@given(X=matrices(), options=options)
def test_the_input_is_left_as_it_was(solver, X, options):
    before, writeable = X.copy(), X.flags.writeable
    model = PCA(solver=solver, **options)
    scores = model.fit_transform(X)
    for method in (model.transform, model.reconstruction_error, model.error_curve):
        method(X)
    assert_array_equal(X, before)
    assert X.flags.writeable == writeable

    scores_before = scores.copy()
    model.inverse_transform(scores)
    assert_array_equal(scores, scores_before)


@pytest.mark.parametrize("solver", ["auto", "krylov", "power"])
def test_fitting_a_tall_map_makes_no_copy(mapped, solver):
    X, tile = mapped
    model = PCA(1, solver=solver)
    with pcacore.threads(2):
        assert peak_bytes(lambda: model.fit(X)) < X.nbytes
    assert_meets_promise(model, tile, repeats=len(X) // len(tile))


def test_fitting_a_wide_map_makes_no_copy(mapped):
    X = mapped[0].T
    with pcacore.threads(2):
        assert peak_bytes(lambda: PCA(1).fit(X)) < X.nbytes


@pytest.mark.parametrize("method", ["transform", "reconstruction_error", "score_samples"])
def test_using_a_model_makes_no_copy(mapped, method):
    X, tile = mapped
    model = PCA(1).fit(tile)
    with pcacore.threads(2):
        assert peak_bytes(lambda: getattr(model, method)(X)) < X.nbytes


@pytest.mark.parametrize("wrap", [np.ndarray.tolist, np.ma.masked_invalid, memoryview])
def test_array_likes_give_the_same_model(wrap):
    X = make_matrix((20, 6))
    assert_same_bits(PCA(3).fit(wrap(X)), PCA(3).fit(X))
