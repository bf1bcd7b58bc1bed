"""Labels of any kind as numbered groups."""

from numbers import Real
from typing import Any

import numpy as np

from pcacore._types import Array
from pcacore.io._folders import natural_key
from pcacore.plot._text import as_text

MISSING = -1


def as_column(labels: Any, count: int, name: str) -> Array:
    """Return one label for each of `count` things, with None for those that were masked."""
    # NumPy would turn [1, "ann"] into text, and ["ann", nan] into "nan".
    array = np.asarray(labels, None if hasattr(labels, "dtype") else object)
    if array.shape not in ((count,), (count, 1)) and not (count == 1 and array.ndim == 0):
        raise ValueError(f"{name} must have shape ({count},), not {array.shape}")
    if isinstance(labels, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(labels), np.array(None), array)
    return array.reshape(count)


def is_missing(label: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA, whose comparisons are not even true or false."""
    same = label == label
    return label is None or not (isinstance(same, (bool, np.bool_)) and same)


def encode(labels: Array) -> tuple[list[Any], Array]:
    """Return the distinct labels in natural order, and each label's index there, or MISSING."""
    if labels.dtype.kind == "O":
        seen: dict[Any, int] = {}
        try:
            codes = np.array([seen.setdefault(label, len(seen)) for label in labels], np.intp)
        except TypeError as error:
            raise TypeError(f"groups must hold labels such as text or numbers: {error}") from None
        distinct = list(seen)
    else:
        unique, codes = np.unique(labels, return_inverse=True)
        distinct = list(unique)
    order = [i for i, label in enumerate(distinct) if not is_missing(label)]
    if labels.dtype.kind not in "biuf":
        order.sort(key=lambda i: _sort_key(distinct[i]))
    ranks = np.full(len(distinct), MISSING)
    ranks[order] = np.arange(len(order))
    return [distinct[i] for i in order], ranks[codes]


def _sort_key(label: Any) -> tuple[bool, Any]:
    """Put numbers before text, and "s2" before "s10"."""
    return (False, label) if isinstance(label, Real) else (True, natural_key(as_text(label)))
