"""Whether an answer from float32 products can stand."""

import numpy as np

from pcacore._checks import FLOAT32
from pcacore._linalg.products import combine, inner
from pcacore._solvers.problem import EPSILON, Eigenpairs, Problem

# Eigenvalues over this share of the largest are right even if every sum errs in one direction.
_SURE_SHARE = 0.05
_PROBES = 4


def survives_float32(problem: Problem, pairs: Eigenpairs) -> bool:
    return _resolves_the_rest(problem, pairs) and _agrees_with_the_data(problem, pairs)


def _resolves_the_rest(problem: Problem, pairs: Eigenpairs) -> bool:
    """The variance left out is a difference, and float32 sums have to resolve it too."""
    (n, d), total = problem.operand.shape, problem.operand.columns.total
    if len(pairs.values) >= min(n - 1, d):
        return True
    return bool(total - pairs.values.sum() >= 1e3 * EPSILON[FLOAT32] * total)


def _agrees_with_the_data(problem: Problem, pairs: Eigenpairs) -> bool:
    """Check the small values in one more pass, on a few sums of their vectors.

    The solvers take rounding errors to be independent, which they are not where values repeat or
    follow a huge one. These probes have no part along the large components, which cause them.
    """
    small = pairs.values < _SURE_SHARE * pairs.values[0]
    if not small.any():
        return True
    if not pairs.values[-1] > 0:
        return False
    whitened = pairs.vectors[small] / np.sqrt(pairs.values[small])[:, None]
    members = np.arange(len(whitened)) % _PROBES == np.arange(_PROBES)[:, None]
    images = problem.operand.normal(combine(members.astype(float), whitened), problem.transposed)
    return bool(np.abs(inner(images, whitened)[members] - 1).max() <= problem.tolerance.relative)
