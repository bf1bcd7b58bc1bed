"""Turning what users pass into arrays, or into errors that name the cause and the place."""

import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NoReturn, TypeGuard

import numpy as np

from pcacore._types import Array, Doubles, Typed

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

LARGEST = {dtype: float(np.finfo(dtype).max) for dtype in (FLOAT32, FLOAT64)}
_SCAN_ITEMS = 2**20
_MOST_WEIGHT = 1e15
_PLAIN_TYPES = "dfe?bBhHiIlLqQ"


def row_and_column(index: tuple[int, ...]) -> str:
    return f"row {index[0]}, column {index[1]}" if len(index) == 2 else f"index {index}"


def as_real(
    data: Any, name: str, place: Callable[[tuple[int, ...]], str] = row_and_column
) -> Array:
    """Return `data` as a plain array of real numbers, without a copy if it is one already."""
    if type(data) is not np.ndarray:
        if isinstance(data, (list, tuple)) and data and hasattr(data[0], "mask"):
            data = np.ma.array(data) if isinstance(data[0], np.ndarray) else data
        # Asking NumPy whether this is a masked array would import numpy.ma.
        if isinstance(data, np.ndarray) and np.any(getattr(data, "mask", False)):
            where = place(_first(np.ma.getmaskarray(data)))
            raise ValueError(f"{name} has a masked entry at {where}; fill or drop it first")
        if hasattr(data, "tocsr"):
            raise TypeError(f"{name} must be dense, not a sparse matrix; pass {name}.toarray()")
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise ValueError(f"the rows of {name} differ in length: {error}") from None
    array: Array = data
    if array.dtype.char == "g" and array.itemsize == 8:
        # Where long double is only double (Windows, Arm Macs), LAPACK still refuses it by name.
        return array.view(FLOAT64.newbyteorder(array.dtype.byteorder))
    if array.dtype.kind in "buif":
        return array
    if array.dtype.kind != "O":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return _from_objects(array, name, place)


def _from_objects(array: Array, name: str, place: Callable[[tuple[int, ...]], str]) -> Array:
    """Convert Python objects, such as a DataFrame's mixed columns. Text is not a number."""
    strange = {kind for kind in set(map(type, array.flat)) if not _is_real_type(kind)}
    if strange:
        index, value = next(item for item in np.ndenumerate(array) if type(item[1]) in strange)
        where = f" at {place(index)}" if index else ""
        raise TypeError(f"{name} must hold real numbers, but has the object {value!r}{where}")
    try:
        return array.astype(np.float64)
    except OverflowError:
        where = place(_first(np.abs(array) > sys.float_info.max))
        raise ValueError(f"{name} has a number too large for float64 at {where}") from None


def _is_real_type(kind: type) -> bool:
    return hasattr(kind, "__float__") and not issubclass(
        kind, (np.complexfloating, np.flexible, np.ndarray)
    )


def as_matrix(data: Any, name: str = "X") -> Array:
    """Return `data` as a real 2-D array with rows as samples."""
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype.char in _PLAIN_TYPES:
        return data
    array = as_real(data, name)
    check_two_axes(array.shape, name)
    return array


def check_two_axes(shape: tuple[int, ...], name: str = "X") -> None:
    if len(shape) == 2:
        return
    hint = ""
    if len(shape) == 1:
        hint = (
            f" Use {name}.reshape(1, -1) for one sample, or {name}.reshape(-1, 1) for one feature."
        )
    elif len(shape) > 2:
        bands = "pcacore.image.ColorKLT" if name == "X" else f"{name}.reshape(-1, {name}.shape[-1])"
        hint = (
            f" Use {name}.reshape(len({name}), -1) for a stack of images, or "
            f"{bands} for the bands of one image."
        )
    raise ValueError(f"{name} must be 2-D, a row per sample, but has shape {shape}.{hint}")


def is_real(value: object) -> TypeGuard[float]:
    """Whether `value` is one of Python's or NumPy's real numbers, and not a bool."""
    return type(value) is float or (isinstance(value, Real) and not isinstance(value, bool))


def is_integer(value: object) -> TypeGuard[int]:
    """Whether `value` is one of Python's or NumPy's integers, and not a bool."""
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def check_count(value: Any, name: str, least: int = 1) -> int:
    if not is_integer(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if (count := int(value)) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return count


def check_choice(value: object, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def result_type(array: Typed) -> np.dtype[Any]:
    """float32 for float32 and float16 input, and float64 for all else."""
    dtype = array.dtype
    return FLOAT32 if dtype.itemsize <= 4 and dtype.kind == "f" else FLOAT64


def as_sample_weights(weights: Any, rows: int) -> Doubles | None:
    """Return `sample_weight` as float64 frequencies, one for each row."""
    if weights is None:
        return None
    array = as_real(weights, "sample_weight", _row)
    if array.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), like X, not {array.shape}")
    if rows and not 0 <= array.min() <= float(array.max()) <= _MOST_WEIGHT:
        refuse_non_finite(array, "sample_weight", _row)
        where = _row(_first((array < 0) | (array.astype(np.longdouble) > _MOST_WEIGHT)))
        cause = "is negative" if array.min() < 0 else f"counts over {_MOST_WEIGHT:g} rows"
        raise ValueError(f"sample_weight {cause} at {where}")
    return as_aligned(array, FLOAT64)


def as_aligned(array: Array, dtype: np.dtype[Any] | None = None) -> Array:
    """Return an array that a kernel may index directly: contiguous, with its items aligned."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _row(index: tuple[int, ...]) -> str:
    return f"row {index[0]}"


def _first(flags: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(flags), flags.shape))


def refuse_non_finite(
    array: Array, name: str, place: Callable[[tuple[int, ...]], str] = row_and_column
) -> None:
    """Raise for the first NaN or infinity, if there is one. Kernels only notice that there is."""
    step = max(1, _SCAN_ITEMS * len(array) // max(array.size, 1))
    for start in range(0, len(array), step):
        faults = ~np.isfinite(array[start : start + step])
        if faults.any():
            first, *rest = _first(faults)
            index = (start + first, *rest)
            raise non_finite_error(array[index], name, place(index))


def non_finite_error(value: Any, name: str, place: str) -> ValueError:
    return ValueError(f"{name} has {'NaN' if np.isnan(value) else 'infinity'} at {place}")


def explain_non_finite(array: Typed, result: Array, name: str) -> NoReturn:
    """Raise for whatever kept `result`, which has a row for each of `array`, from being finite."""
    if isinstance(array, np.ndarray):
        refuse_non_finite(array, name)
    row = _first(~np.isfinite(result))[0]
    raise ValueError(f"row {row} of {name} is too large: its result overflows {result.dtype}")
