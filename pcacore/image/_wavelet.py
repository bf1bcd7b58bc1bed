"""The low band of the 2-D discrete wavelet transform."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pcacore import _kernels
from pcacore._checks import check_choice, check_count, refuse_non_finite, result_type
from pcacore._machine import require_memory
from pcacore._pool import TASKS_PER_THREAD, map_ranges, thread_count
from pcacore._types import Array
from pcacore.image._stack import as_channel_stacks, refuse_non_finite_channel

MODES = (
    "zero",
    "constant",
    "symmetric",
    "periodic",
    "smooth",
    "periodization",
    "reflect",
    "antisymmetric",
    "antireflect",
)
# By this level any image has shrunk as far as it can.
_DEEPEST_LEVEL = 64
# Images go through all levels in groups whose bands take about this much, and so stay in cache.
_GROUP_BYTES = 2**19
# An image this large is worth sharing between threads.
_LARGE_IMAGE_BYTES = 2**23


def wavelet_lowpass(
    images: Any,
    wavelet: Any = "sym6",
    level: int = 2,
    mode: str = "symmetric",
    *,
    channel_axis: int | None = None,
) -> Array:
    """Return the low band (the approximation) of each image's 2-D wavelet transform.

    The values are those of ``pywt.wavedec2(image, wavelet, mode, level)[0]``, to rounding, but
    the detail bands are never computed. Each level about halves the sides and doubles the values.

    Parameters
    ----------
    images : array_like
        One image (h, w) or a stack (n, h, w), of any real dtype and layout.
    wavelet : str or pywt.Wavelet
        Any discrete wavelet, such as ``"haar"``, ``"db5"`` or ``"sym6"``.
    level : int
        How many times to filter and halve. 0 returns the images as floats.
    mode : str
        How images continue past their borders: any of ``pywt.Modes.modes``.
    channel_axis : int, optional
        The extra axis that holds the channels of colour images. It keeps its place in the result.

    Returns
    -------
    numpy.ndarray
        A band for each image: float32 for float32 and float16 input, and float64 for all else.

    Examples
    --------
    >>> wavelet_lowpass(np.ones((400, 112, 92), np.uint8)).shape
    (400, 36, 31)
    >>> wavelet_lowpass([[1, 2], [3, 4]], "haar", 1).round(6)
    array([[5.]])
    """
    stacks, single = as_channel_stacks(images, channel_axis)
    count, channels = stacks.shape[:2]
    dtype = result_type(stacks)
    weights = (_named_weights if isinstance(wavelet, str) else _weights)(wavelet, dtype)
    cascade = _Cascade(weights, mode, _band_shapes(stacks.shape[2:], len(weights), level, mode))

    shape = (channels, count, *cascade.shapes[-1])
    size = math.prod(shape) * dtype.itemsize + cascade.working_bytes()
    require_memory(size, "the wavelet transform", "Pass fewer images at a time.")
    bands = np.empty(shape, dtype)
    for channel in range(channels):
        if not cascade.apply(stacks[:, channel], bands[channel]):
            refuse_non_finite_channel(stacks, single, channel)
            image = np.argmin(np.isfinite(bands[channel]).all(axis=(1, 2)))
            raise ValueError(
                f"images is too large: the low band of image {image} overflows {dtype}"
            )

    if single:
        bands = bands[:, 0]
    if channel_axis is None:
        return bands.reshape(bands.shape[1:])
    return np.ascontiguousarray(np.moveaxis(bands, 0, channel_axis))


@dataclass(frozen=True)
class _Cascade:
    """A filter, and the shape of an image before it and after each level."""

    weights: Array
    mode: str
    shapes: list[tuple[int, ...]]

    def apply(self, stack: Array, bands: Array) -> bool:
        """Fill `bands`, and return whether they are finite."""
        if len(self.shapes) == 1:
            with np.errstate(over="ignore"):
                bands[...] = stack
            return bool(np.isfinite(bands).all())
        if len(stack) == 0:
            return True

        def group(start: int, stop: int) -> bool:
            return self._descend(stack[start:stop], bands[start:stop])

        image_bytes = math.prod(self.shapes[0]) * self.weights.itemsize
        if len(stack) == 1 or (
            image_bytes >= _LARGE_IMAGE_BYTES and len(stack) < TASKS_PER_THREAD * thread_count()
        ):
            return all(group(image, image + 1) for image in range(len(stack)))
        cost = sum(rows * self._row_cost(columns) for rows, columns in self.shapes[1:])
        longest = 1 + _GROUP_BYTES // self._band_bytes() if len(self.shapes) > 2 else None
        return all(map_ranges(group, len(stack), cost, longest=longest))

    def working_bytes(self) -> int:
        """Estimate the memory for the bands on the way, and for the kernel's rows."""
        rows = (len(self.weights) + 4) * self.shapes[0][1] * self.weights.itemsize
        return rows + 2 * self._band_bytes()

    def _band_bytes(self) -> int:
        """The size of the largest band between an image and its result."""
        return max(map(math.prod, self.shapes[1:-1]), default=0) * self.weights.itemsize

    def _row_cost(self, columns: int) -> float:
        # Measured: both passes are bound by loads, and four pixels are read for each result.
        return (columns + 8) * (6 * len(self.weights) + 30) * self.weights.itemsize / 8

    def _descend(self, stack: Array, bands: Array) -> bool:
        """Take images through all levels. Unless this is a task already, threads share the rows."""
        count, last = len(stack), len(self.shapes) - 1
        for level, (rows, columns) in enumerate(self.shapes[1:], 1):
            out = bands if level == last else np.empty((count, rows, columns), bands.dtype)
            halve = partial(_kernels.wavelet.halve, stack, self.weights, self.mode, out)
            finite = all(map_ranges(halve, count * rows, self._row_cost(columns)))
            stack = out
        # Every sample is in some window, so NaN and infinity always reach the last level.
        return finite


def _weights(wavelet: Any, dtype: np.dtype[Any]) -> Array:
    """Return a wavelet's low-pass filter, reversed. PyWavelets pads it to an even length."""
    import pywt

    if isinstance(wavelet, str):
        if wavelet.lower() not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"{wavelet!r} is not a discrete wavelet: choose one such as 'haar', 'db5' or "
                "'sym6' from pywt.wavelist(kind='discrete')"
            )
        wavelet = pywt.Wavelet(wavelet)
    if not isinstance(wavelet, pywt.Wavelet):
        raise TypeError(f"wavelet must be a name or a pywt.Wavelet, not {type(wavelet).__name__}")
    weights = np.array(wavelet.dec_lo, dtype)
    refuse_non_finite(weights, "the wavelet's filter")
    return weights[::-1].copy()


_named_weights = lru_cache(maxsize=None)(_weights)


def _band_shapes(shape: tuple[int, ...], taps: int, level: int, mode: str) -> list[tuple[int, ...]]:
    """Return the shape of an image, and of its band at each level."""
    check_choice(mode, "mode", MODES)
    if check_count(level, "level", 0) > _DEEPEST_LEVEL:
        raise ValueError(f"level must be at most {_DEEPEST_LEVEL}, not {level}")
    growth = 1 if mode == "periodization" else taps - 1
    shapes = [shape]
    for done in range(level):
        rows, columns = shapes[-1]
        if mode in ("reflect", "antireflect") and 1 in (rows, columns):
            raise ValueError(
                f"mode {mode!r} needs at least 2 rows and 2 columns, but level {done + 1} starts "
                f"from {rows} by {columns}"
            )
        shapes.append(((rows + growth) // 2, (columns + growth) // 2))
    return shapes
