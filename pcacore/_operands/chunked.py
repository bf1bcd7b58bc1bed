"""Dask arrays. Each chunk is a local operand on its worker, and only summaries travel."""

import operator
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import dask
import numpy as np

from pcacore._checks import result_type
from pcacore._linalg import products
from pcacore._operands.base import Operand
from pcacore._operands.chunks import Chunk, Chunked, merge_in_tree, shared
from pcacore._operands.local import Local, local_operand
from pcacore._operands.moments import Columns, Moments, side_by_side
from pcacore._types import Doubles

# Scheduling a pass and each of its tasks, and reading a value that may come from disk.
_PASS_COST, _TASK_COST, _FETCH_COST = 1e9, 5e7, 100.0


class _Options(NamedTuple):
    """What a worker needs to treat its chunk as a part of C."""

    center: bool
    standardize: bool
    single: bool
    weights: Doubles | None
    columns: Columns | None

    def operand(self, block: Local) -> Operand:
        operand = local_operand(block, self.center, self.standardize, self.weights)
        # Only the shortcut that the whole operand accounts for may be taken.
        operand.take_care(keep_single=self.single)
        if self.columns is not None:
            operand.use(self.columns)
        return operand


def _measure(block: Local, options: _Options, with_products: bool) -> Moments | None:
    return options.operand(block).moments_if_any(with_products)


def _merge(first: Moments | None, second: Moments | None) -> Moments | None:
    return first.merged(second) if first and second else first or second


def _call(block: Local, options: _Options, method: str, *arguments: Any) -> Any:
    return getattr(options.operand(block), method)(*arguments)


class ChunkedOperand(Operand):
    def __init__(
        self, data: Chunked, center: bool, standardize: bool, weights: Doubles | None
    ) -> None:
        super().__init__(data.shape, result_type(data), center, standardize, weights)
        self._data = data
        self._slabs: dict[bool, list[Chunk]] = {}

    def _options(self, chunk: Chunk, columns: Columns | None) -> Any:
        weights = None if self.weights is None else self.weights[chunk.rows]
        if columns is not None and chunk.columns != slice(0, self.shape[1]):
            frame = np.ascontiguousarray(columns.frame[:, chunk.columns])
            columns = replace(columns, frame=frame, deviations=columns.deviations[chunk.columns])
        return shared(_Options(self.center, self.standardize, self.single, weights, columns))

    def _rows_of(self, transposed: bool) -> list[Chunk]:
        """Return chunks that hold whole rows of A."""
        if transposed not in self._slabs:
            self._slabs[transposed] = self._data.slabs(transposed)
        return self._slabs[transposed]

    def moments(self, with_products: bool) -> Moments:
        stacks = [tuple(self._rows_of(False))] if with_products else self._data.stacks()
        merged = (
            merge_in_tree(
                [chunk.run(_measure, self._options(chunk, None), with_products) for chunk in stack],
                _merge,
            )
            for stack in stacks
        )
        parts = deepcopy(list(dask.compute(*merged)))  # arrays come off the wire unaligned
        return parts[0] if with_products else side_by_side(parts)

    def _on_rows(self, transposed: bool, method: str, *vectors: Doubles) -> list[Any]:
        """Return the delayed product of each chunk of A's rows."""
        nodes = [shared(argument) for argument in vectors]
        return [
            chunk.run(_call, self._options(chunk, self.columns), method, *nodes, transposed)
            for chunk in self._rows_of(transposed)
        ]

    def _sum(self, transposed: bool, method: str, *vectors: Doubles) -> Doubles:
        total = merge_in_tree(self._on_rows(transposed, method, *vectors), operator.add)
        return np.array(total.compute(), order="C")  # what comes off the wire may be read-only

    def square(self, transposed: bool) -> Doubles:
        return self._sum(True, "square") if transposed else self._square_and_measure()

    def times(self, vectors: Doubles, transposed: bool) -> Doubles:
        return np.concatenate(dask.compute(*self._on_rows(transposed, "times", vectors)), axis=1)

    def normal(self, vectors: Doubles, transposed: bool) -> Doubles:
        return self._sum(transposed, "normal", vectors)

    def projected_square(self, vectors: Doubles, transposed: bool) -> Doubles:
        return self._sum(transposed, "projected_square", vectors)

    def _pass_cost(self, summary: int) -> float:
        tasks = self._data.chunk_count * (_TASK_COST + summary * _FETCH_COST)
        return _PASS_COST + tasks + self.shape[0] * self.shape[1] * _FETCH_COST

    def square_cost(self, transposed: bool) -> float:
        size, depth = self.shape if transposed else self.shape[::-1]
        working = "b" if self._data.dtype.itemsize == 1 else self.working
        return products.square_cost(size, depth, working) + self._pass_cost(size * size)

    def normal_cost(self, count: int) -> float:
        arithmetic = products.normal_cost(*self.shape, count, self.working)
        return arithmetic + self._pass_cost(count * min(self.shape))
