"""Data in this process's memory: a dense array or a sparse matrix."""

from typing import Any, TypeAlias

from pcacore._checks import as_matrix, refuse_non_finite
from pcacore._linalg.compressed import Compressed
from pcacore._operands.base import Operand
from pcacore._operands.dense import DenseOperand
from pcacore._operands.sparse import SparseOperand
from pcacore._types import Array, Doubles

Local: TypeAlias = Array | Compressed


def as_local(X: Any) -> Local:
    if hasattr(X, "tocsr") and hasattr(X, "format"):
        return Compressed.checked(X)
    return as_matrix(X)


def local_operand(data: Local, center: bool, standardize: bool, weights: Doubles | None) -> Operand:
    if isinstance(data, Compressed):
        return SparseOperand(data, center, standardize, weights)
    return DenseOperand(data, center, standardize, weights)


def refuse_bad_values(data: Local) -> None:
    """Raise for the first NaN or infinity, if there is one."""
    if isinstance(data, Compressed):
        data.refuse_non_finite()
    else:
        refuse_non_finite(data, "X")
