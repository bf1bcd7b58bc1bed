"""Fits of small dense arrays, which take one kernel call."""

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import result_type
from pcacore._linalg import products
from pcacore._linalg.eigen import eigenpairs_cost
from pcacore._operands.base import suits_single
from pcacore._operands.moments import Columns
from pcacore._pca.options import Options
from pcacore._pca.solution import SIGN_TIE, Solution
from pcacore._solvers.krylov import STEP_OVERHEAD
from pcacore._solvers.problem import share_to_exceed
from pcacore._types import Array, Doubles

# What Python's overhead adds to a fit that does not take the one-call kernel.
_FIXED_COST, _COLUMN_COST, _THREADING_COST = 3e6, 600, 4e6
_SURELY_SMALL, _MOST_SMALL_SIDE, _MOST_SMALL_COST = 2**18, 300, 1e8
_FEWEST_PASSES = 5


def solve_if_small(
    array: Array,
    weights: Doubles | None,
    weight: float,
    wanted: tuple[int, float | None],
    options: Options,
) -> Solution | None:
    """Return None if the data does not suit. `weights` are positive, and sum to `weight`."""
    (n, d), (count, fraction) = array.shape, wanted
    dtype = result_type(array)
    side, solver = (n, "gram") if n < d else (d, "covariance")
    if options.solver != "auto" or count > side:
        return None
    if n * d * side > _SURELY_SMALL and not _is_quicker_in_one_call(array, count, weights is None):
        return None
    found = _kernels.products.fit_small(
        array,
        None if weights is None else np.sqrt(weights),
        weight,
        options.center,
        options.standardize,
        count,
        share_to_exceed(fraction, dtype) if fraction else 0,
        SIGN_TIE[dtype.itemsize],
    )
    if found is None:
        return None
    values, axes, frame, deviations, total, unexplained, _ = found
    return Solution(values, axes, Columns(frame, total, 1.0, deviations), solver, unexplained)


def _is_quicker_in_one_call(array: Array, count: int, unweighted: bool) -> bool:
    """Whether threads, narrower arithmetic and Krylov passes save less than their overhead."""
    (n, d), side = array.shape, min(array.shape)
    squaring, solving = products.square_cost(side, max(n, d), "d"), eigenpairs_cost(side, count)
    rest = n * d * (products.READ_COST + count) if n < d else 0
    if side > _MOST_SMALL_SIDE or squaring + rest > _MOST_SMALL_COST:
        return False
    working = "f" if suits_single(array.shape, result_type(array)) else "d"
    narrowest = "b" if array.itemsize == 1 and unweighted else working
    threads = _pool.thread_count()
    direct = (squaring * products.multiply_add_cost(narrowest) + rest) / threads + solving
    one_pass = products.normal_cost(n, d, 4, working) / threads + STEP_OVERHEAD
    overhead = _FIXED_COST + _COLUMN_COST * d + _THREADING_COST * (threads > 1)
    general = min(direct, (count + _FEWEST_PASSES) * one_pass)
    return bool(squaring + solving + rest < general + products.cost_beside_arithmetic(overhead))
