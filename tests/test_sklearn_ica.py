"""FastICA beside scikit-learn's, on the core's iteration and on the general one."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

import pcacore
from pcacore.sklearn import FastICA


def cube(x, gain):
    return gain * x**3, gain * 3 * (x**2).mean(axis=-1)


OPTIONS = [
    {},
    {"algorithm": "deflation", "fun": "exp"},
    {"fun_args": {"alpha": 1.5}},
    {"fun": cube, "fun_args": {"gain": 2}},
    {"w_init": np.tri(3)},
]


@pytest.fixture
def X(rng):
    return rng.laplace(size=(2000, 3)) @ rng.standard_normal((3, 5)) + 2


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance"])
@pytest.mark.parametrize("options", OPTIONS)
def test_a_seed_gives_scikit_learns_sources_up_to_sign(X, options, whiten):
    ours, theirs = (
        kind(3, whiten=whiten, random_state=1, **options).fit(X)
        for kind in (FastICA, decomposition.FastICA)
    )
    signs = np.sign((ours.mixing_ * theirs.mixing_).sum(axis=0))
    assert_allclose(ours.transform(X) * signs, theirs.transform(X), atol=1e-8)
    assert_allclose(ours.components_.T * signs, theirs.components_.T, atol=1e-8)
    assert_allclose(ours.mixing_ * signs, theirs.mixing_, atol=1e-8)
    assert_allclose(ours.whitening_, theirs.whitening_, atol=1e-10)
    assert_allclose(ours.inverse_transform(ours.transform(X)), X, atol=1e-10)
    assert ours.n_iter_ == theirs.n_iter_


def test_white_data_is_only_rotated(X):
    white = decomposition.PCA(3, whiten=True).fit_transform(X)
    ours, theirs = (kind(whiten=False, random_state=1) for kind in (FastICA, decomposition.FastICA))
    sources = ours.fit_transform(white)
    assert_allclose(sources, theirs.fit_transform(white), atol=1e-12)
    assert_allclose(ours.inverse_transform(sources), white, atol=1e-12)


@pytest.mark.parametrize("options", OPTIONS)
def test_sources_are_reduced_to_the_rank(X, options):
    model = FastICA(random_state=0, **options)
    sources = model.fit_transform(X)
    assert_allclose(sources.T @ sources / len(X), np.eye(3), atol=1e-10)
    assert len(model.get_feature_names_out()) == 3
    with pytest.raises(ValueError, match=r"5 columns.* 3 sources"):
        model.inverse_transform(X)


def test_a_generator_seeds_the_start(X):
    first, again, other = (
        FastICA(random_state=np.random.RandomState(seed)).fit_transform(X) for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("options", [{}, {"fun_args": {"alpha": 2}}])
def test_the_only_warning_is_scikit_learns(X, options):
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        FastICA(max_iter=1, random_state=0, **options).fit(X)
    assert len(caught) == 1


def test_a_fit_leaves_the_warning_filters_of_other_threads_alone(X, monkeypatch):
    fit, seen = pcacore.FastICA.fit, []

    def watched(*arguments, **keywords):
        seen.append(list(warnings.filters))
        return fit(*arguments, **keywords)

    monkeypatch.setattr(pcacore.FastICA, "fit", watched)
    FastICA(random_state=0).fit(X)
    assert seen == [warnings.filters]


def test_too_many_components_are_cut_with_a_warning(X):
    with pytest.warns(UserWarning, match="set to 5"):
        FastICA(9, random_state=0).fit(X)


@pytest.mark.parametrize("name", ["whiten", "whiten_solver", "fun", "algorithm"])
def test_bad_choices_are_named(X, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        FastICA(**{name: "best"}).fit(X)
