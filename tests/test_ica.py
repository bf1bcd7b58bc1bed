"""FastICA against its defining formula and against scikit-learn."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition

import pcacore
from pcacore import FastICA
from pcacore._ica.rotation import Samples, step
from strategies import LAYOUTS, layouts, lengths, seeds

NONLINEARITIES = {
    "logcosh": lambda u: (np.tanh(u), 1 - np.tanh(u) ** 2),
    "exp": lambda u: (u * np.exp(-(u**2) / 2), (1 - u**2) * np.exp(-(u**2) / 2)),
    "cube": lambda u: (u**3, 3 * u**2),
}
functions = st.sampled_from(list(NONLINEARITIES))
algorithms = st.sampled_from(["parallel", "deflation"])


def mixture(seed, n, count, width=None):
    rng = np.random.default_rng(seed)
    sources = np.where(np.arange(count) % 2, rng.laplace(size=(n, count)), rng.random((n, count)))
    # Well conditioned, so that rounding to integers buries no source.
    axes = np.linalg.qr(rng.standard_normal((width or count, count))).Q.T
    skew = np.eye(count) + 0.15 * rng.standard_normal((count, count))
    return sources, sources @ skew @ axes + 3


@given(st.integers(1, 1200), lengths(), lengths(), functions, st.booleans(), st.booleans(), seeds)
def test_a_step_is_the_fixed_point_formula(isa, n, width, count, function, single, few, seed):
    rng, dtype = np.random.default_rng(seed), np.dtype("f4" if single else "f8")
    samples = Samples.blank(n, width, dtype, 1 if few else 100)
    samples.padded[:n] = rng.standard_normal((n, width)) * rng.choice([1e-3, 1, 30], (n, 1))
    vectors = (rng.standard_normal((count, width)) / width**0.5).astype(dtype).astype(float)
    X = samples.padded[:n].astype(float)
    g, slopes = NONLINEARITIES[function](vectors @ X.T)
    expected = g @ X / n - slopes.mean(axis=1, keepdims=True) * vectors
    # Each score is off by the rounding of its own terms, which g' carries into the sums.
    reach = np.abs(vectors) @ np.abs(X.T)
    size = 1 + ((1 + reach) ** (3 if function == "cube" else 1) @ (1 + np.abs(X))).max() / n
    assert_allclose(
        step(samples, vectors, function), expected, atol=20 * np.finfo(dtype).eps * size
    )


@pytest.mark.parametrize("function", ["logcosh", "exp"])
def test_nonlinearities_are_right_to_the_last_digits(isa, function):
    samples = Samples.blank(1, 1, np.dtype("f8"), 1)
    samples.padded[0] = 1
    u = np.concatenate([np.linspace(-50, 50, 2001), np.logspace(-300, 3, 300)])[:, None]
    g, slopes = NONLINEARITIES[function](u)
    error = np.abs(step(samples, u, function) - (g - slopes * u))
    assert np.all(error <= 2e-15 * np.abs(u))


@given(st.integers(2, 7), st.integers(0, 3), functions, algorithms, layouts, st.integers(0, 99))
def test_scikit_learn_finds_the_same_sources(isa, count, spare, fun, algorithm, layout, seed):
    X = mixture(seed, 3000, count, count + spare)[1]
    options = {"fun": fun, "algorithm": algorithm, "random_state": seed, "tol": 1e-10}
    ours = FastICA(count, **options).fit(LAYOUTS[layout](X))
    theirs = decomposition.FastICA(count, **options).fit(X)
    signs = np.sign((ours.mixing_ * theirs.mixing_).sum(axis=0))
    assert_allclose(ours.transform(X), theirs.transform(X) * signs, atol=1e-4)
    assert_allclose(ours.mixing_, theirs.mixing_ * signs, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_sources_are_recovered_and_mixed_back(dtype, algorithm):
    sources, X = mixture(1, 50000, 6)
    X = (500 * X).astype(dtype)
    model = FastICA(algorithm=algorithm)
    found = model.fit_transform(X)
    assert found.dtype == model.mixing_.dtype == (np.float32 if dtype == np.float32 else np.float64)
    assert np.abs(np.corrcoef(found.T, sources.T)[:6, 6:]).max(axis=0).min() > 0.995
    assert_allclose(np.cov(found.T, bias=True), np.eye(6), atol=1e-4)
    assert_allclose(model.inverse_transform(found), X, atol=1e-5 * np.abs(X).max())
    assert_allclose(model.components_ @ model.mixing_, np.eye(6), atol=1e-4)
    assert np.all(model.mixing_.max(axis=0) >= -model.mixing_.min(axis=0))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), found)
    assert_array_equal(FastICA(algorithm=algorithm).fit(X).components_, model.components_)


def test_a_constant_or_repeated_column_reduces_it_to_the_rank():
    X = mixture(2, 2000, 3)[1]
    X = np.column_stack([X, np.full(len(X), 7.0), X[:, 0] + X[:, 1]])
    model = FastICA().fit(X)
    assert model.n_components_ == 3
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-10)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_not_converging_is_a_warning(rng, algorithm):
    with pytest.warns(pcacore.ConvergenceWarning, match="did not converge in 2"):
        FastICA(algorithm=algorithm, max_iter=2).fit(rng.standard_normal((500, 8)))


@pytest.mark.parametrize(
    "options", [{"fun": "tanh"}, {"algorithm": "x"}, {"max_iter": 0}, {"tol": np.nan}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        FastICA(**options).fit(mixture(0, 100, 2)[1])


def test_bad_input_is_named():
    X = mixture(0, 1000, 3)[1]
    with pytest.raises(pcacore.NotFittedError):
        FastICA().transform(X)
    with pytest.raises(ValueError, match="no variance"):
        FastICA().fit(np.ones((9, 2)))
    with pytest.raises(ValueError, match="2 columns, but this FastICA has 3"):
        FastICA().fit(X).transform(X[:, :2])
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="row 5, column 1"):
        FastICA().fit(X)


@pytest.mark.parametrize("options", [{"max_iter": True}, {"random_state": None}, {"tol": "1"}])
def test_options_of_the_wrong_type_are_named(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        FastICA(**options).fit(mixture(0, 100, 2)[1])
