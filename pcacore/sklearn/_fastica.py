"""scikit-learn's FastICA.

Sources are ``_model.transform(X) @ _turn.T``, and either factor may be absent. The core's FastICA
is usually the whole of it. For the options that it lacks, the model is the core's whitening PCA
(or None, for data that is white already) and scikit-learn's iteration finds the turn.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.decomposition import FastICA as GeneralFastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_random_state

import pcacore
from pcacore.sklearn._adapter import Adapter, check_choice, check_count, fitted_attribute, is_count


class _Unmixing(NamedTuple):
    model: pcacore.FastICA | pcacore.PCA | None
    turn: Any
    components: Any
    mixing: Any
    whitening: Any
    mean: Any
    n_iter: int


class FastICA(Adapter):
    """Independent component analysis, in place of `sklearn.decomposition.FastICA`.

    A callable `fun`, an ``alpha`` other than 1, `w_init` and ``whiten=False`` run
    scikit-learn's iteration, at its speed.

    Parameters
    ----------
    n_components : int or None, default None
        How many sources to find. It is reduced to the data's rank.
    algorithm : {"parallel", "deflation"}, default "parallel"
    whiten : {"unit-variance", "arbitrary-variance"} or False, default "unit-variance"
        Give sources variance 1, or length 1, or take the data to be white already.
    fun : {"logcosh", "exp", "cube"} or callable, default "logcosh"
        The contrast function. A callable returns its values and its mean derivative.
    fun_args : dict or None, default None
        Keywords for a callable `fun`, or ``{"alpha": a}`` for ``"logcosh"``.
    max_iter : int, default 200
        Reaching it gives scikit-learn's `ConvergenceWarning`.
    tol : float, default 1e-4
    w_init : array-like of shape (n_components, n_components) or None, default None
        The start, in place of a random one.
    whiten_solver : {"svd", "eigh"}, default "svd"
        Both names get exact whitening.
    random_state : int, RandomState or None, default None
        Seeds the start. None draws from NumPy's global generator.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features_in_)
        The unmixing matrix: ``sources = (X - mean_) @ components_.T``.
    mixing_ : ndarray of shape (n_features_in_, n_components)
    whitening_ : ndarray of shape (n_components, n_features_in_)
        Takes the centred training data to orthonormal columns. The identity if not `whiten`.
    mean_ : ndarray of shape (n_features_in_,)
        Zeros if not `whiten`.
    n_iter_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of the training data had names.
    """

    components_ = fitted_attribute("_components")
    mixing_ = fitted_attribute("_mixing")
    whitening_ = fitted_attribute("_whitening")
    mean_ = fitted_attribute("_mean")

    def __init__(
        self,
        n_components: int | None = None,
        *,
        algorithm: str = "parallel",
        whiten: str | bool = "unit-variance",
        fun: str | Callable[..., Any] = "logcosh",
        fun_args: dict[str, Any] | None = None,
        max_iter: int = 200,
        tol: float = 1e-4,
        w_init: Any = None,
        whiten_solver: str = "svd",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.whiten = whiten
        self.fun = fun
        self.fun_args = fun_args
        self.max_iter = max_iter
        self.tol = tol
        self.w_init = w_init
        self.whiten_solver = whiten_solver
        self.random_state = random_state

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the independent sources of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        check_choice(self.whiten_solver, "whiten_solver", ("svd", "eigh"))
        array = self._as_array(X, least_rows=2)
        found = self._unmix_white(array) if self.whiten is False else self._unmix(array)
        self._adopt(found.model, X)
        self._turn, self._components, self._mixing = found.turn, found.components, found.mixing
        self._whitening, self._mean, self.n_iter_ = found.whitening, found.mean, found.n_iter
        return self

    def _unmix(self, array: Any) -> _Unmixing:
        if self.whiten not in ("unit-variance", "arbitrary-variance"):
            raise ValueError(
                "whiten must be 'unit-variance', 'arbitrary-variance' or False, "
                f"not {self.whiten!r}"
            )
        count = most = min(array.shape)
        if self.n_components is not None:
            count = min(check_count(self.n_components, "n_components"), most)
            if count < self.n_components:
                warnings.warn(f"n_components is too large: it will be set to {most}", stacklevel=3)
        plain = self.w_init is None and self.fun_args in (None, {}, {"alpha": 1})
        if plain and isinstance(self.fun, str):
            found = self._unmix_in_core(array, count, self.fun)
        else:
            found = self._unmix_scores(array, count)
        if self.whiten == "unit-variance":
            return found
        length = len(array) ** 0.5
        turn = np.eye(len(found.components)) if found.turn is None else found.turn
        return found._replace(
            turn=turn / length, components=found.components / length, mixing=found.mixing * length
        )

    def _unmix_in_core(self, array: Any, count: int, fun: str) -> _Unmixing:
        seed = self.random_state
        if not is_count(seed):
            seed = check_random_state(seed).randint(2**31 - 1)
        model = pcacore.FastICA(
            count,
            fun=fun,
            algorithm=self.algorithm,
            max_iter=self.max_iter,
            tol=self.tol,
            random_state=seed,
        )
        model.fit(array, warn=False)  # callers filter scikit-learn's, by its class or its text
        if model.n_iter_ == self.max_iter:
            warnings.warn(
                "FastICA did not converge. Consider increasing tolerance or the maximum number "
                "of iterations.",
                ConvergenceWarning,
                stacklevel=4,
            )
        whitening = model.whitening_ / len(array) ** 0.5
        return _Unmixing(
            model, None, model.components_, model.mixing_, whitening, model.mean_, model.n_iter_
        )

    def _unmix_scores(self, array: Any, count: int) -> _Unmixing:
        n, model = len(array), pcacore.PCA(count, whiten=True)
        scores = model.fit_transform(array)
        varying = scores.any(axis=0)
        if not varying.any():
            raise ValueError("X has no variance, so it has no sources to separate")
        axes, lengths = model.components_[varying], model.singular_values_[varying, None]
        # scikit-learn's signs and divisor, so that a start means here what it means there.
        signs = np.where(axes[:, 0] < 0, -1, 1).astype(axes.dtype)
        factors = signs * (n / (n - 1)) ** 0.5
        iteration = self._iterate(scores[:, varying] * factors, None)
        rotation = iteration.components_.astype(axes.dtype)
        turn = np.zeros((len(axes), count))
        turn[:, varying] = rotation * factors
        whitening = signs[:, None] * axes / lengths
        mixing = (signs[:, None] * axes * lengths).T @ rotation.T / n**0.5
        components = rotation @ whitening * n**0.5
        return _Unmixing(model, turn, components, mixing, whitening, model.mean_, iteration.n_iter_)

    def _unmix_white(self, array: Any) -> _Unmixing:
        iteration = self._iterate(_finite_floats(array), self.n_components)
        turn = iteration.components_
        identity, zeros = np.eye(len(turn), dtype=turn.dtype), np.zeros_like(turn[0])
        return _Unmixing(None, turn, turn, iteration.mixing_, identity, zeros, iteration.n_iter_)

    def _iterate(self, white: Any, n_components: int | None) -> Any:
        options = self.get_params() | {"whiten": False, "n_components": n_components}
        return GeneralFastICA(**options).fit(white)

    def transform(self, X: Any, copy: bool = True) -> Any:
        """Recover the sources of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)
        copy : bool, default True
            Without effect: `X` is never written to.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        array = self._matching(X)
        rows = _finite_floats(array) if self._model is None else self._model.transform(array)
        return rows if self._turn is None else rows @ self._turn.T.astype(rows.dtype)

    def inverse_transform(self, X: Any, copy: bool = True) -> Any:
        """Mix sources back into rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
        copy : bool, default True
            Without effect: `X` is never written to.

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
        """
        self._check_fitted()
        sources, count = self._as_array(X), len(self._components)
        if self._turn is None:
            return self._model.inverse_transform(sources)
        if sources.shape[1] != count:
            raise ValueError(f"X has {sources.shape[1]} columns, but there are {count} sources")
        sources = _finite_floats(sources)
        return (sources @ self._mixing.T + self._mean).astype(sources.dtype, copy=False)


def _finite_floats(array: Any) -> Any:
    """Check an array that the core will not see."""
    if np.ma.is_masked(array):
        row, column = np.argwhere(array.mask)[0]
        raise ValueError(f"X has a masked entry at row {row}, column {column}; fill or drop it")
    return check_array(array, dtype=[np.float64, np.float32], input_name="X")
