"""A set of images as a shared basis and quantised coefficients.

An error in a coefficient reaches the pixels as it is, and one in an axis times that axis's
singular value. So coefficients share one step, each axis has that step over its singular value,
and every stored number then adds the same step² / 12 to the total squared error.
"""

from __future__ import annotations

import math
import struct
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pcacore import _pool
from pcacore._checks import FLOAT64, is_real, refuse_non_finite
from pcacore._linalg.affine import AffineMap
from pcacore._machine import require_memory
from pcacore._pca.model import PCA
from pcacore._types import Array, Doubles
from pcacore.image._bands import band_place
from pcacore.image._packing import pack_integers, unpack_integers
from pcacore.image._stack import as_images, as_stack, pixel

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike

_MAGIC = b"PCAIMG\0\1"
_HEADER = struct.Struct("<8s2s5Q4d")
_DTYPES = (b"b1", b"u1", b"u2", b"u4", b"u8", b"i1", b"i2", b"i4", b"i8", b"f2", b"f4", b"f8")
_BLOCK_ITEMS = 2**20


class _Header(NamedTuple):
    """The start of the bytes. Each axis's step, the integers and a CRC-32 follow it."""

    magic: bytes
    dtype: bytes
    n_images: int
    height: int
    width: int
    channels: int  # 0 for grey images
    n_components: int
    low: float
    high: float
    step: float
    psnr: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.n_images, self.height, self.width, *([self.channels] if self.channels else [])


@dataclass(frozen=True, repr=False)
class CompressedImages:
    """The result of `compress`. ``CompressedImages(data)`` reads stored bytes again.

    Attributes
    ----------
    data : bytes
        All that is needed to rebuild the images. It holds numbers only, and no pickle.
    nbytes : int
        ``len(data)``.
    ratio : float
        The size of the original array, divided by `nbytes`.
    psnr : float
        The peak signal-to-noise ratio of `decompress` against the originals, in decibels, over
        all pixels. It is infinite if they are equal.
    shape, dtype
        Those of the original array.
    n_components : int
    """

    data: bytes

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            raise TypeError(f"data must be bytes, not {type(self.data).__name__}")
        if not self.data.startswith(_MAGIC):
            raise ValueError("data was not made by this version of pcacore.image.compress")
        if len(self.data) < _HEADER.size + 4 or _checksum(self.data[:-4]) != self.data[-4:]:
            raise ValueError("the data is damaged or cut short: its checksum is wrong")
        header = self._header
        if (
            header.dtype not in _DTYPES
            or 0 in header.shape
            or not 0 < 8 * header.n_components < len(self.data) - _HEADER.size - 4
            or not -math.inf < header.low <= header.high < math.inf
        ):
            raise ValueError("the data is damaged: its header is impossible")

    @property
    def _header(self) -> _Header:
        return _Header(*_HEADER.unpack_from(self.data))

    @property
    def nbytes(self) -> int:
        return len(self.data)

    @property
    def ratio(self) -> float:
        return math.prod(self.shape) * self.dtype.itemsize / self.nbytes

    @property
    def psnr(self) -> float:
        return self._header.psnr

    @property
    def shape(self) -> tuple[int, ...]:
        return self._header.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._header.dtype.decode())

    @property
    def n_components(self) -> int:
        return self._header.n_components

    def __repr__(self) -> str:
        return (
            f"<CompressedImages: {self.shape} {self.dtype} in {self.nbytes:,} bytes, "
            f"{self.n_components} components, {self.psnr:.2f} dB>"
        )

    def decompress(self, index: int | slice | ArrayLike = slice(None)) -> Array:
        """Rebuild the images, in their dtype and within their range.

        Parameters
        ----------
        index : int, slice or array-like, optional
            Which images, as it would index the original array. By default, all.

        Returns
        -------
        ndarray
        """
        header, (n, *size), k = self._header, self.shape, self.n_components
        width = math.prod(size)
        count = n * k + (k + 1) * width
        require_memory(32 * count, "unpacking the basis")
        codes = unpack_integers(self.data[_HEADER.size + 8 * k : -4], count)
        steps = np.frombuffer(self.data, "<f8", k, _HEADER.size)
        pictures = codes[n * k :].reshape(k + 1, *size).cumsum(axis=2).reshape(k + 1, width)
        chosen = np.arange(n)[index]  # type: ignore[index]
        scores = codes[: n * k].reshape(n, k)[np.ravel(chosen)]
        needed = len(scores) * width * self.dtype.itemsize
        require_memory(needed, "the images", "Pass an index to rebuild fewer at a time.")
        images = np.empty((len(scores), width), self.dtype)
        for rows, block in _rebuild(header, scores, pictures, steps):
            images[rows] = block
        return images.reshape(*np.shape(chosen), *size)


