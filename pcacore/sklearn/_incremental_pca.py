"""scikit-learn's IncrementalPCA."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from scipy.sparse import issparse
from sklearn.utils.metadata_routing import UNUSED

import pcacore
from pcacore.sklearn._adapter import check_count
from pcacore.sklearn._projection import CentredProjection, check_fits_shape


class IncrementalPCA(CentredProjection):
    """Exact PCA of a stream, in place of `sklearn.decomposition.IncrementalPCA`.

    Batches may have any size, and their order and sizes change the result only by rounding.
    The components are solved for when one of the results is first read.

    Parameters
    ----------
    n_components : int or None, default None
        None keeps ``min(n_samples_seen_, n_features_in_)``. It may change between batches.
    whiten : bool, default False
        Scale scores to unit variance. Directions with no variance score 0.
    copy, batch_size
        Without effect: `fit` reads its input in place, a block at a time.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_features_in_)
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray
        One value for each component.
    mean_, var_ : ndarray of shape (n_features_in_,)
        Each column's mean and variance (divisor ``n_samples_seen_``).
    noise_variance_ : float
    n_components_, n_samples_seen_, n_features_in_, batch_size_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of the training data had names.
    """

    _takes_dask = False
    __metadata_request__partial_fit: ClassVar[dict[str, str]] = {"check_input": UNUSED}

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: bool = False,
        copy: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.copy = copy
        self.batch_size = batch_size

    @property
    def var_(self) -> Any:
        self._check_fitted()
        n = self.n_samples_seen_
        return self._model.feature_std_**2 * ((n - 1) / n)

    def fit(self, X: Any, y: object = None) -> Self:
        """Start a new stream with the rows of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        array = self._as_array(X, least_rows=2)
        check_fits_shape(self.n_components, array.shape)
        try:
            return self._start(array, X, pcacore.PCA.partial_fit)
        except pcacore.TooLargeError:  # too wide to continue as a stream, but not to fit
            return self._start(array, X, pcacore.PCA.fit)

    def partial_fit(self, X: Any, y: object = None, check_input: bool = True) -> Self:
        """Add the rows of `X` to the stream.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored
        check_input : bool, default True
            Without effect: the checks cost no pass over the data.

        Returns
        -------
        self
        """
        if issparse(X):
            raise TypeError(
                "IncrementalPCA.partial_fit does not support sparse input. Either convert data "
                "to dense or use IncrementalPCA.fit to do so in batches. pcacore.PCA.partial_fit "
                "takes sparse batches as they are."
            )
        if not hasattr(self, "_model"):
            return self._start(self._as_array(X), X, pcacore.PCA.partial_fit)
        array = self._matching(X)
        self._model.n_components, self._model.whiten = self.n_components, self.whiten
        self.n_samples_seen_: int = self._model.partial_fit(array).n_samples_
        return self

    def _start(self, array: Any, X: Any, fit: Callable[[pcacore.PCA, Any], pcacore.PCA]) -> Self:
        n, d = array.shape
        size = 5 * d if self.batch_size is None else check_count(self.batch_size, "batch_size")
        self._adopt(fit(pcacore.PCA(self.n_components, whiten=self.whiten), array), X)
        self.n_samples_seen_, self.batch_size_ = n, size
        return self
