"""What the three estimators over `pcacore.PCA` share."""

from typing import Any

import numpy as np

import pcacore
from pcacore.sklearn._adapter import Adapter, fitted_attribute, is_count

# Up to this side "auto" is direct anyway, and quicker than a solver that is asked for by name.
_SHORT_SIDE = 64
_SMALL_ITEMS = 400_000


def solver_for(shape: tuple[int, int]) -> str:
    """Solve small problems directly, so that sparse and dense input agree to rounding."""
    n, d = shape
    if min(n, d) > _SHORT_SIDE and n * d <= _SMALL_ITEMS:
        return "gram" if n < d else "covariance"
    return "auto"


def check_fits_shape(n_components: Any, shape: tuple[int, int]) -> None:
    """Refuse what the data's shape rules out, in the words that scikit-learn's callers match."""
    n, d = shape
    if is_count(n_components) and (n_components < 1 or n_components > min(d, n)):
        raise ValueError(
            f"n_components={n_components} must be between 1 and "
            f"min(n_samples, n_features)={min(d, n)}"
        )
    if isinstance(n_components, str) and n_components == "mle" and n < d:
        raise ValueError(
            f"n_components='mle' is only supported if n_samples >= n_features, but X is {n} x {d}"
        )


class Projection(Adapter):
    """An estimator that projects rows onto orthonormal axes."""

    _takes_sparse = True
    _takes_dask = True

    components_ = fitted_attribute("_model.components_")
    singular_values_ = fitted_attribute("_model.singular_values_")
    _n_features_out = fitted_attribute("_model.n_components_")

    def transform(self, X: Any) -> Any:
        """Project rows onto the components.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            A lazy Dask array if `X` is one.
        """
        array = self._matching(X)
        return self._model.transform(array)

    def inverse_transform(self, X: Any) -> Any:
        """Rebuild rows from their scores.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
        """
        self._check_fitted()
        return self._model.inverse_transform(self._as_array(X))


class CentredProjection(Projection):
    """A projection onto principal axes, with the Gaussian model that goes with them."""

    explained_variance_ = fitted_attribute("_model.explained_variance_")
    explained_variance_ratio_ = fitted_attribute("_model.explained_variance_ratio_")
    mean_ = fitted_attribute("_model.mean_")
    n_components_ = fitted_attribute("_model.n_components_")
    noise_variance_ = fitted_attribute("_model.noise_variance_")

    def get_covariance(self) -> Any:
        """Compute the covariance under probabilistic PCA. `whiten` has no effect on it.

        Returns
        -------
        ndarray of shape (n_features_in_, n_features_in_)
        """
        return self._with_spectrum(self.explained_variance_, self.noise_variance_)

    def get_precision(self) -> Any:
        """Compute the inverse of `get_covariance`.

        Returns
        -------
        ndarray of shape (n_features_in_, n_features_in_)

        Raises
        ------
        ValueError
            If the covariance is singular.
        """
        noise = self.noise_variance_
        # The core can tell a variance from rounding error, and raises if there is only that.
        self._model.score_samples(self.mean_[None])
        return self._with_spectrum(1 / self.explained_variance_, 1 / noise if noise else 0.0)

    def _with_spectrum(self, along: Any, across: float) -> Any:
        """Build the matrix with these eigenvalues along the components, and one across them."""
        axes = self.components_
        width, memory = axes.shape[1], pcacore.info().memory
        if (size := axes.nbytes + width * width * axes.itemsize) > memory:
            raise pcacore.TooLargeError(
                f"a {width} x {width} matrix needs {size / 1e9:,.1f} GB of memory, and this "
                f"machine has {memory / 1e9:,.1f} GB. components_, explained_variance_ and "
                "noise_variance_ describe it in less."
            )
        matrix = (axes.T * (along - across)) @ axes
        matrix[np.diag_indices_from(matrix)] += across
        return matrix
