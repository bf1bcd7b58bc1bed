"""Grey images as a stack, and errors that name the image and the pixel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcacore._checks import as_real, is_integer, refuse_non_finite
from pcacore._types import Array


def pixel(index: tuple[int, ...]) -> str:
    if len(index) not in (2, 3):
        return f"index {index}"
    image = f"image {index[0]}, " if len(index) == 3 else ""
    return f"{image}row {index[-2]}, column {index[-1]}"


def as_images(
    images: Any, name: str = "images", place: Callable[[tuple[int, ...]], str] = pixel
) -> Array:
    """Return a real array, or name the image in a list whose size differs."""
    if isinstance(images, (list, tuple)) and all(getattr(one, "ndim", 0) > 1 for one in images):
        for index, one in enumerate(images):
            if one.shape != images[0].shape:
                raise ValueError(
                    f"{name} must be of one size, but image {index} has shape {one.shape} and "
                    f"image 0 has {images[0].shape}"
                )
    return as_real(images, name, place)


def looks_like_colour(array: Array) -> bool:
    """An (h, w, 3) or (h, w, 4) array is far more likely one image than a stack of slivers."""
    return array.ndim == 3 and array.shape[2] in (3, 4) and min(array.shape[:2]) > 4


def as_stack(images: Any, name: str = "images", *, plain: bool = False) -> tuple[Array, bool]:
    """Return grey images as (n, h, w), without a copy, and whether one (h, w) image was given.

    What looks like one colour image is refused, unless the caller says that it is `plain`.
    """
    array = as_images(images, name)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"{name} must be one grey image (h, w) or a stack (n, h, w), not of shape {array.shape}"
        )
    if not plain and looks_like_colour(array):
        raise ValueError(
            f"{name} has shape {array.shape}, which looks like one colour image and not a stack "
            "(n, h, w). Convert it to grey, or pass channel_axis=-1 where the call takes it."
        )
    if 0 in array.shape[-2:]:
        raise ValueError(f"{name} has no pixels: its shape is {array.shape}")
    return (array[None], True) if array.ndim == 2 else (array, False)


def as_channel_stacks(images: Any, channel_axis: int | None) -> tuple[Array, bool]:
    """Return images as (n, channels, h, w), without a copy, and whether one image was given."""
    if channel_axis is None:
        stack, single = as_stack(images)
        return stack[:, None], single
    if not is_integer(channel_axis):
        raise TypeError(f"channel_axis must be an integer, not {channel_axis!r}")
    array = as_images(images, place=lambda index: f"index {index}")
    if array.ndim not in (3, 4):
        raise ValueError(
            f"with channel_axis, images must have 3 axes, or 4 for a stack, not shape {array.shape}"
        )
    if not -array.ndim <= channel_axis < array.ndim:
        raise ValueError(f"channel_axis is {channel_axis}, but images has only {array.ndim} axes")
    stacks = np.moveaxis(array, channel_axis, -3)
    if 0 in stacks.shape[-3:]:
        missing = "pixels" if stacks.shape[-3] else "channels"
        raise ValueError(f"images has no {missing}: its shape is {array.shape}")
    return (stacks[None], True) if array.ndim == 3 else (stacks, False)


def refuse_non_finite_channel(stacks: Array, single: bool, channel: int) -> None:
    """Raise for the first NaN or infinity in one channel of `as_channel_stacks`, if it has one."""
    name = "images" if stacks.shape[1] == 1 else f"channel {channel} of images"
    refuse_non_finite(stacks[0, channel] if single else stacks[:, channel], name, pixel)
