"""Images with their bands on the last axis, and errors that name the pixel and the band."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeVar

from pcacore._checks import as_real, refuse_non_finite
from pcacore._errors import TooLargeError
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_Result = TypeVar("_Result")


def band_place(index: tuple[int, ...]) -> str:
    *pixel, band = index
    if len(pixel) not in (2, 3):
        return f"index {index}"
    axes = zip(("image", "row", "column")[-len(pixel) :], pixel, strict=True)
    return "".join(f"{axis} {i}, " for axis, i in axes) + f"band {band}"


def as_bands(image: ArrayLike) -> Array:
    array = as_real(image, "image", band_place)
    if not array.ndim or not array.shape[-1]:
        raise ValueError(f"image must have its bands on the last axis, but has shape {array.shape}")
    return array


def as_sample(image: ArrayLike) -> Array:
    """Return an image that statistics can be taken from."""
    array = as_bands(image)
    if array.size < 2 * array.shape[-1]:
        raise ValueError(f"image needs at least 2 pixels, but has shape {array.shape}")
    if array.ndim == 3 and len(array) in (3, 4) and min(array.shape[1:]) > 4:
        raise ValueError(
            f"image has shape {array.shape}, which looks as if its bands came first. Pass "
            f"np.moveaxis(image, 0, -1), or image.reshape(-1, {array.shape[-1]}) if they do not."
        )
    return array


def pixel_order(array: Array) -> Literal["C", "F"]:
    """Return the order in which listing the pixels needs no copy."""
    return "F" if array.flags.fnc else "C"


def on_pixels(work: Callable[[Array], _Result], array: Array) -> _Result:
    """Return `work` of a row for each pixel, and name a NaN's place in the image's own axes."""
    try:
        return work(array.reshape(-1, array.shape[-1], order=pixel_order(array)))
    except TooLargeError:
        raise
    except ValueError:
        try:
            refuse_non_finite(array, "image", band_place)
        except ValueError as restated:
            raise restated from None
        raise


def map_pixels(work: Callable[[Array], Array], array: Array) -> Array:
    """Return the image whose pixels are the rows that `work` makes of those of `array`."""
    rows = on_pixels(work, array)
    return rows.reshape(*array.shape[:-1], rows.shape[1], order=pixel_order(array))
