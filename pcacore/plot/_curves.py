"""Variance and error against the number of components."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pcacore.plot._axes import BLUE, COLOURS, ORANGE, add_legend, axes_for, label_chart, whole_ticks
from pcacore.plot._models import errors_of, ranked_part
from pcacore.plot._text import as_text

# Past this many, separate bars and markers would run together.
_MOST_MARKS = 60


def scree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and their running total.

    Parameters
    ----------
    model : PCA, Eigenfaces, ShapeModel, ColorKLT or a pcacore.sklearn PCA
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    shares = np.asarray(ranked_part(model).explained_variance_ratio_, np.float64)
    numbers = np.arange(1, len(shares) + 1)
    ax = axes_for(ax)
    each: Artist
    if len(shares) <= _MOST_MARKS:
        each = ax.bar(numbers, shares, color=BLUE)[0]
    else:
        each = ax.stairs(shares, np.arange(len(shares) + 1) + 0.5, fill=True, color=BLUE)
    total = _curve(ax, numbers, shares.cumsum(), ORANGE)
    margin = 0.6 + 0.01 * len(shares)
    ax.set(xlim=(1 - margin, len(shares) + margin), ylim=(0, 1.03))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label_chart(ax, "component", "share of variance")
    add_legend(ax, [total, each], ["running total", "each component"], "best")
    return ax


def error_curve(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the mean squared error of reconstruction against the number of components.

    Parameters
    ----------
    model : PCA, Eigenfaces, ShapeModel or a pcacore.sklearn PCA
        A fitted model.
    X : array-like or dict
        Rows, a stack of images, or shapes, as suits the model. A dict of them, such as
        ``{"train": a, "test": b}``, gives a curve for each and a legend.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    named = isinstance(X, Mapping) and not hasattr(X, "shape")  # a DOK matrix is a dict too
    curves = [errors_of(model, data) for data in (X.values() if named else [X])]
    if not curves:
        raise ValueError("X is an empty dict, so there is no curve to draw")
    ax = axes_for(ax)
    lines = [
        _curve(ax, np.arange(len(curve)), curve, COLOURS[len(ax.lines) % len(COLOURS)])
        for curve in curves
    ]
    # Unlike a fixed limit, this lets later curves and a log scale rescale the axis.
    ax.update_datalim([(0, 0)])
    ax.lines[-1].sticky_edges.y.append(0)
    ax.autoscale_view()
    label_chart(ax, "components kept", "mean squared error")
    if named:
        add_legend(ax, lines, [as_text(name) for name in X], "upper right")
    return ax


def _curve(ax: Axes, x: Any, y: Any, colour: str) -> Artist:
    marker = "o" if len(x) <= _MOST_MARKS else ""
    (line,) = ax.plot(x, y, color=colour, marker=marker, markersize=3.5)
    ax.xaxis.set_major_locator(whole_ticks())
    ax.grid(True, axis="y", alpha=0.3)
    ax.set_axisbelow(True)
    return line
