"""The Axes to draw on, and the look that all the pictures share."""

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator

from pcacore.plot._text import LONGEST_LINE, write

BLUE, ORANGE, GREEN, RED, GREY = "#2b6cb0", "#e8850c", "#2f9e55", "#d1342f", "#a0a0a0"
# Grey is left out: it stands for missing labels.
COLOURS = BLUE, ORANGE, GREEN, RED, "#8e5fbf", "#8c564b", "#e377c2", "#17becf", "#b5b520", "#263859"
# More points than this go into PDF and SVG files as an image, and are drawn as dots.
CROWD = 5000

_LEGEND_ROWS = 20
_LEGEND_CHARACTERS = 60


def axes_for(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or the Axes of a new figure. Call it last, so that bad input leaves none."""
    if ax is None:
        # Only a new figure needs pyplot, and with it a backend.
        from matplotlib import pyplot

        return pyplot.figure(figsize=inches, layout="constrained").add_subplot()
    if not isinstance(ax, Axes) or ax.name != "rectilinear":
        raise TypeError(f"ax must be one ordinary 2-D Matplotlib Axes, not {type(ax).__name__}")
    return ax


def label_chart(ax: Axes, x: str, y: str) -> None:
    write(ax.set_xlabel(""), x)
    write(ax.set_ylabel(""), y)
    ax.spines[["top", "right"]].set_visible(False)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def _legend_layout(count: int) -> tuple[int, int]:
    """Return a legend's columns, and how long their labels may be and leave room for the chart."""
    columns = math.ceil(count / _LEGEND_ROWS)
    return columns, min(LONGEST_LINE, _LEGEND_CHARACTERS // columns)


def legend_inches(labels: Sequence[str]) -> float:
    """Estimate the width of a legend beside the Axes."""
    columns, longest = _legend_layout(len(labels))
    return columns * (0.45 + 0.07 * min(longest, max(map(len, labels))))


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], place: str) -> None:
    """Add a legend at one of Matplotlib's places, or "beside" or "below" the Axes."""
    columns, longest = _legend_layout(len(labels))
    loc, anchor, columns = {
        "beside": ("upper left", (1, 1), columns),
        "below": ("upper center", (0.5, 0), len(labels)),
    }.get(place, (place, None, columns))
    # The labels are filled in afterwards, since some versions drop those that start with "_".
    legend = ax.legend(
        handles,
        [""] * len(labels),
        loc=loc,  # type: ignore[call-overload]
        bbox_to_anchor=anchor,
        ncols=columns,
        frameon=False,
        fontsize="small",
        handletextpad=0.4,
        columnspacing=1,
        labelspacing=0.3,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        write(text, label, longest)


def add_colour_bar(ax: Axes, scale: ScalarMappable) -> None:
    # An inset belongs to `ax`, so the figure's other Axes stay where they are.
    ax.figure.colorbar(scale, cax=ax.inset_axes((1.03, 0, 0.03, 1)))
