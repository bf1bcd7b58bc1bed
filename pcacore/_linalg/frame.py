"""Frames: how the columns of X become the columns of C, the matrix that solvers see.

A frame is an array of three rows, and ``C = (X - origin) * scale - offset``. The offset keeps
the digits of the mean that one float cannot.
"""

from math import inf

import numpy as np

from pcacore import _kernels
from pcacore._checks import as_aligned
from pcacore._types import Array, Doubles

ORIGIN, SCALE, OFFSET = range(3)
# A column with a share p of non-zeros has a squared mean of at most p / (1 - p) variances.
MOST_FILLED = 0.9
_SAFE_REACH = 1e30


def frame_at(origin: Array | float, width: int) -> Doubles:
    frame = np.zeros((3, width))
    frame[ORIGIN] = origin
    frame[SCALE] = 1
    return frame


def centre_of(frame: Doubles) -> Doubles:
    centre: Doubles = frame[ORIGIN] + frame[OFFSET] / frame[SCALE]
    return centre


def in_float32(frame: Doubles) -> Array:
    """Round a frame for float32 arithmetic, moving what the origin loses to the offset."""
    narrow = frame.astype(np.float32)
    narrow[OFFSET] = frame[OFFSET] + (frame[ORIGIN] - narrow[ORIGIN]) * frame[SCALE]
    return narrow


def reciprocal_power_of_two(reach: Doubles) -> Doubles:
    """Return exact factors that bring each `reach` near 1."""
    factors: Doubles = np.ldexp(1.0, -np.clip(np.frexp(reach)[1], -1000, 1000))
    return factors


def safe_scales(reach: Doubles) -> Doubles:
    """Return exact factors that make each `reach` safe to square twice: 1 where it is already."""
    unsafe = (reach > _SAFE_REACH) | ((reach > 0) & (reach < 1 / _SAFE_REACH))
    return (
        np.where(unsafe, reciprocal_power_of_two(reach), 1)
        if unsafe.any()
        else np.ones(reach.shape)
    )


def safe_scale(reach: float) -> float:
    return 1.0 if 1 / _SAFE_REACH < reach < _SAFE_REACH else float(safe_scales(np.array(reach)))


def refuse_too_large(reach: Doubles, most: float = 1e300) -> None:
    if not reach.max() < most:
        column = np.argmin(reach < most)
        raise ValueError(f"column {column} of X spans more than {most:g}; rescale it")


def refuse_too_small(reach: Doubles, each: bool) -> None:
    """Refuse columns that no frame can scale: `each` by its own factor, or all by the largest's."""
    if reach.min() >= 1e-280:
        return
    deciding = reach if each else np.where(reach == reach.max(), reach, 0)
    if (tiny := (deciding > 0) & (deciding < 1e-280)).any():
        raise ValueError(f"column {np.argmax(tiny)} of X varies by less than 1e-280; rescale it")


def far_columns(frame: Doubles, deviations: Doubles) -> Array:
    """Return the columns whose mean is too large to subtract after multiplying."""
    reach = (MOST_FILLED / (1 - MOST_FILLED)) ** 0.5 * deviations
    return np.flatnonzero(np.abs(frame[ORIGIN]) > reach)


def is_near_zero(frame: Doubles, deviations: Doubles, most: float) -> bool:
    """Whether the mean, as a whole, is within `most` times the rows' typical distance from it."""
    means, spreads = _kernels.products.squared_offsets(as_aligned(frame), as_aligned(deviations))
    return means < most * most * spreads < inf
