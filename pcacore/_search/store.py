"""An index's own copy of its rows, with room to grow, and what searches build on them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import refuse_non_finite, row_and_column
from pcacore._machine import require_memory
from pcacore._search.metrics import explain_refusal
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from types import ModuleType

    from pcacore._kernels.search import Codes, Gallery, Tree

_GROWTH = 1.5


@dataclass(slots=True)
class Store:
    """The first `count` rows of `buffer`. Adding rows gives a new store, and spoils no old one."""

    metric: str
    buffer: Array
    count: int
    factors: Doubles | None
    gallery: Gallery
    kernels: ModuleType | Any  # the codes' layout belongs to one instruction set
    # Searches build these. Two at once may both do so, and either's will serve.
    codes: Codes | None = None
    tree: Tree | None = None  # over the first rows
    outside_tree: float = 0.0  # what scanning the other rows has cost
    searched: bool = False

    @property
    def rows(self) -> Array:
        return self.buffer[: self.count]

    @classmethod
    def holding(
        cls, parts: list[Array], dtype: np.dtype[Any], metric: str, name: str, room: float = 1
    ) -> Store:
        """Return a store of the rows in `parts`. Only the last, called `name`, can be bad."""
        count, width = sum(map(len, parts)), parts[0].shape[1]
        kernels, capacity = _kernels.search, int(count * room)
        size = capacity * dtype.itemsize * width + kernels.code_bytes(
            capacity, width, dtype.itemsize
        )
        require_memory(size, f"an index of {count} x {width} values")
        buffer = np.empty((capacity, width), dtype)
        factors = np.empty(capacity) if metric == "cosine" else None
        gallery = kernels.Gallery(buffer[:count], metric, factors)
        store, first = cls(metric, buffer, count, factors, gallery, kernels), 0
        for part in parts:
            store._fill(first, part, name)
            first += len(part)
        return store

    def with_rows(self, rows: Array, name: str) -> Store:
        """Return a store with these rows too. A move to a larger buffer leaves the codes behind."""
        dtype = self.buffer.dtype
        _refuse_lossy(rows, dtype, name)
        if (count := self.count + len(rows)) > len(self.buffer):
            grown = Store.holding([self.rows, rows], dtype, self.metric, name, _GROWTH)
            grown.tree = self.tree if grown.kernels is self.kernels else None
            grown.outside_tree, grown.searched = self.outside_tree, self.searched
            return grown
        gallery = self.kernels.Gallery(self.buffer[:count], self.metric, self.factors)
        longer = replace(self, count=count, gallery=gallery)
        longer._fill(self.count, rows, name)
        return longer

    def encode(self) -> Codes:
        """Make and keep the codes of all rows, about a centre that suits them."""
        size = self.kernels.code_bytes(*self.buffer.shape, self.buffer.itemsize)
        codes: Codes = self.kernels.Codes(self.gallery, len(self.buffer), np.zeros(size, np.uint8))
        cost = 250 + 25 * self.buffer.shape[1]
        _pool.map_ranges(partial(codes.encode, self.gallery), self.count, cost, unit=16)
        self.codes = codes
        return codes

    def _fill(self, first: int, rows: Array, name: str) -> None:
        def take_in(start: int, stop: int) -> int:
            self.buffer[first + start : first + stop] = rows[start:stop]
            refused = self.gallery.admit(first + start, first + stop)
            if self.codes and refused < 0:
                self.codes.encode(self.gallery, first + start, first + stop)
            return refused

        width = rows.shape[1]
        # Pieces are short so that rows are still in cache when they are checked.
        longest = max(64, 2**19 // (width * self.buffer.itemsize))
        for refused in _pool.map_ranges(take_in, len(rows), 20 + 10 * width, longest=longest):
            if refused >= 0:
                explain_refusal(rows, refused - first, name)


def _refuse_lossy(rows: Array, dtype: np.dtype[Any], name: str) -> None:
    """Raise unless `dtype` holds every value: exactly, or for floats to within its rounding."""
    if rows.dtype == dtype or not rows.size:
        return
    require_memory(rows.size * dtype.itemsize, f"converting {name} to {dtype}")
    refuse_non_finite(rows, name)
    with np.errstate(all="ignore"):
        stored = rows.astype(dtype)
        if dtype.kind == "f":
            lost = ~np.isfinite(stored)
        else:
            lost = (stored.astype(rows.dtype) != rows) | ((stored < 0) != (rows < 0))
            if dtype.kind != "b" and rows.dtype.kind == "f":
                lost |= rows >= np.float64(np.iinfo(dtype).max + 1)
    if lost.any():
        index = np.unravel_index(lost.argmax(), lost.shape)
        raise ValueError(
            f"{name} has {rows[index]} at {row_and_column(tuple(map(int, index)))}, which the "
            f"gallery's dtype, {dtype}, cannot hold; build the index from a wider dtype"
        )
