"""The covariance and Gram solvers: form AᵀA, and take its leading eigenpairs."""

import numpy as np

from pcacore._linalg import products
from pcacore._linalg.eigen import all_eigenpairs, eigenpairs_cost, leading_eigenpairs, takes_all
from pcacore._solvers import krylov
from pcacore._solvers.levels import Level
from pcacore._solvers.problem import Eigenpairs, NeedsCare, Problem
from pcacore._solvers.refine import count_sound, rayleigh_ritz
from pcacore._types import Doubles

# A square in float32 resolves eigenvalues down to about this share of the largest.
LEAST_SINGLE_SHARE = 1e-3
# Clearing, adding up, mirroring and centring one entry of the square.
_ENTRY_COST = 100


def memory(problem: Problem) -> float:
    size, count = problem.size, problem.limit
    return 8.0 * size * (5 * size if takes_all(size, count) else 2.5 * size + count)


def _dense_cost(problem: Problem) -> float:
    return eigenpairs_cost(problem.size, krylov.likely_count(problem))


def _iteration(problem: Problem) -> krylov.Plan:
    """A step reads the square as a pass reads data, but has half the arithmetic."""
    size = problem.size
    return krylov.plan(problem, lambda width: 0.75 * products.normal_cost(size, size, width, "d"))


def cost(problem: Problem) -> float:
    solving = min(_dense_cost(problem), _iteration(problem).cost)
    return problem.operand.square_cost(problem.transposed) + _ENTRY_COST * problem.size**2 + solving


def solve(problem: Problem) -> Eigenpairs:
    matrix = problem.operand.square(problem.transposed)
    pairs = _eigenpairs(problem, matrix)
    count, top = problem.count(pairs.values), max(float(pairs.values[0]), 0.0)
    noise = problem.noise(top, matrix.diagonal().max())
    if noise <= problem.slack(pairs.values[count - 1], top) or not problem.operand.rereadable:
        return pairs.first(count)
    if problem.operand.single:
        raise NeedsCare
    if len(pairs.values) < problem.size:
        pairs = Eigenpairs(*all_eigenpairs(matrix))
    del matrix
    sound = count_sound(pairs.values, noise, problem.slack(pairs.values[count - 1] - noise, top))
    tail = rayleigh_ritz(problem, pairs.vectors[sound:], top)
    pairs.vectors[sound:] = tail.vectors
    values = np.minimum.accumulate(np.concatenate([pairs.values[:sound], tail.values]))
    count = problem.count(values)
    rest = float(np.maximum(values[count:], 0).sum())
    return Eigenpairs(values[:count], pairs.vectors[:count], rest)


def _eigenpairs(problem: Problem, matrix: Doubles) -> Eigenpairs:
    """Return at least the wanted eigenpairs, by Lanczos where that beats reducing the matrix."""
    iteration, dense_cost = _iteration(problem), _dense_cost(problem)
    if iteration.cost < dense_cost:
        level = Level(problem, matrix=matrix)
        try:
            pairs = krylov.lanczos(level, iteration, dense_cost)
            if level.is_met_by(pairs.values):
                return pairs
            if problem.operand.single:
                raise NeedsCare
        except krylov.TooSlow:
            pass
    wanted = problem.limit if problem.fraction is None else problem.count
    return Eigenpairs(*leading_eigenpairs(matrix, wanted))
