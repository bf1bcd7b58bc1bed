"""scikit-learn's PCA."""

from typing import Any, Self

import pcacore
from pcacore.sklearn._adapter import check_choice, fitted_attribute
from pcacore.sklearn._projection import CentredProjection, check_fits_shape, solver_for

_SVD_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(CentredProjection):
    """Exact principal component analysis, in place of `sklearn.decomposition.PCA`.

    Parameters
    ----------
    n_components : int, float, "mle" or None, default None
        A count of at least 1, a share of the variance, Minka's estimate, or None for
        ``min(n_samples, n_features)`` (one fewer with ``svd_solver="arpack"``).
    whiten : bool, default False
        Scale scores to unit variance. Directions with no variance score 0.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default "auto"
        Every name gets the cheapest exact solver.
    copy, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        Without effect: the input is never written to, and the answer is exact and repeatable.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        One value for each component.
    mean_ : ndarray of shape (n_features_in_,)
    noise_variance_ : float
    n_components_, n_samples_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of the training data had names.
    """

    n_samples_ = fitted_attribute("_model.n_samples_")

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the principal axes of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        array = self._as_array(X, least_rows=2)
        self._adopt(self._model_for(array.shape).fit(array), X)
        return self

    def fit_transform(self, X: Any, y: object = None) -> Any:
        """Fit to `X`, and return its scores.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
        """
        array = self._as_array(X, least_rows=2)
        model = self._model_for(array.shape)
        scores = model.fit_transform(array)
        self._adopt(model, X)
        return scores

    def _model_for(self, shape: tuple[int, int]) -> pcacore.PCA:
        check_choice(self.svd_solver, "svd_solver", _SVD_SOLVERS)
        wanted = self.n_components
        if wanted is None and self.svd_solver == "arpack":
            wanted = max(min(shape) - 1, 1)  # the width that later steps get from scikit-learn
        check_fits_shape(wanted, shape)
        return pcacore.PCA(wanted, solver=solver_for(shape), whiten=self.whiten)

    def score_samples(self, X: Any) -> Any:
        """Compute each row's log-likelihood under probabilistic PCA, whatever `whiten` is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)

        Raises
        ------
        ValueError
            If the covariance is singular, so that there is no density.
        """
        array = self._matching(X)
        return self._model.score_samples(array)

    def score(self, X: Any, y: object = None) -> float:
        """Compute the mean log-likelihood of the rows; see `score_samples`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features_in_)
        y : ignored

        Returns
        -------
        float
        """
        array = self._matching(X)
        return float(self._model.score(array))
