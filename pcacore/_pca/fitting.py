"""From data and options to a `Fit`."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from pcacore import _kernels
from pcacore._checks import result_type
from pcacore._operands.dense import DenseOperand
from pcacore._pca.fit import Fit
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._pca.subspace import Subspace
from pcacore._solvers.decompose import SOLVERS, decompose
from pcacore._solvers.problem import EPSILON
from pcacore._types import Array

# By item size: entries of an axis within this share of the largest tie for deciding its sign.
_SIGN_TIE = {8: 1e-6, 4: 2e-4}
# Data that fits in the second-level cache, with a side this short, takes one kernel call.
_SMALL_ITEMS, _SMALL_SIDE = 2**16, 64
# Squaring resolves eigenvalues down to this share of the largest, with room to spare.
_PLAIN_SHARE = 1e-5
# Below this share of the total, the variance left out is measured, not found by subtraction.
_LEAST_DIFFERENCE = 1e-8


class Options(Protocol):
    n_components: int | float | str | None
    solver: str
    center: bool
    standardize: bool
    whiten: bool


def check_options(options: Options) -> None:
    if not isinstance(options.solver, str) or options.solver not in SOLVERS:
        raise ValueError(f"solver must be one of {SOLVERS}, not {options.solver!r}")
    for name in ("center", "standardize", "whiten"):
        if not isinstance(getattr(options, name), (int, np.bool_)):
            raise TypeError(f"{name} must be True or False, not {getattr(options, name)!r}")


def fit_array(array: Array, options: Options) -> Fit:
    n, d = array.shape
    if n < 2 or d < 1:
        raise ValueError(f"X needs at least 2 rows and 1 column, but has shape {(n, d)}")
    count, fraction = parse_n_components(options.n_components, n, d)
    dtype, standardize = result_type(array), bool(options.standardize)
    tie, found = _SIGN_TIE[dtype.itemsize], None
    small = n * d <= _SMALL_ITEMS and min(n, d) <= _SMALL_SIDE
    if small and options.solver == "auto" and options.center and fraction is None:
        found = _kernels.products.fit_small(array, count, standardize, _PLAIN_SHARE, tie)
    if found:
        values, axes, frame, total = found
        unit, solver = 1.0, "gram" if n < d else "covariance"
    else:
        operand = DenseOperand(array, bool(options.center), standardize)
        (values, axes), solver = decompose(operand, count, fraction, options.solver)
        if axes.base is not None:
            axes = axes.copy()  # a view would keep the discarded axes alive
        _kernels.spectral.fix_signs(axes, tie)
        frame, total, unit = operand.columns.frame, operand.columns.total, operand.columns.unit

    unexplained = 0.0
    if len(values) < min(n - options.center, d):
        unexplained = total - sum(values.tolist())
        if unexplained < _LEAST_DIFFERENCE * total:
            unexplained = float(Subspace(axes, frame, False).mean_square_errors(array).sum()) * d
    epsilon = EPSILON[dtype] if array.dtype.kind == "f" else 0.0
    axes = axes.astype(dtype, copy=False)
    fit = Fit(
        values,
        axes,
        frame,
        total,
        unexplained,
        unit,
        n,
        solver,
        standardize,
        options.whiten,
        epsilon,
    )
    if options.n_components == "mle":
        rank = most_likely_rank(fit, options.center)
        rest = float(values[rank:].sum())
        return replace(fit, values=values[:rank], axes=axes[:rank].copy(), unexplained=rest)
    return fit
