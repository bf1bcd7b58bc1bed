"""Orthonormal bases that stay orthonormal when their input is dependent."""

import numpy as np

from pcacore import _kernels
from pcacore._errors import ConvergenceError
from pcacore._linalg.products import inner, normal, read, subtract_combination
from pcacore._types import Doubles

_BLOCK = 32
# So few rows are bound by reading the basis, which two products would do twice.
_MOST_IN_ONE_PASS = 8
# With less work than this for a block, rows go one at a time, in a single call.
_LEAST_BLOCKED = 4e5
# A row that keeps this share of its length in a round has lost too few digits to need another.
_SAFE_SHARE = 0.3
# One that keeps only this share over all rounds was rounding error.
_VANISHED_SHARE = 1e-14
_MOST_ROUNDS = 24


def random_rows(count: int, size: int, salt: int) -> Doubles:
    """Return rows that favour no direction, and are the same on every call with these arguments."""
    rows = np.empty((count, size))
    _kernels.spectral.fill_at_random(rows, salt)
    return rows


def squared_lengths(rows: Doubles) -> Doubles:
    result: Doubles = np.einsum("ij,ij->i", rows, rows)
    return result


def lengths(rows: Doubles) -> Doubles:
    return np.sqrt(squared_lengths(rows))


def project_out(block: Doubles, basis: Doubles) -> None:
    """Remove from each row of `block` its part in the span of an orthonormal basis."""
    if len(block) <= _MOST_IN_ONE_PASS < len(basis) / 2:
        block -= normal(read(basis), block)
    elif len(basis):
        subtract_combination(block, inner(block, basis), basis)


def orthonormalize(rows: Doubles, start: int = 0) -> None:
    """Make the rows from `start` on orthonormal, in order and in place; earlier ones already are.

    A row that depends on those before it is replaced by a new direction.
    """
    if start == len(rows):
        return
    if rows.size * min(len(rows) - start, _BLOCK) < _LEAST_BLOCKED and rows.flags.c_contiguous:
        if not _kernels.spectral.orthonormalize(rows, start):
            raise ConvergenceError("could not complete an orthonormal basis")
        return
    for first in range(start, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        given, after, kept = block.copy(), np.empty(len(block)), np.ones(len(block))
        for attempt in range(_MOST_ROUNDS):
            before = lengths(block)
            project_out(block, rows[:first])
            _kernels.spectral.gram_schmidt(block, after)
            if (after > _SAFE_SHARE * before).all():
                break
            kept *= after / np.where(before > 0, before, 1)
            vanished = kept <= _VANISHED_SHARE
            if vanished.any():
                salt = 1 + first * _MOST_ROUNDS + attempt
                given[vanished] = random_rows(int(vanished.sum()), rows.shape[1], salt)
                # Start again, since later rows have lost their part along the vanished ones.
                block[:], kept[:] = given, 1
        else:
            raise ConvergenceError("could not complete an orthonormal basis")
