"""Probe images beside what they were matched to."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pcacore._checks import as_real, refuse_non_finite
from pcacore._types import Array
from pcacore.image._stack import as_images
from pcacore.plot._axes import GREY, RED
from pcacore.plot._groups import is_missing
from pcacore.plot._mosaic import Mosaic, black_and_white, is_picture, shaded
from pcacore.plot._text import as_text

# Between one probe's panels and the next's, in panels.
_SPACE = 0.3


def matches(
    probes: ArrayLike,
    matches: Any,
    *,
    probe_labels: Any = None,
    match_labels: Any = None,
    distances: ArrayLike | None = None,
    correct: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each probe image with its match, or its k matches, to its right.

    Parameters
    ----------
    probes : array-like of shape (n, h, w) or (n, h, w, 3), or one image
    matches : array-like of shape (n, h, w) or (n, k, h, w), or the same in RGB
        Such as ``gallery[indices]``. In a list, None stands for a probe that has no match.
    probe_labels : array-like of shape (n,), optional
    match_labels : array-like of shape (n,) or (n, k), optional
        Captions, in place of "probe" and "match".
    distances : array-like of shape (n,) or (n, k), optional
        Written under the matches' labels.
    correct : array-like of bool, of shape (n,) or (n, k), optional
        Where it is false, the match's caption is red and marked ✗.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    stack, single = _pictures(probes, "probes")
    found = [matches] if single and np.ndim(matches) < 4 else matches
    n = len(stack)
    if not np.iterable(found) or len(found := list(found)) != n:
        raise ValueError(f"matches must hold an image, or k images, for each of the {n} probes")
    rows: list[Any] = [
        [] if one is None else _pictures(one, f"matches[{i}]")[0] for i, one in enumerate(found)
    ]
    k = max(1, *map(len, rows))
    titles = _table(probe_labels, "probe_labels", (n, 1), "probe")
    names = _table(match_labels, "match_labels", (n, k), "match")
    numbers = None if distances is None else as_real(distances, "distances")
    gaps = _table(numbers, "distances", (n, k), None)
    right = _table(correct, "correct", (n, k), True)

    height, width = stack.shape[1:3]
    span = k + 1 + _SPACE
    across = min(n, max(1, round(math.sqrt(2 * n * height / width / span))))
    down = math.ceil(n / across)
    across = math.ceil(n / down)
    lines = 1 if distances is None else 2
    mosaic = Mosaic(ax, (down, across * span - _SPACE), (width, height), inches=1.4, lines=lines)
    for i, (probe, own) in enumerate(zip(stack, rows, strict=True)):
        row, first = i // across, i % across * span
        for j, picture in enumerate([probe, *own]):
            mosaic.picture(row, first + j, shaded(picture, *black_and_white(picture)))
        mosaic.caption(row, first, _caption(titles[i, 0]), fontweight="bold")
        for j in range(len(own)):
            words = _caption(names[i, j], gaps[i, j])
            if right[i, j]:
                mosaic.caption(row, first + 1 + j, words)
            else:
                mosaic.caption(row, first + 1 + j, f"✗ {words}", color=RED)
        if not len(own):
            mosaic.caption(row, first + 1, "no match", color=GREY)
    return mosaic.ax


def _pictures(images: Any, name: str) -> tuple[Array, bool]:
    """Return finite pictures as a stack, and whether just one was given."""
    array = as_images(images, name)
    single = is_picture(array.shape)
    if not single and not (array.size and is_picture(array.shape[1:])):
        raise ValueError(
            f"{name} must be a grey or RGB image, or a stack of them, not of shape {array.shape}"
        )
    refuse_non_finite(array, name)
    return (array[None] if single else array), single


def _table(values: Any, name: str, shape: tuple[int, int], default: Any) -> Array:
    """Return a value for each of the (probes, panels), with either axis left out if it is 1."""
    if values is None:
        return np.full(shape, default, object)
    array = np.asarray(values, object)
    if array.squeeze().shape != tuple(side for side in shape if side != 1):
        wanted = shape[:1] if shape[1] == 1 else shape
        raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
    return array.reshape(shape)


def _caption(label: Any, distance: float | None = None) -> str:
    words = "(missing)" if is_missing(label) else as_text(label)
    return words if distance is None else f"{words}\nd = {distance:.4g}"
