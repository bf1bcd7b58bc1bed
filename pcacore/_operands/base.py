"""What a solver may ask of data, and the centring that every kind of data shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcacore import _kernels
from pcacore._operands.frame import (
    OFFSET,
    ORIGIN,
    SCALE,
    centre_of,
    frame_at,
    reciprocal_power_of_two,
)
from pcacore._types import Doubles

# Mean squares outside these would underflow or overflow when solvers square them again.
_SAFE_SQUARES = {False: (1e-60, 1e60), True: (1e-16, 1e16)}
# Centring about a provisional origin may cancel this factor of a sum of squares, and no more.
_MOST_CANCELLATION = 8
_MOST_COLUMN_CANCELLATION = 1024
_MOST_PASSES = 5
# Eigenvalues of images fall about as this power of their rank.
USUAL_DECAY = 1.2


@dataclass(frozen=True, slots=True)
class Columns:
    """The frame of C, and its sum of squares.

    C is `unit` times the centred, standardised data: a power of two that keeps it in range.
    """

    frame: Doubles
    total: float
    unit: float = 1.0


class Operand(ABC):
    """The centred, standardised matrix C, which is never formed.

    Products come in pairs: with `transposed` they are those of Cᵀ. Below, A is whichever of the
    two was asked for. Vectors are rows, and results are float64.
    """

    def __init__(
        self, shape: tuple[int, int], dtype: np.dtype[Any], center: bool, standardize: bool
    ) -> None:
        self.shape = shape
        self.dtype = dtype  # of the results
        self.center = center
        self.standardize = standardize
        # Two shortcuts cost accuracy, and a solver that needs it back calls `take_care`:
        self.single = False  # products are in float32
        self.cancelled = 0.0  # the norm of what the last product subtracted to centre itself
        self._careful = False
        self._columns: Columns | None = None

    @property
    def is_rough(self) -> bool:
        return self.single or self.cancelled > 0

    def take_care(self) -> None:
        """From now on, centre before multiplying, and multiply in float64."""
        self.single, self.cancelled, self._careful = False, 0.0, True

    @abstractmethod
    def square(self, transposed: bool) -> Doubles:
        """Return AᵀA."""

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

    def dense(self) -> Doubles:
        """Return C itself."""
        raise ValueError("solver='svd' needs a dense array; use solver='auto'")

    @abstractmethod
    def _first_frame(self) -> Doubles:
        """Return an unscaled frame near the mean, whose origin is a constant column's value."""

    @abstractmethod
    def _moments(self, frame: Doubles) -> Doubles:
        """Return the columns' sums and sums of squares in `frame`."""

    @abstractmethod
    def _extremes(self) -> tuple[Doubles, Doubles]:
        """Return each column's least and greatest value. Raise if one is not finite."""

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            self._columns = self._settle(self._moments)
        return self._columns

    def _settle(self, measure: Callable[[Doubles], Doubles]) -> Columns:
        """Find the frame of C. `measure` is `_moments`, or a pass that does more on the way.

        One pass nearly always does it. Another follows if the first frame was far from the
        mean, or the data is too large or small to square.
        """
        n, d = self.shape
        about_mean = self.center or self.standardize
        with np.errstate(all="ignore"):
            frame = self._first_frame() if about_mean else frame_at(0, d)
            rescaled = False
            for _ in range(_MOST_PASSES):
                sums, squares = measure(frame)
                if not rescaled and not self._in_range(squares):
                    self.single, rescaled = False, True
                    frame = self._rescaled_frame(about_mean)
                    continue
                if not about_mean:
                    spread = squares
                    break
                spread = squares - sums * sums / n
                _kernels.products.centre_frame(frame, sums, n)
                if self._is_accurate(squares, spread):
                    break
        if self.standardize:
            return self._standardized(frame, spread)
        return Columns(frame, max(float(spread.sum()), 0.0), float(frame[SCALE, 0]))

    def _in_range(self, squares: Doubles) -> bool:
        least, most = _SAFE_SQUARES[self.single]
        smallest = squares.max()
        if self.standardize:
            # Zero is a constant column, or an underflow if the data can be that small.
            smallest = squares.min(initial=1, where=squares > 0 if self.single else True)
        return bool(least < smallest / self.shape[0] and squares.max() / self.shape[0] < most)

    def _is_accurate(self, squares: Doubles, spread: Doubles) -> bool:
        if self.standardize:
            return bool((squares <= _MOST_COLUMN_CANCELLATION * spread).all())
        return bool(squares.sum() <= _MOST_CANCELLATION * spread.sum())

    def _rescaled_frame(self, about_mean: bool) -> Doubles:
        least, greatest = self._extremes()
        reach = greatest - least if about_mean else np.maximum(greatest, -least)
        if not reach.max() < 1e300:
            column = np.argmin(reach < 1e300)
            raise ValueError(f"column {column} of X spans more than 1e300; rescale it")
        deciding = reach if self.standardize else np.where(reach == reach.max(), reach, 0)
        if (tiny := (deciding > 0) & (deciding < 1e-280)).any():
            raise ValueError(f"column {np.argmax(tiny)} of X spans less than 1e-280; rescale it")
        frame = frame_at(least + reach / 2 if about_mean else 0, self.shape[1])
        frame[SCALE] = reciprocal_power_of_two(reach if self.standardize else reach.max())
        return frame

    def _standardized(self, frame: Doubles, spread: Doubles) -> Columns:
        n = self.shape[0]
        varies = spread > 0
        frame[SCALE:] /= np.where(varies, np.sqrt(np.abs(spread) / (n - 1)), frame[SCALE])
        total = float((n - 1) * varies.sum())
        if self.center:
            return Columns(frame, total)
        means = centre_of(frame) * frame[SCALE]
        unit = min(1.0, float(reciprocal_power_of_two(np.abs(means).max())))
        frame[ORIGIN] = frame[OFFSET] = 0
        frame[SCALE] *= unit
        self.single = False
        return Columns(frame, total * unit**2 + n * float(np.square(means * unit).sum()), unit)
