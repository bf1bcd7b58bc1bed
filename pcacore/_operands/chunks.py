"""Running work on the chunks of a Dask array, where they lie."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import reduce
from itertools import accumulate, pairwise
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from dask import delayed
from dask.array import Array as DaskArray

from pcacore._checks import as_real, check_two_axes, refuse_non_finite, result_type, row_and_column
from pcacore._linalg.compressed import Compressed
from pcacore._operands.local import Local, as_local
from pcacore._pool import threads
from pcacore._types import Array, Doubles

_FAN_IN = 4


class Chunk(NamedTuple):
    """A delayed block, and its place in the array."""

    block: Any
    rows: slice
    columns: slice

    def run(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return the delayed ``work(block, *arguments)``."""
        corner = self.rows.start, self.columns.start
        return delayed(_on_worker, pure=False)(self.block, corner, work, *arguments)


class _Parcel:
    """Arrays come off the wire unaligned, so a value that travels is copied once on arrival."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self.value,)


def _arrived(value: Any) -> _Parcel:
    return _Parcel(deepcopy(value))


def shared(value: Any) -> Any:
    """Make `value` one node of the graph, which a worker fetches once for all its tasks."""
    return delayed(_Parcel(value), traverse=False, pure=False)


def merge_in_tree(parts: Sequence[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Return the delayed merger of delayed `parts`, in an order that timing cannot change."""
    while len(parts) > 1:
        groups = (parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN))
        parts = [delayed(reduce, pure=False)(merge, list(group)) for group in groups]
    return parts[0]


def _on_worker(block: Any, corner: tuple[int, int], *call: Any) -> Any:
    work, *arguments = (part.value if isinstance(part, _Parcel) else part for part in call)
    try:
        with threads(1):  # Dask already runs a task for each core
            return work(as_local(block), *arguments)
    except (ValueError, TypeError) as error:
        if not isnan(corner[0]):
            _name_the_place(block, corner)
        error.add_note(f"Places count from row {corner[0]}, column {corner[1]}: a chunk's corner.")
        raise


def _name_the_place(block: Any, corner: tuple[int, int]) -> None:
    """Raise again for a bad value, counting from the start of the whole array."""

    def place(index: tuple[int, ...]) -> str:
        return row_and_column(tuple(map(operator.add, index, corner)))

    if hasattr(block, "tocsr"):
        Compressed.checked(block).refuse_non_finite(*corner)
    else:
        refuse_non_finite(as_real(block, "X", place), "X", place)


def _map_block(block: Any, work: _Parcel, block_info: Any = None) -> Any:
    return _on_worker(block, (block_info[0]["array-location"][0][0], 0), work)


class Chunked:
    """A 2-D Dask array of real numbers, whose chunks may be dense or sparse."""

    def __init__(self, collection: Any, sized: bool) -> None:
        array = (
            collection.to_dask_array() if hasattr(type(collection), "to_dask_array") else collection
        )
        if not isinstance(array, DaskArray):
            raise TypeError(f"X must be a Dask array or DataFrame, not a {type(array).__name__}")
        check_two_axes(array.shape)
        if array.dtype.kind not in "buifO":
            raise TypeError(f"X must hold real numbers, not {array.dtype}")
        if isnan(array.shape[1]) or (sized and isnan(array.shape[0])):
            array = array.copy().compute_chunk_sizes()
        self._array = array
        self.shape: tuple[int, int] = array.shape
        self.dtype: np.dtype[Any] = array.dtype
        self.chunk_count: int = array.npartitions

    def _whole(self, axis: int) -> Any:
        """Return the array in chunks that span `axis`, and are about as large as they were."""
        array = self._array
        pieces = array.numblocks[axis]
        if pieces == 1:
            return array
        longest = max(array.chunks[1 - axis])
        if isnan(sum(array.chunks[1 - axis])):
            return array.rechunk({axis: -1})
        return array.rechunk({axis: -1, 1 - axis: max(1, -(-longest // pieces))})

    def slabs(self, of_columns: bool) -> list[Chunk]:
        """Return chunks of whole rows, or of whole columns."""
        return [chunk for row in _grid(self._whole(int(not of_columns))) for chunk in row]

    def stacks(self) -> list[tuple[Chunk, ...]]:
        """Return the chunks as they are, in groups that share their columns."""
        return list(zip(*_grid(self._array), strict=True))

    def map_rows(self, work: Callable[[Local], Array], width: int | None) -> Array:
        array, dtype = self._whole(1), result_type(self)
        rows = array.chunks[0]
        result: Array = array.map_blocks(
            _map_block,
            shared(work),
            chunks=(rows,) if width is None else (rows, (width,)),
            drop_axis=1 if width is None else None,
            meta=np.empty((0,) if width is None else (0, 0), dtype),
        )
        return result

    def sum_rows(self, work: Callable[[Local], Doubles]) -> Doubles:
        node = shared(work)
        total: Doubles = merge_in_tree(
            [chunk.run(node) for chunk in self.slabs(False)], operator.add
        ).compute()
        return total


def _grid(array: Any) -> Iterator[list[Chunk]]:
    """Yield each row of chunks, leaving out the empty ones."""
    blocks = array.to_delayed()
    rows, columns = map(_spans, array.chunks)
    for i, some_rows in rows.items():
        yield [Chunk(blocks[i, j], some_rows, some_columns) for j, some_columns in columns.items()]


def _spans(sizes: tuple[int, ...]) -> dict[int, slice]:
    ends = pairwise(accumulate(sizes, initial=0))
    return {i: slice(start, stop) for i, (start, stop) in enumerate(ends) if stop > start}
