"""Singular values that squaring has lost, regained from one more pass over the data.

Small dense fits do the same inside their kernel, in src/spectrum.pxi.
"""

import numpy as np

from pcacore._checks import FLOAT64
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.products import combine, inner
from pcacore._solvers.problem import EPSILON, Eigenpairs, Problem
from pcacore._types import Doubles


def rayleigh_ritz(problem: Problem, vectors: Doubles, top: float = 0.0) -> Eigenpairs:
    """Return the best eigenpairs in the span of orthonormal, nearly right `vectors`.

    The columns of A Vᵀ are nearly orthogonal, and each entry of their products is accurate
    relative to its own two columns. So is that matrix's projection on any of its eigenvectors,
    which lets the small values be found apart from the large. `top` is the problem's largest
    eigenvalue, if that is not among them.
    """
    products = problem.operand.projected_square(vectors, problem.transposed)
    if products.trace() <= problem.least_slack(top) / 2:
        return Eigenpairs(np.zeros(len(vectors)), vectors)
    values, rotation = all_eigenpairs(products)
    top, first = max(top, values[0]), 0
    while True:
        noise = 16 * EPSILON[FLOAT64] * values[first]
        first += max(1, count_sound(values[first:], noise, problem.least_slack(top)))
        if first == len(values):
            break
        tail = rotation[first:]
        smaller = inner(inner(tail, products), tail)
        if smaller.trace() <= problem.least_slack(top) / 2:
            values[first:] = 0
            break
        values[first:], turn = all_eigenpairs(smaller)
        tail[:] = combine(turn, tail)
    return Eigenpairs(np.minimum.accumulate(values), combine(rotation, vectors))


def count_sound(values: Doubles, noise: float, leak: float) -> int:
    """Count the first of a square's `values` that need no refining.

    An eigenvector with value λ leaks noise²/λ into smaller ones. Those that would pass `leak`
    are refined along with the small ones.
    """
    return int(np.count_nonzero(values > max(noise**2 / leak, 1e-5 * values[0], 2e8 * noise)))
