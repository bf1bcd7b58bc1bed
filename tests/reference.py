"""Plain NumPy answers, and the accuracy table that every solver is held to."""

import math
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


class Promise(NamedTuple):
    """One row of the accuracy table."""

    relative: float  # of each singular value
    absolute: float  # of the largest singular value
    residual: float  # of the eigenvalue equation, and of orthonormality


PROMISES = {np.float64: Promise(1e-8, 1e-13, 1e-9), np.float32: Promise(1e-4, 1e-6, 1e-5)}


def result_type(X):
    return np.float32 if X.dtype.kind == "f" and X.dtype.itemsize <= 4 else np.float64


def promise_for(X):
    return PROMISES[result_type(X)]


def deviations(X):
    """X minus its column means, in long double, losing nothing to a large offset."""
    if X.dtype.kind == "f":
        shifted = X.astype(np.longdouble) - X[0].astype(np.longdouble)
    else:
        # Modular arithmetic gives the exact difference of any two 64-bit integers.
        shifted = (X.astype(np.uint64) - X.min(axis=0).astype(np.uint64)).astype(np.longdouble)
    # The second round removes what rounding left of the mean.
    for _ in range(2):
        shifted -= shifted.mean(axis=0)
    return shifted


class ExactPCA:
    """LAPACK's singular values of the exactly centred, and perhaps standardised, matrix C.

    With `repeats`, it stands for that many copies of X on top of each other.
    """

    def __init__(self, X, *, center=True, standardize=False, repeats=1):
        self.n_samples, self.n_features = len(X) * repeats, X.shape[1]
        self.dtype, self.promise = result_type(X), promise_for(X)
        centred = deviations(X)
        self.mean = np.zeros(self.n_features)
        if center:
            self.mean[:] = X[0].astype(np.longdouble) - centred[0]
        self.scale = np.ones(self.n_features)
        if standardize:
            # Where long double is only a double, as on Windows, plain squares could overflow.
            lengths = np.hypot.reduce(centred, axis=0)
            self.scale[:] = lengths * np.sqrt(np.longdouble(repeats) / (self.n_samples - 1))
            self.scale[self.scale == 0] = 1
        unscaled = centred if center else X.astype(np.longdouble)
        self.matrix = (unscaled / self.scale).astype(np.float64) * math.sqrt(repeats)
        self.singular_values = np.linalg.svd(self.matrix, compute_uv=False)

    @classmethod
    def like(cls, model, X, repeats=1):
        return cls(X, center=model.center, standardize=model.standardize, repeats=repeats)

    @property
    def variances(self):
        return self.singular_values**2 / (self.n_samples - 1)

    @property
    def shares(self):
        return self.variances / (self.variances.sum() or 1)

    def assert_met_by(self, model):
        k = model.n_components_
        assert model.components_.shape == (k, self.n_features)
        assert model.singular_values_.shape == (k,)
        assert model.components_.dtype == model.singular_values_.dtype == self.dtype
        axes = model.components_.astype(np.float64)
        wanted, largest = self.singular_values[:k], self.singular_values[0]

        error = np.abs(model.singular_values_ - wanted)
        allowed = self.promise.relative * wanted + self.promise.absolute * largest
        assert np.all(error <= allowed), f"singular values off by {error}, allowed {allowed}"

        # Dividing first keeps the squares of very large or small data in range.
        C, sigma = self.matrix / (largest or 1), wanted / (largest or 1)
        residual = np.linalg.norm(C.T @ (C @ axes.T) - axes.T * sigma**2, axis=0).max()
        assert residual <= self.promise.residual

        loss_of_orthonormality = np.abs(axes @ axes.T - np.eye(k)).max()
        assert loss_of_orthonormality <= self.promise.residual


def assert_meets_promise(model, X, *, repeats=1):
    """Hold a model that was fitted to X to the accuracy table."""
    ExactPCA.like(model, X, repeats).assert_met_by(model)


