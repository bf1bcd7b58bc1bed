"""What holds for every estimator of pcacore.sklearn."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from pcacore.sklearn import PCA, FastICA, IncrementalPCA, KNeighborsTransformer, TruncatedSVD

DECOMPOSITIONS = [PCA(2), IncrementalPCA(2), TruncatedSVD(2), FastICA(2, random_state=0)]
ESTIMATORS = [
    *DECOMPOSITIONS,
    FastICA(whiten=False, random_state=0, tol=2),
    KNeighborsTransformer(),
]


@pytest.fixture(params=ESTIMATORS, ids=repr)
def estimator(request):
    return clone(request.param)


@pytest.fixture
def X(rng):
    return rng.laplace(size=(200, 4)) * [4, 3, 2, 1]


def dense(result):
    return result.toarray() if issparse(result) else result


@pytest.mark.parametrize("model", DECOMPOSITIONS, ids=repr)
def test_a_byte_memmap_is_read_in_place(rng, tmp_path, model):
    pixels = rng.integers(0, 8, (200_000, 100), np.uint8)
    pixels[:, :2] = rng.integers(0, 256, (len(pixels), 2))
    np.save(tmp_path / "pixels.npy", pixels)
    mapped = np.load(tmp_path / "pixels.npy", mmap_mode="r")
    clone(model).fit_transform(mapped[:5000])  # imports would count too
    tracemalloc.start()
    try:
        clone(model).fit(mapped).transform(mapped)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < pixels.nbytes / 2


def test_a_frame_with_mixed_columns_equals_its_array(estimator, X):
    frame = pd.DataFrame(X.round(), columns=list("abcd")).astype({"a": "Int64", "b": "int16"})
    expected = clone(estimator).fit_transform(X.round())
    assert_allclose(dense(estimator.fit_transform(frame)), dense(expected), atol=1e-10)
    assert_array_equal(estimator.feature_names_in_, list("abcd"))


@pytest.mark.parametrize("form", [lambda masked: masked, list])
def test_masked_entries_are_refused(estimator, X, form):
    masked = np.ma.array(X)
    masked[7, 2] = np.ma.masked
    with pytest.raises(ValueError, match="masked entry at row 7, column 2"):
        estimator.fit(form(masked))
    with pytest.raises(ValueError, match="masked entry at row 7, column 2"):
        estimator.fit(X).transform(form(masked))


def test_a_failed_fit_changes_nothing(estimator, X):
    bad = pd.DataFrame(X[:, :3].copy(), columns=list("abc"))
    bad.iloc[5, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(bad)
    with pytest.raises(NotFittedError):
        estimator.transform(X)
    before = estimator.fit(X).transform(X)
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(bad)
    assert_array_equal(dense(estimator.transform(X)), dense(before))


def test_a_pickle_gives_the_same_bits(estimator, X):
    twin = pickle.loads(pickle.dumps(estimator.fit(X)))
    assert_array_equal(dense(twin.transform(X)), dense(estimator.transform(X)))


@pytest.mark.parametrize("model", DECOMPOSITIONS, ids=repr)
def test_components_cannot_be_replaced(model, X):
    with pytest.raises(AttributeError, match="no setter"):
        clone(model).fit(X).components_ = np.eye(2, 4)


def test_grid_search_gives_the_same_scores_in_worker_processes():
    classifier = KNeighborsClassifier(metric="precomputed")
    pipeline = make_pipeline(PCA(), KNeighborsTransformer(), classifier)
    iris = load_iris(return_X_y=True)
    here, there = (
        GridSearchCV(pipeline, {"pca": DECOMPOSITIONS}, cv=3, n_jobs=n_jobs, error_score="raise")
        .fit(*iris)
        .cv_results_["mean_test_score"]
        for n_jobs in (None, 2)
    )
    assert_array_equal(here, there)
    assert here.min() > 0.85
