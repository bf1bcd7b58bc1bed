"""Components as images, and images rebuilt from them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import ArrayLike

from pcacore import ShapeModel
from pcacore._checks import check_count
from pcacore._types import Array
from pcacore.faces import Eigenfaces
from pcacore.image._stack import as_images
from pcacore.plot._axes import add_colour_bar, axes_for, label_chart, whole_ticks
from pcacore.plot._models import (
    component_name,
    core_of,
    face_features,
    is_ica,
    linear_part,
    ranked_part,
)
from pcacore.plot._mosaic import Mosaic, black_and_white, is_picture, shaded, visible
from pcacore.plot._text import as_text, write

_MOST_NAMES = 40
_MOST_COLUMNS = 400
_STAGES = 6


def components(
    model: Any,
    image_shape: Sequence[int] | None = None,
    *,
    count: int = 11,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean and the leading components as images, in which mid-grey is zero.

    Parameters
    ----------
    model : PCA, FastICA, Eigenfaces or a pcacore.sklearn estimator
        A fitted model. For FastICA, the columns of ``mixing_`` are drawn.
    image_shape : (h, w) or (h, w, 3), optional
        The shape of the images that were flattened into rows. Eigenfaces knows its own. Without
        one, the components are the rows of a heat map.
    count : int, default 11
        The most components to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    linear = linear_part(model)
    rows = (linear.mixing_.T if is_ica(linear) else linear.components_)[
        : check_count(count, "count")
    ]
    names = [component_name(linear, index) for index in range(len(rows))]
    if image_shape is None and isinstance(model, Eigenfaces):
        image_shape = model.mean_face_.shape
    if image_shape is None:
        return _heat_map(rows, names, getattr(model, "feature_names_in_", None), ax)

    shape = _checked_shape(image_shape, rows.shape[1])
    panels = []
    # A model that does not centre has no mean to show.
    if np.any(mean := getattr(linear, "mean_", 0)):
        picture = np.reshape(mean, shape)
        panels.append(("mean", shaded(picture, *black_and_white(picture))))
    for name, picture in zip(names, rows.reshape(-1, *shape), strict=True):
        reach = float(np.abs(visible(picture)).max())
        panels.append((name, shaded(picture, -reach, reach)))
    # About twice as wide as it is high, in rows of equal length.
    n_rows = max(1, math.floor(math.sqrt(len(panels) * shape[1] / shape[0] / 2)))
    columns = math.ceil(len(panels) / n_rows)
    mosaic = Mosaic(ax, (math.ceil(len(panels) / columns), columns), (shape[1], shape[0]))
    for index, (name, shades) in enumerate(panels):
        mosaic.picture(*divmod(index, columns), shades)
        mosaic.caption(*divmod(index, columns), name)
    return mosaic.ax


def _heat_map(rows: Array, names: list[str], features: Array | None, ax: Axes | None) -> Axes:
    ax, reach = axes_for(ax), float(np.abs(rows).max())
    box = -0.5, rows.shape[1] - 0.5, len(rows) - 0.5, -0.5
    image = ax.imshow(_pooled(rows), "RdBu_r", aspect="auto", origin="upper", extent=box)
    # Smoothing would blend one component into the next.
    image.set(clim=(-reach, reach), interpolation="nearest")
    add_colour_bar(ax, image)
    _name_ticks(ax.yaxis, names)
    if features is not None and len(features) <= _MOST_NAMES:
        _name_ticks(ax.xaxis, [as_text(name) for name in features])
        ax.tick_params("x", labelrotation=90)
    else:
        ax.xaxis.set_major_locator(whole_ticks())
    ax.grid(False)
    label_chart(ax, "feature", "")
    return ax


def _pooled(rows: Array) -> Array:
    """Keep the strongest loading in each run of features, or a lone one could miss every pixel."""
    starts = np.unique(np.arange(_MOST_COLUMNS) * rows.shape[1] // _MOST_COLUMNS)
    low, high = np.minimum.reduceat(rows, starts, 1), np.maximum.reduceat(rows, starts, 1)
    return np.where(high >= -low, high, low)


def _name_ticks(axis: Axis, names: list[str]) -> None:
    places = range(0, len(names), math.ceil(len(names) / _MOST_NAMES))
    axis.set_ticks(places)
    texts = axis.get_ticklabels()
    for text, place in zip(texts, places, strict=True):
        write(text, names[place])
    # Ticks get their words from the axis at every draw.
    axis.set_ticklabels([text.get_text() for text in texts])


def reconstructions(
    model: Any,
    images: ArrayLike,
    counts: Sequence[int] | None = None,
    *,
    image_shape: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a row for each image: rebuilt from more and more components, and then as given.

    Parameters
    ----------
    model : PCA, Eigenfaces or a pcacore.sklearn PCA
        A fitted model. Eigenfaces with a wavelet rebuilds the images' low bands.
    images : array-like of shape (n, h, w) or (n, h, w, 3), or one image
        Or flattened images, with `image_shape`.
    counts : sequence of int, optional
        The numbers of components, where 0 gives the mean. By default, up to six, from 1 to all.
    image_shape : (h, w) or (h, w, 3), optional
        The shape of an image, if they are flattened.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    linear = core_of(ranked_part(model))
    if isinstance(model, ShapeModel):
        raise TypeError("a ShapeModel rebuilds no images; draw it with modes or error_curve")
    kept, width = linear.components_.shape
    given = as_images(images)
    if image_shape is not None:
        shape = _checked_shape(image_shape, width)
        if given.shape[-1:] == (width,):
            given = given.reshape(-1, *shape)
    stack = _stack(face_features(model, given) if isinstance(model, Eigenfaces) else given, width)
    stages = _stages(counts, kept)
    scores = np.asarray(linear.transform(stack.reshape(len(stack), width)))

    mosaic = Mosaic(ax, (len(stack), len(stages) + 1), (stack.shape[2], stack.shape[1]))
    for row, original in enumerate(stack):
        rebuilt = linear.inverse_transform(scores[row] * (np.arange(kept) < stages[:, None]))
        limits = black_and_white(original)
        for column, picture in enumerate([*rebuilt.reshape(-1, *original.shape), original]):
            mosaic.picture(row, column, shaded(picture, *limits))
        for column, name in enumerate([*(f"m = {m}" for m in stages), "original"]):
            mosaic.caption(row, column, name)
    return mosaic.ax


def _stack(images: Array, width: int) -> Array:
    """Return images of `width` values each with a leading axis, whether or not they had one."""
    if images.size and is_picture(images.shape[1:]) and images[0].size == width:
        return images
    # A single row is a flattened image, not a picture one pixel high.
    if is_picture(images.shape) and images.size == width and len(images) > 1:
        return images[None]
    raise ValueError(
        f"images must be one or more grey or RGB images of {width} values each, as the model was "
        f"fitted to, but has shape {images.shape}. If they are flattened, pass image_shape."
    )


def _stages(counts: Any, kept: int) -> Array:
    if counts is None:
        spread = np.geomspace(1, kept, _STAGES).round().astype(int)
        return np.arange(1, kept + 1) if kept <= _STAGES else np.unique(spread)
    given = counts if np.iterable(counts) else [counts]
    stages = np.array([check_count(count, "each of counts", 0) for count in given])
    if not len(stages) or stages.max() > kept:
        raise ValueError(f"counts must be numbers of components from 0 to {kept}, not {counts!r}")
    return stages


def _checked_shape(image_shape: Any, width: int) -> tuple[int, ...]:
    sides = image_shape if np.iterable(image_shape) else [image_shape]
    shape = tuple(check_count(side, "each side of image_shape") for side in sides)
    if not is_picture(shape):
        raise ValueError(f"image_shape must be (h, w) or (h, w, 3), not {image_shape!r}")
    if math.prod(shape) != width:
        raise ValueError(
            f"image_shape {shape} has {math.prod(shape)} values, but the model has {width} features"
        )
    return shape
