"""Samples in the plane of two components, by group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pcacore._checks import as_real, check_count, check_two_axes, refuse_non_finite
from pcacore._types import Array
from pcacore.plot._axes import (
    CROWD,
    axes_for,
    label_chart,
    whole_ticks,
)
from pcacore.plot._key import Key
from pcacore.plot._models import component_name, linear_part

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
        each and a legend; past that, styles repeat and the legend only counts them. More than
        10 numbers, not all whole, are taken as a measurement and get a colour bar.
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
    key = Key(groups, n)

    ax = axes_for(ax, (6.2 + key.inches(), 4.8))
    labels = [component_name(linear, column) for column in columns]
    if len(columns) == 1:
        points, labels = np.column_stack([points, np.arange(n)]), [*labels, "row"]
        ax.yaxis.set_major_locator(whole_ticks())
    _scatter(ax, points, key)
    ax.grid(True, alpha=0.2)
    ax.set_axisbelow(True)
    label_chart(ax, *labels)
    key.draw(ax)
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


def _scatter(ax: Axes, points: Array, key: Key) -> None:
    """Draw a style at a time: Matplotlib stamps identical markers many times faster."""
    n, used = len(points), np.unique(key.styles).tolist()
    crowd = n > CROWD
    turns = _TURNS if crowd and len(used) > 1 else 1
    area = float(np.clip(600 / np.sqrt(n), 1.5, 36))
    members = [points[key.styles == style] for style in used]
    for turn in range(turns):
        for style, own in zip(used, members, strict=True):
            x, y = own[turn::turns].T
            alpha = 0.4 if crowd else 0.85
            ax.scatter(x, y, area, linewidths=0, alpha=alpha, rasterized=crowd, **key.look(style))
