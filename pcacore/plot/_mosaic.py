"""Many captioned panels on one Axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from pcacore._types import Array
from pcacore.plot._axes import GREY, axes_for
from pcacore.plot._text import write

_MOST_PANELS = 1000
_LARGEST_INCHES = 16
_CAPTION_POINTS = 10
_LINE_INCHES = 0.2


class Caption(Text):
    """Text that shrinks to fit its room, in data units, however small the Axes turns out."""

    room: tuple[float, float]

    def draw(self, renderer: RendererBase) -> None:
        corners = self.get_transform().transform([(0, 0), self.room])
        self.set_fontsize(_CAPTION_POINTS)
        needed = np.maximum(self.get_window_extent(renderer).size, 1)
        # Hinted glyphs do not shrink in exact proportion, so leave a margin.
        share = min(1, *(0.9 * np.abs(corners[1] - corners[0]) / needed))
        self.set_fontsize(max(1, _CAPTION_POINTS * share))
        super().draw(renderer)


class Mosaic:
    """A grid of panels of one `size`. The first has its lower left corner at `origin`.

    On a new figure, a panel's longer side is `inches` long, or less if there are many. Each has
    room above it for `lines` lines of caption.
    """

    def __init__(
        self,
        ax: Axes | None,
        grid: tuple[int, float],
        size: tuple[float, float],
        *,
        inches: float = 1.6,
        lines: int = 1,
        origin: tuple[float, float] = (0, 0),
    ) -> None:
        rows, columns = grid
        if rows * columns > _MOST_PANELS:
            raise ValueError(
                f"this picture would have more than {_MOST_PANELS} panels; draw a part at a time"
            )
        unit = max(size) / inches
        gap = 0.08 * unit
        self._size, self._origin = np.array(size), np.array(origin)
        self._strip = lines * _LINE_INCHES * unit
        self._step = np.array([size[0] + gap, -(size[1] + self._strip + gap)])
        extent = np.abs(self._step) * (columns, rows)
        width, height = extent / max(unit, extent.max() / _LARGEST_INCHES) + 0.2
        self.ax = axes_for(ax, (max(width, 3), max(height, 1.5)))
        left, top = origin[0] - gap / 2, origin[1] + size[1] + self._strip + gap / 2
        self.ax.set(xlim=(left, left + extent[0]), ylim=(top - extent[1], top), aspect="equal")
        self.ax.set_axis_off()

    def centre(self, row: int, column: float) -> Array:
        centre: Array = self._origin + self._size / 2 + self._step * (column, row)
        return centre

    def caption(self, row: int, column: float, words: str, **style: Any) -> None:
        if not words:
            return
        x, y = self.centre(row, column)
        y += (self._size[1] + self._strip) / 2
        text = Caption(x, y, ha="center", va="center", in_layout=False, **style)
        text.room = self._size[0], self._strip
        write(text, words)
        self.ax.add_artist(text)

    def frame(self, row: int, column: float) -> None:
        x, y = self.centre(row, column) - self._size / 2
        self.ax.add_patch(Rectangle((x, y), *self._size, fill=False, color=GREY, alpha=0.35))

    def picture(self, row: int, column: float, shades: Array) -> None:
        """Draw grey or RGB values in 0-1, as large as fits in the panel."""
        sides = np.array(shades.shape[1::-1])
        half = sides * (self._size / sides).min() / 2
        (left, low), (right, high) = self.centre(row, column) + np.array([-half, half])
        box = left, right, low, high
        self.ax.imshow(shades, "gray", vmin=0, vmax=1, extent=box, origin="upper", aspect="equal")


def is_picture(shape: tuple[int, ...]) -> bool:
    return (len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))) and 0 not in shape


def visible(picture: Array) -> Array:
    """Return a picture as (h, w) or (h, w, 3), without its alpha channel."""
    if picture.ndim == 2:
        return picture
    return picture[..., 0] if picture.shape[2] == 1 else picture[..., :3]


def black_and_white(picture: Array) -> tuple[float, float]:
    """Bytes are shown as they are. Other types have no agreed range, so they are stretched."""
    if picture.dtype == np.uint8:
        return 0, 255
    shown = visible(picture)
    low, high = float(shown.min()), float(shown.max())
    # Moving black away from zero would change the hues.
    return (low if shown.ndim == 2 else min(low, 0)), high


def shaded(picture: Array, black: float, white: float) -> Array:
    """Bring a picture into 0-1."""
    values = visible(picture).astype(np.float64)
    shades = (values - black) / (white - black) if white > black else np.full_like(values, 0.5)
    return shades.clip(0, 1).astype(np.float32)
