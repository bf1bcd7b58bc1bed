"""Shapes and weights as arrays, and errors that name the specimen."""

from math import isnan
from typing import Any, NoReturn

import numpy as np

from pcacore._checks import FLOAT64, as_aligned, as_real, refuse_non_finite
from pcacore._machine import require_memory
from pcacore._types import Array, Doubles


def _place(index: tuple[int, ...]) -> str:
    specimen = f"specimen {index[0]}, " if len(index) == 3 else ""
    return f"{specimen}landmark {index[-2]}" if len(index) > 1 else f"index {index}"


def as_shapes(data: Any, name: str = "shapes", *, single: bool = True) -> Array:
    """Return (n, p, m) shapes or, if `single` allows, one of (p, m)."""
    array = as_real(data, name, _place)
    if array.ndim not in ((2, 3) if single else (3,)):
        forms = "(landmarks, dimensions) or " if single else ""
        raise ValueError(
            f"{name} must have shape {forms}(specimens, landmarks, dimensions), not {array.shape}"
        )
    if array.shape[-2] < 1 or array.shape[-1] < 1:
        raise ValueError(f"{name} has no landmarks or no coordinates: its shape is {array.shape}")
    # Every call makes a moved copy, in float32 at the least.
    require_memory(4 * array.size, f"a copy of {name}")
    return array


def refuse_infinity(shapes: Array, name: str) -> None:
    """NaN passes, since it marks a missing landmark."""
    if np.isinf(shapes).any():
        refuse_non_finite(np.where(np.isnan(shapes), 0, shapes), name, _place)


def refuse_missing(shapes: Array) -> None:
    if shapes.size and isnan(shapes.min()):
        specimen, landmark = np.argwhere(np.isnan(shapes).any(axis=2))[0]
        raise ValueError(
            f"specimen {specimen}, landmark {landmark} is missing (NaN). A shape model needs every "
            "landmark: estimate it, or drop that specimen or that landmark."
        )


def as_landmark_weights(data: Any, landmarks: int) -> Doubles:
    if data is None:
        return np.ones(landmarks)
    weights = as_aligned(as_real(data, "weights"), FLOAT64)
    if weights.shape != (landmarks,):
        raise ValueError(
            f"weights must have shape ({landmarks},), one for each landmark, not {weights.shape}"
        )
    usable = (weights >= 0) & (weights < np.inf)
    if not usable.all():
        at = usable.argmin()
        raise ValueError(
            f"weights must be finite and non-negative, but landmark {at} has {weights[at]}"
        )
    if not weights.any():
        raise ValueError("weights are all zero, so there is nothing to fit")
    return weights


def explain_misfit(shape: Array, reference: Array, weights: Doubles, index: int) -> NoReturn:
    """Raise for specimen `index`, which could not be fitted to `reference`."""
    pair = {f"specimen {index}": shape, "the reference": reference}
    for name, points in pair.items():
        huge = np.abs(points.astype(np.longdouble)) > 1e145
        if huge.any():
            landmark = huge.any(axis=1).argmax()
            value = "infinity" if np.isinf(points[landmark]).any() else "a value beyond 1e145"
            raise ValueError(f"{name}, landmark {landmark} has {value}")
    used = ~(np.isnan(shape) | np.isnan(reference)).any(axis=1) & (weights > 0)
    if used.sum() < 2:
        raise ValueError(
            f"specimen {index} shares only {used.sum()} usable landmarks with the reference, "
            "and a fit needs 2"
        )
    spans = {name: np.ptp(points[used].astype(np.float64), axis=0) for name, points in pair.items()}
    name = min(spans, key=lambda name: spans[name].max())
    where = "" if name != "the reference" or used.all() else f" that specimen {index} has"
    if 0 < (span := spans[name].max()) < 1e-140:
        raise ValueError(
            f"the landmarks of {name}{where} span only {span:.0e}, which is too small to measure. "
            "Rescale them."
        )
    raise ValueError(f"the landmarks of {name}{where} all coincide, so it has no shape")
