"""Grey images as a stack, and errors that name the image and the pixel."""

from typing import Any

from pcacore._checks import as_real
from pcacore._types import Array


def pixel(index: tuple[int, ...]) -> str:
    if len(index) not in (2, 3):
        return f"index {index}"
    image = f"image {index[0]}, " if len(index) == 3 else ""
    return f"{image}row {index[-2]}, column {index[-1]}"


def as_stack(images: Any, name: str = "images", *, plain: bool = False) -> tuple[Array, bool]:
    """Return grey images as (n, h, w), without a copy, and whether one (h, w) image was given.

    An (h, w, 3) or (h, w, 4) array is far more likely one colour image than a stack of slivers,
    so it is refused, unless the caller has dealt with colour and says that it is `plain`.
    """
    array = as_real(images, name, pixel)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"{name} must be one grey image (h, w) or a stack (n, h, w), not of shape {array.shape}"
        )
    if not plain and array.ndim == 3 and array.shape[2] in (3, 4) and min(array.shape[:2]) > 4:
        raise ValueError(
            f"{name} has shape {array.shape}, which looks like one colour image and not a stack "
            "(n, h, w). Convert it to grey, or pass channel_axis=-1 where the call takes it."
        )
    if 0 in array.shape[-2:]:
        raise ValueError(f"{name} has no pixels: its shape is {array.shape}")
    return (array[None], True) if array.ndim == 2 else (array, False)
