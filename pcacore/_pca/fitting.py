"""From data and options to a `Fit`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcacore import _kernels
from pcacore._checks import FLOAT32, FLOAT64, is_integer, result_type
from pcacore._errors import NotFittedError
from pcacore._operands.kinds import Data
from pcacore._operands.summary import SummaryOperand
from pcacore._pca.constant import settle_constant_columns
from pcacore._pca.fit import Fit
from pcacore._pca.options import Options, Settings
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._pca.small import solve_if_small
from pcacore._pca.solution import SIGN_TIE, Solution, solve, solve_data
from pcacore._pca.stream import Stream, joined
from pcacore._solvers.problem import EPSILON, TOLERANCES
from pcacore._types import Doubles

_LEAST_WEIGHT = 2 - 1e-6


def whole(count: float) -> float:
    """Return a total of weights as an int, if it is one."""
    return int(count) if count == int(count) else float(count)


def _too_little_weight(count: float) -> str:
    return (
        f"sample_weight sums to {count:g}, but weights are frequencies, and a variance needs at "
        "least 2 samples. Scale them to sum to the number of samples that they stand for."
    )


@dataclass(slots=True)
class Streaming:
    """The batches so far. Their solution is kept with them, so a later batch cannot inherit it."""

    stream: Stream
    settings: Settings
    solved: Fit | None = None


@dataclass(slots=True)
class _Source:
    """What a fit records of its data. `rows` leaves out those of no weight."""

    rows: int
    weight: float
    dtype: np.dtype[Any]
    input_epsilon: float
    square_epsilon: float


def fit_data(data: Data, weights: Doubles | None, options: Options, careful: bool = False) -> Fit:
    """If `careful`, it takes none of the shortcuts that only `fit`'s own tolerances allow."""
    n, d = data.shape
    if n < 2 or d < 1:
        raise ValueError(f"X needs at least 2 rows and 1 column, but has shape {(n, d)}")
    dtype = result_type(data)
    epsilon = EPSILON[dtype] if data.dtype.kind == "f" else 0.0
    if weights is None:
        source = _Source(n, n, dtype, epsilon, 0.0)
    else:
        source = _Source(int(np.count_nonzero(weights)), whole(weights.sum()), dtype, epsilon, 0.0)
        if source.weight < _LEAST_WEIGHT:
            raise ValueError(_too_little_weight(source.weight))
    wanted, solution = _wanted(options, n, source.weight, d), None
    if isinstance(data, np.ndarray) and source.rows == n:
        solution = solve_if_small(data, weights, source.weight, wanted, options)
    solution = solution or solve_data(data, weights, wanted, options, careful)
    return _as_fit(solution, source, options)


def fit_stream(stream: Stream, options: Options) -> Fit:
    n, d, dtype = stream.n_rows, stream.width, stream.dtype
    wanted = d if options.n_components == "mle" else options.n_components
    least = max(2, wanted) if is_integer(wanted) else 2
    if n < 2 or max(n, stream.count) < least:
        raise NotFittedError(f"this PCA has seen {n} of the {least} rows that it needs")
    if stream.count < _LEAST_WEIGHT:
        raise NotFittedError(_too_little_weight(stream.count))
    if stream.n_held == n:
        return fit_data(*joined(stream.held), options, careful=dtype == FLOAT32)
    stream, center, standardize = stream.settled(), bool(options.center), bool(options.standardize)
    operand = SummaryOperand(stream.moments(), n, dtype, center, standardize)
    solution = solve(operand, *_wanted(options, n, stream.count, d), "covariance")
    source = _Source(n, whole(stream.count), dtype, EPSILON[dtype], EPSILON[FLOAT64])
    return _as_fit(solution, source, options)


def _wanted(options: Options, rows: int, count: float, width: int) -> tuple[int, float | None]:
    """Weights allow as many components as repeated rows would, but only if asked for by number."""
    if count <= rows:
        return parse_n_components(options.n_components, rows, width)
    most, fraction = parse_n_components(options.n_components, int(count), width)
    return min(most, rows) if options.n_components is None or fraction else most, fraction


def _as_fit(solution: Solution, source: _Source, options: Options) -> Fit:
    values, axes, columns = solution.values, solution.axes, solution.columns
    if options.standardize and not columns.deviations.all():
        noise = TOLERANCES[source.dtype].absolute ** (1 if source.square_epsilon else 2)
        settle_constant_columns(values, axes, columns, noise)
        _kernels.spectral.fix_signs(axes, SIGN_TIE[source.dtype.itemsize])
    fit = Fit(
        values,
        axes if source.dtype is FLOAT64 else axes.astype(source.dtype),
        columns.frame,
        columns.total,
        columns.unit,
        columns.deviations,
        solution.unexplained,
        source.weight,
        min(max(int(source.weight), source.rows), axes.shape[1]),
        solution.solver,
        bool(options.standardize),
        options.whiten,
        source.input_epsilon,
        source.square_epsilon,
    )
    if options.n_components != "mle":
        return fit
    rank = most_likely_rank(fit, bool(options.center))
    rest = float(values[rank:].sum())
    return replace(fit, values=values[:rank], axes=fit.axes[:rank].copy(), unexplained=rest)