def assert_same_statistics(model, X):
    """Hold every fitted attribute to what it should be for the dense rows X."""
    exact, k = ExactPCA.like(model, X), model.n_components_
    exact.assert_met_by(model)
    assert np.all(np.diff(model.singular_values_) <= 0)
    assert (model.n_samples_, model.n_features_in_) == X.shape

    # Squaring doubles the relative error that the table allows a singular value.
    rtol, atol = 2 * exact.promise.relative, 2 * exact.promise.absolute
    assert_allclose(model.explained_variance_, exact.variances[:k], rtol, atol * exact.variances[0])
    assert_allclose(model.explained_variance_ratio_, exact.shares[:k], rtol, atol)
    assert model.explained_variance_.dtype == model.explained_variance_ratio_.dtype == exact.dtype
    if k == min(X.shape):
        assert model.noise_variance_ == 0
    else:
        # The discarded variance may be found as the total minus the kept.
        error = abs(model.noise_variance_ - exact.variances[k:].mean()) * (min(X.shape) - k)
        assert error <= rtol * exact.variances.sum()
        assert model.noise_variance_ >= 0

    spread = np.abs(exact.matrix * exact.scale).max() if model.center else 0
    assert model.mean_.dtype == exact.dtype
    rounding = 2 * np.finfo(exact.dtype).eps
    assert_allclose(model.mean_, exact.mean, rounding, exact.promise.absolute * spread)
    variances = (deviations(X) ** 2).sum(axis=0) / (len(X) - 1)
    assert_allclose(model.feature_std_**2, variances, rtol, atol * variances.max())
    if model.standardize:
        assert_allclose(model.scale_, exact.scale, exact.promise.residual)
    else:
        assert model.scale_ is None


def assert_same_methods(model, X, dense):
    """Each method gives for X, which is sparse or lazy, what it gives for the same rows dense."""
    share = promise_for(dense).residual

    def assert_same(found, expected, size):
        found = np.asarray(found)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_allclose(found, expected, share, share * size)

    # Whitening magnifies rounding, in the dense answer as well.
    top = model.singular_values_[0]
    kept = model.singular_values_[np.asarray(model.transform(dense)).any(axis=0)]
    size = len(dense) ** 0.5 * top / kept.min(initial=top) if model.whiten and top else top
    assert_same(model.transform(X), model.transform(dense), size)
    if model.whiten:
        assert_same(model.mahalanobis(X), model.mahalanobis(dense), size)
    curve = model.error_curve(dense)
    assert_same(model.error_curve(X), curve, curve[0])
    assert_same(model.reconstruction_error(X), model.reconstruction_error(dense), curve[0])


def assert_follows_sign_rule(components):
    """The largest entry of each row is positive, or else an earlier one that nearly ties is."""
    for axis in components.astype(np.float64):
        size = np.abs(axis) / np.abs(axis).max()
        first_largest = np.argmax(size >= 1 - 1e-12)
        contenders = axis[: first_largest + 1][size[: first_largest + 1] >= 1 - 1e-3]
        assert np.any(contenders > 0), f"wrong sign: {axis}"


def assert_same_axes(model, other):
    """Compare axes, signs too, whose variances are at least 2% of the largest apart."""
    # Each is within residual / gap of the true axis.
    allowed = 2 * promise_for(model.components_).residual / 0.02
    assert_allclose(model.components_, other.components_, rtol=0, atol=allowed)


def assert_same_bits(model, other):
    for name in ("components_", "singular_values_", "explained_variance_ratio_", "mean_"):
        assert_array_equal(getattr(model, name), getattr(other, name), err_msg=name, strict=True)


def column_scale(model):
    return np.ones(model.n_features_in_) if model.scale_ is None else model.scale_


def plain_scores(model, X):
    """Unwhitened scores from the model's public attributes, for data with no large offset."""
    return (X.astype(np.float64) - model.mean_) / column_scale(model) @ model.components_.T


def plain_reconstruction(model, X, m):
    """X rebuilt from its first m scores."""
    return plain_scores(model, X)[:, :m] @ model.components_[:m] * column_scale(model) + model.mean_


def model_covariance(model):
    """The covariance of probabilistic PCA, in the input's units."""
    axes, scale = model.components_.astype(np.float64), column_scale(model).astype(np.float64)
    kept = axes.T * model.explained_variance_ @ axes
    discarded = model.noise_variance_ * (np.eye(axes.shape[1]) - axes.T @ axes)
    return (kept + discarded) * np.outer(scale, scale)


def minka_log_evidence(variances, n_samples, k):
    """Laplace's approximation in Minka (2000), for k < d distinct positive variances."""
    d = len(variances)
    noise = variances[k:].mean()
    fitted = np.concatenate([variances[:k], np.full(d - k, noise)])
    pairs = [(i, j) for i in range(k) for j in range(i + 1, d)]
    log_prior = sum(
        math.lgamma((d - i) / 2) - (d - i) / 2 * math.log(math.pi) - math.log(2) for i in range(k)
    )
    log_hessian = sum(
        math.log(n_samples * (1 / fitted[j] - 1 / fitted[i]) * (variances[i] - variances[j]))
        for i, j in pairs
    )
    return (
        log_prior
        - n_samples / 2 * np.log(fitted).sum()
        + (len(pairs) + k) / 2 * math.log(2 * math.pi)
        - log_hessian / 2
        - k / 2 * math.log(n_samples)
    )
