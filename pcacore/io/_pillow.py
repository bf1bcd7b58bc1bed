"""One image file, as a viewer shows it."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pcacore._types import Array

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow recognises these, but has no decoder for them or would start Ghostscript.
_NOT_IMAGES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
# Images that Pillow may have no decoder for. They must not be passed over like a README.
_OTHER_EXTENSIONS = {".avif", ".heic", ".heif", ".jxl", ".webp"}
_SIGNATURES = (b"GIF87a", b"GIF89a", b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"P5\n")
_GREY_MODES = ("1", "L", "LA", "La")


def read_pixels(path: Path, color: bool | None) -> Array | None:
    """Return a file's pixels as (h, w) or (h, w, 3), or None if it is not meant as an image."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError as error:
        raise ImportError('reading images needs Pillow: pip install "pcacore[images]"') from error

    formats, extensions = _known_formats()
    named_as_image = path.suffix.lower() in extensions
    if not named_as_image and not path.is_file():
        return None
    with path.open("rb") as file:
        meant_as_image = named_as_image or file.read(8).startswith(_SIGNATURES)
        try:
            with Image.open(file, formats=formats) as image:
                meant_as_image = True
                # A camera's MPO file is a JPEG followed by previews.
                if image.format != "MPO" and getattr(image, "is_animated", False):
                    raise ValueError("it has several frames; save each as a file")
                ImageOps.exif_transpose(image, in_place=True)
                return _as_shown(image, color)
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise many kinds
            if not meant_as_image:
                return None
            unknown = isinstance(error, UnidentifiedImageError)
            cause = "it is damaged, or in a format that Pillow lacks" if unknown else error
            raise ValueError(f"{path} cannot be read as an image: {cause}") from error


@cache
def _known_formats() -> tuple[list[str], set[str]]:
    from PIL import Image

    Image.init()
    formats = [name for name in Image.ID if name not in _NOT_IMAGES]
    extensions = {suffix for suffix, name in Image.EXTENSION.items() if name in formats}
    return formats, extensions | _OTHER_EXTENSIONS


def _as_shown(image: Image, color: bool | None) -> Array:
    from PIL import Image

    if image.mode[0] in "IF":
        pixels = _deep_grey(image)
        return np.stack([pixels] * 3, axis=-1) if color else pixels
    mode = image.mode
    if mode[-1] in "Aa" or "transparency" in image.info or mode == "P":
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if color is None and mode in ("P", "PA"):
        # Grey GIFs have a palette too.
        color = bool(np.ptp(np.asarray(image)[..., :3], axis=-1).any())
    elif color is None:
        color = mode not in _GREY_MODES
    return np.asarray(image.convert("RGB" if color else "L"))


def _deep_grey(image: Image) -> Array:
    """Read 16 or 32 bits, which Pillow's conversions would clip at 255."""
    pixels = np.asarray(image)
    # Pillow widens 16-bit PGM files, and in some versions PNG files, to int32.
    if pixels.itemsize == 2 or (image.mode == "I" and image.format in ("PPM", "PNG")):
        pixels = pixels.astype(np.uint16)
        if "transparency" in image.info:
            pixels[pixels == image.info["transparency"]] = 65535
    return pixels
