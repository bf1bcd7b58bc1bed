"""What a solver may ask of data."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any

import numpy as np

from pcacore._checks import FLOAT32
from pcacore._linalg.frame import SCALE
from pcacore._operands.moments import Columns, Moments
from pcacore._types import Doubles

# Mean squares outside these would underflow or overflow when solvers square them again.
SAFE_SQUARES = {False: (1e-60, 1e60), True: (1e-16, 1e16)}
# Narrower data is bound by memory, so float32 products would risk a second pass for little.
_NARROWEST_IN_FLOAT32 = 20
# Eigenvalues of images fall about as this power of their rank.
USUAL_DECAY = 1.2


def suits_single(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    """Whether to try float32 products for data whose results have `dtype`."""
    return dtype == FLOAT32 and min(shape) >= _NARROWEST_IN_FLOAT32


class Operand(ABC):
    """The centred, standardised matrix C, which is never formed.

    Each row is multiplied by the square root of its weight. Products come in pairs: with
    `transposed` they are those of Cᵀ. Below, A is whichever of the two was asked for. Vectors are
    rows, and results are float64.
    """

    rereadable = True

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        center: bool,
        standardize: bool,
        weights: Doubles | None,
    ) -> None:
        self.shape = shape
        self.dtype = dtype  # of the results
        self.center = center
        self.standardize = standardize
        self.weigh(weights)
        # Two shortcuts cost accuracy, and a solver that needs it back calls `take_care`:
        self.single = suits_single(shape, dtype)  # float32 products
        self.cancelled = 0.0  # the norm of what the last product subtracted to centre itself
        self.careful = False
        self._columns: Columns | None = None

    def weigh(self, weights: Doubles | None) -> None:
        self.weights = weights
        self.roots = None if weights is None else np.sqrt(weights)
        self.count = self.shape[0] if weights is None else float(weights.sum())

    @property
    def working(self) -> str:
        return "f" if self.single else "d"

    @property
    def is_rough(self) -> bool:
        return not self.careful and (self.single or self.cancelled > 0)

    def take_care(self, keep_single: bool = False) -> None:
        """From now on, centre before multiplying where that can be done, and work in float64.

        With `keep_single` float32 products stay, for a caller that allows for their error.
        """
        self.single, self.cancelled, self.careful = self.single and keep_single, 0.0, True

    @abstractmethod
    def moments(self, with_products: bool) -> Moments:
        """Measure the columns. Raise, naming the place, if a value is not finite."""

    def moments_if_any(self, with_products: bool) -> Moments | None:
        """Return `moments`, or only check the values if no row has any weight."""
        if self.count:
            return self.moments(with_products)
        if self.shape[0]:
            unweighted = copy(self)
            unweighted.weigh(None)
            unweighted.moments(False)
        return None

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            self.use(self.moments(False).columns(self.center, self.standardize))
            assert self._columns is not None
        return self._columns

    def use(self, columns: Columns) -> None:
        """Take `columns` as the frame of C. Those of a larger matrix make this a part of it."""
        self._columns = columns
        if self.single:
            least, most = SAFE_SQUARES[True]
            squares = np.append(np.square(columns.frame[SCALE]), columns.total / (self.count or 1))
            self.single = bool(least < squares.min() and squares.max() < most)

    @abstractmethod
    def square(self, transposed: bool) -> Doubles:
        """Return AᵀA, which the caller must not change."""

    def _square_and_measure(self) -> Doubles:
        """Return CᵀC and find `columns` from the same moments: often the only pass of a fit."""
        moments = self.moments(True)
        self._columns = moments.columns(self.center, self.standardize)
        return moments.square(self._columns, self.center)

    @abstractmethod
    def times(self, vectors: Doubles, transposed: bool) -> Doubles:
        """Return A v for each row v."""

    @abstractmethod
    def normal(self, vectors: Doubles, transposed: bool) -> Doubles:
        """Return Aᵀ(A v) for each row v, in one pass."""

    @abstractmethod
    def projected_square(self, vectors: Doubles, transposed: bool) -> Doubles:
        """Return (A Vᵀ)ᵀ(A Vᵀ), in one pass and in float64."""

    @abstractmethod
    def square_cost(self, transposed: bool) -> float:
        """Return the cost of `square`."""

    @abstractmethod
    def normal_cost(self, count: int) -> float:
        """Return the cost of `normal` for `count` vectors; `times` costs half as much."""

    def decay(self) -> float:
        """Guess the power of rank at which eigenvalues fall. It steers cost, never accuracy."""
        return USUAL_DECAY

    def may_outrun_single(self, count: int, least_share: float) -> bool:
        """Guess whether eigenvalue `count` is below the share that float32 products resolve."""
        return bool(self.single and count ** -self.decay() < least_share)

    def dense(self) -> Doubles:
        """Return C itself."""
        raise ValueError("solver='svd' needs a dense array in memory; use solver='auto'")
