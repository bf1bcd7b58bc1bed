"""Deflation, which lets an iterative solver reach components too small for its rounding.

Multiplying by AᵀA hides eigenvalues below about 1e-7 of the largest. With the large ones found
and projected out, the rounding error shrinks with what is left, and the next level appears.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcacore._linalg.products import inner
from pcacore._solvers.problem import Eigenpairs, NeedsCare, Problem
from pcacore._solvers.refine import rayleigh_ritz
from pcacore._types import Doubles

# A level hands on only eigenvalues above this share of its largest: the vectors of smaller
# ones are not accurate enough to deflate.
_SOUND_SHARE = 1e-3


class Level:
    """A problem with the eigenpairs in `found` projected out.

    It multiplies by way of the data, or by `matrix` if AᵀA has been formed.
    """

    def __init__(
        self, problem: Problem, found: Eigenpairs | None = None, matrix: Doubles | None = None
    ) -> None:
        self.problem, self._matrix = problem, matrix
        self._diagonal = None if matrix is None else float(matrix.diagonal().max())
        self.found = found or Eigenpairs(np.empty(0), np.empty((0, problem.size)))
        self._found_top = float(found.values.max()) if found else 0.0
        self.room = problem.size - len(self.found.values)

    def apply(self, rows: Doubles) -> Doubles:
        """Return AᵀA v for each row v."""
        if self._matrix is not None:
            return inner(rows, self._matrix)
        return self.problem.operand.normal(rows, self.problem.transposed)

    def count(self, values: Doubles) -> int:
        """Return how many of this level's eigenpairs are wanted, given its first `values`."""
        earlier = self.found.values
        return max(1, self.problem.count(np.concatenate([earlier, values])) - len(earlier))

    def _top(self, values: Doubles) -> float:
        return max(float(values[0]), self._found_top)

    def noise(self, values: Doubles) -> float:
        """Return the least residual that `apply` can show."""
        top = self._top(values)
        own = self.problem.noise((top * max(values[0], 0)) ** 0.5, self._diagonal)
        return max(own, self.problem.least_slack(top) / 2)

    def resolves(self, values: Doubles) -> bool:
        """Whether the last of `values` stands clear of the rounding error."""
        return bool(self.noise(values) <= self._promised(values[-1], self._top(values)))

    def _promised(self, values: Any, top: float) -> Any:
        """An eigenvalue is within its residual of the truth, whatever the gaps."""
        residual = self.problem.tolerance.residual / 2 * top
        return np.minimum(self.problem.slack(values, top), residual)

    def is_met_by(self, values: Doubles) -> bool:
        count = self.count(values)
        return count <= len(values) and self.resolves(values[:count])

    def allowed_residuals(self, values: Doubles) -> Doubles:
        """Return the residual that each of the wanted `values` must reach.

        If this level cannot resolve them all, only the first few count, but to the last digit.
        """
        if not self.resolves(values):
            return np.full(sound_count(values), self.noise(values))
        allowed: Doubles = self._promised(values, self._top(values))
        return allowed


def sound_count(values: Doubles) -> int:
    return max(1, int(np.count_nonzero(values >= _SOUND_SHARE * values[0])))


def solve_by_levels(
    level: Level, method: Callable[[Level], Eigenpairs], *, always_refine: bool = False
) -> Eigenpairs:
    """Run `method` on `level`, and on as many further ones as the wanted components need."""
    problem = level.problem
    while True:
        pairs = method(level)
        finished = level.is_met_by(pairs.values)
        if finished and not always_refine and not len(level.found.values):
            return pairs.first(level.count(pairs.values))
        if not finished:
            if problem.operand.is_rough:
                raise NeedsCare
            pairs = pairs.first(sound_count(pairs.values))
        found = Eigenpairs(
            np.concatenate([level.found.values, pairs.values]),
            np.concatenate([level.found.vectors, pairs.vectors]),
        )
        if finished:
            pairs = rayleigh_ritz(problem, found.vectors)
            return pairs.first(problem.count(pairs.values))
        level = Level(problem, found)
