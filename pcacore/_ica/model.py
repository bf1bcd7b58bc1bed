"""The FastICA model."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Self

import numpy as np

from pcacore import _kernels
from pcacore._checks import FLOAT64, as_matrix, check_choice, check_count, is_real, result_type
from pcacore._errors import ConvergenceWarning
from pcacore._ica.rotation import ALGORITHMS, FUNCTIONS, Samples
from pcacore._ica.unmixing import Unmixing
from pcacore._linalg.products import combine
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._pca.model import PCA
from pcacore._pca.options import require_room_for_scores
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class FastICA(Fitting[Unmixing]):
    """Independent component analysis by the fixed-point method of Hyvärinen (1999).

    The data is whitened by `PCA`, then turned so that its coordinates are as far from Gaussian
    as they can be. Sources have mean 0 and variance 1 (divisor n), in no particular order.

    Parameters
    ----------
    n_components : int, float or None, default None
        How many principal components to unmix, as for `PCA`. It is reduced to the data's rank.
    fun : {"logcosh", "exp", "cube"}, default "logcosh"
        The contrast function. ``"exp"`` is the Gaussian one, and the most robust to outliers.
    algorithm : {"parallel", "deflation"}, default "parallel"
        Whether to find all sources together, or one at a time.
    max_iter : int, default 200
        If the sources have not settled by then, `fit` gives a `ConvergenceWarning`.
    tol : float, default 1e-4
        Sources have settled when 1 - |cos| of each one's last turn is below this.
    random_state : int, default 0
        Seeds the start, as it does in scikit-learn.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
        The unmixing matrix: ``sources = (X - mean_) @ components_.T``.
    mixing_ : ndarray of shape (n_features_in_, n_components_)
        Its pseudo-inverse. The entry of largest magnitude in each column is positive.
    whitening_ : ndarray of shape (n_components_, n_features_in_)
        The part of `components_` that comes before the rotation.
    mean_ : ndarray of shape (n_features_in_,)
    n_components_, n_features_in_, n_iter_ : int
    """

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        fun: str = "logcosh",
        algorithm: str = "parallel",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.fun = fun
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, *, warn: bool = True) -> Self:
        """Find the independent sources of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        warn : bool, default True
            Whether to give the `ConvergenceWarning`. Unlike a filter, this affects no other thread.

        Returns
        -------
        self
        """
        self._check_options()
        array = as_matrix(X)
        n, dtype = len(array), result_type(array)
        require_room_for_scores(array, self.n_components)
        pca = PCA(self.n_components).fit(array)
        fit = pca._fit
        varying = np.flatnonzero(fit.whitening)
        if not len(varying):
            raise ValueError("X has no variance, so it has no sources to separate")
        count, frame = len(varying), fit.subspace.frame
        require_memory(n * count * dtype.itemsize, f"whitening {n} rows")
        axes = fit.axes[varying].astype(FLOAT64)
        # Signs that scikit-learn's whitening has too, so that a seed leads to the same sources.
        axes *= np.where(axes[:, :1] < 0, -1, 1)
        factors = fit.whitening[varying, None] * (n / (n - 1)) ** 0.5
        whitening = axes * factors
        samples = Samples.blank(n, count, dtype, count if self.algorithm == "parallel" else 1)
        fit.subspace.mapping(whitening, dtype).apply(array, samples.padded[:n])

        start = np.random.RandomState(self.random_state).normal(size=(count, count))
        rotation, n_iter, settled = ALGORITHMS[self.algorithm](
            samples, start, self.fun, int(self.max_iter), float(self.tol)
        )
        if warn and not settled:
            warnings.warn(
                f"FastICA did not converge in {self.max_iter} iterations. Raise max_iter or tol, "
                "or ask for fewer components: Gaussian sources cannot be told apart.",
                ConvergenceWarning,
                stacklevel=2,
            )
        mixing = combine(rotation, axes / factors)
        signs = mixing.copy()
        _kernels.spectral.fix_signs(signs, 1e-6)
        rotation *= np.where((signs == mixing).all(axis=1, keepdims=True), 1, -1)

        unmixing, whitening = combine(rotation, whitening), whitening.astype(dtype, copy=False)
        self._result = Unmixing(frame, unmixing, signs, whitening, pca.mean_, n_iter)
        return self

    @property
    def components_(self) -> Array:
        return self._fit.as_result(self._fit.unmixing)

    @property
    def mixing_(self) -> Array:
        return self._fit.as_result(self._fit.mixing.T)

    @property
    def whitening_(self) -> Array:
        return self._fit.whitening

    @property
    def mean_(self) -> Array:
        return self._fit.mean

    @property
    def n_components_(self) -> int:
        return len(self._fit.unmixing)

    @property
    def n_features_in_(self) -> int:
        return len(self._fit.mean)

    @property
    def n_iter_(self) -> int:
        return self._fit.n_iter

    def _check_options(self) -> None:
        check_choice(self.fun, "fun", FUNCTIONS)
        check_choice(self.algorithm, "algorithm", tuple(ALGORITHMS))
        check_count(self.max_iter, "max_iter")
        check_count(self.random_state, "random_state", 0)
        tol: object = self.tol
        if not is_real(tol):
            raise TypeError(f"tol must be a number, not {tol!r}")
        if not self.tol >= 0:
            raise ValueError(f"tol must be at least 0, not {tol}")

    def _rows(self, X: ArrayLike, width: int, what: str) -> Array:
        array = as_matrix(X)
        if array.shape[1] != width:
            raise ValueError(f"X has {array.shape[1]} columns, but this FastICA has {width} {what}")
        return array

    def transform(self, X: ArrayLike) -> Array:
        """Recover the sources of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        array = self._rows(X, self.n_features_in_, "features")
        return self._fit.map(False, result_type(array)).apply(array)

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Fit to `X`, and return its sources.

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
        """Mix sources back into rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components_)

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
        """
        sources = self._rows(X, self.n_components_, "sources")
        return self._fit.map(True, result_type(sources)).apply(sources)
