"""The Axes to draw on, and the look that all the pictures share."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator

from pcacore.plot._text import write

BLUE, ORANGE, GREEN, RED, GREY = "#2b6cb0", "#e8850c", "#2f9e55", "#d1342f", "#a0a0a0"
# Grey is left out: it stands for missing labels.
COLOURS = BLUE, ORANGE, GREEN, RED, "#8e5fbf", "#8c564b", "#e377c2", "#17becf", "#b5b520", "#263859"
# More points than this go into PDF and SVG files as an image, and are drawn as dots.
CROWD = 5000

_LEGEND_ROWS = 20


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


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], place: str) -> Legend:
    """Add a legend at one of Matplotlib's places, or "beside" or "below" the Axes."""
    columns = -(-len(labels) // _LEGEND_ROWS)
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
        write(text, label)
    return legend  # type: ignore[no-any-return]
