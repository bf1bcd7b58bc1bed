"""Parameters and labels as JSON. What JSON lacks is an object whose one key names the type."""

import math
import sys
from typing import Any

import numpy as np

_TWISTER_WORDS = 624


def to_json(value: Any, name: str) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = float(value) if isinstance(value, np.floating) else value.item()
    # Exact types: a subclass, such as an enumeration, would come back as something else.
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is list:
        return [to_json(item, name) for item in value]
    if kind in (tuple, range):
        return {"tuple": to_json(list(value), name)}
    if kind is dict:
        return {"dict": to_json([list(pair) for pair in value.items()], name)}
    if kind is np.random.RandomState:
        state = value.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            words, position = state["state"]["key"].tolist(), state["state"]["pos"]
            return {"mt19937": [words, position, state["has_gauss"], state["gauss"]]}
    if "pywt" in sys.modules and kind is sys.modules["pywt"].Wavelet:
        return {"wavelet": [value.name, [list(taps) for taps in value.filter_bank]]}
    raise TypeError(
        f"cannot save {name}: {value!r} is a {kind.__name__}, which only a pickle could hold. "
        "Use a plain number or string."
    )


def from_json(value: Any) -> Any:
    match value:
        case list():
            return [from_json(item) for item in value]
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"tuple": list(items)}:
            return tuple(from_json(items))
        case {"dict": list(pairs)}:
            return dict(from_json(pairs))
        case {"mt19937": [list(words), int(position), int(has_normal), float(normal)]} if (
            len(words) == _TWISTER_WORDS and 0 <= position <= _TWISTER_WORDS
        ):
            generator = np.random.RandomState(0)
            generator.set_state(
                ("MT19937", np.array(words, np.uint32), position, has_normal, normal)
            )
            return generator
        case {"wavelet": [str(name), list(filters)]}:
            import pywt

            return pywt.Wavelet(name, filter_bank=filters)
        case dict():
            raise ValueError(f"it has an unreadable value, tagged {list(value)}")
    return value
