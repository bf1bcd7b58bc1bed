"""A radial basis function network that tunes itself."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcacore._checks import as_matrix, check_count, is_real, refuse_non_finite, result_type
from pcacore._linalg.products import inner
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._types import Array, Doubles
from pcacore.faces._labels import accuracy, as_labels, encode_labels
from pcacore.faces._rbf_training import NetworkFit, gaussian, train

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def _check_setting(value: Any, name: str) -> None:
    if value is None:
        return
    if not is_real(value):
        raise TypeError(f"{name} must be a number, or None to have it chosen, not {value!r}")
    if not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")


class RBFNetwork(Fitting[NetworkFit]):
    """A classifier with a layer of Gaussians, and a linear output for each class.

    Parameters
    ----------
    width : float or None, default None
        The Gaussians' standard deviation, in the units of X.
    ridge : float or None, default None
        The penalty on the output's roughness. Whichever of the two is None is chosen to give
        the least squared leave-one-out error among the centres.
    max_centers : int, default 1000
        Every sample is a centre, up to this many. Beyond it the centres are drawn from the
        classes in turn, the same ones each time, and the outputs are still fitted to all samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    centers_ : ndarray of shape (n_centers, n_features_in_)
    weights_ : ndarray of shape (n_classes, n_centers)
    width_, ridge_ : float
        The settings in use.
    n_features_in_ : int

    Examples
    --------
    >>> network = RBFNetwork().fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["a", "a", "b", "b"])
    >>> network.predict([[0.9, 0.8], [0.1, 0.9]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self, *, width: float | None = None, ridge: float | None = None, max_centers: int = 1000
    ) -> None:
        self.width = width
        self.ridge = ridge
        self.max_centers = max_centers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Place the centres, choose the settings and solve for the outputs.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Finite values of any real dtype, read a block at a time.
        y : array-like of shape (n_samples,)
            Strings or integers.

        Returns
        -------
        self
        """
        _check_setting(self.width, "width")
        _check_setting(self.ridge, "ridge")
        check_count(self.max_centers, "max_centers")
        array = as_matrix(X)
        if not array.size:
            raise ValueError(f"X is empty: its shape is {array.shape}")
        classes, codes = encode_labels(as_labels(y, len(array), "y"))
        self._result = train(array, classes, codes, self.width, self.ridge, self.max_centers)
        return self

    @property
    def classes_(self) -> Array:
        return self._fit.classes.copy()

    @property
    def centers_(self) -> Doubles:
        layer = self._fit.layer
        return layer.centers * layer.radius + layer.origin

    @property
    def weights_(self) -> Doubles:
        return self._fit.weights

    @property
    def width_(self) -> float:
        return self._fit.width * self._fit.layer.radius

    @property
    def ridge_(self) -> float:
        return self._fit.ridge

    @property
    def n_features_in_(self) -> int:
        return len(self._fit.layer.origin)

    def _rows(self, X: ArrayLike, outputs: int) -> tuple[NetworkFit, Array]:
        fit, array = self._fit, as_matrix(X)
        if array.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {array.shape[1]} columns, but this network was fitted to "
                f"{self.n_features_in_}"
            )
        size = len(array) * outputs * result_type(array).itemsize
        require_memory(size, "the outputs", "Pass fewer rows.")
        refuse_non_finite(array, "X")
        return fit, array

    def decision_function(self, X: ArrayLike) -> Array:
        """Compute each class's output: near 1 for its own samples, and near 0 for others.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of `classes_`, also when there are two.
        """
        fit, array = self._rows(X, len(self._fit.classes))
        outputs = np.empty((len(array), len(fit.classes)), result_type(array))
        for block, squares in fit.layer.distances(array, len(fit.classes)):
            outputs[block] = inner(gaussian(squares, fit.width), fit.weights)
        return outputs

    def predict(self, X: ArrayLike) -> Array:
        """Name the class with the largest output.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fit, array = self._rows(X, 2)  # a code, and then a label
        codes = np.empty(len(array), np.intp)
        for block, squares in fit.layer.distances(array, len(fit.classes)):
            # This scales a row's outputs alike, and keeps those of a far row from vanishing.
            squares -= squares.min(axis=1, keepdims=True)
            codes[block] = inner(gaussian(squares, fit.width), fit.weights).argmax(axis=1)
        return fit.classes[codes]

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Compute the share of rows that `predict` names correctly.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_in_)
        y : array-like of shape (n_samples,)

        Returns
        -------
        float
        """
        return accuracy(self.predict(X), y)
