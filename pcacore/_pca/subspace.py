"""A fitted affine subspace: projecting onto it, coming back, and what is lost on the way."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT32, FLOAT64, explain_non_finite, refuse_non_finite, result_type
from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._machine import require_memory
from pcacore._operands.frame import SCALE, centre_of, in_float32
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from pcacore._kernels.products import Reader

# Up to this many rows, packing the axes would cost more than it saves.
_MOST_THIN_ROWS = 6
_BLOCK_ITEMS = 2**17

_Result = TypeVar("_Result")


class Subspace:
    """Orthonormal `axes` (rows) in a `frame`, which centres and standardises the input."""

    def __init__(self, axes: Array, frame: Doubles, standardized: bool) -> None:
        self.axes, self.frame, self.standardized = axes, frame, standardized

    @cached_property
    def _axes64(self) -> Doubles:
        return self.axes.astype(FLOAT64, copy=False)

    @cached_property
    def _centre(self) -> Doubles:
        return centre_of(self.frame)

    @cached_property
    def _frame32(self) -> Array | None:
        """The frame for float32 arithmetic, if the axes are float32 and the scales fit."""
        if self.axes.dtype != FLOAT32 or np.abs(np.log10(self.frame[SCALE])).max() > 30:
            return None
        return in_float32(self.frame)

    def project(self, array: Array, factors: Doubles | None = None) -> Array:
        """Return the coordinates of each row, each axis times its factor."""
        dtype = result_type(array)
        if dtype is FLOAT32 and self._frame32 is not None:
            reader, axes = _kernels.products.Reader(array, self._frame32, "f"), self.axes
        else:
            reader, axes = _kernels.products.Reader(array, self.frame), self._axes64
        scores, finite = _multiply(reader, axes, True, None, dtype)
        if factors is not None:
            with np.errstate(all="ignore"):
                scores *= factors
            finite = bool(np.isfinite(scores).all())
        if not finite:
            explain_non_finite(array, scores, "X")
        return scores

    def restore(self, scores: Array, factors: Doubles | None = None) -> Array:
        """Return the points with these coordinates, each axis times its factor."""
        dtype, frame = result_type(scores), None
        single = dtype is FLOAT32 and self._frame32 is not None
        axes = self.axes if single else self._axes64
        if self.standardized:
            axes = (axes / self.frame[SCALE]).astype(axes.dtype, copy=False)
        if factors is not None:
            frame = np.zeros((3, len(factors)), axes.dtype)
            frame[SCALE] = factors
        reader = _kernels.products.Reader(scores, frame, "f" if single else "d")
        points, finite = _multiply(reader, axes, False, self._centre, dtype)
        if not finite:
            explain_non_finite(scores, points, "X")
        return points

    def map_residuals(
        self, array: Array, work: Callable[[Doubles, Doubles], _Result]
    ) -> list[_Result]:
        """Return ``work(scores, residuals)`` for consecutive blocks of rows, in the frame.

        Residuals are formed directly: subtracting squared lengths would lose a small one.
        """
        reader, axes = _kernels.products.Reader(array, self.frame), self._axes64
        count, width = axes.shape

        def on_block(start: int, stop: int) -> _Result:
            block = np.empty((stop - start, width))
            reader.read(start, block)
            scores, finite = _multiply(products.read(block), axes, True, None, FLOAT64)
            if not finite:
                refuse_non_finite(array, "X")
                raise ValueError(f"rows {start} to {stop - 1} of X overflow float64")
            products.subtract_combination(block, scores, axes)
            with np.errstate(over="ignore"):
                return work(scores, block)

        row_cost = width * (2 * count + 4 * products.READ_COST)
        return _pool.map_ranges(on_block, len(array), row_cost, 8, max(64, _BLOCK_ITEMS // width))

    def mean_square_errors(self, array: Array) -> Doubles:
        """Return each row's mean squared distance from the subspace, in the input's units."""

        def errors(_: Doubles, residuals: Doubles) -> Doubles:
            if self.standardized:
                residuals /= self.frame[SCALE]
            return squared_lengths(residuals) / array.shape[1]

        result: Doubles = np.concatenate(self.map_residuals(array, errors))
        return result

    def error_curve(self, array: Array) -> Doubles:
        """Return the mean of `mean_square_errors` with none, one, ... and all of the axes."""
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

        total = np.sum(self.map_residuals(array, increments), axis=0)
        curve: Doubles = np.maximum(np.cumsum(total[::-1])[::-1], 0) / array.size
        return curve


def _multiply(
    left: Reader, axes: Array, transpose: bool, base: Doubles | None, dtype: np.dtype[Any]
) -> tuple[Array, bool]:
    """Return base + left @ axes (or its transpose), and whether that is finite."""
    shape = left.rows, axes.shape[not transpose]
    if left.rows <= _MOST_THIN_ROWS:
        out = np.empty(shape, dtype)
        return out, _kernels.products.multiply_thin(left, axes, transpose, base, out)
    require_memory(shape[0] * shape[1] * dtype.itemsize, "the result", "Pass fewer rows at a time.")
    out = np.empty(shape, dtype)
    right = products.read(axes, left.working_type, transpose=not transpose)
    return out, products.multiply_into(out, left, right, *(() if base is None else (base[None],)))
