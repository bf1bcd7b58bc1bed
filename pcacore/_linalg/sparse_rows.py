"""Scores and residuals of users' sparse rows, along fixed axes.

Laying the axes out costs more than multiplying a few thousand rows, so it is kept between calls.
It depends on which columns are centred as dense, and those seldom change.
"""

from typing import NamedTuple

import numpy as np

from pcacore._linalg import products
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE, centre_of, frame_at
from pcacore._linalg.sparse import FramedSparse, Panels, column_factors, suits_float32
from pcacore._types import Array, Doubles

# A column with this share of its direction inside the subspace would cancel in most rows.
_DOMINANT_SHARE = 0.5


class SparseProjection:
    """Multiplies rows, read in `frame` if there is one, by `vectors`, and in their precision."""

    def __init__(self, vectors: Array, frame: Array | None) -> None:
        self._vectors, self._centres = vectors, frame is not None
        self._frame = frame_at(0, vectors.shape[1]) if frame is None else frame.astype(np.float64)
        self._kept: tuple[Array, Panels] | None = None

    def add_scores(self, out: Array, matrix: Compressed, far: Array) -> None:
        """Add a row of `out` for each of the matrix. The columns `far` are centred as dense."""
        vectors, frame, working = self._vectors, self._frame, self._vectors.dtype.char
        full = matrix.filled_among(far if self._centres else far[:0])
        if not matrix.by_rows:
            framed = FramedSparse(matrix, frame, None, full)
            framed.add_times(out.T, vectors, False, working if suits_float32(matrix) else "d")
            return
        kept = self._kept
        if kept is None or not np.array_equal(kept[0], full):
            kept = self._kept = full, Panels(vectors, column_factors(frame, full), working)
        kept[1].add_gathered(out, matrix, np.ones((2, len(matrix))))
        if len(full):
            out += products.inner(_centred(matrix, frame, full), vectors[:, full])


def _centred(matrix: Compressed, frame: Doubles, columns: Array) -> Doubles:
    block = np.empty((len(matrix), len(columns)))
    reader = products.read_in(matrix.dense_columns(columns), frame.take(columns, axis=1))
    reader.read(0, block)
    return block


class Expansion(NamedTuple):
    """Rows' scores, squared residuals, and residuals times the axes.

    The squares are differences of sums as large as `terms`.
    """

    scores: Doubles
    squares: Doubles
    across: Doubles
    terms: Doubles


class SparseResiduals:
    """Expands the square of each residual, which then needs only the stored entries."""

    def __init__(self, axes: Doubles, frame: Doubles, far: Array) -> None:
        self._axes, self._frame, self._far = axes, frame, far
        self._dominant = np.flatnonzero(squared_lengths(axes.T) > _DOMINANT_SHARE)
        self._projection = SparseProjection(axes, frame)
        self._kept: _Layout | None = None

    def expand(self, rows: Compressed, units: Doubles | float) -> Expansion:
        """Measure CSR rows, with each column times its unit. Units of 0 ask only for scores."""
        if not np.any(units):
            scores, nothing = np.zeros((len(rows), len(self._axes))), np.zeros(len(rows))
            self._projection.add_scores(scores, rows, self._far)
            return Expansion(scores, nothing, scores[:, :0], nothing)
        direct, kept = np.union1d(rows.filled_among(self._far), self._dominant), self._kept
        if kept is None or not all(map(np.array_equal, kept.key, (direct, units))):
            kept = self._kept = _Layout(self._axes, self._frame, direct, units)
        return kept.expand(rows)


class _Layout:
    """What an expansion needs of the axes. The columns `direct` get their residuals formed."""

    def __init__(
        self, axes: Doubles, frame: Doubles, direct: Array, units: Doubles | float
    ) -> None:
        self.key = direct, units
        self._frame, self._direct, self._direct_axes = frame, direct, axes[:, direct]
        rest = np.ones(axes.shape[1]) * units
        self._direct_units, rest[direct] = rest[direct], 0
        skewed, factors = axes * rest, column_factors(frame, direct)
        self._overlaps = products.inner(skewed, skewed)
        self._panels = Panels(axes, factors, "d")
        self._skewed = Panels(skewed * rest, factors, "d") if np.any(units != 1) else None
        self._scales = frame[SCALE] * rest
        self._means = centre_of(frame) * self._scales
        self._mean_square = np.square(self._means).sum()

    def expand(self, rows: Compressed) -> Expansion:
        def gathered(panels: Panels) -> Doubles:
            out = np.zeros((len(rows), len(self._overlaps)))
            panels.add_gathered(out, rows, np.ones((2, len(rows))))
            return out

        scores = gathered(self._panels)
        along = scores if self._skewed is None else gathered(self._skewed)
        if len(self._direct):
            block = _centred(rows, self._frame, self._direct)
            scores = scores + products.inner(block, self._direct_axes)
        across = along - products.inner(scores, self._overlaps)
        scaled = rows.matrix.astype(np.float64)
        scaled.data *= self._scales[scaled.indices]
        crossed = scaled @ self._means
        scaled.data *= scaled.data
        terms = scaled @ np.ones(len(self._means)) + self._mean_square
        squares = terms - 2 * crossed - np.einsum("ij,ij->i", scores, along + across)
        if len(self._direct):
            products.subtract_combination(block, scores, self._direct_axes)
            block *= self._direct_units
            squares += squared_lengths(block)
            across += products.inner(block, self._direct_axes * self._direct_units)
        return Expansion(scores, squares, across, terms)
