"""A radial basis function network that tunes itself.

The output weights A minimise ‖Y − HA‖² + ridge·tr(AᵀKA), where H holds the hidden responses to
the samples and K those to the centres. With a centre on every sample this is kernel ridge
regression, and one eigendecomposition of K gives the leave-one-out error of every ridge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcacore._checks import as_matrix, check_count, refuse_non_finite, result_type
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.products import combine, inner
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._types import Array, Doubles
from pcacore.faces._checks import accuracy, as_labels, encode_labels

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RIDGES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_WIDTH_COUNT = 6
# Taken when no class has two samples, so that nothing can be held out. The width is in radii.
_UNTUNED_WIDTH, _UNTUNED_RIDGE = 1.0, 1e-3
# Eigenvalues of K, and squared distances, below this share of the largest are rounding.
_NEGLIGIBLE = 1e-12
_BLOCK_ITEMS = 2**20


@dataclass(frozen=True)
class Layer:
    """The centres, about their mean and in units of their radius, where products are accurate."""

    origin: Doubles
    radius: float
    centers: Doubles

    @classmethod
    def around(cls, rows: Array) -> Self:
        peak = max(abs(float(rows.max())), abs(float(rows.min()))) or 1.0
        scaled = rows.astype(np.float64) / peak
        origin = scaled.mean(axis=0)
        scaled -= origin
        radius = float(np.sqrt(squared_lengths(scaled).mean())) or 1.0
        return cls(origin * peak, radius * peak, scaled / radius)

    def distances(self, array: Array, outputs: int = 0) -> Iterator[tuple[slice, Doubles]]:
        """Yield blocks of rows, with their squared distances from the centres."""
        step = max(64, _BLOCK_ITEMS // max(*self.centers.shape, outputs))
        own = squared_lengths(self.centers)
        for start in range(0, len(array), step):
            block = slice(start, start + step)
            with np.errstate(over="ignore"):
                rows = ((array[block] - self.origin) / self.radius).astype(np.float64, copy=False)
                lengths = squared_lengths(rows)
            if not (lengths < 1e200).all():
                row = start + int(np.argmin(lengths < 1e200))
                raise ValueError(f"row {row} of X is too far from the centres to be measured")
            yield block, np.maximum(lengths[:, None] + own - 2 * inner(rows, self.centers), 0)


def _gaussian(squares: Doubles, width: float) -> Doubles:
    # Responses stop at 1e-100: any lower, and their products would be slow subnormal numbers.
    hidden: Doubles = np.exp(np.maximum(squares * (-0.5 / width / width), -230.0))
    return hidden


def _one_hot(codes: Array, count: int) -> Doubles:
    targets: Doubles = (codes[:, None] == np.arange(count)).astype(np.float64)
    return targets


def _spread_over_classes(codes: Array, count: int) -> Array:
    """Pick `count` rows, one from each class in turn, and evenly along a class's own rows."""
    if len(codes) <= count:
        return np.arange(len(codes))
    # Multiples of the golden ratio shuffle the rows evenly, with no seed.
    order = np.lexsort((np.arange(len(codes)) * 0.6180339887498949 % 1, codes))
    turn = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def _candidate_widths(squares: Doubles) -> list[float]:
    """Span from the gap between neighbouring centres to well beyond their radius."""
    gaps = np.where(squares > _NEGLIGIBLE, squares, 4.0).min(axis=1)
    return list(np.geomspace(np.sqrt(np.median(gaps)) / 2, 4.0, _WIDTH_COUNT))


def _tune(
    squares: Doubles, codes: Array, widths: Sequence[float], ridges: Sequence[float]
) -> tuple[float, float]:
    """Return the width and the ridge with the least squared leave-one-out error."""
    sizes = np.bincount(codes)
    targets = _one_hot(codes, len(sizes))
    # The only sample of a class cannot be predicted from the others, whatever the settings.
    judged = sizes[codes] > 1
    if not judged.any() or len(widths) == len(ridges) == 1:
        return (
            widths[0] if len(widths) == 1 else _UNTUNED_WIDTH,
            ridges[0] if len(ridges) == 1 else _UNTUNED_RIDGE,
        )
    trials = []
    for width in widths:
        values, vectors = all_eigenpairs(_gaussian(squares, width))
        projected = inner(targets.T, vectors)
        for ridge in ridges:
            inverse = 1 / (np.maximum(values, _NEGLIGIBLE * values[0]) + ridge)
            errors = combine(projected * inverse, vectors) / combine(inverse[None], vectors**2)
            trials.append((np.square(errors[:, judged]).sum(), width, ridge))
    return min(trials)[1:]


def _solve(matrix: Doubles, right: Doubles, ridge: float) -> Doubles:
    """Return ``right @ inverse(matrix + ridge * I)``."""
    floor = _NEGLIGIBLE * np.trace(matrix)
    solution: Array = np.linalg.solve(matrix + max(ridge, floor) * np.eye(len(matrix)), right.T)
    return solution.T


def _regress(
    layer: Layer, kernel: Doubles, array: Array, codes: Array, width: float, ridge: float
) -> Doubles:
    """Fit the weights of fewer centres than samples, from sums over blocks of samples."""
    values, vectors = all_eigenpairs(kernel)
    kept = values > _NEGLIGIBLE * values[0]
    # In this basis the penalty is a plain sum of squares, and the sums are well conditioned.
    basis = vectors[kept] / np.sqrt(values[kept])[:, None]
    classes = int(codes.max()) + 1
    normal, right = np.zeros((len(basis), len(basis))), np.zeros((classes, len(basis)))
    for block, squares in layer.distances(array, classes):
        hidden = inner(basis, _gaussian(squares, width))
        normal += inner(hidden, hidden)
        right += inner(_one_hot(codes[block], classes).T, hidden)
    return combine(_solve(normal, right, ridge), basis)


@dataclass(frozen=True)
class NetworkFit:
    layer: Layer
    classes: Array
    width: float
    ridge: float
    weights: Doubles


def _check_setting(value: Any, name: str) -> None:
    if value is None:
        return
    if not isinstance(value, Real) or isinstance(value, bool):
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
        chosen = _spread_over_classes(codes, self.max_centers)
        size = 8 * len(chosen) * (6 * len(chosen) + 3 * array.shape[1] + 4 * len(classes))
        require_memory(size, f"a network of {len(chosen)} centres", "Lower max_centers.")
        refuse_non_finite(array, "X")

        rows = array[chosen]
        layer = Layer.around(rows)
        squares = np.concatenate([block for _, block in layer.distances(rows)])
        np.fill_diagonal(squares, 0)
        if self.width is None:
            widths = _candidate_widths(squares)
        else:
            widths = [max(float(self.width) / layer.radius, 1e-50)]
        ridges = _RIDGES if self.ridge is None else [float(self.ridge)]
        width, ridge = _tune(squares, codes[chosen], widths, ridges)
        kernel = _gaussian(squares, width)
        if len(chosen) == len(array):
            weights = _solve(kernel, _one_hot(codes, len(classes)).T, ridge)
        else:
            weights = _regress(layer, kernel, array, codes, width, ridge)
        self._result = NetworkFit(
            layer, classes, float(width), ridge, np.ascontiguousarray(weights)
        )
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
            outputs[block] = inner(_gaussian(squares, fit.width), fit.weights)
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
            codes[block] = inner(_gaussian(squares, fit.width), fit.weights).argmax(axis=1)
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
