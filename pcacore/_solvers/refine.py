"""Singular values that squaring has lost, regained from one more pass over the data."""

import numpy as np

from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.products import combine
from pcacore._solvers.problem import Eigenpairs, Problem
from pcacore._types import Doubles


def rayleigh_ritz(problem: Problem, vectors: Doubles, negligible: float = 0.0) -> Eigenpairs:
    """Return the best eigenpairs in the span of orthonormal, nearly right `vectors`.

    The columns of A Vᵀ are nearly orthogonal, and each entry of their products is accurate
    relative to its own two columns. Scaled to a unit diagonal, that matrix has an accurate
    square root, whose SVD is as good as that of A Vᵀ itself. Values that sum to `negligible`
    or less are all zero, as far as was promised, and any vectors will do for them.
    """
    products = problem.operand.projected_square(vectors, problem.transposed)
    if products.trace() <= negligible:
        return Eigenpairs(np.zeros(len(vectors)), vectors)
    norms = np.sqrt(products.diagonal())
    divisors = np.where(norms > 0, norms, 1)
    weights, axes = all_eigenpairs(products / divisors / divisors[:, None])
    root = np.sqrt(np.maximum(weights, 0))[:, None] * axes * norms
    _, singular, rotation = np.linalg.svd(root)
    return Eigenpairs(singular**2, combine(rotation, vectors))
