"""Signed integers to few bytes, and back."""

import sys
import zlib

import numpy as np

from pcacore._types import Array


def pack_integers(values: Array) -> bytes:
    """Return the number of bytes that the largest value needs, then the deflated byte planes."""
    # Folding 0, -1, 1, -2 ... onto 0, 1, 2, 3 ... leaves the high planes almost empty.
    folded = ((values << 1) ^ (values >> 63)).astype("<u8")
    width = max(1, -(-int(folded.max()).bit_length() // 8))
    planes = folded.view(np.uint8).reshape(-1, 8).T[:width]
    # Quantised values repeat only in runs, and a search for other matches makes them larger.
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    return bytes([width]) + deflater.compress(planes.tobytes()) + deflater.flush()


def unpack_integers(data: bytes, count: int) -> Array:
    """Return the `count` values of `pack_integers`, never inflating more than they need."""
    width = data[0] if data else 0
    try:
        planes = zlib.decompressobj().decompress(data[1:], min(width * count + 1, sys.maxsize))
    except zlib.error as error:
        raise ValueError(f"the data is damaged: {error}") from None
    if not 1 <= width <= 8 or len(planes) != width * count:
        raise ValueError(f"the data is damaged: it does not hold {count} values")
    digits = np.zeros((count, 8), np.uint8)
    digits[:, :width] = np.frombuffer(planes, np.uint8).reshape(width, count).T
    folded = digits.view("<u8")[:, 0]
    values: Array = (folded >> 1).astype(np.int64) ^ -(folded & 1).astype(np.int64)
    return values
