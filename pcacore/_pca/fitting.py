"""From data and options to a `Fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT32, FLOAT64, is_integer, result_type
from pcacore._errors import NotFittedError
from pcacore._linalg.products import READ_COST, multiply_add_cost, square_cost
from pcacore._machine import require_memory
from pcacore._operands.base import Operand, suits_single
from pcacore._operands.kinds import Data, map_rows, operand_of
from pcacore._operands.moments import Columns
from pcacore._operands.summary import SummaryOperand
from pcacore._pca.constant import settle_constant_columns
from pcacore._pca.fit import Fit
from pcacore._pca.options import Options, Settings
from pcacore._pca.rank import most_likely_rank, parse_n_components
from pcacore._pca.residuals import squared_residuals
from pcacore._pca.stream import Stream
from pcacore._pca.subspace import Subspace
from pcacore._solvers.decompose import decompose
from pcacore._solvers.problem import EPSILON, share_to_exceed
from pcacore._types import Array, Doubles

# By item size: entries of an axis within this share of the largest tie for deciding its sign.
_SIGN_TIE = {8: 1e-6, 4: 2e-4}
# What Python's overhead adds to a fit that does not take the one-call kernel.
_FIXED_COST, _COLUMN_COST, _THREADING_COST = 4e6, 600, 1e7
_SURELY_SMALL, _MOST_SMALL_SIDE, _MOST_SMALL_COST = 2**18, 300, 2e8
# Below this share of the total, the variance left out is measured, not found by subtraction.
_LEAST_DIFFERENCE = 1e-8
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
class _Solution:
    values: Doubles
    axes: Doubles
    columns: Columns
    solver: str
    unexplained: float


@dataclass(slots=True)
class _Source:
    """What a fit records of its data. `rows` leaves out those of no weight."""

    rows: int
    weight: float
    dtype: np.dtype[Any]
    input_epsilon: float
    square_epsilon: float


def fit_data(data: Data, weights: Doubles | None, options: Options) -> Fit:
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
    if isinstance(data, np.ndarray):
        solution = _solve_if_small(data, weights, source, wanted, options)
    return _as_fit(solution or _solve_any(data, weights, wanted, options), source, options)


def _solve_any(
    data: Data, weights: Doubles | None, wanted: tuple[int, float | None], options: Options
) -> _Solution:
    d = data.shape[1]
    require_memory(40 * d, f"measuring {d} columns")
    operand = operand_of(data, bool(options.center), bool(options.standardize), weights)

    def measure(subspace: Subspace) -> float:
        squares = np.asarray(map_rows(data, partial(squared_residuals, subspace)), FLOAT64)
        if weights is not None:
            squares = squares[weights > 0] * weights[weights > 0]
        return float(squares.sum())

    return _solve(operand, *wanted, options.solver, measure)


def fit_stream(stream: Stream, options: Options) -> Fit:
    n, d, dtype = stream.n_rows, stream.width, stream.dtype
    wanted = d if options.n_components == "mle" else options.n_components
    least = max(2, wanted) if is_integer(wanted) else 2
    if n < 2 or max(n, stream.count) < least:
        raise NotFittedError(f"this PCA has seen {n} of the {least} rows that it needs")
    if stream.count < _LEAST_WEIGHT:
        raise NotFittedError(_too_little_weight(stream.count))
    if stream.n_held == n:
        return fit_data(*stream.held_batch(), options)
    stream, center, standardize = stream.settled(), bool(options.center), bool(options.standardize)
    operand = SummaryOperand(stream.moments(), n, dtype, center, standardize)
    solution = _solve(operand, *_wanted(options, n, stream.count, d), "covariance")
    square_epsilon = EPSILON[FLOAT32 if stream.single else FLOAT64]
    source = _Source(n, whole(stream.count), dtype, EPSILON[dtype], square_epsilon)
    return _as_fit(solution, source, options)


def _wanted(options: Options, rows: int, count: float, width: int) -> tuple[int, float | None]:
    """Weights allow as many components as repeated rows would, but only if asked for by number."""
    if count <= rows:
        return parse_n_components(options.n_components, rows, width)
    most, fraction = parse_n_components(options.n_components, int(count), width)
    return min(most, rows) if options.n_components is None or fraction else most, fraction


def _solve_if_small(
    array: Array,
    weights: Doubles | None,
    source: _Source,
    wanted: tuple[int, float | None],
    options: Options,
) -> _Solution | None:
    (n, d), (count, fraction) = array.shape, wanted
    side, solver = (n, "gram") if n < d else (d, "covariance")
    if options.solver != "auto" or source.rows < n or count > side:
        return None
    if n * d * side > _SURELY_SMALL and not _is_quicker_in_one_call(array, count, weights is None):
        return None
    found = _kernels.products.fit_small(
        array,
        None if weights is None else np.sqrt(weights),
        source.weight,
        options.center,
        options.standardize,
        count,
        share_to_exceed(fraction, source.dtype) if fraction else 0,
        _SIGN_TIE[source.dtype.itemsize],
    )
    if found is None:
        return None
    values, axes, frame, deviations, total, unexplained, _ = found
    return _Solution(values, axes, Columns(frame, total, 1.0, deviations), solver, unexplained)


def _is_quicker_in_one_call(array: Array, count: int, unweighted: bool) -> bool:
    """Whether threads and narrower arithmetic would save less than the overhead of using them."""
    (n, d), side = array.shape, min(array.shape)
    squaring, rest = square_cost(side, max(n, d), "d"), n * d * (READ_COST + count) if n < d else 0
    if side > _MOST_SMALL_SIDE or squaring + rest > _MOST_SMALL_COST:
        return False
    narrow = "b" if array.itemsize == 1 and unweighted else "d"
    narrow = "f" if suits_single(array.shape, result_type(array)) else narrow
    threads = _pool.thread_count()
    general = (squaring * multiply_add_cost(narrow) + rest) / threads
    overhead = _FIXED_COST + _COLUMN_COST * d + _THREADING_COST * (threads > 1)
    return bool(squaring + rest < general + overhead)


def _solve(
    operand: Operand,
    count: int,
    fraction: float | None,
    solver: str,
    measure: Callable[[Subspace], float] | None = None,
) -> _Solution:
    """`measure` finds the sum of squares that a subspace leaves, where a difference cannot."""
    (values, axes), left_over, solver = decompose(operand, count, fraction, solver)
    if axes.base is not None:
        axes = axes.copy()  # a view would keep the discarded axes alive
    _kernels.spectral.fix_signs(axes, _SIGN_TIE[operand.dtype.itemsize])
    (n, d), columns = operand.shape, operand.columns
    if len(values) >= min(n - operand.center, d):
        left_over = 0.0
    elif left_over is None:
        left_over = max(columns.total - sum(values.tolist()), 0.0)
        if measure and left_over < _LEAST_DIFFERENCE * columns.total:
            left_over = measure(Subspace(axes, columns.frame, False, columns.deviations))
    return _Solution(values, axes, columns, solver, left_over)


def _as_fit(solution: _Solution, source: _Source, options: Options) -> Fit:
    values, axes, columns = solution.values, solution.axes, solution.columns
    if options.standardize and not columns.deviations.all():
        settle_constant_columns(values, axes, columns)
        _kernels.spectral.fix_signs(axes, _SIGN_TIE[source.dtype.itemsize])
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
