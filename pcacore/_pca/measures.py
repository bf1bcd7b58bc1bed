"""Errors, distances and densities of rows under a fit.

They are worked out in the fit's own frame, where squares stay in range.
"""

from math import log, pi

import numpy as np

from pcacore._checks import finite_result, result_type
from pcacore._linalg.frame import SCALE
from pcacore._machine import require_memory
from pcacore._operands.local import Local
from pcacore._pca.fit import Fit
from pcacore._pca.quadratic import Quadratic
from pcacore._pca.residuals import skewed_increments, squared_residuals
from pcacore._pca.subspace import Subspace
from pcacore._types import Array, Doubles


def _require_room(data: Local) -> None:
    require_memory(8 * len(data), "a number for each row", "Pass fewer rows at a time.")


def _quadratic(fit: Fit, data: Local) -> Quadratic:
    _require_room(data)
    dtype = result_type(data)
    found: Quadratic | None = fit.kept.get(dtype)
    if found is None:
        subspace = Subspace(fit.axes, fit.frame, fit.standardized, fit.column_deviations)
        found = fit.kept[dtype] = Quadratic(subspace, dtype, fit.unexplained / (fit.total or 1))
    return found


def _precisions(fit: Fit) -> Doubles:
    return np.square(fit.whitening / fit.unit)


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
    return finite_result(np.sqrt(_quadratic(fit, data)(data, _precisions(fit), 0.0)), data)


def _gaussian(fit: Fit) -> tuple[float, Doubles, float]:
    """Return the logarithm of the density's peak, and half the precisions along and across."""
    factors, noise = fit.whitening, fit.noise_deviation
    count, width = fit.axes.shape
    across = width - count
    if not factors.all() or (across and not (noise and fit.has_noise)):
        raise ValueError(
            "the model's covariance is singular, so it has no likelihood: the training data "
            "has no variance in some direction. Keep fewer components than its rank."
        )
    peak = float(np.log(factors).sum() + np.log(fit.subspace.frame[SCALE]).sum())
    peak -= width / 2 * log(2 * pi) + (across * log(noise) if across else 0)
    return peak, _precisions(fit) / 2, (noise * fit.unit) ** -2 / 2 if across else 0.0


def log_densities(fit: Fit, data: Local) -> Array:
    """Return each row's log-likelihood under probabilistic PCA (Tipping and Bishop, 1999)."""
    if "gaussian" not in fit.kept:
        fit.kept["gaussian"] = _gaussian(fit)
    peak, along, across = fit.kept["gaussian"]
    return finite_result(peak - _quadratic(fit, data)(data, along, across), data)
