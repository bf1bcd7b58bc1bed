"""Means and second moments that can be merged, and the frame of C that follows from them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcacore import _kernels
from pcacore._linalg.frame import (
    OFFSET,
    ORIGIN,
    SCALE,
    centre_of,
    refuse_too_large,
    refuse_too_small,
    safe_scale,
    safe_scales,
)
from pcacore._types import Doubles


@dataclass(slots=True)
class Columns:
    """The frame of C, its sum of squares, and the standard deviations of X's columns.

    C is `unit` times the centred, standardised data: a power of two that keeps it in range.
    If it is not centred, `means` are those of its columns, times the root of the rows' weight.
    """

    frame: Doubles
    total: float
    unit: float
    deviations: Doubles
    means: Doubles | None = None


@dataclass(frozen=True, slots=True)
class Moments:
    """Of `count` rows, read in `frame`: the columns' sums of squares, and perhaps of products.

    The frame lies at the mean, and its scales are powers of two. No array is ever changed.
    """

    count: float
    frame: Doubles
    squares: Doubles
    products: Doubles | None = None

    def _deviations(self, divisor: float) -> Doubles:
        deviations: Doubles = np.sqrt(np.maximum(self.squares, 0) / divisor) / self.frame[SCALE]
        return deviations

    def columns(self, center: bool, standardize: bool) -> Columns:
        spreads = deviations = self._deviations(self.count - 1)
        refuse_too_small(deviations, standardize)
        scales: Doubles | float = 1.0
        if standardize:
            scales, spreads = 1 / np.where(deviations > 0, deviations, 1), np.sign(deviations)
        if not center:
            means = np.abs(centre_of(self.frame)) * scales * (self.count / (self.count - 1)) ** 0.5
            spreads = np.concatenate([spreads, means])
        unit = safe_scale(float(spreads.max()))
        frame = self._frame_with(scales * unit)
        left_in = None
        if not center:
            left_in = centre_of(self.frame) * frame[SCALE] * self.count**0.5
            frame[ORIGIN] = frame[OFFSET] = 0
        total = (self.count - 1) * float(np.square(spreads * unit).sum())
        return Columns(frame, total, unit, deviations, left_in)

    def _frame_with(self, scales: Doubles | float) -> Doubles:
        frame = self.frame.copy()
        frame[OFFSET] /= frame[SCALE]
        frame[OFFSET] *= scales
        frame[SCALE] = scales
        return frame

    def _with_scales(self, scales: Doubles) -> Moments:
        if scales.tobytes() == self.frame[SCALE].tobytes():
            return self
        # A constant column's scale says nothing, and may be too far from the new one to divide.
        factors, products = scales / np.where(self.squares > 0, self.frame[SCALE], scales), None
        if self.products is not None:
            products = self.products * factors
            products *= factors[:, None]
        return Moments(self.count, self._frame_with(scales), self.squares * factors**2, products)

    def square(self, columns: Columns, center: bool) -> Doubles:
        """Return CᵀC, which the caller must not change."""
        matrix = self._with_scales(columns.frame[SCALE]).products
        assert matrix is not None
        if not center:
            matrix = matrix.copy() if matrix is self.products else matrix
            _add_outer(matrix, centre_of(self.frame) * columns.frame[SCALE], self.count)
        return matrix

    def merged(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows (Chan, Golub and LeVeque, 1983)."""
        if other.count > self.count:
            return other.merged(self)  # so that the mean moves by the shorter step
        count, ours, theirs = self.count + other.count, self.frame, other.frame
        with np.errstate(over="ignore"):
            gap = theirs[ORIGIN] - ours[ORIGIN]
        gap += theirs[OFFSET] / theirs[SCALE] - ours[OFFSET] / ours[SCALE]
        reach = np.maximum(self._deviations(self.count), other._deviations(other.count))
        reach = np.maximum(reach, np.abs(gap))
        refuse_too_large(reach)
        scales = safe_scales(reach)
        first, second = self._with_scales(scales), other._with_scales(scales)
        frame, gap, products = first.frame.copy(), gap * scales, None
        weight = self.count * other.count / count
        _kernels.products.centre_frame(frame, gap * other.count, count)
        if first.products is not None and second.products is not None:
            _add_outer(products := first.products + second.products, gap, weight)
        return Moments(count, frame, weight * gap * gap + first.squares + second.squares, products)


def side_by_side(parts: list[Moments]) -> Moments:
    """Join the moments, without products, of different columns of the same rows."""
    frame = np.concatenate([part.frame for part in parts], axis=1)
    return Moments(parts[0].count, frame, np.concatenate([part.squares for part in parts]))


def _add_outer(matrix: Doubles, vector: Doubles, weight: float) -> None:
    _kernels.products.subtract_outer(matrix, vector, vector * (-weight / 2))
