"""The hidden layer of a radial basis function network, and how its outputs are fitted.

The output weights A minimise ‖Y − HA‖² + ridge·tr(AᵀKA), where H holds the hidden responses to
the samples and K those to the centres. With a centre on every sample this is kernel ridge
regression, and one eigendecomposition of K gives the leave-one-out error of every ridge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pcacore._checks import refuse_non_finite
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.products import combine, inner
from pcacore._machine import require_memory
from pcacore._types import Array, Doubles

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


def gaussian(squares: Doubles, width: float) -> Doubles:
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
        values, vectors = all_eigenpairs(gaussian(squares, width))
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
        hidden = inner(basis, gaussian(squares, width))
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


def train(
    array: Array,
    classes: Array,
    codes: Array,
    given_width: float | None,
    given_ridge: float | None,
    max_centers: int,
) -> NetworkFit:
    """Place the centres, choose the settings that are None, and solve for the outputs."""
    chosen = _spread_over_classes(codes, max_centers)
    size = 8 * len(chosen) * (6 * len(chosen) + 3 * array.shape[1] + 4 * len(classes))
    require_memory(size, f"a network of {len(chosen)} centres", "Lower max_centers.")
    refuse_non_finite(array, "X")

    rows = array[chosen]
    layer = Layer.around(rows)
    squares = np.concatenate([block for _, block in layer.distances(rows)])
    np.fill_diagonal(squares, 0)
    if given_width is None:
        widths = _candidate_widths(squares)
    else:
        widths = [max(float(given_width) / layer.radius, 1e-50)]
    ridges = _RIDGES if given_ridge is None else [float(given_ridge)]
    width, ridge = _tune(squares, codes[chosen], widths, ridges)
    kernel = gaussian(squares, width)
    if len(chosen) == len(array):
        weights = _solve(kernel, _one_hot(codes, len(classes)).T, ridge)
    else:
        weights = _regress(layer, kernel, array, codes, width, ridge)
    return NetworkFit(layer, classes, float(width), ridge, np.ascontiguousarray(weights))
