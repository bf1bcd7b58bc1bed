"""Telling the points that mark a missing landmark in TPS from real negative coordinates."""

import math
from typing import Literal, TypeAlias

import numpy as np

from pcacore._checks import is_real
from pcacore._types import Array, Doubles
from pcacore.io._specimen import Specimen
from pcacore.io._text import Line

Missing: TypeAlias = Literal["auto", "negative"] | float | None

_TPSDIG_MARKER = -1
_CUSTOMARY_MARKERS = (-999, -9999)


def check_missing(missing: object) -> None:
    is_number = is_real(missing) and math.isfinite(missing)
    if not (is_number or missing in ("auto", "negative", None)):
        raise ValueError(f"missing must be 'auto', 'negative', a number or None, not {missing!r}")


def marked_points(coords: Doubles, specimens: list[Specimen], missing: Missing) -> Array:
    """Flag each point of the unscaled `coords` that stands for a missing landmark."""
    if missing is None:
        return np.zeros(coords.shape[:2], bool)
    markable = np.array([[bool(specimen.markable_lines)] for specimen in specimens])

    def equal_to(marker: float) -> Array:
        return np.asarray((coords == marker).all(axis=2) & markable)

    def refuse_any(marker: int, reason: str) -> None:
        for index, point in np.argwhere(equal_to(marker))[:1]:
            specimen = specimens[index]
            raise Line(specimen.start.path, specimen.markable_lines[point]).error(
                f"this point of {marker}s may be missing or real, {reason}; pass missing={marker} "
                "if such points are missing, missing='negative' if all with a negative "
                "coordinate are, or missing=None if all are real"
            )

    negative = (coords < 0).any(axis=2)
    if missing == "negative":
        return np.asarray(negative & markable)
    if missing != "auto":
        return equal_to(missing)
    for marker in _CUSTOMARY_MARKERS:
        refuse_any(marker, "as some programs mark gaps this way")
    marked = equal_to(_TPSDIG_MARKER)
    if (negative & ~marked).any():
        refuse_any(_TPSDIG_MARKER, "as other coordinates are negative too")
    return marked
