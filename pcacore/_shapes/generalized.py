"""Generalized Procrustes analysis: shapes onto their own mean."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore import _kernels
from pcacore._checks import result_type
from pcacore._errors import ConvergenceError
from pcacore._linalg.basis import random_rows
from pcacore._shapes.checks import as_landmark_weights, as_shapes
from pcacore._shapes.fitting import Fits, Rules, averaging, fit_all
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# How far the mean may be from its limit, as a share of its largest coordinate, by item size.
_TOLERANCE = {8: 1e-12, 4: 1e-9}
_ROUNDING = 1e-13
_MOST_ITERATIONS = 20000
# A specimen is suspect if mirroring would leave less than this share of its distance.
_MIRRORED_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Alignment:
    """The result of `generalized_procrustes`.

    Attributes
    ----------
    aligned : ndarray of shape (n, p, m)
        The shapes, centred, turned onto the mean and, if scaled, of unit centroid size.
    mean : ndarray of shape (p, m)
        Their mean, lying along its principal axes.
    distance : ndarray of shape (n,)
        Each aligned shape's distance from the mean.
    centroid_size : ndarray of shape (n,)
        Each input's root sum of squares about its centroid, over the landmarks that it has.
    n_iter : int
        How many times the mean was worked out.
    """

    aligned: Array
    mean: Array
    distance: Array
    centroid_size: Array
    n_iter: int


def generalized_procrustes(
    shapes: ArrayLike,
    *,
    scale: bool = True,
    reflect: bool = False,
    weights: ArrayLike | None = None,
) -> Alignment:
    """Align shapes to their own mean. The result does not depend on their order or their poses.

    Parameters
    ----------
    shapes : array-like of shape (n, p, m)
        A landmark with a NaN is left out of that specimen's fit, and stays NaN. The rest of the
        specimen takes the position and size of the same part of the mean.
    scale : bool, default True
        Whether to bring every shape to unit centroid size.
    reflect : bool, default False
        Whether a shape may be mirrored. If not, one that looks mirrored gets a warning.
    weights : array-like of shape (p,), optional
        How much each landmark counts, in centroids, sizes and distances.

    Returns
    -------
    Alignment
        In float32 if `shapes` is float32 or float16, and otherwise in float64.

    Raises
    ------
    ConvergenceError
        If the mean does not settle.
    """
    array = as_shapes(shapes, single=False)
    rules = Rules(as_landmark_weights(weights, array.shape[1]), bool(scale), bool(reflect))
    return align(array, rules, result_type(array))


def align(shapes: Array, rules: Rules, dtype: np.dtype[Any], complete: bool = False) -> Alignment:
    if not len(shapes):
        raise ValueError("shapes has no specimens")
    mean, n_iter = _settled_mean(shapes, rules, complete, _TOLERANCE[dtype.itemsize])
    squares, thickness = _kernels.shapes.pose(mean, rules.weights, rules.reflect)
    fits = fit_all(shapes, mean[None], rules.sized(squares), dtype)
    if not rules.reflect:
        warn_of_mirror_images(_mirror_images_in_sample(fits, thickness, rules.weights))
    distance, size = fits.figures[1].astype(dtype), fits.figures[2].astype(dtype)
    return Alignment(fits.aligned, mean.astype(dtype, copy=False), distance, size, n_iter)


@lru_cache(maxsize=1)
def _first_mean(p: int, m: int) -> Doubles:
    """Fitting to a fixed, arbitrary figure favours no specimen and no pose."""
    return random_rows(p, m, 0)


def _settled_mean(
    shapes: Array, rules: Rules, complete: bool, tolerance: float
) -> tuple[Doubles, int]:
    average, mean, move = averaging(shapes, rules, complete), _first_mean(*shapes.shape[1:]), 1.0
    for iteration in range(1, _MOST_ITERATIONS + 1):
        previous, mean = mean, average(mean)
        last_move, move = move, _kernels.shapes.relative_move(mean, previous)
        # Moves shrink geometrically, so the last two tell how far the mean has still to go.
        if move <= _ROUNDING or (iteration > 2 and move**2 <= tolerance * (last_move - move)):
            return mean, iteration
    raise ConvergenceError(
        f"the mean shape did not settle in {_MOST_ITERATIONS} iterations: the specimens have "
        "too little in common. Check that their landmarks are in the same order."
    )


def mirror_images(figures: Doubles) -> Array:
    """Tell from the figures of fits which shapes would fit far better if mirrored."""
    if not np.count_nonzero(figures[3]):
        return np.zeros(figures.shape[1], bool)
    scales, distances, sizes, gains = figures
    suspect: Array = gains > (1 - _MIRRORED_SHARE**2) * distances**2 + 1e-10 * (scales * sizes) ** 2
    return suspect


def _mirror_images_in_sample(fits: Fits, thickness: float, weights: Doubles) -> Array:
    """Many mirror images flatten the mean until it has no hand. A specimen then stands in.

    `thickness` is the mean's sum of squares along its shortest axis.
    """
    distances = fits.figures[1]
    if thickness < distances.dot(distances) / len(distances):
        absent = np.isnan(fits.aligned[:, :, 0]).sum(axis=1)
        reference = fits.aligned[np.lexsort((distances, absent))[0]]
        rules = Rules(weights, scale=True, reflect=False, size_ratio=1.0)
        with suppress(ValueError):  # some specimen shares too few landmarks with that one
            figures = fit_all(fits.aligned, reference[None], rules, reference.dtype).figures
            suspect, gains = mirror_images(figures), figures[3]
            # Noise gives a flat shape either hand, so mirroring must explain most of the scatter.
            if suspect.any() and gains.sum() > (1 - _MIRRORED_SHARE**2) * (figures[1] ** 2).sum():
                return suspect if 2 * suspect.sum() <= len(suspect) else gains == 0
    return mirror_images(fits.figures)


def warn_of_mirror_images(suspect: Array) -> None:
    if np.count_nonzero(suspect):
        names = [f"specimen {index}" for index in np.flatnonzero(suspect)[:10]]
        more = f" and {suspect.sum() - 10} more" if suspect.sum() > 10 else ""
        warnings.warn(
            f"{', '.join(names)}{more} would fit far better as a mirror image. Flip one axis of "
            "any that was digitised from the other side, or align with reflect=True.",
            stacklevel=4,
        )
