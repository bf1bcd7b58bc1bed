"""The Karhunen–Loève transform of an image's bands, and the fixed bases that approximate it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from pcacore._checks import check_choice, is_integer, result_type
from pcacore._linalg.affine import AffineMap
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._pca.model import PCA
from pcacore._pca.options import require_room_for_scores
from pcacore._types import Array, Doubles
from pcacore.image._bands import as_bands, as_sample, map_pixels, on_pixels

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

BASES = ("klt", "dct", "dest")


def fixed_basis(name: str, bands: int) -> Doubles:
    """Return the rows of the orthonormal DCT-II ("dct") or DST-II ("dest"), slowest first."""
    require_memory(24 * bands * bands, f"a basis for {bands} bands")
    orders, phases = np.arange(bands)[:, None], np.pi * (np.arange(bands) + 0.5) / bands
    rows = np.cos(orders * phases) if name == "dct" else np.sin((orders + 1) * phases)
    basis: Doubles = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return basis


@dataclass(slots=True)
class ColorFit:
    pca: PCA
    fixed_axes: Doubles | None  # with these, `pca` has every axis and gives only the variances


class ColorKLT(Fitting[ColorFit]):
    """Decorrelate the bands of an image: three colours, or a hyperspectral cube's hundreds.

    Parameters
    ----------
    n_components : int, float or None, default None
        How many channels to keep, or None for all. With ``basis="klt"``, whatever `PCA` takes.
    basis : {"klt", "dct", "dest"}, default "klt"
        The principal axes of the pixels, or a fixed basis: the DCT-II or the even sine transform
        (DST-II). A fixed basis subtracts no mean and transforms without a fit.

    Attributes
    ----------
    components_ : ndarray of shape (n_components_, n_bands_)
        Orthonormal axes.
    mean_ : ndarray of shape (n_bands_,)
        What is subtracted from each pixel: zeros for a fixed basis.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components_,)
        The fitted image's variance along each axis, and its share of the total.
    n_components_, n_bands_ : int

    Examples
    --------
    >>> ColorKLT(1).fit_transform([[[0, 0, 0], [2, 4, 4]]]).round(6)
    array([[[-3.],
            [ 3.]]])
    """

    def __init__(self, n_components: int | float | None = None, *, basis: str = "klt") -> None:
        self.n_components = n_components
        self.basis = basis

    def fit(self, image: ArrayLike, y: object = None) -> Self:
        """Find the axes, and the variance along them.

        Parameters
        ----------
        image : array-like of shape (..., bands)
            One image, a stack that shares a basis, or a list of pixels.
        y : ignored

        Returns
        -------
        self
        """
        array = as_sample(image)
        axes = self._fixed_axes(array.shape[-1])
        pca = on_pixels(PCA(self.n_components if axes is None else None).fit, array)
        self._result = ColorFit(pca, axes)
        return self

    def _fixed_axes(self, bands: int) -> Doubles | None:
        check_choice(self.basis, "basis", BASES)
        if self.basis == "klt":
            return None
        count = bands if self.n_components is None else self.n_components
        if not is_integer(count) or not 1 <= count <= bands:
            raise ValueError(
                f"n_components must be None or a count from 1 to {bands} for {bands} bands and "
                f"basis={self.basis!r}, not {count!r}"
            )
        return fixed_basis(self.basis, bands)[: int(count)]

    @property
    def components_(self) -> Array:
        principal, fixed = self._fit.pca.components_, self._fit.fixed_axes
        return principal if fixed is None else fixed.astype(principal.dtype)

    @property
    def mean_(self) -> Array:
        mean = self._fit.pca.mean_
        return mean if self._fit.fixed_axes is None else np.zeros_like(mean)

    @property
    def explained_variance_(self) -> Array:
        return self._along_axes(self._fit.pca.explained_variance_)

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._along_axes(self._fit.pca.explained_variance_ratio_)

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def n_bands_(self) -> int:
        return len(self._fit.pca.components_[0])

    def _along_axes(self, variances: Array) -> Array:
        """Any axis takes from each principal variance by its squared cosine with that axis."""
        if self._fit.fixed_axes is None:
            return variances
        shared: Array = np.square(self.components_ @ self._fit.pca.components_.T) @ variances
        return shared

    def transform(self, image: ArrayLike) -> Array:
        """Express each pixel in the basis.

        Parameters
        ----------
        image : array-like of shape (..., bands)

        Returns
        -------
        ndarray of shape (..., n_components_)
            float32 for float32 or float16 input, and float64 otherwise.
        """
        return self._map(as_bands(image), inverse=False)

    def fit_transform(self, image: ArrayLike, y: object = None) -> Array:
        """Fit to `image`, and transform it.

        Parameters
        ----------
        image : array-like of shape (..., bands)
        y : ignored

        Returns
        -------
        ndarray of shape (..., n_components_)
        """
        array = as_sample(image)
        require_room_for_scores(array, self.n_components)
        if self._fixed_axes(array.shape[-1]) is not None:
            return self.fit(array)._map(array, inverse=False)
        pca = PCA(self.n_components)
        channels = map_pixels(pca.fit_transform, array)
        self._result = ColorFit(pca, None)
        return channels

    def inverse_transform(self, image: ArrayLike) -> Array:
        """Rebuild the bands. A fixed basis that drops channels needs a fit, to know how many.

        Parameters
        ----------
        image : array-like of shape (..., n_components_)

        Returns
        -------
        ndarray of shape (..., bands)
            Floats, neither rounded nor clipped.
        """
        return self._map(as_bands(image), inverse=True)

    def _map(self, array: Array, inverse: bool) -> Array:
        given, axes = array.shape[-1], None
        if not hasattr(self, "_result") and not (inverse and self.n_components is not None):
            axes = self._fixed_axes(given)
        if axes is None:
            expected, axes = self.n_components_ if inverse else self.n_bands_, self._fit.fixed_axes
            if given != expected:
                what = f"keeps {expected} channels" if inverse else f"has {expected} bands"
                raise ValueError(f"image has shape {array.shape}, but this ColorKLT {what}")
        if axes is None:
            pca = self._fit.pca
            return map_pixels(pca.inverse_transform if inverse else pca.transform, array)
        dtype = result_type(array)
        fixed = AffineMap(axes.astype(dtype), not inverse, None, None, dtype)
        return map_pixels(fixed.apply, array)
