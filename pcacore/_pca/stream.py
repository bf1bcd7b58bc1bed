"""What `partial_fit` keeps of the batches that it has seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from pcacore._checks import FLOAT32, FLOAT64, result_type
from pcacore._linalg.compressed import Compressed
from pcacore._machine import require_memory
from pcacore._operands.kinds import Data, operand_of
from pcacore._operands.moments import Moments
from pcacore._types import Array, Doubles

# Merging costs as much as squaring a few hundred dense rows, so small batches wait for more.
_LEAST_BATCH, _LEAST_SPARSE_BATCH = 2048, 512
_LEAST_ITEMS, _MOST_HELD_BATCHES = 2**19, 256
# A sum takes in only terms that are at least this share of it, so rounding errors cannot pile up.
_LEAST_SHARE = 1 / 64
# The sums, a batch's own, and their merger or the eigensolver's copy.
_MATRICES = 4
_LARGEST_HELD = 1e299

# Rows, and their weights if they have any.
Batch: TypeAlias = tuple[Array, Doubles | None]


@dataclass(slots=True)
class Stream:
    """Rows still `held` as they came, and the moments of the others, in `sums` of falling size.

    Until there are as many rows as columns all are held, since they are smaller than their
    covariance. `count` is the total weight, and `dtype` that of the results.
    """

    width: int
    standardize: bool
    dtype: np.dtype[Any] = FLOAT32
    n_rows: int = 0
    count: float = 0
    held: tuple[Batch, ...] = ()
    n_held: int = 0
    sums: tuple[Moments, ...] = ()

    @classmethod
    def start(cls, width: int, standardize: bool) -> Stream:
        require_memory(
            8.0 * _MATRICES * width * width,
            f"partial_fit on {width} columns",
            "Pass all rows to fit as a memory map or a Dask array, which needs no such matrix.",
        )
        return cls(width, standardize)

    def extended(self, data: Data, weights: Doubles | None) -> Stream:
        """Return the stream with another batch. This one is unchanged, even if that fails."""
        n = data.shape[0]
        if not n:
            return self
        longer = Stream(
            self.width,
            self.standardize,
            self.dtype if result_type(data) is FLOAT32 else FLOAT64,
            self.n_rows + n,
            self.count + (n if weights is None else float(weights.sum())),
            self.held,
            self.n_held,
            self.sums,
        )
        enough = max(_LEAST_BATCH, _LEAST_ITEMS // self.width, 0 if self.sums else self.width)
        if isinstance(data, Compressed) and n < min(_LEAST_SPARSE_BATCH, enough):
            data = data.dense_rows(0, n)
        if not isinstance(data, np.ndarray) or n >= enough:
            return longer._summing(data, weights)
        if not _can_wait(rows := data.copy("K")):
            return longer._summing(rows, weights)
        if self.held and self.held[0][0].dtype != data.dtype:
            longer = longer.settled()  # no common dtype holds every pair exactly
        longer.held += ((rows, None if weights is None else weights.copy()),)
        longer.n_held += n
        if len(longer.held) > _MOST_HELD_BATCHES:
            longer.held = (joined(longer.held),)
        return longer if longer.n_held < enough else longer.settled()

    def settled(self) -> Stream:
        """Return the same stream with no rows held."""
        if not self.held:
            return self
        return replace(self, held=(), n_held=0)._summing(*joined(self.held))

    def moments(self) -> Moments:
        """Return the moments of a settled stream."""
        return reduce(Moments.merged, reversed(self.sums))

    def _summing(self, data: Data, weights: Doubles | None) -> Stream:
        operand = operand_of(data, True, self.standardize, weights)
        operand.take_care()  # float32 products would need checking, and rows are seen only once
        moments, sums = operand.moments_if_any(True), list(self.sums)
        if moments is None:
            return self
        while sums and moments.count >= _LEAST_SHARE * sums[-1].count:
            moments = sums.pop().merged(moments)
        return replace(self, sums=(*sums, moments))


def joined(batches: tuple[Batch, ...]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    rows = np.concatenate([part for part, _ in batches])
    if all(given is None for _, given in batches):
        return rows, None
    weights = [np.ones(len(part)) if given is None else given for part, given in batches]
    return rows, np.concatenate(weights)


def _can_wait(rows: Array) -> bool:
    """Whether nothing in `rows` could make a later batch, or saving, fail."""
    if rows.dtype.kind != "f":
        return True
    # Unlike min and max, these two have no fixed cost to speak of. They stop at a NaN.
    values = rows.ravel("K")
    least, greatest = values.item(values.argmin()), values.item(values.argmax())
    return rows.itemsize <= 8 and -_LARGEST_HELD < least <= greatest < _LARGEST_HELD
