"""The axes' entries on constant columns, when the other columns are standardised.

A constant column keeps the scale 1, whatever the units of the data. A solver's rounding there can
therefore dwarf every real error of small data, so those entries are worked out instead.
"""

from math import hypot

import numpy as np

from pcacore._linalg.basis import orthonormalize, squared_lengths
from pcacore._operands.moments import Columns
from pcacore._types import Array, Doubles

# Changing entries with a smaller sum of squares leaves the axes orthonormal.
_HARMLESS_SQUARE = 1e-17
_WHOLE_SHARE = 1 - 1e-6
# An entry is worked out only where that shrinks the solver's error this much.
_LEAST_GAIN = 1e4


def settle_constant_columns(values: Doubles, axes: Doubles, columns: Columns, noise: float) -> None:
    """Mend `axes` in place. Values under the share `noise` of the first are rounding error."""
    constant = np.flatnonzero(columns.deviations == 0)
    shares = squared_lengths(axes[:, constant])
    mixed = np.flatnonzero(shares > _HARMLESS_SQUARE)
    if (means := columns.means) is None:
        _set_apart(values, axes, constant, mixed)
        return
    constant = constant[np.argsort(np.abs(means[constant]), kind="stable")]
    sizes, known = means[constant], int(np.count_nonzero(values > noise * values[0]))
    size = hypot(*sizes)
    if known > 1 and shares[known - 1] > _WHOLE_SHARE:
        known -= 1  # that axis is the constants' own
    # A constant column's row of CᵀC is a multiple of the means, which gives its entry of v.
    pulls = np.einsum("ij,j->i", axes, means) / np.where(values > 0, values, np.inf)
    if not (known < len(axes) and 0 < size < (_HARMLESS_SQUARE * values[known - 1]) ** 0.5):
        firm = values[:, None] > _LEAST_GAIN * np.abs(sizes) * np.linalg.norm(means)
        axes[:, constant] = np.where(firm, pulls[:, None] * sizes, axes[:, constant])
        _set_apart(values, axes, constant[sizes == 0], mixed)
        return
    # The constants add a direction that is too faint for a solver, so it is made the next axis.
    own = values[known]
    _set_apart(values, axes, constant, mixed)
    values[known], axes[known + 1 :] = own, axes[known:-1]
    axes[known] = np.einsum("i,ij->j", -size * pulls[:known], axes[:known])
    axes[known, constant] = sizes / size
    axes[:known, constant] = pulls[:known, None] * sizes
    among_constants = np.ix_(known + np.flatnonzero(axes[known:, constant].any(axis=1)), constant)
    orthonormalize(block := axes[among_constants], 1)
    axes[among_constants] = block


def _set_apart(values: Doubles, axes: Doubles, apart: Array, mixed: Array) -> None:
    """Leave each of the columns `apart` in no axis, or make it one of the last axes by itself."""
    axes[:, apart] = 0
    if len(mixed):
        others = np.delete(np.arange(axes.shape[1]), apart)
        rest = np.ascontiguousarray(axes[: len(others), others])
        orthonormalize(rest, min(int(mixed[0]), count := len(rest)))
        axes[:count, others], axes[count:], values[count:] = rest, 0, 0
        axes[np.arange(count, len(axes)), apart[: len(axes) - count]] = 1
