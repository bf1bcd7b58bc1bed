"""The PCA model."""

from __future__ import annotations

from math import log, pi
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcacore import _kernels
from pcacore._checks import as_matrix, result_type
from pcacore._model import Model
from pcacore._operands.base import Operand
from pcacore._operands.dense import DenseOperand
from pcacore._operands.frame import SCALE, centre_of
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._pca.subspace import Subspace, squared_lengths
from pcacore._solvers.decompose import SOLVERS, decompose
from pcacore._solvers.problem import EPSILON, TOLERANCES, Eigenpairs
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Entries of a component within this share of the largest tie for deciding its sign.
_SIGN_TIE = {8: 1e-6, 4: 2e-4}


class PCA(Model):
    """Principal component analysis, exact whichever solver runs.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default None
        How many components to keep: a count; a fraction strictly between 0 and 1, for the
        fewest that explain more than that share of the variance; ``"mle"``, for Minka's
        estimate; or None, for ``min(n_samples, n_features)``.
    solver : {"auto", "gram", "covariance", "krylov", "power", "svd"}, default "auto"
        The method. All are equally accurate, and ``"auto"`` picks the cheapest.
    center : bool, default True
        Subtract each column's mean.
    standardize : bool, default False
        Divide each column by its standard deviation.
    whiten : bool, default False
        Scale scores to unit variance. Directions with no variance score 0.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
        Orthonormal principal axes. The entry of largest magnitude in each is positive.
    singular_values_ : ndarray of shape (n_components_,)
        Singular values of the centred data, largest first.
    explained_variance_ : ndarray of shape (n_components_,)
        The variance along each axis, with divisor ``n_samples_ - 1``.
    explained_variance_ratio_ : ndarray of shape (n_components_,)
        Each axis's share of the total variance.
    noise_variance_ : float
        The mean variance of the ``min(n_samples_, n_features_in_) - n_components_`` axes left
        out, or 0 if there are none.
    mean_ : ndarray of shape (n_features_in_,)
        What is subtracted from each column: zeros if `center` is false.
    scale_ : ndarray of shape (n_features_in_,) or None
        What each column is divided by (1 if it is constant), or None unless `standardize`.
    n_components_, n_samples_, n_features_in_ : int
        The number of axes kept, and the shape of the training data.
    solver_ : str
        The solver that ran.

    Examples
    --------
    >>> model = PCA(1).fit([[0, 0], [3, 4], [6, 8]])
    >>> model.components_
    array([[0.6, 0.8]])
    >>> model.transform([[6, 8]])
    array([[5.]])
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        solver: str = "auto",
        center: bool = True,
        standardize: bool = False,
        whiten: bool = False,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.center = center
        self.standardize = standardize
        self.whiten = whiten

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the principal axes of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite values of any real dtype and layout. It is neither changed nor copied.
        y : ignored

        Returns
        -------
        self
        """
        self._check_options()
        array = as_matrix(X)
        n, d = array.shape
        if n < 2 or d < 1:
            raise ValueError(f"X needs at least 2 rows and 1 column, but has shape {(n, d)}")
        count, fraction = parse_n_components(self.n_components, n, d)
        operand = DenseOperand(array, bool(self.center), bool(self.standardize))
        pairs, solver = decompose(operand, count, fraction, self.solver)
        if isinstance(self.n_components, str):
            pairs = pairs.first(most_likely_rank(pairs.values, n, TOLERANCES[operand.dtype]))
        self._adopt(operand, pairs, solver, array.dtype.kind == "f")
        return self

    def _check_options(self) -> None:
        if not isinstance(self.solver, str) or self.solver not in SOLVERS:
            raise ValueError(f"solver must be one of {SOLVERS}, not {self.solver!r}")
        for name in ("center", "standardize", "whiten"):
            if getattr(self, name) not in (True, False):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")

    def _adopt(self, operand: Operand, pairs: Eigenpairs, solver: str, rounded: bool) -> None:
        """Set the fitted attributes. `rounded` says that the input was stored as floats."""
        (n, d), dtype, columns = operand.shape, operand.dtype, operand.columns
        values, count, unit = pairs.values, len(pairs.values), columns.unit
        _kernels.spectral.fix_signs(pairs.vectors, _SIGN_TIE[dtype.itemsize])
        # A view would keep the discarded axes alive.
        axes = pairs.vectors.astype(dtype, copy=pairs.vectors.base is not None)
        frame = columns.frame
        frame[SCALE:] /= unit
        singular = np.sqrt(values) / unit
        left_out = min(n, d) - count
        rest = max(columns.total - float(values.sum()), 0.0) / left_out if left_out else 0.0

        self._subspace = Subspace(axes, frame, operand.standardize)
        self._deviations = singular / (n - 1) ** 0.5
        self._noise_deviation = (rest / (n - 1)) ** 0.5 / unit
        self._rounded = rounded
        self._whitened = bool(self.whiten)
        self._resolved: Doubles | None = None
        self.components_ = axes
        self.singular_values_ = singular.astype(dtype, copy=False)
        self.explained_variance_ = np.square(self._deviations).astype(dtype, copy=False)
        self.explained_variance_ratio_ = (values / (columns.total or 1)).astype(dtype, copy=False)
        self.noise_variance_ = self._noise_deviation * self._noise_deviation
        self.mean_ = centre_of(frame).astype(dtype, copy=False)
        self.scale_ = (1 / frame[SCALE]).astype(dtype) if operand.standardize else None
        self.n_components_, self.n_samples_, self.n_features_in_ = count, n, d
        self.solver_ = solver

    def _whitening(self) -> Doubles:
        """Return 1 / deviation for each axis, or 0 where the deviation is only rounding error."""
        if self._resolved is None:
            axes, deviations = self._subspace.axes, self._deviations
            floor = np.full(len(axes), TOLERANCES[axes.dtype].absolute * deviations[0])
            if self._rounded:
                # Storing a value far from zero rounds it, which is a variance of its own.
                frame = self._subspace.frame
                steps = EPSILON[axes.dtype] / 2 * np.abs(centre_of(frame)) * frame[SCALE]
                floor = np.maximum(floor, np.hypot.reduce(axes * steps, axis=1))
            self._resolved = 1 / np.where(deviations > floor, deviations, np.inf)
        return self._resolved

    def _rows(self, X: ArrayLike, *, scores: bool = False) -> Array:
        """Check that the model is fitted, and that `X` has its width."""
        if "_subspace" not in self.__dict__:
            raise self._not_fitted()
        array = as_matrix(X)
        width = self.n_components_ if scores else self.n_features_in_
        if array.shape[1] != width:
            what = f"has {width} components" if scores else f"was fitted to {width} columns"
            raise ValueError(f"X has {array.shape[1]} columns, but this PCA {what}")
        return array

    def transform(self, X: ArrayLike) -> Array:
        """Project rows onto the principal axes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
            Scores: float32 for float32 or float16 input, and float64 otherwise.
        """
        array = self._rows(X)
        return self._subspace.project(array, self._whitening() if self._whitened else None)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit to `X`, and return its scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        array = as_matrix(X)
        return self.fit(array).transform(array)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Rebuild rows from their scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)
            Scores, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
        """
        scores = self._rows(X, scores=True)
        return self._subspace.restore(scores, self._deviations if self._whitened else None)

    def reconstruction_error(self, X: ArrayLike) -> Array:
        """Measure what the kept components lose of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
            The mean squared difference between a row and its reconstruction, in X's units.
        """
        array = self._rows(X)
        return self._subspace.mean_square_errors(array).astype(result_type(array), copy=False)

    def error_curve(self, X: ArrayLike) -> Array:
        """Measure the reconstruction error against the number of components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_components_ + 1,)
            Entry m is the mean of `reconstruction_error` with only the first m components.
        """
        array = _not_empty(self._rows(X))
        return self._subspace.error_curve(array).astype(result_type(array), copy=False)

    def mahalanobis(self, X: ArrayLike) -> Array:
        """Measure each row's distance from the mean, in standard deviations along the kept axes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
            The length of the whitened scores. Directions with no variance count as 0.
        """
        array = self._rows(X)
        scores = self._subspace.project(array, self._whitening())
        squares = np.einsum("ij,ij->i", scores, scores, dtype=np.float64)
        distances: Array = np.sqrt(squares).astype(scores.dtype, copy=False)
        return distances

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute each row's log-likelihood under probabilistic PCA.

        The model is a Gaussian with variance `explained_variance_` along the kept axes and
        `noise_variance_` across them (Tipping and Bishop, 1999). `whiten` has no effect on it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
            The logarithm of the density, in X's units.

        Raises
        ------
        ValueError
            If the Gaussian is singular, and so has no density.
        """
        array = self._rows(X)
        factors, noise = self._whitening(), self._noise_deviation
        across = self.n_features_in_ - self.n_components_
        # The variance left out is a difference of squares, good to this share of the total.
        least_noise = 1e-7 * np.hypot.reduce(self._deviations) / max(across, 1) ** 0.5
        if not factors.all() or (across and noise <= least_noise):
            raise ValueError(
                "the model's covariance is singular, so it has no likelihood: the training data "
                "has no variance in some direction. Keep fewer components than its rank."
            )
        constant = np.log(factors).sum() + np.log(self._subspace.frame[SCALE]).sum()
        constant -= self.n_features_in_ / 2 * log(2 * pi) + (across * log(noise) if across else 0)

        def log_density(scores: Doubles, residuals: Doubles) -> Any:
            squares = squared_lengths(scores * factors)
            if across:
                squares += squared_lengths(residuals / noise)
            return constant - squares / 2

        densities: Array = np.concatenate(self._subspace.map_residuals(array, log_density))
        return densities.astype(result_type(array), copy=False)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Compute the mean log-likelihood of the rows; see `score_samples`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)
        y : ignored

        Returns
        -------
        float
        """
        return float(_not_empty(self.score_samples(X)).mean(dtype=np.float64))


def _not_empty(array: Array) -> Array:
    if not len(array):
        raise ValueError("X has no rows to average over")
    return array
