"""Training images, and probes checked against what a model was trained on."""

from __future__ import annotations

from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from pcacore._checks import refuse_non_finite
from pcacore._machine import require_memory
from pcacore._types import Array
from pcacore.faces._labels import as_labels
from pcacore.image._stack import as_stack, pixel

# Resampling overshoots, so pictures in 0-1 may reach this.
_UNIT_PEAK = 1.5
# The usual ranges are 255 or more times apart, and lighting never makes up this factor.
_OTHER_RANGE = 8
# With less contrast than this, a picture is blank in either range.
_BLANK = 0.05


def require_room_for_copy(stack: Array) -> None:
    require_memory(stack.nbytes, "a copy of the images", "Use smaller ones, or a wavelet.")


def training_set(
    images: Any, labels: Any, *, copied: bool = False
) -> tuple[Array, Array, ImageFormat]:
    """Return at least two finite images as (n, h, w), their labels, and their format."""
    stack, single = as_stack(images)
    if len(stack) < 2:
        hint = " If its rows are flattened images, reshape it to (n, h, w)." if single else ""
        raise ValueError(
            "images must be a stack (n, h, w) of at least 2 images, "
            f"but has shape {stack.shape[single:]}.{hint}"
        )
    if copied:
        require_room_for_copy(stack)
    names = as_labels(labels, len(stack))
    low, peak = float(stack.min()) if stack.dtype.kind == "f" else 0.0, float(stack.max())
    if not (isfinite(low) and isfinite(peak)):
        refuse_non_finite(stack, "images", pixel)
    # However dark they are, integer pictures are not in 0-1.
    unit = stack.dtype.kind in "bf" and peak <= _UNIT_PEAK
    # Dark pictures may be in 0-255. Standardised ones, which go below 0, are not.
    white = max(peak, 1 if low < 0 else 255)
    ceiling = _OTHER_RANGE * (1 if unit else white)
    image_format = ImageFormat((stack.shape[1], stack.shape[2]), peak, unit, ceiling)
    return stack, names, image_format


class ImageFormat(NamedTuple):
    """The size of the training images, their brightest pixel, and whether they were in 0-1."""

    shape: tuple[int, int]
    peak: float
    unit: bool
    ceiling: float  # a brighter probe is in another range

    def probes(self, images: Any, name: str = "images") -> tuple[Array, bool]:
        """Return finite images of this format as (n, h, w), and whether one (h, w) was given."""
        stack, single = as_stack(images, name, plain=self.shape[1] in (3, 4))
        if stack.shape[1:] != self.shape:
            self._refuse_size(stack.shape[single:], name)
        require_memory(32 * len(stack), "measuring the images", "Pass fewer at a time.")
        if len(stack):
            self._check_range(stack, name)
        return stack, single

    def _refuse_size(self, shape: tuple[int, ...], name: str) -> None:
        height, width = self.shape
        if shape[-2:] == (width, height):
            advice = f"They look transposed: pass {name}.swapaxes(-1, -2)."
        elif shape[:2] == self.shape:
            advice = "The last axis must be the width: move the images' axis to the front."
        elif shape[-1] == height * width:
            advice = f"They look flattened: pass {name}.reshape(-1, {height}, {width})."
        else:
            advice = "Crop and resize them as the training images were."
        raise ValueError(
            f"{name} has shape {shape}, but this model was trained on images {height} high and "
            f"{width} wide. {advice}"
        )

    def _check_range(self, stack: Array, name: str) -> None:
        deep = self.peak > 255 * _OTHER_RANGE
        are_bytes = stack.dtype.char == "B" and self.ceiling >= 255
        if are_bytes and not (deep and stack.min() < stack.max()):
            return
        trained = f"this model was trained on values up to {self.peak:g}"
        if are_bytes:
            raise ValueError(f"{name} holds bytes, in 0-255, but {trained}. Rescale them.")
        lows, highs = _extremes(stack, name)
        bright = highs > self.ceiling
        if bright.any():
            index = int(bright.argmax())
            advice = "Rescale it."
            if self.unit and highs[index] <= 255 * _UNIT_PEAK:
                trained, advice = "this model was trained on 0-1", "If it is in 0-255, divide it."
            raise ValueError(f"image {index} reaches {highs[index]:g}, but {trained}. {advice}")
        if deep and stack.dtype != np.uint16:
            shallow = (highs <= 255 * _UNIT_PEAK) & (lows >= -255) & (highs > lows + 255 * _BLANK)
            if shallow.any():
                raise ValueError(
                    f"image {shallow.argmax()} looks scaled to 0-255, but {trained}. Rescale it."
                )
        if stack.dtype.kind == "f" and self.peak > _OTHER_RANGE * _UNIT_PEAK:
            small = (highs <= _UNIT_PEAK) & (lows >= -_UNIT_PEAK) & (highs > lows + _BLANK)
            for index in np.flatnonzero(small).tolist():
                # A picture in 0-255 that is this dark has only whole values.
                if (stack[index] % 1).any():
                    raise ValueError(
                        f"image {index} looks scaled to 0-1, but {trained}. "
                        + ("Rescale it." if deep else "For 0-255, multiply it by 255.")
                    )


def _extremes(stack: Array, name: str) -> tuple[Array, Array]:
    """Return each image's darkest and brightest value, refusing NaN and infinity."""
    lows, highs = stack.min(axis=(1, 2)), stack.max(axis=(1, 2))
    if not (np.isfinite(lows).all() and np.isfinite(highs).all()):
        refuse_non_finite(stack, name, pixel)
    return lows.astype(np.float64), highs.astype(np.float64)
