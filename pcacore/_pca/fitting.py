"""From data and options to a `Fit`."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pcacore import _kernels
from pcacore._checks import FLOAT32, FLOAT64, result_type
from pcacore._errors import NotFittedError
from pcacore._operands.base import Operand
from pcacore._operands.kinds import Data, map_rows, operand_of
from pcacore._operands.moments import Columns
from pcacore._operands.summary import SummaryOperand
from pcacore._pca.fit import Fit
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._pca.stream import Stream
from pcacore._pca.subspace import Subspace
from pcacore._solvers.decompose import SOLVERS, decompose
from pcacore._solvers.problem import EPSILON
from pcacore._types import Doubles

# By item size: entries of an axis within this share of the largest tie for deciding its sign.
SIGN_TIE = {8: 1e-6, 4: 2e-4}
# Data that fits in the second-level cache, with a side this short, takes one kernel call.
_SMALL_ITEMS, _SMALL_SIDE = 2**16, 64
# Squaring resolves eigenvalues down to this share of the largest, with room to spare.
_PLAIN_SHARE = 1e-5
# Below this share of the total, the variance left out is measured, not found by subtraction.
_LEAST_DIFFERENCE = 1e-8


class Options(Protocol):
    @property
    def n_components(self) -> int | float | str | None: ...
    @property
    def solver(self) -> str: ...
    @property
    def center(self) -> bool: ...
    @property
    def standardize(self) -> bool: ...
    @property
    def whiten(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Settings:
    """The options as they were at a stream's last batch."""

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


def check_stream_options(options: Options, stream: Stream) -> None:
    if options.solver not in ("auto", "covariance"):
        raise ValueError(
            f"a stream has only its covariance, so partial_fit cannot use solver={options.solver!r}"
        )
    if options.standardize and not stream.standardize:
        raise ValueError("standardize must be set before the first partial_fit")
    parse_n_components(options.n_components, stream.width, stream.width)


def whole(count: float) -> float:
    """Return a total of weights as an int, if it is one."""
    return int(count) if count == int(count) else count


def _too_little_weight(count: float) -> str:
    return (
        f"sample_weight sums to {count:g}, but weights are frequencies, and a variance needs at "
        "least 2 samples. Scale them to sum to the number of samples that they stand for."
    )


def fit_data(data: Data, weights: Doubles | None, options: Options) -> Fit:
    n, d = data.shape
    if n < 2 or d < 1:
        raise ValueError(f"X needs at least 2 rows and 1 column, but has shape {(n, d)}")
    count, fraction = parse_n_components(options.n_components, n, d)
    standardize, found = bool(options.standardize), None
    small = n * d <= _SMALL_ITEMS and min(n, d) <= _SMALL_SIDE and type(data) is np.ndarray
    if small and options.solver == "auto" and options.center and not fraction and weights is None:
        tie = SIGN_TIE[result_type(data).itemsize]
        found = _kernels.products.fit_small(data, count, standardize, _PLAIN_SHARE, tie)  # type: ignore[arg-type]
    if found:
        values, axes, frame, deviations, total = found
        columns, solver = Columns(frame, total, 1.0, deviations), "gram" if n < d else "covariance"
        samples: float = n
    else:
        operand = operand_of(data, bool(options.center), standardize, weights)
        if (samples := whole(operand.count)) < 2:
            raise ValueError(_too_little_weight(samples))
        values, axes, solver = _solve(operand, count, fraction, options.solver)
        columns = operand.columns

    rank = min(n - options.center, d)
    unexplained = _difference(columns, values, rank)
    if len(values) < rank and unexplained < _LEAST_DIFFERENCE * columns.total:
        subspace = Subspace(axes, columns.frame, False)
        errors = np.asarray(map_rows(data, subspace.mean_square_errors), FLOAT64)
        if weights is not None:
            errors = errors[weights > 0] * weights[weights > 0]
        unexplained = float(errors.sum()) * d
    dtype, rows = result_type(data), n if weights is None else int(np.count_nonzero(weights))
    fit = Fit(
        values,
        axes.astype(dtype, copy=False),
        *columns,
        unexplained,
        samples,
        min(max(int(samples), rows), d),
        solver,
        standardize,
        options.whiten,
        EPSILON[dtype] if data.dtype.kind == "f" else 0.0,
        0.0,
    )
    return _of_likely_rank(fit, options) if options.n_components == "mle" else fit


def fit_stream(stream: Stream, options: Options) -> Fit:
    n, d = stream.n_rows, stream.width
    wanted = d if options.n_components == "mle" else options.n_components
    least = max(2, wanted) if isinstance(wanted, (int, np.integer)) else 2
    if n < least:
        raise NotFittedError(f"this PCA has seen {n} of the {least} rows that it needs")
    if stream.count < 2:
        raise NotFittedError(_too_little_weight(stream.count))
    if stream.n_held == n:
        return fit_data(*stream.held_batch(), options)
    stream, standardize = stream.settled(), bool(options.standardize)
    operand = SummaryOperand(stream.moments(), n, stream.dtype, bool(options.center), standardize)
    values, axes, solver = _solve(
        operand, *parse_n_components(options.n_components, n, d), "covariance"
    )
    fit = Fit(
        values,
        axes.astype(stream.dtype, copy=False),
        *operand.columns,
        _difference(operand.columns, values, min(n - options.center, d)),
        whole(stream.count),
        min(max(int(stream.count), n), d),
        solver,
        standardize,
        options.whiten,
        EPSILON[stream.dtype],
        EPSILON[FLOAT32 if stream.single else FLOAT64],
    )
    return _of_likely_rank(fit, options) if options.n_components == "mle" else fit


def _solve(
    operand: Operand, count: int, fraction: float | None, solver: str
) -> tuple[Doubles, Doubles, str]:
    (values, axes), solver = decompose(operand, count, fraction, solver)
    if axes.base is not None:
        axes = axes.copy()  # a view would keep the discarded axes alive
    _kernels.spectral.fix_signs(axes, SIGN_TIE[operand.dtype.itemsize])
    return values, axes, solver


def _difference(columns: Columns, values: Doubles, rank: int) -> float:
    """Return the sum of squares that `values` leave, of data with at most this `rank`."""
    return max(columns.total - sum(values.tolist()), 0.0) if len(values) < rank else 0.0


def _of_likely_rank(fit: Fit, options: Options) -> Fit:
    rank = most_likely_rank(fit, options.center)
    rest = float(fit.values[rank:].sum())
    return replace(fit, values=fit.values[:rank], axes=fit.axes[:rank].copy(), unexplained=rest)
