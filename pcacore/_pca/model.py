"""The PCA model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np

from pcacore._checks import as_matrix, finite_result, result_type
from pcacore._model import Fitting
from pcacore._operands.frame import SCALE, centre_of
from pcacore._pca.fit import Fit
from pcacore._pca.fitting import check_options, fit_array
from pcacore._pca.likelihood import log_densities
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class PCA(Fitting[Fit]):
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
        check_options(self)
        array = as_matrix(X)
        self._result = fit_array(array, self)
        self.n_samples_, self.n_features_in_ = array.shape
        return self

    @property
    def components_(self) -> Array:
        return self._fit.axes

    @property
    def singular_values_(self) -> Array:
        fit = self._fit
        return fit.as_result(np.sqrt(fit.values) / fit.unit)

    @property
    def explained_variance_(self) -> Array:
        fit = self._fit
        return fit.as_result(fit.values / (fit.n_samples - 1) / fit.unit / fit.unit)

    @property
    def explained_variance_ratio_(self) -> Array:
        fit = self._fit
        return fit.as_result(fit.values / (fit.total or 1))

    @property
    def noise_variance_(self) -> float:
        return self._fit.noise_deviation * self._fit.noise_deviation

    @property
    def mean_(self) -> Array:
        return self._fit.as_result(centre_of(self._fit.frame))

    @property
    def scale_(self) -> Array | None:
        fit = self._fit
        return fit.as_result(fit.unit / fit.frame[SCALE]) if fit.standardized else None

    @property
    def n_components_(self) -> int:
        return len(self._fit.axes)

    @property
    def solver_(self) -> str:
        return self._fit.solver

    def _rows(self, X: ArrayLike, *, scores: bool = False) -> tuple[Fit, Array]:
        """Check that the model is fitted, and that `X` has its width."""
        fit, array = self._fit, as_matrix(X)
        width = fit.axes.shape[not scores]
        if array.shape[1] != width:
            what = f"has {width} components" if scores else f"was fitted to {width} columns"
            raise ValueError(f"X has {array.shape[1]} columns, but this PCA {what}")
        return fit, array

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
        fit, array = self._rows(X)
        return fit.map(False, fit.whitened, array).apply(array)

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
        fit, scores = self._rows(X, scores=True)
        return fit.map(True, fit.whitened, scores).apply(scores)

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
        fit, array = self._rows(X)
        return finite_result(fit.subspace.mean_square_errors(array), array)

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
        fit, array = self._rows(X)
        with np.errstate(over="ignore", invalid="ignore"):
            curve = fit.subspace.error_curve(_not_empty(array)).astype(result_type(array))
        if not np.isfinite(curve).all():
            raise ValueError(f"X is too large: its squared error overflows {curve.dtype}")
        return curve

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
        fit, array = self._rows(X)
        scores = fit.map(False, True, array).apply(array)
        with np.errstate(over="ignore"):
            squares = np.einsum("ij,ij->i", scores, scores, dtype=np.float64)
        return finite_result(np.sqrt(squares), array)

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
        fit, array = self._rows(X)
        return finite_result(log_densities(fit, array), array)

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
