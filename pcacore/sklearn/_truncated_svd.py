"""scikit-learn's TruncatedSVD."""

from typing import Any, Self

import numpy as np

import pcacore
from pcacore.sklearn._adapter import check_choice, check_count
from pcacore.sklearn._projection import Projection, solver_for


class TruncatedSVD(Projection):
    """The exact leading singular vectors, in place of `sklearn.decomposition.TruncatedSVD`.

    The data is not centred.

    Parameters
    ----------
    n_components : int, default 2
        At most the number of columns. It is reduced to the number of rows.
    algorithm : {"randomized", "arpack"}, default "randomized"
        Both names get the cheapest exact solver.
    n_iter, n_oversamples, power_iteration_normalizer, random_state, tol
        Without effect: the answer is exact and repeatable.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features_in_)
    singular_values_ : ndarray of shape (n_components,)
    explained_variance_ : ndarray of shape (n_components,)
        The variance of the training scores about their mean, with divisor n.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        That variance as a share of the columns' total.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of the training data had names.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "randomized",
        n_iter: int = 5,
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.tol = tol

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the leading right singular vectors of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._fit_scores(X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """Fit to `X`, and return its scores.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self._fit_scores(X)

    def _fit_scores(self, X: Any) -> Any:
        check_choice(self.algorithm, "algorithm", ("randomized", "arpack"))
        count = check_count(self.n_components, "n_components")
        array = self._as_array(X, least_rows=2)
        n, d = array.shape
        if count > d:
            raise ValueError(f"n_components({count}) must be <= n_features({d}).")
        model = pcacore.PCA(min(count, n), solver=solver_for((n, d)), center=False)
        scores = model.fit_transform(array)
        # From the scores, since σ²/n less the squared mean cancels on data far from the origin.
        variances = np.asarray(scores.var(axis=0, dtype=np.float64))
        total = np.square(model.feature_std_, dtype=np.float64).sum() * (n - 1) / n
        self._adopt(model, X)
        with np.errstate(over="ignore"):  # a variance may be beyond float32, and its ratio not
            self.explained_variance_ = variances.astype(scores.dtype)
        self.explained_variance_ratio_ = (variances / (total or np.inf)).astype(scores.dtype)
        return scores
