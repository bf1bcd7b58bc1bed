"""Errors, distances and densities of rows under a fit.

They are worked out in the fit's own frame, where squares stay in range.
"""

import numpy as np

from pcacore._checks import finite_result, result_type
from pcacore._machine import require_memory
from pcacore._operands.local import Local
from pcacore._pca.fit import Fit
from pcacore._pca.quadratic import Quadratic
from pcacore._pca.residuals import skewed_increments, squared_residuals
from pcacore._types import Array, Doubles


def _require_room(data: Local) -> None:
    require_memory(8 * len(data), "a number for each row", "Pass fewer rows at a time.")


def _quadratic(fit: Fit, data: Local) -> Quadratic:
    _require_room(data)
    return fit.quadratic(result_type(data))


def _in_input_units(squares: Doubles, fit: Fit) -> Doubles:
    if fit.unit == 1:
        return squares
    with np.errstate(over="ignore"):
        return squares / fit.unit / fit.unit


def errors(fit: Fit, data: Local) -> Array:
    """Return each row's mean squared distance from the subspace, in the input's units."""
    if fit.standardized:
        _require_room(data)
        return finite_result(squared_residuals(fit.subspace, data) / data.shape[1], data)
    means = _quadratic(fit, data)(data, np.zeros(len(fit.axes)), 1 / data.shape[1])
    return finite_result(_in_input_units(means, fit), data)


def error_sums(fit: Fit, data: Local) -> Doubles:
    """Return the sum of `errors` with none, one, ... and all of the axes."""
    if fit.standardized:
        increments = skewed_increments(fit.subspace, data)
    else:
        increments = np.zeros(len(fit.axes) + 1)
        none = np.zeros(len(fit.axes))
        increments[-1] = _quadratic(fit, data)(data, none, 1.0, increments[:-1]).sum()
        increments = _in_input_units(increments, fit)
    curve: Doubles = np.maximum(increments[::-1].cumsum()[::-1], 0) / data.shape[1]
    return curve


def distances(fit: Fit, data: Local) -> Array:
    """Return the length of each row's whitened scores."""
    return finite_result(np.sqrt(_quadratic(fit, data)(data, fit.precisions, 0.0)), data)


def log_densities(fit: Fit, data: Local) -> Array:
    """Return each row's log-likelihood under probabilistic PCA."""
    log_peak, along, across = fit.gaussian
    return finite_result(log_peak - _quadratic(fit, data)(data, along, across), data)
