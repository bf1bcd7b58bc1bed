"""A fitted affine subspace: projecting onto it, and coming back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore import _kernels
from pcacore._cached import cached_property
from pcacore._checks import FLOAT32, FLOAT64
from pcacore._linalg.affine import AffineMap
from pcacore._linalg.basis import orthonormalize, random_rows
from pcacore._linalg.frame import SCALE, centre_of, far_columns, in_float32, is_near_zero
from pcacore._linalg.sparse_rows import SparseResiduals
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from pcacore._kernels.products import Kept

# A mean within this many times the rows' spread may be subtracted after multiplying. That adds
# about as much error as storing the rows did, and lets floats be multiplied where they lie.
_MOST_LATE_CENTRING = {FLOAT32: 4, FLOAT64: 32}


class Subspace:
    """Orthonormal `axes` (rows) in a `frame`, which centres and standardises the input.

    `deviations` are those of the training data's columns, if they are known.
    """

    def __init__(
        self, axes: Array, frame: Doubles, standardized: bool, deviations: Doubles | None = None
    ) -> None:
        self.axes, self.frame, self.standardized = axes, frame, standardized
        self._deviations = np.zeros(frame.shape[1]) if deviations is None else deviations
        self._kept: dict[tuple[bool, int | None], Kept] = {}

    @cached_property
    def far(self) -> Array:
        return far_columns(self.frame, self._deviations)

    @cached_property
    def axes64(self) -> Doubles:
        return self.axes.astype(FLOAT64, copy=False)

    @cached_property
    def sparse_residuals(self) -> SparseResiduals:
        return SparseResiduals(self.axes64, self.frame, self.far)

    def works_in_single(self, dtype: np.dtype[Any]) -> bool:
        """Whether the axes and the results are float32, and the scales allow such arithmetic."""
        return dtype == self.axes.dtype == FLOAT32 and self._scales_within(1e30)

    def _working_axes(self, dtype: np.dtype[Any]) -> Array:
        return self.axes if self.works_in_single(dtype) else self.axes64

    def _frame_for(self, vectors: Array) -> Array:
        return in_float32(self.frame) if vectors.dtype == FLOAT32 else self.frame

    def kept_axes(self, single: bool, orthonormal: int | None) -> Kept:
        """Return the axes for the kernels, which pack each such set once.

        Given `orthonormal`, they are made so in float64, and extended to that many.
        """
        count, width = self.axes.shape
        if orthonormal == count and self.axes.dtype == FLOAT64:
            orthonormal = None
        if (single, orthonormal) not in self._kept:
            axes = self.axes if single else self.axes64
            if orthonormal:
                axes = np.concatenate([axes, random_rows(orthonormal - count, width, 0)])
                orthonormalize(axes, count if self.axes.dtype == FLOAT64 else 0)
            self._kept[single, orthonormal] = _kernels.products.Kept(axes, self._frame_for(axes))
        return self._kept[single, orthonormal]

    def _scales_within(self, factor: float) -> bool:
        scales = self.frame[SCALE]
        least, most = (scales.min(), scales.max()) if self.standardized else (scales[0], scales[0])
        return bool(1 / factor < least and most < factor)

    def projection(self, dtype: np.dtype[Any], factors: Doubles | None) -> AffineMap:
        """Return the map from rows to their coordinates, each axis times its factor."""
        if factors is not None:
            return self.mapping(self.axes * factors[:, None], dtype)
        return self._map(self._working_axes(dtype), dtype)

    def restoration(self, dtype: np.dtype[Any], factors: Doubles | None) -> AffineMap:
        """Return the map from coordinates, each times its factor, back to rows."""
        if self.standardized or factors is not None:
            weights = 1 if factors is None else factors[:, None]
            return self.mapping_back(self.axes / self.frame[SCALE] * weights, dtype)
        return AffineMap(self._working_axes(dtype), False, None, centre_of(self.frame), dtype)

    def mapping(self, vectors: Doubles, dtype: np.dtype[Any]) -> AffineMap:
        """Return the map from rows, in the frame, to their products with `vectors`."""
        return self._map(self._narrowed(vectors, dtype), dtype)

    def _map(self, vectors: Array, dtype: np.dtype[Any]) -> AffineMap:
        near = is_near_zero(self.frame, self._deviations, _MOST_LATE_CENTRING[vectors.dtype])
        if not near or (self.standardized and not self._scales_within(1e8)):
            return AffineMap(vectors, True, self._frame_for(vectors), None, dtype)
        if self.standardized:
            vectors = vectors * self._frame_for(vectors)[SCALE]
        base = np.einsum("ij,j->i", vectors, -centre_of(self.frame))
        return AffineMap(vectors, True, None, base, dtype)

    def mapping_back(self, vectors: Doubles, dtype: np.dtype[Any]) -> AffineMap:
        """Return the map from weights to the mean plus that combination of `vectors`."""
        return AffineMap(self._narrowed(vectors, dtype), False, None, centre_of(self.frame), dtype)

    def _narrowed(self, vectors: Doubles, dtype: np.dtype[Any]) -> Array:
        """Return `vectors` in float32 if the axes would be and the values fit."""
        if self.works_in_single(dtype) and 1e-20 < np.abs(vectors).max() < 1e30:
            return vectors.astype(FLOAT32)
        return vectors
