"""A fitted affine subspace: projecting onto it, and coming back."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from pcacore._checks import FLOAT32, FLOAT64
from pcacore._linalg.affine import AffineMap
from pcacore._linalg.frame import SCALE, centre_of, in_float32
from pcacore._types import Array, Doubles

_NO_COLUMNS = np.empty(0, np.intp)


class Subspace:
    """Orthonormal `axes` (rows) in a `frame`, which centres and standardises the input.

    `far` lists the columns whose mean is large beside their spread.
    """

    def __init__(
        self, axes: Array, frame: Doubles, standardized: bool, far: Array = _NO_COLUMNS
    ) -> None:
        self.axes, self.frame, self.standardized, self.far = axes, frame, standardized, far

    @cached_property
    def axes64(self) -> Doubles:
        return self.axes.astype(FLOAT64, copy=False)

    def _working_copies(self, dtype: np.dtype[Any]) -> tuple[Array, Array]:
        """Return the axes and the frame, in float32 if the results are and the scales allow."""
        if dtype == self.axes.dtype == FLOAT32 and np.abs(np.log10(self.frame[SCALE])).max() < 30:
            return self.axes, in_float32(self.frame)
        return self.axes64, self.frame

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
