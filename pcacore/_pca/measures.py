"""Errors, distances and densities of rows under a fit.

They are worked out in the fit's own frame, where squares stay in range.
"""

from functools import partial

import numpy as np

from pcacore import _kernels
from pcacore._checks import FLOAT64, LARGEST, explain_non_finite, result_type
from pcacore._operands.kinds import Data, sum_rows
from pcacore._operands.local import Local
from pcacore._pca.fit import Fit
from pcacore._pca.quadratic import require_room
from pcacore._pca.residuals import skewed_increments, squared_residuals
from pcacore._types import Array, Doubles


def _finished(
    values: Doubles, data: Local, base: float, first: float, second: float, root: bool = False
) -> Array:
    """Return base + values·first·second, or its root. Raise if that overflows the result type."""
    dtype = result_type(data)
    if _kernels.products.finish(values, base, first, second, root) <= LARGEST[dtype]:
        return values if dtype is FLOAT64 else values.astype(dtype)
    with np.errstate(over="ignore"):
        explain_non_finite(data, values.astype(dtype), "X")


def errors(fit: Fit, data: Local) -> Array:
    """Return each row's mean squared distance from the subspace, in the input's units."""
    if fit.standardized:
        require_room(data)
        return _finished(squared_residuals(fit.subspace, data), data, 0, 1 / data.shape[1], 1)
    squares = fit.quadratic("residual", data)(data)
    return _finished(squares, data, 0, 1 / fit.unit / data.shape[1], 1 / fit.unit)


def _increments(fit: Fit, data: Local) -> Doubles:
    """Return what dropping each axis adds to the squared residuals, and last their own sum."""
    if fit.standardized:
        return skewed_increments(fit.subspace, data)
    increments = np.zeros(len(fit.axes) + 1)
    increments[-1] = np.add.reduce(fit.quadratic("residual", data)(data, increments[:-1]))
    return increments


def mean_errors(fit: Fit, data: Data) -> Array:
    """Return the mean of `errors` with none, one, ... and all of the axes."""
    (n, d), dtype, unit = data.shape, result_type(data), 1 if fit.standardized else fit.unit
    with np.errstate(over="ignore", invalid="ignore"):
        increments = sum_rows(data, partial(_increments, fit))
        curve = np.maximum(np.add.accumulate(increments[::-1])[::-1], 0)
    largest = _kernels.products.finish(curve, 0, 1 / unit / (n * d), 1 / unit, False)
    if not largest <= LARGEST[dtype]:
        raise ValueError(f"X is too large: its squared error overflows {dtype}")
    return curve.astype(dtype, copy=False)


def distances(fit: Fit, data: Local) -> Array:
    """Return the length of each row's whitened scores."""
    return _finished(fit.quadratic("distance", data)(data), data, 0, 1, 1, True)


def log_densities(fit: Fit, data: Local) -> Array:
    """Return each row's log-likelihood under probabilistic PCA."""
    return _finished(fit.quadratic("density", data)(data), data, fit.gaussian.log_peak, -1, 1)
