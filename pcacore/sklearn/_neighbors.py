"""scikit-learn's KNeighborsTransformer."""

from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config

import pcacore
from pcacore.sklearn._adapter import Adapter, check_choice, check_count, fitted_attribute

_MODES = ("distance", "connectivity")
_METRICS = {
    "minkowski": "euclidean",
    "euclidean": "euclidean",
    "l2": "euclidean",
    "sqeuclidean": "sqeuclidean",
    "cosine": "cosine",
}


class KNeighborsTransformer(Adapter):
    """The exact graph of nearest neighbours, in place of scikit-learn's estimator of this name.

    Ties go to the lowest index, and a row that was fitted is at distance 0 from itself.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default "distance"
        Whether `transform` stores distances or ones.
    n_neighbors : int, default 5
        With ``mode="distance"``, `transform` finds one more, for the row itself.
    metric : {"minkowski", "euclidean", "l2", "sqeuclidean", "cosine"}, default "minkowski"
    p : float, default 2
        The power for ``"minkowski"``. It must be 2.
    metric_params : dict or None, default None
        It may hold only ``p``.
    algorithm, leaf_size, n_jobs
        Without effect. `pcacore.threads` sets the number of threads.

    Attributes
    ----------
    effective_metric_ : str
    effective_metric_params_ : dict
        Always empty.
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if the columns of the training data had names.
    """

    effective_metric_ = fitted_attribute("_model.metric")

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @property
    def effective_metric_params_(self) -> dict[str, Any]:
        self._check_fitted()
        return {}

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_

    def fit(self, X: Any, y: object = None) -> Self:
        """Index a copy of the rows of `X`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        check_choice(self.mode, "mode", _MODES)
        check_count(self.n_neighbors, "n_neighbors")
        metric = self._index_metric()
        self._adopt(pcacore.ExactIndex(self._as_array(X), metric=metric), X)
        self.n_samples_fit_ = len(self._model)
        return self

    def _index_metric(self) -> str:
        options = {"p": self.p} | (self.metric_params or {})
        power = options.pop("p")
        if not isinstance(self.metric, str) or self.metric not in _METRICS:
            asked = f"metric={self.metric!r}"
        elif self.metric == "minkowski" and power != 2:
            asked = f"metric='minkowski' with p={power!r}"
        elif options:
            asked = f"the metric_params {list(options)}"
        else:
            return _METRICS[self.metric]
        raise ValueError(
            f"pcacore cannot search with {asked}. It has unweighted {', '.join(_METRICS)} (p=2); "
            "for others, use sklearn.neighbors.KNeighborsTransformer."
        )

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find the nearest fitted rows to each query.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features_in_) or None, default None
            None asks for the neighbours of each fitted row, leaving out the row itself.
        n_neighbors : int or None, default None
            None takes the estimator's.
        return_distance : bool, default True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Nearest first. Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        self._check_fitted()
        queries = None if X is None else self._matching(X)
        count = check_count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        distances, indices = self._model.search(queries, count)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the answer of `kneighbors` as a graph.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features_in_) or None, default None
        n_neighbors : int or None, default None
        mode : {"connectivity", "distance"}, default "connectivity"

        Returns
        -------
        sparse CSR matrix of shape (n_queries, n_samples_fit_)
            Each row's entries are stored nearest first, distances of 0 included.
        """
        check_choice(mode, "mode", _MODES)
        distances, indices = self.kneighbors(X, n_neighbors)
        values = distances if mode == "distance" else np.ones_like(distances)
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        kind = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        shape = len(indices), self.n_samples_fit_
        return kind((values.ravel(), indices.ravel(), starts), shape=shape)

    def transform(self, X: Any) -> Any:
        """Compute the graph from the rows of `X` to their nearest fitted rows.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features_in_)

        Returns
        -------
        sparse CSR matrix of shape (n_queries, n_samples_fit_)
        """
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)
