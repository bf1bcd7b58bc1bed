"""A fitted affine subspace: projecting onto it, coming back, and what is lost on the way."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from pcacore import _pool
from pcacore._checks import FLOAT32, FLOAT64
from pcacore._linalg import products
from pcacore._linalg.affine import AffineMap
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE, centre_of, in_float32
from pcacore._operands.local import Local, refuse_bad_values
from pcacore._types import Array, Doubles

_BLOCK_ITEMS = 2**17

_Result = TypeVar("_Result")


class Subspace:
    """Orthonormal `axes` (rows) in a `frame`, which centres and standardises the input."""

    def __init__(self, axes: Array, frame: Doubles, standardized: bool) -> None:
        self.axes, self.frame, self.standardized = axes, frame, standardized

    @cached_property
    def _axes64(self) -> Doubles:
        return self.axes.astype(FLOAT64, copy=False)

    def _working_copies(self, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """Return the axes and the frame, in float32 if the results are and the scales allow."""
        if dtype == self.axes.dtype == FLOAT32 and np.abs(np.log10(self.frame[SCALE])).max() < 30:
            return self.axes, in_float32(self.frame)
        return self._axes64, self.frame

    def projection(self, dtype: np.dtype[Any], factors: Doubles | None) -> AffineMap:
        """Return the map from rows to their coordinates, each axis times its factor."""
        if factors is not None:
            return self.mapping(self.axes * factors[:, None], dtype)
        axes, frame = self._working_copies(dtype)
        return AffineMap(axes, True, frame, None, dtype)

    def restoration(self, dtype: np.dtype[Any], factors: Doubles | None) -> AffineMap:
        """Return the map from coordinates, each times its factor, back to rows."""
        if self.standardized or factors is not None:
            weights = 1 if factors is None else factors[:, None]
            return self.mapping_back(self.axes / self.frame[SCALE] * weights, dtype)
        return AffineMap(self._working_copies(dtype)[0], False, None, centre_of(self.frame), dtype)

    def mapping(self, vectors: Doubles, dtype: np.dtype[Any]) -> AffineMap:
        """Return the map from rows, in the frame, to their products with `vectors`."""
        vectors, frame = self._narrowed(vectors, dtype)
        return AffineMap(vectors, True, frame, None, dtype)

    def mapping_back(self, vectors: Doubles, dtype: np.dtype[Any]) -> AffineMap:
        """Return the map from weights to the mean plus that combination of `vectors`."""
        vectors = self._narrowed(vectors, dtype)[0]
        return AffineMap(vectors, False, None, centre_of(self.frame), dtype)

    def _narrowed(self, vectors: Doubles, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """Return `vectors` and the frame, in float32 if the axes would be and the values fit."""
        frame = self._working_copies(dtype)[1]
        if frame.dtype == FLOAT32 and 1e-20 < np.abs(vectors).max() < 1e30:
            return vectors.astype(FLOAT32), frame
        return vectors, self.frame

    def map_residuals(
        self, data: Local, work: Callable[[Doubles, Doubles], _Result]
    ) -> list[_Result]:
        """Return ``work(scores, residuals)`` for consecutive blocks of rows, in the frame.

        Residuals are formed directly: subtracting squared lengths would lose a small one.
        """
        axes = self._axes64
        count, width = axes.shape
        if isinstance(data, Compressed):
            data = data.part(0, len(data), of_columns=False)

        def on_block(start: int, stop: int) -> _Result:
            block = np.empty((stop - start, width))
            given = (
                data.dense_rows(start, stop) if isinstance(data, Compressed) else data[start:stop]
            )
            products.read_in(given, self.frame).read(0, block)
            scores = np.empty((stop - start, count))
            if not products.multiply_into(scores, products.read(block), products.read(axes)):
                refuse_bad_values(data)
                raise ValueError(f"rows {start} to {stop - 1} of X overflow float64")
            products.subtract_combination(block, scores, axes)
            with np.errstate(over="ignore"):
                return work(scores, block)

        row_cost = width * (2 * count + 4 * products.READ_COST)
        return _pool.map_ranges(on_block, len(data), row_cost, 8, max(64, _BLOCK_ITEMS // width))

    def mean_square_errors(self, data: Local) -> Doubles:
        """Return each row's mean squared distance from the subspace, in the input's units."""

        def errors(_: Doubles, residuals: Doubles) -> Doubles:
            if self.standardized:
                residuals /= self.frame[SCALE]
            means: Doubles = squared_lengths(residuals) / data.shape[1]
            return means

        return np.concatenate(self.map_residuals(data, errors))

    def error_sums(self, data: Local) -> Doubles:
        """Return the sum of `mean_square_errors` with none, one, ... and all of the axes."""
        # In the input's units, standardised axes are no longer orthogonal.
        skewed = self._axes64 / self.frame[SCALE] if self.standardized else None
        overlaps = None if skewed is None else products.inner(skewed, skewed)

        def increments(scores: Doubles, residuals: Doubles) -> Doubles:
            """What dropping each axis adds once all later ones are gone, then the residual."""
            if skewed is None or overlaps is None:
                added = np.square(scores).sum(axis=0)
            else:
                residuals /= self.frame[SCALE]
                pairs = products.inner(scores.T, scores.T) * overlaps
                across = (products.inner(residuals, skewed) * scores).sum(axis=0)
                added = pairs.diagonal() + 2 * (np.triu(pairs, 1).sum(axis=1) + across)
            return np.append(added, squared_lengths(residuals).sum())

        total = np.sum(self.map_residuals(data, increments), axis=0)
        curve: Doubles = np.maximum(np.cumsum(total[::-1])[::-1], 0) / data.shape[1]
        return curve
