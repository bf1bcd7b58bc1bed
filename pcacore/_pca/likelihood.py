"""The density of probabilistic PCA (Tipping and Bishop, 1999)."""

from math import log, pi

import numpy as np

from pcacore._checks import finite_result
from pcacore._linalg.basis import squared_lengths
from pcacore._linalg.frame import SCALE
from pcacore._operands.local import Local
from pcacore._pca.fit import Fit
from pcacore._pca.residuals import Residuals, Split
from pcacore._types import Array, Doubles


def log_densities(fit: Fit, data: Local) -> Array:
    factors, noise = fit.whitening, fit.noise_deviation
    count, width = fit.axes.shape
    across = width - count
    if not factors.all() or (across and not (noise and fit.has_noise)):
        raise ValueError(
            "the model's covariance is singular, so it has no likelihood: the training data "
            "has no variance in some direction. Keep fewer components than its rank."
        )
    constant = float(np.log(factors).sum() + np.log(fit.subspace.frame[SCALE]).sum())
    constant -= width / 2 * log(2 * pi) + (across * log(noise) if across else 0)

    def on_block(split: Split) -> Doubles:
        logs: Doubles = constant - (squared_lengths(split.scores * factors) + split.squares) / 2
        return logs

    residuals = Residuals(fit.subspace, 1 / noise if across else 0.0)
    return finite_result(np.concatenate(residuals.map(data, on_block)), data)
