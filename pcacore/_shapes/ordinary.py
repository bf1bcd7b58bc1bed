"""Ordinary Procrustes analysis: shapes onto a given reference."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore._checks import result_type
from pcacore._shapes.checks import as_landmark_weights, as_shapes, refuse_infinity
from pcacore._shapes.fitting import Rules, fit_all
from pcacore._types import Array

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Superimposition:
    """The result of `procrustes`: ``aligned = scale * shape @ rotation + translation``.

    For a batch, every attribute has one more leading axis, of length n.

    Attributes
    ----------
    aligned : ndarray of shape (p, m)
    rotation : ndarray of shape (m, m)
    scale : float
    translation : ndarray of shape (m,)
    distance : float
        The root of the weighted sum of squared differences between `aligned` and the reference.
    """

    aligned: Array
    rotation: Array
    scale: Any
    translation: Array
    distance: Any

    def apply(self, points: ArrayLike) -> Array:
        """Move other points the way their shape was moved.

        Parameters
        ----------
        points : array-like of shape (q, m) or (n, q, m)
            A batch of fits moves one set of points by each fit, or each set by its own.

        Returns
        -------
        ndarray of shape (q, m) or (n, q, m)
        """
        array, fits = as_shapes(points, "points"), self.rotation.shape[:-2]
        if array.shape[-1] != (m := self.rotation.shape[-1]):
            raise ValueError(f"points has {array.shape[-1]} dimensions, but the fit has {m}")
        if fits and array.ndim == 3 and array.shape[:1] != fits:
            raise ValueError(f"points has {len(array)} sets, but there are {fits[0]} fits")
        refuse_infinity(array, "points")
        scaled = self.rotation * np.asarray(self.scale, np.float64)[..., None, None]
        moved: Array = array @ scaled + self.translation[..., None, :]
        return moved.astype(result_type(array), copy=False)


def procrustes(
    shapes: ArrayLike,
    reference: ArrayLike,
    *,
    scale: bool = True,
    reflect: bool = False,
    weights: ArrayLike | None = None,
) -> Superimposition:
    """Move, turn and scale shapes to match a reference, by least squares.

    Parameters
    ----------
    shapes : array-like of shape (p, m) or (n, p, m)
        One shape or n of them, each of p landmarks in m dimensions. A landmark with a NaN, here
        or in the reference, is left out of that fit. One that is missing here stays NaN.
    reference : array-like of shape (p, m) or (n, p, m)
        The target of all the shapes, or of each. It is not moved or normalised.
    scale : bool, default True
        Whether the size may change.
    reflect : bool, default False
        Whether a shape may be mirrored, where that fits better.
    weights : array-like of shape (p,), optional
        How much each landmark's squared error counts.

    Returns
    -------
    Superimposition
        In float32 if `shapes` is float32 or float16, and otherwise in float64.

    Examples
    --------
    >>> fit = procrustes([[0, 0], [0, 2], [-2, 0]], [[0, 0], [1, 0], [0, 1]])
    >>> round(float(fit.scale), 12)
    0.5
    """
    array, target = as_shapes(shapes), as_shapes(reference, "reference")
    if target.shape not in (array.shape, array.shape[-2:]):
        raise ValueError(
            f"reference has shape {target.shape}, which does not match shapes of {array.shape}"
        )
    size, dtype = array.shape[-2:], result_type(array)
    rules = Rules(as_landmark_weights(weights, size[0]), bool(scale), bool(reflect))
    batch = array if array.ndim == 3 else array[None]
    fits = fit_all(batch, target if target.ndim == 3 else target[None], rules, dtype)
    parts = fits.aligned, fits.rotations, fits.figures[0], fits.translations[:, 0], fits.figures[1]
    index = slice(None) if array.ndim == 3 else 0
    return Superimposition(*[part.astype(dtype, copy=False)[index] for part in parts])
