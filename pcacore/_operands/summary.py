"""Rows that have gone by, of which only the moments are left."""

from typing import Any, NoReturn

import numpy as np

from pcacore._operands.base import Operand
from pcacore._operands.moments import Moments
from pcacore._types import Doubles


class SummaryOperand(Operand):
    """It has CᵀC and nothing else, so only the covariance solver can use it."""

    rereadable = False

    def __init__(
        self, moments: Moments, rows: int, dtype: np.dtype[Any], center: bool, standardize: bool
    ) -> None:
        super().__init__((rows, len(moments.squares)), dtype, center, standardize, None)
        self._moments, self.count = moments, moments.count
        self.take_care()

    def moments(self, with_products: bool) -> Moments:
        return self._moments

    def square(self, transposed: bool) -> Doubles:
        return self._rows_are_gone() if transposed else self._square_and_measure()

    def _rows_are_gone(self, *_: object) -> NoReturn:
        raise ValueError("a stream has only its covariance; use solver='auto' or 'covariance'")

    times = normal = projected_square = square_cost = normal_cost = _rows_are_gone  # type: ignore[assignment]
