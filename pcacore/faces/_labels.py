"""People's labels: strings or integers, each kept equal to what was given."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from pcacore._machine import require_memory
from pcacore._types import Array

# Labels of one of these kinds never equal those of another.
_LABEL_KINDS = {"U": "strings", "S": "bytes"} | dict.fromkeys("biuf", "numbers")


def as_labels(labels: Any, count: int, name: str = "labels") -> Array:
    """Return a new 1-D array of `count` strings or integers, each still equal to what was given.

    A lone label stands for all `count` samples only if `count` is 1.
    """
    require_memory(8 * count, f"labelling {count} samples")
    if isinstance(labels, np.ndarray) and np.count_nonzero(mask := getattr(labels, "mask", 0)):
        raise ValueError(f"{name} is masked at label {np.argmax(mask)}; fill or drop it first")
    # NumPy would turn [1, "ann"] into text, and a huge integer into a float.
    array = np.array(labels) if hasattr(labels, "dtype") else np.array(labels, dtype=object)
    if array.ndim > 1 or array.size != count:
        raise ValueError(
            f"{name} must hold one label for each of the {count} samples, "
            f"but has shape {array.shape}"
        )
    array = array.reshape(count)
    if array.dtype.kind in "biuUS":
        return array
    values = list(array)
    for index, value in enumerate(values):
        whole = isinstance(value, (float, np.floating)) and float(value).is_integer()
        if not (whole or isinstance(value, (str, bytes, Integral, np.bool_))):
            raise TypeError(f"{name} must be strings or integers, but label {index} is {value!r}")
    if array.dtype.kind == "O" and len({type(value) for value in values}) == 1:
        plain = np.array(values)
        # Subclasses, such as enumerations, would lose their type.
        if isinstance(values[0], np.generic) or type(values[0]) is type(plain.item(0)):
            return plain if plain.tolist() == values else array
    return array


def join_labels(first: Array, second: Array) -> Array:
    """Concatenate labels without turning integers into text or floats."""
    alike = first.dtype.kind == second.dtype.kind
    return np.concatenate([first, second], dtype=None if alike else object)


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """Return the distinct labels, sorted with numbers before text, and each label's index there."""
    if labels.dtype.kind != "O":
        return np.unique(labels, return_inverse=True)
    ordered = sorted(set(labels), key=lambda x: (isinstance(x, bytes), isinstance(x, str), x))
    codes = {label: code for code, label in enumerate(ordered)}
    return np.array(ordered, object), np.array([codes[label] for label in labels], np.intp)


def accuracy(predicted: Any, labels: Any) -> float:
    """Return the share of `predicted` labels, or of one, that equal `labels`."""
    found = np.atleast_1d(np.asarray(predicted, object))
    if not len(found):
        raise ValueError("there are no samples to score")
    given = as_labels(labels, len(found))
    if isinstance(predicted, np.ndarray):
        known, asked = (_LABEL_KINDS.get(array.dtype.kind) for array in (predicted, given))
        if known and asked and known != asked:
            raise TypeError(f"the labels are {asked}, but this model was trained on {known}")
    return float(np.mean(found == given.astype(object)))
