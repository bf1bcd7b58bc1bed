"""A file's entries, each checked as it is taken. Kernels check no bounds, so nothing skips this."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from pcacore._checks import is_integer, is_real, refuse_non_finite
from pcacore._saving.archive import Entries, within
from pcacore._types import Array
from pcacore.faces._labels import as_labels

# Sets of dtypes, each as its kind and size.
DOUBLES = ("f8",)
FLOATS = ("f4", "f8")
REALS = ("b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", *FLOATS)

_LARGEST_COUNT = 2**53

_Model = TypeVar("_Model")


class Codec(NamedTuple):
    cls: type
    encode: Callable[[Any], Entries]
    decode: Callable[[Reader], Any]
    is_index: bool = False


def like(array: Array) -> tuple[str]:
    return (array.dtype.str[1:],)


def parameters(model: Any) -> Entries:
    """Return the entries from which `Reader.model` makes an unfitted twin."""
    return within("parameters", model.get_params())


class Reader:
    """The entries of one section. Whatever is missing or does not fit raises a ValueError."""

    def __init__(self, entries: Entries, prefix: str = "") -> None:
        self._entries, self._prefix = entries, prefix

    def section(self, name: str) -> Reader:
        return Reader(self._entries, f"{self._prefix}{name}/")

    def require(self, condition: object, name: str, complaint: str) -> None:
        if not condition:
            raise ValueError(f"{self._prefix}{name} {complaint}")

    def value(self, name: str) -> Any:
        """Return an entry unchecked, for code that checks it as it would a user's argument."""
        self.require(self._prefix + name in self._entries, name, "is missing")
        return self._entries[self._prefix + name]

    def has(self, name: str) -> bool:
        """An optional entry is null, never absent, so one that was lost is noticed."""
        return self.value(name) is not None

    def flag(self, name: str) -> bool:
        value = self.value(name)
        self.require(isinstance(value, (bool, np.bool_)), name, "is not true or false")
        return bool(value)

    def choice(self, name: str, choices: Collection[str]) -> Any:
        value = self.value(name)
        self.require(isinstance(value, str) and value in choices, name, f"is none of {choices}")
        return value

    def count(self, name: str, least: int = 1, most: int = _LARGEST_COUNT) -> int:
        value = self.value(name)
        is_count = is_integer(value) and least <= value <= most
        self.require(is_count, name, f"is no count from {least} to {most}")
        return int(value)

    def number(self, name: str, least: float = 0, *, above: float = -math.inf) -> float:
        value = self.value(name)
        self.require(is_real(value) and math.isfinite(value), name, "is not a finite number")
        self.require(value >= least and value > above, name, f"cannot be {value}")
        return value if type(value) is int and abs(value) <= _LARGEST_COUNT else float(value)

    def array(
        self,
        name: str,
        dtypes: tuple[str, ...],
        *shape: int | None,
        least_rows: int = 1,
        finite: bool = True,
        order: Literal["C", "K"] = "C",
    ) -> Array:
        """Return an array of this shape, where None is any length but 0.

        Kernels need C order. "K" keeps the file's, on which NumPy's own rounding depends.
        """
        array: Array = self.value(name)
        self.require(isinstance(array, np.ndarray), name, "is not an array")
        # Long double passes, for the archive to refuse in its own words.
        suits = like(array)[0] in dtypes or (dtypes is REALS and array.dtype.kind == "f")
        self.require(suits, name, f"holds {array.dtype}, not one of {dtypes}")
        fits = array.ndim == len(shape) and all(
            found >= (1 if axis else least_rows) if wanted is None else found == wanted
            for axis, (found, wanted) in enumerate(zip(array.shape, shape, strict=True))
        )
        expected = str(shape).replace("None", "any")
        self.require(fits, name, f"has shape {array.shape}, which does not fit {expected}")
        if finite and array.dtype.kind == "f":
            refuse_non_finite(np.atleast_1d(array), self._prefix + name)
        return np.asarray(array, order=order)

    def labels(self, name: str, count: int | None = None) -> Array:
        labels = self.value(name)
        if isinstance(labels, list):
            labels = np.fromiter(labels, object, len(labels))
        self.require(isinstance(labels, np.ndarray) and labels.ndim == 1, name, "are not a list")
        self.require(len(labels), name, "are empty")
        as_labels(labels, len(labels) if count is None else count, self._prefix + name)
        checked: Array = labels
        return checked

    def model(self, cls: type[_Model]) -> _Model:
        """Return an unfitted model. As with any model, `fit` checks the parameters."""
        # A parameter that is newer than the file takes its default.
        prefix = f"{self._prefix}parameters/"
        names = (name for name in self._entries if name.startswith(prefix))
        return cls(**{name.removeprefix(prefix): self._entries[name] for name in names})
