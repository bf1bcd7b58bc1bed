"""The PCA model."""

from __future__ import annotations

from functools import partial
from operator import is_
from typing import TYPE_CHECKING, Self

import numpy as np

from pcacore._checks import as_sample_weights
from pcacore._linalg.frame import SCALE, centre_of
from pcacore._model import Fitting
from pcacore._operands.kinds import Data, as_data, map_rows
from pcacore._pca.fit import Fit
from pcacore._pca.fitting import Streaming, fit_data, fit_stream, whole
from pcacore._pca.measures import distances, errors, log_densities, mean_errors
from pcacore._pca.options import (
    Settings,
    check_options,
    check_stream_options,
    require_room_for_scores,
)
from pcacore._pca.stream import Stream
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pcacore._operands.kinds import Matrix


class PCA(Fitting[Fit]):
    """Principal component analysis, exact whichever solver runs.

    Every method takes dense arrays, SciPy sparse matrices and Dask arrays. For a Dask array, a
    result with a row for each of X's is a lazy Dask array too.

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
    feature_std_ : ndarray of shape (n_features_in_,)
        Each column's standard deviation about its mean, with divisor ``n_samples_ - 1``.
    n_components_, n_features_in_ : int
        The number of axes kept, and of columns.
    n_samples_ : int or float
        The number of rows, or the sum of their weights.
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

    _stream: Streaming | None = None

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

    def fit(self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the principal axes of `X`, forgetting any earlier data.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
            Finite values of any real dtype and layout. It is neither changed nor copied.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Frequencies: a weight of 3 counts its row three times. They must sum to 2 or more.

        Returns
        -------
        self
        """
        return self._fit_data(as_data(X), sample_weight)

    def _fit_data(self, data: Data, sample_weight: ArrayLike | None) -> Self:
        check_options(self)
        self._result = fit = fit_data(data, as_sample_weights(sample_weight, data.shape[0]), self)
        self.n_samples_, self.n_features_in_ = fit.n_samples, data.shape[1]
        if self._stream is not None:
            del self._stream
        return self

    def partial_fit(
        self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows. The results are those of one `fit` to all batches so far.

        The axes are found when a result is next asked for. A batch that is refused leaves the
        model as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_batch, n_features)
            Any number of rows.
        y : ignored
        sample_weight : array-like of shape (n_batch,), optional
            Frequencies, as in `fit`.

        Returns
        -------
        self

        Raises
        ------
        TooLargeError
            If a few matrices of n_features² do not fit in memory.
        """
        data, state = as_data(X), self._stream
        n, width = data.shape
        if state is not None:
            stream = state.stream
        elif "_result" in vars(self):
            raise ValueError(
                "partial_fit cannot add to a PCA made by fit, which keeps no covariance; "
                "pass every batch to partial_fit on a new PCA"
            )
        elif width < 1:
            raise ValueError(f"X needs at least 1 column, but has shape {data.shape}")
        else:
            stream = Stream.start(width, bool(self.standardize))
        if width != stream.width:
            raise ValueError(f"X has {width} columns, but earlier batches had {stream.width}")
        given = self.n_components, self.solver, self.center, self.standardize, self.whiten
        if state is not None and all(map(is_, given, state.settings)):
            settings = state.settings
        else:
            check_stream_options(settings := Settings(*given), stream)
        stream = stream.extended(data, as_sample_weights(sample_weight, n))
        self.n_samples_, self.n_features_in_, self._stream = (
            whole(stream.count),
            width,
            Streaming(stream, settings),
        )
        return self

    @property
    def _fit(self) -> Fit:
        if (state := self._stream) is None:
            try:
                return self._result
            except AttributeError:
                raise self._not_fitted() from None
        if state.solved is None:
            state.solved = fit_stream(state.stream, state.settings)
        return state.solved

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
    def feature_std_(self) -> Array:
        return self._fit.as_result(self._fit.column_deviations)

    @property
    def n_components_(self) -> int:
        return len(self._fit.axes)

    @property
    def solver_(self) -> str:
        return self._fit.solver

    def _rows(self, X: Matrix, *, scores: bool = False, sized: bool = False) -> tuple[Fit, Data]:
        """Check that the model is fitted, and that `X` has its width."""
        fit, data = self._fit, as_data(X, sized)
        width = fit.axes.shape[not scores]
        if data.shape[1] != width:
            what = f"has {width} components" if scores else f"was fitted to {width} columns"
            raise ValueError(f"X has {data.shape[1]} columns, but this PCA {what}")
        return fit, data

    def _map(self, X: Matrix, inverse: bool) -> Array:
        if type(X) is np.ndarray:
            # An array like one seen before needs no more checks, which a single row would feel.
            known = self._fit.maps.get((inverse, X.dtype))
            if known is not None and X.shape[1:] == known.row_shape:
                return known.apply(X)
        fit, data = self._rows(X, scores=inverse)
        return map_rows(data, fit.rebuilt if inverse else fit.scores, fit.axes.shape[inverse])

    def transform(self, X: Matrix) -> Array:
        """Project rows onto the principal axes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
            Scores: float32 for float32 or float16 input, and float64 otherwise.
        """
        return self._map(X, inverse=False)

    def fit_transform(
        self, X: Matrix, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit to `X`, and return its scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            Frequencies, as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        data = as_data(X)
        if isinstance(data, np.ndarray):
            require_room_for_scores(data, self.n_components)
        fit = self._fit_data(data, sample_weight)._fit
        return map_rows(data, fit.scores, len(fit.axes))

    def inverse_transform(self, X: Matrix) -> Array:
        """Rebuild rows from their scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)
            Scores, as `transform` gives them.

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
        """
        return self._map(X, inverse=True)

    def reconstruction_error(self, X: Matrix) -> Array:
        """Measure what the kept components lose of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
            The mean squared difference between a row and its reconstruction, in X's units.
        """
        fit, data = self._rows(X)
        return map_rows(data, partial(errors, fit))

    def error_curve(self, X: Matrix) -> Array:
        """Measure the reconstruction error against the number of components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_components_ + 1,)
            Entry m is the mean of `reconstruction_error` with only the first m components.
        """
        fit, data = self._rows(X, sized=True)
        _require_rows(data)
        return mean_errors(fit, data)

    def mahalanobis(self, X: Matrix) -> Array:
        """Measure each row's distance from the mean, in standard deviations along the kept axes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
            The length of the whitened scores. Directions with no variance count as 0.
        """
        fit, data = self._rows(X)
        return map_rows(data, partial(distances, fit))

    def score_samples(self, X: Matrix) -> Array:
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
        fit, data = self._rows(X)
        return map_rows(data, partial(log_densities, fit))

    def score(self, X: Matrix, y: object = None) -> float:
        """Compute the mean log-likelihood of the rows; see `score_samples`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)
        y : ignored

        Returns
        -------
        float
        """
        fit, data = self._rows(X, sized=True)
        _require_rows(data)
        return float(map_rows(data, partial(log_densities, fit)).mean(dtype=np.float64))


def _require_rows(data: Data) -> None:
    if not data.shape[0]:
        raise ValueError("X has no rows to average over")
