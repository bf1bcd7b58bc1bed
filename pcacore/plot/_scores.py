"""Samples in the plane of two components, by group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from pcacore._checks import as_real, check_count, check_two_axes, refuse_non_finite
from pcacore._types import Array
from pcacore.plot._axes import COLOURS, CROWD, GREY, add_legend, axes_for, label_chart, whole_ticks
from pcacore.plot._groups import MISSING, as_column, encode
from pcacore.plot._models import component_name, linear_part
from pcacore.plot._text import as_text

_MARKERS = "o^sDv"
_STYLES = len(COLOURS) * len(_MARKERS)
# A crowd's groups are drawn in turns, so that the last does not bury the others.
_TURNS = 12


def scores(
    scores: ArrayLike,
    groups: Any = None,
    *,
    components: int | Sequence[int] = (0, 1),
    model: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every sample as a point, in the colour and marker of its group.

    Parameters
    ----------
    scores : array-like of shape (n, k) or (n,)
        What a model's ``transform`` gives.
    groups : array-like of shape (n,), optional
        Labels of any kind. Missing ones (None, NaN, NA) are grey. Up to 50 groups get a style
        each and a legend; past that, styles repeat and the legend only counts them.
    components : pair of int, or int, default (0, 1)
        The columns to draw, counted from 0. A single one is drawn against the row number, and
        so are scores that have only one.
    model : fitted model, optional
        The model that gave the scores, for the shares of variance in the axis labels.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    array = as_real(scores, "scores")
    array = array[:, None] if array.ndim == 1 else array
    check_two_axes(array.shape, "scores")
    if not array.size:
        raise ValueError(f"scores is empty: its shape is {array.shape}")
    n, columns = len(array), _columns(components, array.shape[1])
    points = array[:, columns].astype(np.float64)
    refuse_non_finite(points, "scores", lambda at: f"row {at[0]}, column {columns[at[1]]}")
    linear = None if model is None else linear_part(model)
    if linear is not None and array.shape[1] > (kept := len(linear.components_)):
        raise ValueError(f"scores has {array.shape[1]} columns, but the model has only {kept}")
    names, codes = (
        ([], np.zeros(n, int)) if groups is None else encode(as_column(groups, n, "groups"))
    )

    ax = axes_for(ax, None if groups is None else (7.6, 4.8))
    labels = [component_name(linear, column) for column in columns]
    if len(columns) == 1:
        points, labels = np.column_stack([points, np.arange(n)]), [*labels, "row"]
        ax.yaxis.set_major_locator(whole_ticks())
    _scatter(ax, points, np.where(codes == MISSING, MISSING, codes % _STYLES))
    ax.grid(True, alpha=0.2)
    ax.set_axisbelow(True)
    label_chart(ax, *labels)
    if groups is not None:
        _legend(ax, names, missing=bool((codes == MISSING).any()))
    return ax


def _columns(components: Any, width: int) -> list[int]:
    given = components if np.iterable(components) else [components]
    columns = [check_count(column, "each of components", 0) for column in given]
    if width == 1 and columns == [0, 1]:
        return [0]
    if len(columns) not in (1, 2) or max(columns) >= width:
        raise ValueError(
            f"components must be one or two columns of scores, from 0 to {width - 1}, "
            f"not {components!r}"
        )
    return columns


def _look(style: int) -> dict[str, Any]:
    if style == MISSING:
        return {"color": GREY, "marker": "X"}
    return {"color": COLOURS[style % len(COLOURS)], "marker": _MARKERS[style // len(COLOURS)]}


def _scatter(ax: Axes, points: Array, styles: Array) -> None:
    """Draw a style at a time: Matplotlib stamps identical markers many times faster."""
    n, used = len(points), np.unique(styles).tolist()
    crowd = n > CROWD
    turns = _TURNS if crowd and len(used) > 1 else 1
    area = float(np.clip(600 / np.sqrt(n), 1.5, 36))
    members = [points[styles == style] for style in used]
    for turn in range(turns):
        for style, own in zip(used, members, strict=True):
            x, y = own[turn::turns].T
            alpha = 0.4 if crowd else 0.85
            ax.scatter(x, y, area, linewidths=0, alpha=alpha, rasterized=crowd, **_look(style))


def _legend(ax: Axes, names: list[Any], missing: bool) -> None:
    listed = len(names) <= _STYLES
    entries = {style: as_text(name) for style, name in enumerate(names)} if listed else {}
    if missing:
        entries[MISSING] = "(missing)"
    handles = [Line2D([], [], linestyle="", markeredgewidth=0, **_look(s)) for s in entries]
    labels = list(entries.values())
    if not listed:
        handles, labels = (
            [Line2D([], [], linestyle=""), *handles],
            [f"{len(names):,} groups", *labels],
        )
    add_legend(ax, handles, labels, "beside")
