"""The iris code of Lê, Lê and Lưu (2010): each block's largest eigenvalue, in two bits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore._checks import as_real, is_integer, refuse_non_finite, result_type
from pcacore._machine import require_memory
from pcacore._search.index import ExactIndex
from pcacore._types import Array, Doubles
from pcacore.image._stack import as_stack, pixel

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_HEIGHT, _WIDTH, _BLOCK = 200, 1400, 16
_ROWS, _COLUMNS = _HEIGHT // _BLOCK, _WIDTH // _BLOCK
_CODE_BYTES = _ROWS * _COLUMNS // 4
# Where the four levels of a byte lie: the first in the highest bits.
_BIT_OFFSETS = np.array([6, 4, 2, 0], np.uint8)


def unwrap_iris(images: ArrayLike, pupil: ArrayLike, iris: ArrayLike) -> Array:
    """Unwrap the ring between two circles to a strip 200 high and 1400 wide.

    Parameters
    ----------
    images : array-like of shape (h, w) or (n, h, w)
    pupil, iris : array-like of shape (3,) or (n, 3)
        Circles as (x, y, radius) in pixels, where x is the column. The centres may differ. The
        pupil must lie inside the iris, and the iris inside the image.

    Returns
    -------
    ndarray of shape (200, 1400) or (n, 200, 1400)
        Bilinear samples. Rows run from the pupil outward, and columns anticlockwise from three
        o'clock. float32 for float32 or float16 input, and float64 otherwise.
    """
    stack, single = as_stack(images)
    dtype = result_type(stack)
    size = len(stack) * _HEIGHT * _WIDTH * dtype.itemsize
    require_memory(size, "the strips", "Pass fewer images at a time.")
    refuse_non_finite(stack[0] if single else stack, "images", pixel)
    pupils, irises = _as_circles(pupil, "pupil", len(stack)), _as_circles(iris, "iris", len(stack))
    strips = np.empty((len(stack), _HEIGHT, _WIDTH), dtype)
    angles = np.arange(_WIDTH) * (2 * np.pi / _WIDTH)
    outward = (np.arange(_HEIGHT)[:, None] + 0.5) / _HEIGHT
    for i, (image, inner, outer) in enumerate(zip(stack, pupils, irises, strict=True)):
        _check_ring(inner, outer, image.shape, "" if single else f" of image {i}")
        x, y, radius = (inner + outward * (outer - inner)).T[:, :, None]
        strips[i] = _bilinear(image, x + radius * np.cos(angles), y - radius * np.sin(angles))
    return strips[0] if single else strips


def _as_circles(circles: ArrayLike, name: str, count: int) -> Doubles:
    array = as_real(circles, name)
    if array.shape not in ((3,), (count, 3)):
        raise ValueError(
            f"{name} must be one (x, y, radius), or one for each of the {count} images, "
            f"but has shape {array.shape}"
        )
    refuse_non_finite(array, name)
    return np.broadcast_to(array.astype(float), (count, 3))


def _check_ring(pupil: Doubles, iris: Doubles, shape: tuple[int, ...], which: str) -> None:
    (x, y, radius), (height, width) = iris, shape
    if pupil[2] <= 0:
        raise ValueError(f"the pupil{which} must have a positive radius, not {pupil[2]:g}")
    if np.hypot(pupil[0] - x, pupil[1] - y) + pupil[2] >= radius:
        raise ValueError(f"the pupil{which}, {pupil.tolist()}, is not inside {iris.tolist()}")
    if min(x, y, width - 1 - x, height - 1 - y) < radius:
        raise ValueError(
            f"the iris{which}, (x, y, radius) = {iris.tolist()}, reaches outside the image, "
            f"which is {width} wide and {height} high"
        )


def _bilinear(image: Array, x: Doubles, y: Doubles) -> Doubles:
    left = np.minimum(x.astype(np.intp), image.shape[1] - 2)
    top = np.minimum(y.astype(np.intp), image.shape[0] - 2)

    def between(start: Array, end: Array, share: Doubles) -> Doubles:
        # In this form a flat region stays exactly flat.
        values: Doubles = start + np.subtract(end, start, dtype=float) * share
        return values

    upper, lower = (between(image[r, left], image[r, left + 1], x - left) for r in (top, top + 1))
    return between(upper, lower, y - top)


def iris_code(strip: ArrayLike) -> Array:
    """Encode an unwrapped iris in 261 bytes.

    The strip is cut into 12 × 87 blocks of 16 × 16, which leaves out its last 8 rows and columns.
    Each block gives the largest eigenvalue of the covariance of its rows, and the quartiles of
    these 1044 values set four levels, so that brightness and contrast do not matter.

    Parameters
    ----------
    strip : array-like of shape (200, 1400) or (n, 200, 1400)
        As `unwrap_iris` gives it.

    Returns
    -------
    ndarray of uint8, shape (261,) or (n, 261)
        The levels row by row, four to a byte, the first in the highest bits.

    Raises
    ------
    ValueError
        If over half of a strip's blocks have no texture, since such strips would match each other.
    """
    stack, single = as_stack(strip, "strip")
    if stack.shape[1:] != (_HEIGHT, _WIDTH):
        raise ValueError(
            f"a strip must have shape {(_HEIGHT, _WIDTH)}, as unwrap_iris gives it, "
            f"not {stack.shape[1:]}"
        )
    require_memory(len(stack) * _CODE_BYTES, "the codes", "Pass fewer strips at a time.")
    refuse_non_finite(stack[0] if single else stack, "strip", pixel)
    codes = np.empty((len(stack), _CODE_BYTES), np.uint8)
    for i, one in enumerate(stack):
        values = _largest_eigenvalues(one)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        if not quartiles[1]:
            name = "the strip" if single else f"strip {i}"
            raise ValueError(f"{name} has no texture in over half of its blocks")
        codes[i] = (np.searchsorted(quartiles, values).reshape(-1, 4) << _BIT_OFFSETS).sum(axis=1)
    return codes[0] if single else codes


def _largest_eigenvalues(strip: Array) -> Doubles:
    """Return them for all blocks, up to a common factor."""
    grid = strip[: _ROWS * _BLOCK, : _COLUMNS * _BLOCK].reshape(_ROWS, _BLOCK, _COLUMNS, _BLOCK)
    blocks = grid.swapaxes(1, 2).astype(float, order="C").reshape(-1, _BLOCK, _BLOCK)
    blocks -= blocks[:, :1].copy()  # leaves a flat block exactly 0, which its mean may not
    blocks -= blocks.mean(axis=1, keepdims=True)
    blocks /= np.abs(blocks).max() or 1  # so that squares neither overflow nor vanish
    values: Doubles = np.linalg.eigvalsh(blocks.swapaxes(1, 2) @ blocks)[:, -1]
    return values


def iris_distance(first: ArrayLike | bytes, second: ArrayLike | bytes, max_shift: int = 4) -> Any:
    """Compare iris codes, allowing for a tilted eye.

    Parameters
    ----------
    first, second : bytes, a list of bytes, or array-like of shape (261,) or (n, 261)
        Codes from `iris_code`.
    max_shift : int, default 4
        How many blocks, of 4.1° each, one code may be turned either way.

    Returns
    -------
    float, or ndarray of shape ``first.shape[:-1] + second.shape[:-1]``
        For every pair, the mean difference in level at the best shift, divided by 3: 0 for equal
        codes, about 0.4 for unrelated ones, and at most 1.
    """
    if not is_integer(max_shift):
        raise TypeError(f"max_shift must be a whole number of blocks, not {max_shift!r}")
    if not 0 <= max_shift <= _COLUMNS // 2:
        raise ValueError(f"max_shift must be from 0 to {_COLUMNS // 2} blocks, not {max_shift}")
    a, b = _as_codes(first, "first"), _as_codes(second, "second")
    require_memory(8 * a.size * b.size / _CODE_BYTES**2, "the table of distances")
    few, many = _unary(a), _unary(b)
    table = np.empty((len(few), len(many)))
    rows = table
    if len(few) > len(many):  # the distance is symmetric, so turn the smaller set
        few, many, rows = many, few, table.T
    for row, code in zip(rows, few, strict=True):
        grid = code.reshape(_ROWS, _COLUMNS, 3)
        shifts = range(-int(max_shift), int(max_shift) + 1)
        turned = np.stack([np.roll(grid, shift, axis=1).ravel() for shift in shifts])
        row[:] = ExactIndex(turned, metric="sqeuclidean").search(many, 1)[0][:, 0] / code.size
    return table.reshape(a.shape[:-1] + b.shape[:-1])[()]


def _as_codes(codes: ArrayLike | bytes, name: str) -> Array:
    def unpacked(code: Any) -> Any:
        return np.frombuffer(code, np.uint8) if isinstance(code, bytes) else code

    given = list(map(unpacked, codes)) if isinstance(codes, (list, tuple)) else unpacked(codes)
    array = as_real(given, name)
    if array.ndim not in (1, 2) or array.shape[-1] != _CODE_BYTES:
        raise ValueError(
            f"{name} must be codes of {_CODE_BYTES} bytes from iris_code, "
            f"but has shape {array.shape}"
        )
    require_memory(20 * array.size, f"unpacking {name}", "Pass fewer codes at a time.")
    if array.dtype.kind not in "ui" or ((array < 0) | (array > 255)).any():
        raise ValueError(f"{name} must hold bytes, which are integers from 0 to 255")
    return array.astype(np.uint8, copy=False)


def _unary(codes: Array) -> Array:
    """Write levels as 000, 100, 110 and 111, whose squared distances are their differences."""
    levels = np.arange(256)[:, None] >> _BIT_OFFSETS & 3
    by_byte = (levels[..., None] > np.arange(3)).astype(np.uint8).reshape(256, 12)
    return np.take(by_byte, codes, axis=0).reshape(-1, 12 * _CODE_BYTES)
