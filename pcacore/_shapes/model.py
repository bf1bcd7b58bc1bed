"""A statistical shape model: PCA in the tangent space at the mean shape."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pcacore import _kernels
from pcacore._checks import FLOAT64, as_real, is_integer, refuse_non_finite, result_type
from pcacore._model import Fitting
from pcacore._pca.model import PCA
from pcacore._shapes.checks import as_shapes, refuse_missing
from pcacore._shapes.fitting import Rules, fit_all
from pcacore._shapes.generalized import (
    Alignment,
    align,
    mirror_images,
    warn_of_mirror_images,
)
from pcacore._types import Array, Doubles

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

# Alignment settles to about this, in units of centroid size. Smaller modes are its leftovers.
_LEAST_DEVIATION = 1e-11


@dataclass(frozen=True)
class ShapeFit:
    pca: PCA
    pole: Doubles  # the alignment's mean, before it was rounded to the results' dtype
    alignment: Alignment

    def as_result(self, array: Array) -> Array:
        return array.astype(self.alignment.mean.dtype, copy=False)


def _from_pca(name: str) -> Any:
    def get(self: ShapeModel) -> Any:
        value = getattr(self._fit.pca, name)
        return self._fit.as_result(value) if isinstance(value, np.ndarray) else value

    return property(get)


class ShapeModel(Fitting[ShapeFit]):
    """The mean and the principal modes of variation of a set of shapes.

    As in geomorph, shapes are brought to unit centroid size, turned onto their mean, and
    projected orthogonally onto the tangent space there. `PCA` then runs on the flattened
    coordinates: x, y (and z) of landmark 0, then of landmark 1, and so on.

    Parameters
    ----------
    n_components : int, float or None, default None
        A count, a fraction of the variance, or None for every mode that has any variance.

    Attributes
    ----------
    mean_shape_ : ndarray of shape (p, m)
        The shape whose scores are zero.
    alignment_ : Alignment
        The generalized Procrustes alignment of the training shapes.
    components_ : ndarray of shape (n_components_, p * m)
    explained_variance_, explained_variance_ratio_, singular_values_, noise_variance_, mean_
        As for `PCA`.
    n_components_, n_samples_, n_features_in_ : int
    solver_ : str
    """

    components_ = _from_pca("components_")
    explained_variance_ = _from_pca("explained_variance_")
    explained_variance_ratio_ = _from_pca("explained_variance_ratio_")
    singular_values_ = _from_pca("singular_values_")
    noise_variance_ = _from_pca("noise_variance_")
    mean_ = _from_pca("mean_")
    n_components_ = _from_pca("n_components_")
    n_samples_ = _from_pca("n_samples_")
    n_features_in_ = _from_pca("n_features_in_")
    solver_ = _from_pca("solver_")

    def __init__(self, n_components: int | float | None = None) -> None:
        self.n_components = n_components

    def fit(self, shapes: ArrayLike, y: object = None) -> Self:
        """Align the shapes, and find their modes.

        Parameters
        ----------
        shapes : array-like of shape (n, p, m)
            At least two shapes, with no missing landmark.
        y : ignored

        Returns
        -------
        self
        """
        array = as_shapes(shapes, single=False)
        n, p, m = array.shape
        # Position, size and rotation each take their dimensions from a shape.
        freedom = p * m - m - 1 - m * (m - 1) // 2 if p > m else p * (p - 1) // 2 - 1
        if n < 2 or freedom < 1:
            raise ValueError(
                f"a shape model needs at least 2 specimens and 3 landmarks, not {n} and {p}"
            )
        alignment = rounded = align(array, Rules(np.ones(p)), FLOAT64, complete=True)
        if (dtype := result_type(array)) == FLOAT64:
            tangent = np.empty((n, p * m))
        else:
            parts = alignment.aligned, alignment.mean, alignment.distance, alignment.centroid_size
            aligned, mean, distance, size = [part.astype(dtype) for part in parts]
            rounded = Alignment(aligned, mean, distance, size, alignment.n_iter)
            tangent = alignment.aligned.reshape(n, -1)  # only the rounded copy is kept
        _kernels.shapes.to_tangent(alignment.aligned, alignment.mean, tangent)
        if alignment.distance.max() < _LEAST_DEVIATION:
            tangent[:] = tangent[0]  # copies of one shape: rounding error gets no share of variance
        wanted = min(n - 1, freedom) if self.n_components is None else self.n_components
        pca = PCA(wanted).fit(tangent)
        if self.n_components is None:
            rank = int((pca.explained_variance_ > _LEAST_DEVIATION**2).sum())
            if rank < pca.n_components_:
                pca = PCA(max(rank, 1)).fit(tangent)
        self._result = ShapeFit(pca, alignment.mean, rounded)
        return self

    @property
    def alignment_(self) -> Alignment:
        return self._fit.alignment

    @property
    def mean_shape_(self) -> Array:
        mean: Array = self.mean_.reshape(self._fit.pole.shape)
        return mean

    def _tangent(self, shapes: ArrayLike, *, warn: bool = True) -> tuple[Doubles, Array]:
        """Return new shapes' tangent coordinates, and the shapes as they were given."""
        pole, given = self._fit.pole, as_shapes(shapes)
        if given.shape[-2:] != pole.shape:
            raise ValueError(
                f"shapes has (landmarks, dimensions) = {given.shape[-2:]}, but this model was "
                f"fitted to {pole.shape}"
            )
        batch = given if given.ndim == 3 else given[None]
        refuse_missing(batch)
        fits = fit_all(batch, pole[None], Rules(np.ones(len(pole))).sized_to(pole), FLOAT64)
        if warn:
            warn_of_mirror_images(mirror_images(fits.figures))
        tangent = fits.aligned.reshape(len(batch), pole.size)
        _kernels.shapes.to_tangent(fits.aligned, pole, tangent)
        return tangent, given

    def transform(self, shapes: ArrayLike) -> Array:
        """Align shapes to the model's mean, and score them.

        Parameters
        ----------
        shapes : array-like of shape (n, p, m) or (p, m)
            In any position, size and rotation.

        Returns
        -------
        ndarray of shape (n, n_components_) or (n_components_,)
        """
        return self._scores(*self._tangent(shapes))

    def _scores(self, tangent: Doubles, given: Array) -> Array:
        scores = self._fit.pca.transform(tangent).astype(result_type(given), copy=False)
        return scores if given.ndim == 3 else scores.reshape(-1)

    def fit_transform(self, shapes: ArrayLike, y: object = None) -> Array:
        """Fit to `shapes`, and return their scores.

        Parameters
        ----------
        shapes : array-like of shape (n, p, m)
        y : ignored

        Returns
        -------
        ndarray of shape (n, n_components_)
        """
        return self.fit(shapes)._scores(*self._tangent(shapes, warn=False))

    def inverse_transform(self, scores: ArrayLike) -> Array:
        """Rebuild shapes from their scores, in the tangent space and the pose of the mean.

        Parameters
        ----------
        scores : array-like of shape (n, n_components_) or (n_components_,)

        Returns
        -------
        ndarray of shape (n, p, m) or (p, m)
        """
        pca, array = self._fit.pca, as_real(scores, "scores")
        if array.ndim not in (1, 2) or array.shape[-1] != pca.n_components_:
            raise ValueError(
                f"scores has shape {array.shape}, but this model has {pca.n_components_} components"
            )
        flat = pca.inverse_transform(np.atleast_2d(array))
        return flat.reshape(array.shape[:-1] + self._fit.pole.shape)

    def mode(self, i: int, sd: ArrayLike) -> Array:
        """Return the mean shape moved along one mode of variation.

        Parameters
        ----------
        i : int
            The mode, counted from 0.
        sd : float or sequence of float
            How many standard deviations to move, such as ``[-2, 2]``.

        Returns
        -------
        ndarray of shape (p, m), or (len(sd), p, m) for a sequence
        """
        pca, steps = self._fit.pca, as_real(sd, "sd")
        if not is_integer(i):
            raise TypeError(f"the mode must be an integer, not {i!r}")
        if not 0 <= int(i) < pca.n_components_:
            raise ValueError(f"there is no mode {i}: this model has 0 to {pca.n_components_ - 1}")
        refuse_non_finite(steps.reshape(-1), "sd")
        direction = pca.components_[int(i)] * np.sqrt(pca.explained_variance_[int(i)])
        flat: Array = pca.mean_ + steps[..., None] * direction
        return self._fit.as_result(flat.reshape(steps.shape + self._fit.pole.shape))

    def error_curve(self, shapes: ArrayLike) -> Array:
        """Measure the error of rebuilt shapes against the number of modes.

        Parameters
        ----------
        shapes : array-like of shape (n, p, m) or (p, m)

        Returns
        -------
        ndarray of shape (n_components_ + 1,)
            Entry j is the mean squared error of a tangent coordinate with the first j modes.
        """
        tangent, given = self._tangent(shapes)
        return self._fit.pca.error_curve(tangent).astype(result_type(given), copy=False)
