"""LAPACK's SVD of the whole centred matrix: the reference, at the price of a float64 copy."""

import numpy as np

from pcacore._solvers.problem import Eigenpairs, Problem


def memory(problem: Problem) -> float:
    n, d = problem.operand.shape
    return 8.0 * ((3 if n > d else 4) * n * d + 6 * min(n, d) ** 2)


def solve(problem: Problem) -> Eigenpairs:
    problem.operand.take_care()
    matrix = problem.operand.dense()
    if len(matrix) > matrix.shape[1]:
        matrix = np.asarray(np.linalg.qr(matrix, mode="r"))  # spares the left singular vectors
    _, singular, vectors = np.linalg.svd(matrix, full_matrices=False)
    return Eigenpairs(singular**2, vectors).first(problem.count(singular**2))
