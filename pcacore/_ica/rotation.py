"""Hyvärinen's fixed-point iteration: the rotation of white samples that is least Gaussian."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pcacore import _kernels, _pool
from pcacore._linalg.basis import orthonormalize
from pcacore._linalg.eigen import all_eigenpairs
from pcacore._linalg.products import combine, inner
from pcacore._types import Array, Doubles

FUNCTIONS = ("logcosh", "exp", "cube")
_NONLINEARITY_COST = 40
# Vectors that take no more bytes than this, side by side, would leave lanes of the tile empty.
_NARROW_BYTES = 24


class Samples(NamedTuple):
    """White rows, followed by the zero rows that the kernel reads past their end."""

    padded: Array
    size: int

    @classmethod
    def blank(cls, size: int, width: int, dtype: np.dtype[np.generic], together: int) -> "Samples":
        """Make room for rows, in the order that suits steps of `together` vectors."""
        shape = size + 2 * _kernels.ica.BLOCK_SAMPLES, width
        padded = np.empty(shape, dtype, "F" if together * dtype.itemsize <= _NARROW_BYTES else "C")
        padded[size:] = 0
        return cls(padded, size)


def step(samples: Samples, vectors: Doubles, function: str) -> Doubles:
    """Return E[x g(w·x)] - E[g'(w·x)] w for each row w."""
    kernels, (count, width) = _kernels.ica, vectors.shape
    code, share = FUNCTIONS.index(function), samples.padded.itemsize / 8
    add = kernels.add_step_by_column if samples.padded.flags.f_contiguous else kernels.add_step
    sums = _pool.sum_ranges(
        partial(add, samples.padded, vectors, code),
        samples.size,
        share * max(count, 4) * (2 * width + _NONLINEARITY_COST),
        (count, width + 1),
        kernels.BLOCK_SAMPLES,
    )
    moved: Doubles = (sums[:, :width] - sums[:, width:] * vectors) / samples.size
    return moved


def _nearest_rotation(vectors: Doubles) -> Doubles:
    """Return the orthogonal factor of the polar decomposition."""
    values, axes = all_eigenpairs(inner(vectors, vectors))
    if values[-1] > 1e-4 * values[0]:
        return combine(axes.T / np.sqrt(values), combine(axes, vectors))
    # A nearly Gaussian direction takes a tiny step, which squaring would lose.
    left, _, right = np.linalg.svd(vectors)
    return combine(left, right)


def _turn(new: Doubles, old: Doubles) -> float:
    return float(np.abs(np.abs(np.einsum("ij,ij->i", new, old)) - 1).max())


def parallel(
    samples: Samples, start: Doubles, function: str, max_iter: int, tol: float
) -> tuple[Doubles, int, bool]:
    """Move all vectors together. Return them, the number of steps, and whether they settled."""
    vectors = _nearest_rotation(start)
    for iteration in range(1, max_iter + 1):
        previous, vectors = vectors, _nearest_rotation(step(samples, vectors, function))
        if _turn(vectors, previous) < tol:
            return vectors, iteration, True
    return vectors, max_iter, False


def deflation(
    samples: Samples, start: Doubles, function: str, max_iter: int, tol: float
) -> tuple[Doubles, int, bool]:
    """Find one vector at a time. Return them, the most steps taken, and whether all settled."""
    vectors, most, settled = start.copy(), 0, True
    for i in range(len(vectors)):
        vector = vectors[i : i + 1]
        vector /= np.linalg.norm(vector)
        for iteration in range(1, max_iter + 1):
            previous, most = vector.copy(), max(most, iteration)
            vector[:] = step(samples, previous, function)
            orthonormalize(vectors[: i + 1], i)
            if _turn(vector, previous) < tol:
                break
        else:
            settled = False
    return vectors, most, settled


ALGORITHMS = {"parallel": parallel, "deflation": deflation}
