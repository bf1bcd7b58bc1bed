"""The result of a radius search: many short arrays, kept as one."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import overload

from pcacore._types import Array


@dataclass(frozen=True, eq=False, repr=False)
class Ragged(Sequence[Array]):
    """A sequence of 1-D arrays that lie end to end. A slice of it is a list.

    Attributes
    ----------
    values : ndarray of shape (offsets[-1],)
    offsets : ndarray of int64, of shape (len(self) + 1,)
        Item i is the view ``values[offsets[i] : offsets[i + 1]]``.
    """

    values: Array
    offsets: Array

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @overload
    def __getitem__(self, item: int) -> Array: ...
    @overload
    def __getitem__(self, item: slice) -> list[Array]: ...
    def __getitem__(self, item: int | slice) -> Array | list[Array]:
        if isinstance(item, slice):
            return [self[i] for i in range(len(self))[item]]
        if not -len(self) <= operator.index(item) < len(self):
            raise IndexError(f"index {item} is out of range for {len(self)} arrays")
        i = int(item) % len(self)
        return self.values[self.offsets[i] : self.offsets[i + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return f"Ragged(<{len(self)} arrays of {self.values.dtype}, {self.values.size} values>)"
