"""What a solver is asked for, and how accurate the answer must be."""

from dataclasses import dataclass
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from pcacore._checks import FLOAT32, FLOAT64
from pcacore._operands.base import Operand
from pcacore._types import Doubles


class Tolerance(NamedTuple):
    """A singular value σ is within relative·σ + absolute·σ₁; `residual` bounds the vectors."""

    relative: float
    absolute: float
    residual: float


TOLERANCES = {FLOAT64: Tolerance(1e-8, 1e-13, 1e-9), FLOAT32: Tolerance(1e-4, 1e-6, 1e-5)}
# A stream promises variances to a share of the largest, and a residual bounds their error.
_STREAM_TOLERANCES = {FLOAT64: Tolerance(1.0, 1e-13, 1e-13), FLOAT32: Tolerance(1.0, 1e-6, 5e-7)}
EPSILON = {FLOAT64: 2.0**-52, FLOAT32: 2.0**-23}


def share_to_exceed(fraction: float, dtype: np.dtype[Any]) -> float:
    """Add a margin, which keeps a share that equals the fraction from passing by rounding."""
    return fraction + min(TOLERANCES[dtype].absolute, (1 - fraction) / 2)


class Eigenpairs(NamedTuple):
    """Squared singular values, largest first, and their vectors as rows.

    `rest` is the sum of all the other values, if the solver had to find those too.
    """

    values: Doubles
    vectors: Doubles
    rest: float | None = None

    def first(self, count: int) -> "Eigenpairs":
        return Eigenpairs(self.values[:count], self.vectors[:count])


class NeedsCare(Exception):
    """The operand's shortcuts are too coarse for a wanted component."""


@dataclass(frozen=True, slots=True)
class Problem:
    """The leading eigenpairs of AᵀA, where A is an operand's C or, if `transposed`, its Cᵀ.

    Wanted are `limit` of them or, given a `fraction`, the fewest that exceed it of the total.
    """

    operand: Operand
    transposed: bool
    limit: int
    fraction: float | None

    @property
    def size(self) -> int:
        return self.operand.shape[not self.transposed]

    @property
    def tolerance(self) -> Tolerance:
        if self.operand.rereadable:
            return TOLERANCES[FLOAT32 if self.operand.single else FLOAT64]
        return _STREAM_TOLERANCES[self.operand.dtype]

    def count(self, values: Doubles) -> int:
        """Return how many are wanted, given the first `values`. More than those, if need be."""
        if self.fraction is None:
            return self.limit
        total = self.operand.columns.total
        if total == 0:
            return 1
        share = share_to_exceed(self.fraction, self.operand.dtype)
        reached = np.cumsum(np.maximum(values, 0))
        return min(int(np.searchsorted(reached, share * total, "right")) + 1, self.limit)

    def slack(self, values: Any, top: float) -> Any:
        """Return half the error that each eigenvalue may have, when the largest is `top`."""
        relative, absolute, _ = self.tolerance
        singular = np.sqrt(np.maximum(values, 0))
        error = relative * singular + absolute * sqrt(top)
        return error * np.maximum(singular, error / 2)

    def least_slack(self, top: float) -> float:
        """Return the `slack` of an eigenvalue of 0."""
        return self.tolerance.absolute**2 * top / 2

    def noise(self, top: float, diagonal: float | None = None) -> float:
        """Estimate the rounding error in AᵀA, given its largest eigenvalue and diagonal entry."""
        if self.operand.single:
            # Rounding errors of the entries are independent, so they go by the entries' size.
            return EPSILON[FLOAT32] * (top + (top if diagonal is None else 16 * diagonal))
        terms = self.operand.shape[self.transposed]
        return EPSILON[FLOAT64] * (top + self.operand.cancelled) * (16 + min(sqrt(terms) / 20, 48))
