"""What a subspace loses of each row."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from pcacore import _pool
from pcacore._cached import cached_property
from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE
from pcacore._operands.local import Local, refuse_bad_values
from pcacore._pca.subspace import Subspace
from pcacore._types import Array, Doubles

_BLOCK_ITEMS, _SPARSE_BLOCK_ITEMS = 2**17, 2**21
# A squared residual under this share of the terms that it is the difference of is formed directly.
LEAST_RESIDUAL = 1e-4

_Result = TypeVar("_Result")


class Split(NamedTuple):
    """Some rows' scores, squared residuals, and perhaps residuals times the axes."""

    scores: Doubles
    squares: Doubles
    across: Doubles | None


class Residuals:
    """Residuals from a subspace, measured after multiplying each column by its entry of `units`."""

    def __init__(
        self, subspace: Subspace, units: Doubles | float, with_across: bool = False
    ) -> None:
        self._subspace, self._axes, self._frame = subspace, subspace.axes64, subspace.frame
        self._units, self._with_across = units, with_across

    @cached_property
    def _skewed(self) -> Doubles:
        return self._axes * self._units

    @cached_property
    def overlaps(self) -> Doubles:
        """The axes' products with each other, in the units of the residuals."""
        return products.inner(self._skewed, self._skewed)

    def map(self, data: Local, work: Callable[[Split], _Result]) -> list[_Result]:
        """Return `work` of consecutive blocks of rows."""
        if isinstance(data, Compressed) and len(data):
            data.refuse_non_finite()
            count, width = self._axes.shape
            longest = max(width, _SPARSE_BLOCK_ITEMS // (count + data.entries // len(data)))
            with np.errstate(over="ignore", invalid="ignore"):
                return [
                    work(self._by_difference(slab.part(start, stop, False)))
                    for _, _, slab in data.slabs(False)
                    for start, stop in _pool.split(0, len(slab), 1 + len(slab) // longest)
                ]
        array = data.dense_rows(0, 0) if isinstance(data, Compressed) else data
        return self._map_dense(array, lambda start, stop: array[start:stop], work)

    def _map_dense(
        self, data: Local, rows: Callable[[int, int], Array], work: Callable[[Split], _Result]
    ) -> list[_Result]:
        count, width = self._axes.shape

        def on_block(start: int, stop: int) -> _Result:
            block, scores = np.empty((stop - start, width)), np.empty((stop - start, count))
            products.read_in(rows(start, stop), self._frame).read(0, block)
            if not products.multiply_into(scores, products.read(block), products.read(self._axes)):
                refuse_bad_values(data)  # an overflow shows in the results, whose users name it
            products.subtract_combination(block, scores, self._axes)
            with np.errstate(over="ignore", invalid="ignore"):
                if np.any(self._units != 1):
                    block *= self._units
                across = products.inner(block, self._skewed) if self._with_across else None
                return work(Split(scores, squared_lengths(block), across))

        row_cost = width * (2 * count + 4 * products.READ_COST)
        return _pool.map_ranges(on_block, len(data), row_cost, 8, max(64, _BLOCK_ITEMS // width))

    def _by_difference(self, rows: Compressed) -> Split:
        """Expand the square, which needs only the stored entries, except where that cancels."""
        scores, squares, across, terms = self._subspace.sparse_residuals.expand(rows, self._units)
        unsure = np.flatnonzero(~(squares >= LEAST_RESIDUAL * terms))
        if len(unsure):
            some = Compressed(rows.matrix[unsure])
            redone = self._map_dense(some, some.dense_rows, lambda split: split)
            for target, parts in zip(
                (scores, squares, across), zip(*redone, strict=True), strict=True
            ):
                if parts[0] is not None:
                    target[unsure] = np.concatenate(parts)
        return Split(scores, squares, across)


def squared_residuals(subspace: Subspace, data: Local) -> Doubles:
    """Return each row's squared distance from the subspace, undoing any standardising."""
    residuals = Residuals(subspace, 1 / subspace.frame[SCALE] if subspace.standardized else 1.0)
    return np.concatenate(residuals.map(data, lambda split: split.squares))


def skewed_increments(subspace: Subspace, data: Local) -> Doubles:
    """Return what dropping each axis adds to the squared residuals once all later ones are gone.

    Their own sum comes last. In the input's units, standardised axes are no longer orthogonal.
    """
    residuals = Residuals(subspace, 1 / subspace.frame[SCALE], with_across=True)

    def increments(split: Split) -> Doubles:
        scores, squares, across = split
        assert across is not None
        pairs = products.inner(scores.T, scores.T) * residuals.overlaps
        crossed = np.triu(pairs, 1).sum(axis=1) + (across * scores).sum(axis=0)
        return np.append(pairs.diagonal() + 2 * crossed, squares.sum())

    total: Doubles = np.sum(residuals.map(data, increments), axis=0)
    return total
