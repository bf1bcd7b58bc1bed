"""A face as blocks of Gabor responses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pcacore._types import Array
from pcacore.image._gabor import GaborBank, Response

# Responses below this share of a face's mean are noise, which a logarithm would magnify.
_LOG_FLOOR = 0.05


def _tiles(array: Array, blocks: tuple[int, int]) -> Iterator[Array]:
    """Cut the last two axes into near-equal parts, and yield views of them row by row."""
    for band in np.array_split(array, blocks[0], axis=-2):
        yield from np.array_split(band, blocks[1], axis=-1)


@dataclass(frozen=True)
class LocalGabor:
    """What turns images into features. It learns nothing from them."""

    bank: GaborBank
    response: Response
    power: float
    cell: tuple[int, int]
    blocks: tuple[int, int]
    cut_first: bool
    log: bool

    def count_features(self, shape: tuple[int, int]) -> int:
        """Count an image's features, leaving out the partial cells that `cut_first` may add."""
        maps = self.bank.n_channels * (2 if self.response == "rectified" else 1)
        return maps * -(-shape[0] // self.cell[0]) * -(-shape[1] // self.cell[1])

    def count_by_block(self, shape: tuple[int, int]) -> list[int]:
        """Count the columns of each matrix that `describe` yields for images of this shape."""
        if self.cut_first:
            tiles = _tiles(np.broadcast_to(False, shape), self.blocks)
            return [self.count_features((len(tile), tile.shape[1])) for tile in tiles]
        cells = -(-shape[0] // self.cell[0]), -(-shape[1] // self.cell[1])
        maps = self.count_features(self.cell)
        return [maps * tile.size for tile in _tiles(np.broadcast_to(False, cells), self.blocks)]

    def describe(self, stack: Array) -> Iterator[Array]:
        """Yield a float32 matrix for each block, with a row for each image."""
        parts: Iterator[Array]
        if self.cut_first:
            parts = map(self._maps, _tiles(stack, self.blocks))
        else:
            parts = _tiles(self._maps(stack), self.blocks)
        return (part.reshape(len(part), -1) for part in parts)

    def _maps(self, stack: Array) -> Array:
        # With an axis of one colour, blocks 3 or 4 pixels wide are not taken for a colour image.
        maps = self.bank.transform(
            stack[:, None],
            response=self.response,
            pool=self.cell,
            power=self.power,
            channel_axis=1,
            dtype=np.float32,
        )[:, 0]
        if self.log:
            # Light multiplies responses. Their logarithms only shift, along the few axes that
            # whitening then plays down.
            level = maps.mean(axis=(1, 2, 3), keepdims=True, dtype=np.float64)
            maps /= np.where(level > 0, level, 1).astype(np.float32)
            maps += _LOG_FLOOR
            np.log(maps, out=maps)
        return maps
