"""Power iteration with deflation: find the strongest direction, set it aside, and go on.

A small block iterates together, so that near-ties resolve by a Rayleigh–Ritz step and not by
waiting. Each vector is locked only when its residual is down to rounding error.
"""

from math import acosh

import numpy as np

from pcacore import _kernels
from pcacore._errors import ConvergenceError
from pcacore._linalg import products
from pcacore._linalg.basis import lengths, orthonormalize, project_out, random_rows
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._machine import memory_bytes
from pcacore._solvers import direct, krylov
from pcacore._solvers.levels import Level, solve_by_levels
from pcacore._solvers.problem import Eigenpairs, Problem

_BLOCK, _WIDEST_BLOCK = 16, 2048
_MOST_STEPS = 24
# A round may amplify one direction over another by e to this power: half of float64's digits.
_MOST_GROWTH = 18
# Rounds without a result after which the block is too narrow for a cluster, and doubles.
_PATIENCE = 12


def memory(problem: Problem) -> float:
    return 8.0 * problem.size * 3 * (krylov.likely_count(problem) + 2 * _BLOCK)


def solve(problem: Problem) -> Eigenpairs:
    operand = problem.operand
    operand.take_care()  # residuals are measured, so they have to be measurable
    level = Level(problem)
    passes = 30 + 4 * krylov.likely_count(problem)
    squaring = operand.square_cost(problem.transposed) + passes * _BLOCK * problem.size**2
    if squaring < passes * operand.normal_cost(_BLOCK) and direct.memory(problem) < memory_bytes():
        level = Level(problem, matrix=operand.square(problem.transposed))
    return solve_by_levels(level, _iterate, always_refine=True)


def _iterate(level: Level) -> Eigenpairs:
    size, first = level.problem.size, len(level.found.values)
    found, values = level.found.vectors, np.empty(0)
    block = np.empty((0, size))
    width, steps, idle_rounds = _BLOCK, 1, 0
    edge = top = 0.0
    while True:
        missing = min(width, size - len(found)) - len(block)
        block = np.concatenate([block, random_rows(missing, size, len(found) + width)])
        if top > edge > 0:
            growth = acosh(2 * top / edge - 1)
            steps = max(1, min(2 * steps, _MOST_STEPS, int(_MOST_GROWTH / growth)))
            block = _kernels.spectral.power_steps(level.apply, block, found, edge, top, steps)
        span = np.concatenate([found, block])
        orthonormalize(span, len(found))
        block = span[len(found) :]

        image = level.apply(block)
        estimates, rotation = all_eigenpairs(products.inner(block, image))
        for _ in range(2):  # once would count the span's own rounding as residual
            project_out(image, span)
        residuals = lengths(products.combine(rotation, image))
        block = products.combine(rotation, block)

        known = np.concatenate([values, estimates])
        if len(values) and not level.resolves(known[: len(values) + 1]):
            break
        settled = int(np.cumprod(residuals <= level.noise(known)).sum())
        values = known[: len(values) + settled]
        found, block = np.concatenate([found, block[:settled]]), block[settled:]
        if len(values) >= min(level.count(values), level.room):
            break

        top = float(estimates[settled]) if len(block) else 0.0
        # An edge at the top would amplify nothing, and one at zero would divide by it.
        edge = min(max(float(estimates[-1]), 1e-12 * top), 0.98 * top)
        idle_rounds = 0 if settled else idle_rounds + 1
        if not len(block):
            steps = 1
        if idle_rounds == _PATIENCE:
            width, idle_rounds = 2 * width, 0
            if width > _WIDEST_BLOCK:
                raise ConvergenceError("power iteration stalled; use solver='auto' or 'svd'")
    return Eigenpairs(values, found[first:]).first(level.count(values))
