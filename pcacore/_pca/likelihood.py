"""The density of probabilistic PCA (Tipping and Bishop, 1999)."""

from math import log, pi

import numpy as np

from pcacore._linalg.basis import squared_lengths
from pcacore._operands.frame import SCALE
from pcacore._pca.fit import Fit
from pcacore._types import Array, Doubles

# The variance left out is a difference of sums of squares, good to about this share of them.
_RESOLVED_SHARE = 1e-14


def log_densities(fit: Fit, array: Array) -> Doubles:
    factors, noise = fit.whitening, fit.noise_deviation
    count, width = fit.axes.shape
    across = width - count
    unexplained = fit.total - fit.values.sum() if noise else 0
    if not factors.all() or (across and unexplained <= _RESOLVED_SHARE * fit.total):
        raise ValueError(
            "the model's covariance is singular, so it has no likelihood: the training data "
            "has no variance in some direction. Keep fewer components than its rank."
        )
    constant = float(np.log(factors).sum() + np.log(fit.subspace.frame[SCALE]).sum())
    constant -= width / 2 * log(2 * pi) + (across * log(noise) if across else 0)

    def on_block(scores: Doubles, residuals: Doubles) -> Doubles:
        squares = squared_lengths(scores * factors)
        if across:
            squares += squared_lengths(residuals / noise)
        return constant - squares / 2

    densities: Doubles = np.concatenate(fit.subspace.map_residuals(array, on_block))
    return densities
