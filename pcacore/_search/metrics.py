"""The metrics: a radius as the key that kernels rank by, and the rows that they refuse."""

from math import inf, nextafter, sqrt
from typing import NoReturn

import numpy as np

from pcacore._checks import is_real, refuse_non_finite
from pcacore._types import Array

METRICS = ("euclidean", "sqeuclidean", "cosine", "dot")


def largest_key(radius: object, metric: str) -> float:
    """Return the largest key whose distance is within `radius`."""
    if not is_real(radius):
        raise TypeError(f"radius must be a number, not {radius!r}")
    reach = inf if isinstance(radius, int) and radius > 1e308 else float(radius)
    if reach != reach:
        raise ValueError("radius is NaN")
    if metric == "cosine" and reach >= 2:
        return inf  # opposite vectors can round to just over 2
    if reach < 0 and metric != "dot":
        raise ValueError(f"radius must be zero or more, not {radius}")
    if isinstance(radius, np.float32) and abs(reach) < 1e38:
        # This is likely a distance that search returned, so take all that round to it.
        outward = np.nextafter(radius, np.float32(-inf if metric == "dot" else inf))
        reach = (reach + float(outward)) / 2
        if np.float32(reach) != radius:
            reach = nextafter(reach, float(radius))
    if metric != "euclidean":
        return {"sqeuclidean": 1, "cosine": 2, "dot": -1}[metric] * reach
    key = reach * reach
    while key > 0 and sqrt(key) > reach:
        key = nextafter(key, 0)
    while key < inf and sqrt(nextafter(key, inf)) <= reach:
        key = nextafter(key, inf)
    return key


def explain_refusal(array: Array, row: int, name: str) -> NoReturn:
    """Raise for a row that a kernel would not take."""
    refuse_non_finite(array[: row + 1], name)
    sizes = np.abs(array[row].astype(np.longdouble))
    if sizes.max() > 1:
        raise ValueError(
            f"{name} has a value beyond 1e150 at row {row}, column {sizes.argmax()}, "
            "whose square would overflow; rescale it"
        )
    raise ValueError(
        f"row {row} of {name} is zero (in the gallery's dtype, or below 1e-150), so it has no "
        "direction to take a cosine of"
    )
