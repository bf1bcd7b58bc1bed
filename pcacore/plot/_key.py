"""A colour and marker for each sample, and the legend or colour bar that explains them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from pcacore.plot._axes import COLOURS, GREY, add_colour_bar, add_legend, legend_inches
from pcacore.plot._groups import MISSING, as_column, encode
from pcacore.plot._text import as_text

_MARKERS = "o^sDv"
_STYLES = len(COLOURS) * len(_MARKERS)
_NO_MARK = -2


class Key:
    """Gives each of `count` samples one of a few `styles`, however many groups there are."""

    def __init__(self, groups: Any, count: int) -> None:
        self.styles = np.zeros(count, np.intp)
        self._entries: dict[int, str] = {}
        self._scale: ScalarMappable | None = None
        if groups is None:
            return
        names, codes = encode(as_column(groups, count, "groups"))
        if _is_measurement(names):
            span = Normalize(names[0], names[-1])
            self._scale = ScalarMappable(span, "viridis")
            by_name = np.rint(np.asarray(span(np.array(names, float))) * (_STYLES - 1))
        else:
            by_name = np.arange(len(names)) % _STYLES
            self._entries = (
                dict(enumerate(map(as_text, names)))
                if len(names) <= _STYLES
                else {_NO_MARK: f"{len(names):,} groups"}
            )
        # A code of MISSING picks the last entry.
        self.styles = np.append(by_name, MISSING).astype(np.intp)[codes]
        if (codes == MISSING).any():
            self._entries[MISSING] = "(missing)"

    def look(self, style: int) -> dict[str, Any]:
        if style < 0:
            return {"color": GREY, "marker": "X" if style == MISSING else ""}
        if self._scale is not None:
            return {"color": self._scale.cmap(style / (_STYLES - 1)), "marker": "o"}
        return {"color": COLOURS[style % len(COLOURS)], "marker": _MARKERS[style // len(COLOURS)]}

    def inches(self) -> float:
        """Estimate the width that `draw` takes beside the Axes."""
        if self._scale is not None:
            return 1
        return legend_inches(list(self._entries.values())) if self._entries else 0

    def draw(self, ax: Axes) -> None:
        if self._scale is not None:
            add_colour_bar(ax, self._scale)
        if self._entries:
            marks = [Line2D([], [], ls="", mew=0, **self.look(style)) for style in self._entries]
            place = "beside" if self._scale is None else "upper right"
            add_legend(ax, marks, list(self._entries.values()), place)


def _is_measurement(names: list[Any]) -> bool:
    if len(names) <= len(COLOURS):
        return False
    if not all(isinstance(name, (int, float, np.floating)) for name in names):
        return False
    values = np.array(names, float)
    return bool(np.isfinite(values).all() and (values % 1).any())
