"""Choosing a solver, running it, and turning its eigenpairs into principal axes."""

from math import inf

import numpy as np

from pcacore._linalg.basis import orthonormalize, random_rows
from pcacore._machine import memory_bytes, require_memory
from pcacore._operands.base import Operand
from pcacore._solvers import direct, krylov, power, svd
from pcacore._solvers.problem import Eigenpairs, NeedsCare, Problem
from pcacore._solvers.single import survives_float32

_MODULES = {"gram": direct, "covariance": direct, "krylov": krylov, "power": power, "svd": svd}
SOLVERS = ("auto", *_MODULES)


def decompose(
    operand: Operand, count: int, fraction: float | None, solver: str
) -> tuple[Eigenpairs, str]:
    """Return C's squared singular values and right singular vectors, and the solver.

    There are `count` of them or, given a `fraction`, the fewest that exceed it of the total.
    """
    n, d = operand.shape
    if fraction is None:
        require_memory(12.0 * count * d, f"keeping {count} components", "Ask for fewer.")
    # Centring takes one dimension away, and no solver need look for it.
    limit = min(count, n - operand.center)
    if fraction is None and operand.may_outrun_single(limit, direct.LEAST_SINGLE_SHARE):
        operand.take_care()
    try:
        problem, pairs, name = _solve(operand, limit, fraction, solver)
    except NeedsCare:
        operand.take_care()
        problem, pairs, name = _solve(operand, limit, fraction, solver)
    values, vectors, sound = np.maximum(pairs.values, 0), pairs.vectors, len(pairs.vectors)
    if fraction is None and count > limit:
        values = np.concatenate([values, np.zeros(count - limit)])
        vectors = np.concatenate([vectors, np.zeros((count - limit, problem.size))])
    if problem.transposed:
        # The axes are Cᵀu/σ. Dividing by a small σ magnifies errors, so those are mended.
        singular = np.sqrt(values)
        vectors = operand.times(vectors / np.where(singular > 0, singular, inf)[:, None], True)
        least = 10 * problem.noise(values[0]) / problem.tolerance.residual
        sound = int(np.count_nonzero(values > least))
    if nulls := int(np.count_nonzero(values[sound:] == 0)):
        vectors[-nulls:] = random_rows(nulls, d, 0)  # they are any directions that are left
    orthonormalize(vectors, sound)
    return Eigenpairs(values, vectors, pairs.rest), name


def _solve(
    operand: Operand, limit: int, fraction: float | None, solver: str
) -> tuple[Problem, Eigenpairs, str]:
    n, d = operand.shape
    transposed = solver == "gram" or (n < d and solver not in ("covariance", "svd"))
    problem = Problem(operand, transposed, limit, fraction)
    if solver == "auto":
        return _solve_cheapest(problem)
    return problem, _run(solver, problem), solver


def _run(solver: str, problem: Problem, *arguments: float) -> Eigenpairs:
    module = _MODULES[solver]
    n, d = problem.operand.shape
    require_memory(
        module.memory(problem),
        f"the {solver} solver on {n} x {d} data",
        "Use solver='auto', with fewer components if need be.",
    )
    pairs: Eigenpairs = module.solve(problem, *arguments)
    if problem.operand.single and not survives_float32(problem, pairs):
        raise NeedsCare
    return pairs


def _solve_cheapest(problem: Problem) -> tuple[Problem, Eigenpairs, str]:
    """Square the smaller side, unless Krylov passes look cheaper and keep looking so."""
    squaring = direct.cost(problem) if direct.memory(problem) < memory_bytes() else inf
    if krylov.cost(problem) < squaring:
        try:
            return problem, _run("krylov", problem, squaring), "krylov"
        except krylov.TooSlow:
            pass
    name = "gram" if problem.transposed else "covariance"
    return problem, _run(name, problem), name
