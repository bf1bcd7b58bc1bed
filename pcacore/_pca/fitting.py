"""From data and options to a `Fit`."""

from typing import Protocol

from pcacore import _kernels
from pcacore._checks import FLOAT64, result_type
from pcacore._operands.base import Operand
from pcacore._operands.dense import DenseOperand
from pcacore._pca.fit import Fit
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._solvers.decompose import SOLVERS, decompose
from pcacore._solvers.problem import TOLERANCES
from pcacore._types import Array

# By item size: entries of an axis within this share of the largest tie for deciding its sign.
_SIGN_TIE = {8: 1e-6, 4: 2e-4}
# Data that fits in the second-level cache, with a side this short, takes one kernel call.
_SMALL_ITEMS, _SMALL_SIDE = 2**16, 64
# Squaring resolves eigenvalues down to this share of the largest, with room to spare.
_PLAIN_SHARE = 1e-5
_BOOLEANS = (True, False)


class Options(Protocol):
    n_components: int | float | str | None
    solver: str
    center: bool
    standardize: bool
    whiten: bool


def check_options(options: Options) -> None:
    if options.solver not in SOLVERS:
        raise ValueError(f"solver must be one of {SOLVERS}, not {options.solver!r}")
    for name in ("center", "standardize", "whiten"):
        if getattr(options, name) not in _BOOLEANS:
            raise TypeError(f"{name} must be True or False, not {getattr(options, name)!r}")


def fit_array(array: Array, options: Options) -> Fit:
    n, d = array.shape
    if n < 2 or d < 1:
        raise ValueError(f"X needs at least 2 rows and 1 column, but has shape {(n, d)}")
    from_floats = array.dtype.kind == "f"
    count, fraction = parse_n_components(options.n_components, n, d)
    if (
        n * d <= _SMALL_ITEMS
        and (d <= _SMALL_SIDE or n <= _SMALL_SIDE)
        and options.solver == "auto"
        and options.center
        and fraction is None
        and options.n_components != "mle"
    ):
        dtype, standardize = result_type(array), options.standardize
        tie = _SIGN_TIE[dtype.itemsize]
        if found := _kernels.products.fit_small(array, count, standardize, _PLAIN_SHARE, tie):
            values, axes, frame, total = found
            return Fit(
                values,
                axes if dtype is FLOAT64 else axes.astype(dtype),
                frame,
                total,
                1.0,
                n,
                "gram" if n < d else "covariance",
                standardize,
                options.whiten,
                from_floats,
            )
    operand = DenseOperand(array, bool(options.center), bool(options.standardize))
    return fit_operand(operand, options, from_floats)


def fit_operand(operand: Operand, options: Options, from_floats: bool) -> Fit:
    (n, d), dtype = operand.shape, operand.dtype
    count, fraction = parse_n_components(options.n_components, n, d)
    pairs, solver = decompose(operand, count, fraction, options.solver)
    if options.n_components == "mle":
        pairs = pairs.first(most_likely_rank(pairs.values, n, TOLERANCES[dtype]))
    _kernels.spectral.fix_signs(pairs.vectors, _SIGN_TIE[dtype.itemsize])
    # A view would keep the discarded axes alive.
    axes = pairs.vectors.astype(dtype, copy=pairs.vectors.base is not None)
    columns = operand.columns
    return Fit(
        pairs.values,
        axes,
        columns.frame,
        columns.total,
        columns.unit,
        n,
        solver,
        operand.standardize,
        options.whiten,
        from_floats,
    )
