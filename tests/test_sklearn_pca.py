"""PCA, IncrementalPCA and TruncatedSVD beside scikit-learn's, and where they differ on purpose."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import decomposition

from pcacore import TooLargeError
from pcacore.sklearn import PCA, IncrementalPCA, TruncatedSVD

SPECTRUM = ["components_", "singular_values_", "explained_variance_", "explained_variance_ratio_"]
GAUSSIAN = [*SPECTRUM, "mean_", "noise_variance_", "n_components_"]


@pytest.fixture
def X(rng):
    return rng.standard_normal((60, 7)) @ rng.standard_normal((7, 7)) + 3


def assert_agree(ours, theirs, names, atol=1e-10):
    for name in names:
        assert_allclose(getattr(ours, name), getattr(theirs, name), 0, atol, err_msg=name)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [None, 3, 0.9])
def test_pca_equals_scikit_learns(X, n_components, whiten):
    ours, theirs = (kind(n_components, whiten=whiten) for kind in (PCA, decomposition.PCA))
    scores = ours.fit_transform(X)
    assert_allclose(scores, theirs.fit_transform(X), atol=1e-10)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-10)
    assert_agree(ours, theirs, [*GAUSSIAN, "n_samples_"])


@pytest.mark.parametrize("name", ["full", "covariance_eigh", "arpack", "randomized"])
def test_every_solver_name_gives_the_same_bits(X, name):
    for data in (X, sparse.csr_array(X)):
        assert_array_equal(
            PCA(0.9, svd_solver=name).fit_transform(data), PCA(0.9).fit_transform(data)
        )


def test_arpack_keeps_one_component_fewer_by_default(X):
    assert PCA(svd_solver="arpack").fit(X).n_components_ == 6


@pytest.mark.parametrize("shape", [(1000, 300), (300, 1000), (2000, 60)])
def test_small_sparse_and_dense_problems_agree_to_rounding(rng, shape):
    data = rng.random(shape) * (rng.random(shape) < 0.1)
    assert_agree(PCA(2).fit(sparse.csc_array(data)), PCA(2).fit(data), GAUSSIAN, atol=1e-12)


def test_scanpys_call(rng):
    counts = sparse.csr_matrix(np.log1p(rng.poisson(0.1, (1500, 400))).astype(np.float32))
    model = PCA(n_components=20, svd_solver="arpack", random_state=0)
    scores = model.fit_transform(counts)
    assert type(scores) is np.ndarray
    assert scores.dtype == model.components_.dtype == np.float32
    exact = np.linalg.eigvalsh(np.cov(counts.toarray().T))[::-1]
    assert_allclose(model.explained_variance_, exact[:20], rtol=1e-4)


@pytest.mark.parametrize("kind", [PCA, TruncatedSVD])
def test_dask_arrays_stay_lazy(X, kind):
    model, expected = kind(3), kind(3).fit(X)
    scores = model.fit_transform(da.from_array(X, chunks=(25, 7)))
    assert isinstance(scores, da.Array)
    assert_allclose(scores.compute(), expected.transform(X), atol=1e-10)
    assert_agree(model, expected, SPECTRUM)


@pytest.mark.parametrize("n_components", [3, 7])
def test_the_gaussian_model_ignores_whitening(X, n_components):
    model = PCA(n_components, whiten=True).fit(X)
    covariance = decomposition.PCA(n_components).fit(X).get_covariance()
    assert_allclose(model.get_covariance(), covariance, atol=1e-10)
    assert_allclose(model.get_precision() @ covariance, np.eye(7), atol=1e-10)
    densities = stats.multivariate_normal(X.mean(axis=0), covariance).logpdf(X)
    assert_allclose(model.score_samples(X), densities)
    assert model.score(X) == pytest.approx(densities.mean())


@pytest.mark.parametrize("method", ["get_covariance", "get_precision"])
def test_a_covariance_too_large_to_hold_is_refused(rng, method):
    model = PCA(1).fit(rng.standard_normal((4, 10**6)))
    with pytest.raises(TooLargeError, match=r"1000000 x 1000000 matrix needs 8,000\.0 GB"):
        getattr(model, method)()


def test_a_singular_covariance_has_no_precision(X):
    with pytest.raises(ValueError, match="singular"):
        PCA().fit(np.c_[X, X[:, 0] + X[:, 1]]).get_precision()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PCA(0), "between 1 and"),
        (PCA(8), r"min\(n_samples, n_features\)=7"),
        (PCA(svd_solver="fast"), "svd_solver must be one of"),
        (IncrementalPCA(8), r"min\(n_samples, n_features\)=7"),
        (IncrementalPCA(batch_size=0), "batch_size must be at least 1"),
        (TruncatedSVD(8), r"n_features\(7\)"),
        (TruncatedSVD(algorithm="fast"), "algorithm must be one of"),
    ],
)
def test_bad_parameters_are_named(X, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


def test_a_stream_of_any_batches_equals_pca(X):
    model = IncrementalPCA(3).partial_fit(X[:1])
    with pytest.raises(ValueError, match="row"):
        model.transform(X)
    for batch in np.split(X[1:], [1, 5, 40]):
        model.partial_fit(batch)
    assert_agree(model, decomposition.PCA(3).fit(X), GAUSSIAN)
    assert_allclose(model.var_, X.var(axis=0))
    assert model.n_samples_seen_ == 60


def test_a_stream_goes_on_after_fit_with_new_parameters(X):
    model = IncrementalPCA(2).fit(X[::-1] * 2).fit(sparse.lil_array(X[:30]))
    model.set_params(n_components=4, whiten=True).partial_fit(X[30:])
    assert_allclose(model.transform(X), PCA(4, whiten=True).fit_transform(X), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_truncated_svd_equals_scikit_learns(X, form):
    ours, theirs = (
        TruncatedSVD(3),
        decomposition.TruncatedSVD(3, algorithm="arpack", random_state=0),
    )
    assert_allclose(ours.fit_transform(form(X)), theirs.fit_transform(X), atol=1e-10)
    assert_agree(ours, theirs, SPECTRUM)


def test_truncated_svd_variances_survive_an_offset(X):
    model = TruncatedSVD(7).fit(X + 1e7)
    assert model.explained_variance_ratio_.sum() == pytest.approx(1, abs=1e-8)


def test_truncated_svd_of_constant_rows_explains_nothing():
    model = TruncatedSVD(5).fit(np.ones((3, 6)))
    assert_array_equal(model.explained_variance_ratio_, np.zeros(3))
