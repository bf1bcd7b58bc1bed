"""Landmarks and their outlines. Those in 3-D are drawn as three flat views."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from pcacore import Alignment, ShapeModel, Superimposition
from pcacore._checks import check_count, is_real
from pcacore._shapes.checks import as_shapes, refuse_infinity
from pcacore._types import Array
from pcacore.plot._axes import BLUE, CROWD, GREY, RED, add_legend
from pcacore.plot._models import component_name
from pcacore.plot._mosaic import Mosaic

Outline: TypeAlias = Literal["open", "closed"] | Sequence[Sequence[int]] | Array | None

_VIEWS = {2: {"": [0, 1]}, 3: {"x–y": [0, 1], "x–z": [0, 2], "z–y": [2, 1]}}
# More outlines than this would be one blot, and slow to draw.
_MOST_OUTLINES = 500
_MODES_ACROSS = 4


def shapes(
    aligned: Alignment | Superimposition | ShapeModel | ArrayLike,
    *,
    outline: Outline = None,
    reference: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw shapes over one another, with their mean on top.

    Parameters
    ----------
    aligned : Alignment, Superimposition, ShapeModel, or array-like of shape (n, p, m) or (p, m)
        Landmarks in 2-D, or in 3-D, which gives three views. Missing ones (NaN) are left out.
    outline : "open", "closed" or array-like of shape (edges, 2), optional
        Join the landmarks in order, or join these pairs of them, counted from 0. With more than
        500 shapes, only the mean is outlined.
    reference : array-like of shape (p, m), optional
        A shape to draw in place of the mean, such as the one given to `procrustes`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    source = aligned.alignment_ if isinstance(aligned, ShapeModel) else aligned
    given = source.aligned if isinstance(source, (Alignment, Superimposition)) else source
    batch = _landmarks(given, "aligned")
    n, p, m = batch.shape
    top = _mean(batch) if reference is None else _landmarks(reference, "reference")
    if top.shape != (1, p, m):
        raise ValueError(f"reference must have shape {(p, m)}, not {np.shape(reference)}")  # type: ignore[arg-type]
    path, views = _path(outline, p), _VIEWS[m]

    middle, size = _frame([batch, top])
    corner = middle[0] - size[0] / 2, middle[1] - size[1] / 2
    inches = 5.5 if m == 2 else 3.6
    mosaic = Mosaic(ax, (1, len(views)), size, inches=inches, lines=2 * (m - 2), origin=corner)
    alone = n == 1 and reference is None
    alpha = float(np.clip(2.5 / math.sqrt(n), 0.1, 0.9))
    for column, (name, view) in enumerate(views.items()):
        shift = mosaic.centre(0, column) - middle[view]
        keys = []
        if not alone:
            joined = path if n <= _MOST_OUTLINES else None
            keys.append(_draw(mosaic.ax, batch[..., view] + shift, joined, BLUE, alpha))
        keys.append(_draw(mosaic.ax, top[..., view] + shift, path, rcParams["text.color"]))
        if name:
            mosaic.frame(0, column)
            mosaic.caption(0, column, name)
    if not alone:
        labels = [
            f"{n:,} shapes" if n > 1 else "shape",
            "mean" if reference is None else "reference",
        ]
        add_legend(mosaic.ax, keys, labels, "below")
    return mosaic.ax


def modes(
    model: ShapeModel,
    *,
    count: int = 3,
    sd: float = 2,
    outline: Outline = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a panel for each leading mode: the mean shape, moved both ways along it.

    Parameters
    ----------
    model : ShapeModel
        Fitted to landmarks in 2-D, or in 3-D, which gives three views of each mode.
    count : int, default 3
        The most modes to draw.
    sd : float, default 2
        How far to move, in standard deviations.
    outline : "open", "closed" or array-like of shape (edges, 2), optional
        Join the landmarks in order, or join these pairs of them, counted from 0. Without an
        outline, a line shows each landmark's path.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(model, ShapeModel):
        raise TypeError(f"model must be a fitted ShapeModel, not {type(model).__name__}")
    count = min(check_count(count, "count"), model.n_components_)
    if not is_real(sd) or not 0 < sd < math.inf:
        raise ValueError(f"sd must be a positive number, not {sd!r}")
    moved = [_landmarks(model.mode(i, [-sd, 0, sd]), "the model") for i in range(count)]
    _, p, m = moved[0].shape
    path, views = _path(outline, p), _VIEWS[m]

    middle, size = _frame(moved)
    down = math.ceil(count / _MODES_ACROSS)
    across = math.ceil(count / down)
    mosaic = Mosaic(ax, (down * len(views), across), size, inches=3.6, lines=m - 1)
    for i, triple in enumerate(moved):
        for j, (name, view) in enumerate(views.items()):
            panel = i // across * len(views) + j, i % across
            less, mean, more = (triple[..., view] + mosaic.centre(*panel) - middle[view])[:, None]
            if path is None:
                tracks = np.stack([less[0], more[0]], axis=1)
                mosaic.ax.add_collection(LineCollection(list(tracks), colors=GREY, linewidths=1))
            middle_key = _draw(mosaic.ax, mean, path, GREY)
            keys = [
                _draw(mosaic.ax, less, path, BLUE),
                middle_key,
                _draw(mosaic.ax, more, path, RED),
            ]
            mosaic.frame(*panel)
            mosaic.caption(*panel, f"{component_name(model, i)}  {name}".strip())
    add_legend(mosaic.ax, keys, [f"−{sd:g} sd", "mean", f"+{sd:g} sd"], "below")
    return mosaic.ax


def _landmarks(data: Any, name: str) -> Array:
    """Return (n, p, m) floats in which a landmark is either finite or wholly NaN."""
    array = as_shapes(data, name)
    if array.shape[-1] not in _VIEWS:
        raise ValueError(f"{name} must have landmarks in 2-D or 3-D, not {array.shape[-1]}-D")
    refuse_infinity(array, name)
    batch = array.astype(np.float64).reshape(-1, *array.shape[-2:])
    missing = np.isnan(batch).any(axis=2)
    if missing.all():
        raise ValueError(f"{name} has no landmark to draw: it is empty, or all are missing")
    batch[missing] = np.nan
    return batch


def _mean(batch: Array) -> Array:
    """Average each landmark over the shapes that have it."""
    with np.errstate(invalid="ignore"):
        mean: Array = np.nansum(batch, axis=0) / (~np.isnan(batch)).sum(axis=0)
    return mean[None]


def _frame(batches: list[Array]) -> tuple[Array, tuple[float, float]]:
    """Return the middle of the landmarks, and the size of a panel that holds any view of them."""
    low = np.min([np.nanmin(batch, axis=(0, 1)) for batch in batches], axis=0)
    high = np.max([np.nanmax(batch, axis=(0, 1)) for batch in batches], axis=0)
    spans = np.max([(high - low)[view] for view in _VIEWS[len(low)].values()], axis=0)
    width, height = spans + 0.08 * (spans.max() or 1)
    return (low + high) / 2, (max(width, height / 3), height)


def _path(outline: Any, p: int) -> Array | None:
    """Return the landmarks that the pen visits, where `p` lifts it."""
    if outline is None:
        return None
    if isinstance(outline, str) and outline in ("open", "closed"):
        return np.arange(p + (outline == "closed")) % p
    edges = np.asarray(outline, object)
    if edges.ndim != 2 or edges.shape[1] != 2:
        raise ValueError(f'outline must be "open", "closed" or pairs of landmarks, not {outline!r}')
    for index, edge in enumerate(edges):
        if max(check_count(end, f"each end of edge {index}", 0) for end in edge) >= p:
            raise ValueError(
                f"edge {index} of outline is {edge.tolist()}, but the landmarks are 0 to {p - 1}"
            )
    return np.column_stack([edges.astype(np.intp), np.full(len(edges), p)]).ravel()


def _draw(ax: Axes, batch: Array, path: Array | None, colour: str, alpha: float = 1) -> Artist:
    """Draw (n, p, 2) landmarks, boldly unless they are translucent. Return a key for a legend."""
    n, p, _ = batch.shape
    bold, crowd = alpha == 1, n * p > CROWD
    if path is not None:
        lifted = np.concatenate([batch, np.full((n, 1, 2), np.nan)], axis=1)
        lines = LineCollection(list(lifted[:, path]), colors=colour, alpha=alpha, rasterized=crowd)
        lines.set(linewidth=1.5 if bold else 0.7, zorder=2)
        ax.add_collection(lines)
    area = (20 if bold else 10) * min(1, 40 / p) ** 0.5 * (1 if path is None else 0.5)
    x, y = batch.reshape(-1, 2).T
    ax.scatter(x, y, area, color=colour, alpha=alpha, linewidths=0, rasterized=crowd, zorder=2)
    style: Literal["", "-"] = "" if path is None else "-"
    return Line2D([], [], color=colour, marker="o", markersize=4, linestyle=style)
