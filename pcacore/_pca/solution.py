"""Running the solvers on any kind of data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT64
from pcacore._machine import require_memory
from pcacore._operands.base import Operand
from pcacore._operands.kinds import Data, map_rows, operand_of
from pcacore._operands.moments import Columns
from pcacore._pca.options import Options
from pcacore._pca.residuals import squared_residuals
from pcacore._pca.subspace import Subspace
from pcacore._solvers.decompose import decompose
from pcacore._types import Doubles

# By item size: entries of an axis within this share of the largest tie for deciding its sign.
SIGN_TIE = {8: 1e-6, 4: 2e-4}
# Below this share of the total, the variance left out is measured, not found by subtraction.
_LEAST_DIFFERENCE = 1e-8


@dataclass(slots=True)
class Solution:
    """Eigenpairs of CᵀC, and the sum of squares that they leave."""

    values: Doubles
    axes: Doubles
    columns: Columns
    solver: str
    unexplained: float


def solve_data(
    data: Data,
    weights: Doubles | None,
    wanted: tuple[int, float | None],
    options: Options,
    careful: bool,
) -> Solution:
    d = data.shape[1]
    require_memory(40 * d, f"measuring {d} columns")
    operand = operand_of(data, bool(options.center), bool(options.standardize), weights)
    if careful:
        operand.take_care()

    def measure(subspace: Subspace) -> float:
        squares = np.asarray(map_rows(data, partial(squared_residuals, subspace)), FLOAT64)
        if weights is not None:
            squares = squares[weights > 0] * weights[weights > 0]
        return float(squares.sum())

    with _pool.threads(_pool.thread_count()):  # or each pass would ask the system again
        return solve(operand, *wanted, options.solver, measure)


def solve(
    operand: Operand,
    count: int,
    fraction: float | None,
    solver: str,
    measure: Callable[[Subspace], float] | None = None,
) -> Solution:
    """`measure` finds the sum of squares that a subspace leaves, where a difference cannot."""
    (values, axes, left_over), solver = decompose(operand, count, fraction, solver)
    if axes.base is not None:
        axes = axes.copy()  # a view would keep the discarded axes alive
    _kernels.spectral.fix_signs(axes, SIGN_TIE[operand.dtype.itemsize])
    (n, d), columns = operand.shape, operand.columns
    if len(values) >= min(n - operand.center, d):
        left_over = 0.0
    elif left_over is None:
        left_over = max(columns.total - sum(values.tolist()), 0.0)
        if measure and left_over < _LEAST_DIFFERENCE * columns.total:
            left_over = measure(Subspace(axes, columns.frame, False, columns.deviations))
    return Solution(values, axes, columns, solver, left_over)