def compress(
    images: ArrayLike,
    n_components: int | float | None,
    *,
    loss: float = 0.1,
    peak: float | None = None,
) -> CompressedImages:
    """Store a set of like images as their mean, a shared basis and coefficients, all quantised.

    Parameters
    ----------
    images : array-like of shape (n, h, w) or (n, h, w, channels)
        At least two.
    n_components : int, float or None
        How many coefficients an image keeps: a count, a share of the variance, or None for all.
    loss : float, default 0.1
        About how many decibels quantising may take from the PSNR of the exact components. More
        makes the result smaller.
    peak : float, optional
        The signal's range, for the PSNR. By default it is that of the type for integers of 8 or
        16 bits, and otherwise the largest value less the smallest.

    Returns
    -------
    CompressedImages

    Examples
    --------
    >>> images = np.arange(128, dtype=np.uint8).reshape(2, 8, 8)
    >>> stored = compress(images, 1).data
    >>> np.array_equal(CompressedImages(stored).decompress(), images)
    True
    """
    _check_positive(loss, "loss", 100)
    if peak is not None:
        _check_positive(peak, "peak", math.inf)
    stack = _as_set(images)
    rows = stack.reshape(len(stack), -1)
    pca = PCA(n_components).fit(rows)
    n, k, whole = len(rows), pca.n_components_, stack.dtype.kind != "f"
    low, high = _bounds(stack)

    step = _step(pca, float(loss), high - low, whole)
    singular_values = pca.singular_values_.astype(float)
    if not np.isfinite([step, singular_values[0]]).all():
        raise ValueError(f"images run from {low:g} to {high:g}, so their variance overflows")
    steps = step / np.maximum(singular_values, step)
    scores = _quantise(pca.transform(rows), step)
    mean = _quantise(pca.mean_.astype(float) - low, step / math.sqrt(n))
    pictures = np.vstack([mean, _quantise(pca.components_, steps[:, None])])

    dtype = f"{stack.dtype.kind}{min(stack.itemsize, 8)}".encode()
    height, width, channels = (*stack.shape, 0)[1:4]
    header = _Header(_MAGIC, dtype, n, height, width, channels, k, low, high, step, math.nan)
    if peak is None:
        peak = 256**stack.itemsize - 1 if dtype in (b"u1", b"u2", b"i1", b"i2") else high - low
    header = header._replace(psnr=_psnr(rows, _rebuild(header, scores, pictures, steps), peak))

    # The mean and the axes are smooth pictures, so neighbours differ by little.
    changes = np.diff(pictures.reshape(k + 1, *stack.shape[1:]), axis=2, prepend=0)
    integers = pack_integers(np.concatenate([scores.ravel(), changes.ravel()]))
    body = _HEADER.pack(*header) + steps.astype("<f8").tobytes() + integers
    return CompressedImages(body + _checksum(body))


def _check_positive(value: object, name: str, limit: float) -> None:
    if not is_real(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not 0 < float(value) < limit:
        raise ValueError(f"{name} must be above 0 and below {limit}, not {value}")


def _as_set(images: ArrayLike) -> Array:
    array = as_images(images)
    stack = array if array.ndim == 4 else as_stack(array)[0]
    if len(stack) < 2 or not stack.size:
        raise ValueError(
            f"images must be at least 2 images, to share a basis, but has shape {array.shape}"
        )
    require_memory(32 * (len(stack) + 2 * stack[0].size), "even one component")
    if stack.dtype.kind == "f":
        refuse_non_finite(stack, "images", band_place if stack.ndim == 4 else pixel)
    return stack


def _bounds(stack: Array) -> tuple[float, float]:
    """Return the least and greatest value, as floats that the stack's type can hold."""
    low, high = float(stack.min()), float(stack.max())
    if stack.dtype.kind in "ui" and high > np.iinfo(stack.dtype).max:
        high = math.nextafter(high, 0)
    return min(low, high), high


def _step(pca: PCA, loss: float, span: float, whole: bool) -> float:
    """Return the step whose noise raises the error of the dropped components by `loss` dB."""
    n, d, k = pca.n_samples_, pca.n_features_in_, pca.n_components_
    dropped = pca.noise_variance_ * ((min(n, d) - k) * (n - 1) / (n * d))
    # With nothing dropped, stop where rounding hides the noise, or at 16 bits for floats.
    least = max(0.05, span * 2.0**-40) if whole else span * 2.0**-18
    noise = max(math.sqrt(dropped * (10 ** (loss / 10) - 1)), least) or 1.0
    return noise * math.sqrt(12 * n * d / (k * (n + d) + d))


def _quantise(values: Array, step: float | Doubles) -> Array:
    codes: Array = np.rint(np.divide(values, step, dtype=float)).astype(np.int64)
    return codes


def _rebuild(
    header: _Header, scores: Array, pictures: Array, steps: Doubles
) -> Iterator[tuple[slice, Array]]:
    """Yield the decoded images, a block of rows at a time."""
    mean = header.low + pictures[0] * (header.step / math.sqrt(header.n_images))
    restore = AffineMap(pictures[1:] * (header.step * steps[:, None]), False, None, mean, FLOAT64)
    dtype = np.dtype(header.dtype.decode())
    for start, stop in _pool.split(0, len(scores), 1 + len(scores) * len(mean) / _BLOCK_ITEMS):
        block = restore.apply(scores[start:stop])
        np.clip(block, header.low, header.high, out=block)
        yield slice(start, stop), (block if dtype.kind == "f" else np.rint(block)).astype(dtype)


def _psnr(rows: Array, blocks: Iterator[tuple[slice, Array]], peak: float) -> float:
    total = 0.0
    for which, block in blocks:
        errors = np.subtract(rows[which], block, dtype=float) / (peak or 1)
        total += float(np.einsum("ij,ij->", errors, errors))
    return -10 * math.log10(total / rows.size) if total else math.inf


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
