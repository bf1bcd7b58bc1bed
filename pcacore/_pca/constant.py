"""The axes' entries on constant columns, when the other columns are standardised.

A constant column keeps the scale 1, whatever the units of the data. A solver's rounding there can
therefore dwarf every real error of small data, so those entries are worked out instead.
"""

import numpy as np

from pcacore._linalg.basis import orthonormalize, squared_lengths
from pcacore._operands.moments import Columns
from pcacore._types import Doubles

# Changing entries with a smaller sum of squares leaves the axes orthonormal.
_HARMLESS_SQUARE = 1e-17
# An entry is worked out only where that shrinks the solver's error this much.
_LEAST_GAIN = 1e4


def settle_constant_columns(values: Doubles, axes: Doubles, columns: Columns) -> None:
    """Mend `axes` in place. A column of zeros is then in no axis, or is an axis by itself."""
    constant = columns.deviations == 0
    mixed = np.flatnonzero(squared_lengths(axes[:, constant]) > _HARMLESS_SQUARE)
    zero = constant
    if (means := columns.means) is not None:
        # A constant column's row of CᵀC is a multiple of the means, which gives its entry of v.
        zero, sizes = constant & (means == 0), means[constant]
        firm = values[:, None] > _LEAST_GAIN * np.abs(sizes) * np.linalg.norm(means)
        pulls = np.einsum("ij,j->i", axes, means) / np.where(values > 0, values, np.inf)
        axes[:, constant] = np.where(firm, pulls[:, None] * sizes, axes[:, constant])
    axes[:, zero] = 0
    if len(mixed):
        rest = np.ascontiguousarray(axes[: np.count_nonzero(~zero), ~zero])
        orthonormalize(rest, int(mixed[0]))
        count = len(rest)
        axes[:count, ~zero], axes[count:], values[count:] = rest, 0, 0
        axes[np.arange(count, len(axes)), np.flatnonzero(zero)[: len(axes) - count]] = 1
