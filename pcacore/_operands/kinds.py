"""Telling the kinds of data apart. Dask is imported only once the caller has used it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pcacore._checks import as_matrix
from pcacore._linalg.compressed import Compressed
from pcacore._operands.base import Operand
from pcacore._operands.local import Local, as_local, local_operand
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

    from pcacore._operands.chunks import Chunked

    Matrix: TypeAlias = ArrayLike | sparray | spmatrix

Data: TypeAlias = "Local | Chunked"

_LOCAL = (np.ndarray, Compressed)


def as_data(X: Any, sized: bool = True) -> Data:
    """Check `X`. Unless `sized`, the number of rows of a Dask array may stay unknown."""
    if type(X) is np.ndarray:
        return as_matrix(X)
    if not hasattr(type(X), "__dask_graph__"):
        return as_local(X)
    from pcacore._operands.chunks import Chunked

    return Chunked(X, sized)


def operand_of(data: Data, center: bool, standardize: bool, weights: Doubles | None) -> Operand:
    if isinstance(data, _LOCAL):
        return local_operand(data, center, standardize, weights)
    from pcacore._operands.chunked import ChunkedOperand

    return ChunkedOperand(data, center, standardize, weights)


def map_rows(data: Data, work: Callable[[Local], Array], width: int | None = None) -> Array:
    """Return `work` of all the rows: `width` values for each, or just one. Dask's stays lazy."""
    return work(data) if isinstance(data, _LOCAL) else data.map_rows(work, width)


def sum_rows(data: Data, work: Callable[[Local], Doubles]) -> Doubles:
    """Return the sum of `work` over blocks of rows."""
    return work(data) if isinstance(data, _LOCAL) else data.sum_rows(work)
