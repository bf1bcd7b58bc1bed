"""The Karhunen–Loève transform of an image's bands, and the fixed bases that approximate it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from pcacore._checks import as_real, is_integer, refuse_non_finite, result_type
from pcacore._errors import TooLargeError
from pcacore._linalg.affine import AffineMap
from pcacore._machine import require_memory
from pcacore._model import Fitting
from pcacore._pca.model import PCA
from pcacore._pca.options import require_room_for_scores
from pcacore._types import Array, Doubles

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


def band_place(index: tuple[int, ...]) -> str:
    *pixel, band = index
    if len(pixel) not in (2, 3):
        return f"index {index}"
    axes = zip(("image", "row", "column")[-len(pixel) :], pixel, strict=True)
    return "".join(f"{axis} {i}, " for axis, i in axes) + f"band {band}"


def _as_bands(image: ArrayLike) -> Array:
    array = as_real(image, "image", band_place)
    if not array.ndim or not array.shape[-1]:
        raise ValueError(f"image must have its bands on the last axis, but has shape {array.shape}")
    return array


def _as_sample(image: ArrayLike) -> Array:
    """Return an image that statistics can be taken from."""
    array = _as_bands(image)
    if array.size < 2 * array.shape[-1]:
        raise ValueError(f"image needs at least 2 pixels, but has shape {array.shape}")
    if array.ndim == 3 and len(array) in (3, 4) and min(array.shape[1:]) > 4:
        raise ValueError(
            f"image has shape {array.shape}, which looks as if its bands came first. Pass "
            f"np.moveaxis(image, 0, -1), or image.reshape(-1, {array.shape[-1]}) if they do not."
        )
    return array


def _pixel_order(array: Array) -> Literal["C", "F"]:
    """Return the order in which listing the pixels needs no copy."""
    return "F" if np.isfortran(array) else "C"


@contextmanager
def _pixels(array: Array) -> Iterator[Array]:
    """Give a row for each pixel, and restate a complaint about NaN in the image's own axes."""
    try:
        yield array.reshape(-1, array.shape[-1], order=_pixel_order(array))
    except TooLargeError:
        raise
    except ValueError:
        try:
            refuse_non_finite(array, "image", band_place)
        except ValueError as restated:
            raise restated from None
        raise


@dataclass(frozen=True)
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
        array = _as_sample(image)
        axes = self._fixed_axes(array.shape[-1])
        with _pixels(array) as pixels:
            pca = PCA(self.n_components if axes is None else None).fit(pixels)
        self._result = ColorFit(pca, axes)
        return self

    def _fixed_axes(self, bands: int) -> Doubles | None:
        if not isinstance(self.basis, str) or self.basis not in BASES:
            raise ValueError(f"basis must be one of {BASES}, not {self.basis!r}")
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
        return len(self.mean_)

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
        return self._map(_as_bands(image), inverse=False)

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
        array = _as_bands(image)
        require_room_for_scores(array, self.n_components)
        return self.fit(array).transform(array)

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
        return self._map(_as_bands(image), inverse=True)

    def _map(self, array: Array, inverse: bool) -> Array:
        given, axes = array.shape[-1], None
        if not hasattr(self, "_result") and not (inverse and self.n_components is not None):
            axes = self._fixed_axes(given)
        if axes is None:
            expected, axes = self.n_components_ if inverse else self.n_bands_, self._fit.fixed_axes
            if given != expected:
                what = f"keeps {expected} channels" if inverse else f"has {expected} bands"
                raise ValueError(f"image has shape {array.shape}, but this ColorKLT {what}")
        with _pixels(array) as pixels:
            if axes is None:
                pca = self._fit.pca
                rows = (pca.inverse_transform if inverse else pca.transform)(pixels)
            else:
                dtype = result_type(array)
                rows = AffineMap(axes.astype(dtype), not inverse, None, None, dtype).apply(pixels)
        return rows.reshape(*array.shape[:-1], rows.shape[1], order=_pixel_order(array))


@dataclass(frozen=True, eq=False)
class ChannelStatistics:
    """How well a colour space separates an image's channels.

    Attributes
    ----------
    correlation : float
        The mean absolute correlation over pairs of channels. A constant channel counts as 0.
    energy : ndarray of shape (bands,)
        Each channel's share of the variance.
    """

    correlation: float
    energy: Doubles


def compare_color_spaces(image: ArrayLike) -> dict[str, ChannelStatistics]:
    """Measure the correlation between channels, and their energy, in each colour space.

    Parameters
    ----------
    image : array-like of shape (..., bands)
        Three bands are taken as red, green and blue, and must not be negative.

    Returns
    -------
    dict of str to ChannelStatistics
        Under "rgb", "hsi", "klt", "dct" and "dest". For other than three bands, "bands" replaces
        the first two. Hue, saturation and intensity each run from 0 to 1: hue in turns from red,
        and intensity as a share of the image's largest value.
    """
    array = _as_sample(image)
    bands = array.shape[-1]
    if bands < 2:
        raise ValueError(f"image needs at least 2 bands to compare, but has shape {array.shape}")
    if bands == 3:
        require_memory(32 * array.size, "the image in HSI", "Pass a sample of its pixels.")
    with _pixels(array) as pixels:
        pca = PCA().fit(pixels)
    spaces = {"rgb" if bands == 3 else "bands": _statistics(pca, np.eye(bands))}
    if bands == 3:
        spaces["hsi"] = _statistics(PCA().fit(_hsi(array)), np.eye(3))
    spaces["klt"] = _statistics(pca, pca.components_)
    return spaces | {name: _statistics(pca, fixed_basis(name, bands)) for name in BASES[1:]}


def _statistics(pca: PCA, axes: Array) -> ChannelStatistics:
    """Describe the channels along `axes` from a full fit, with no further pass over the pixels."""
    factor = axes.astype(float) @ pca.components_.T * np.sqrt(pca.explained_variance_ratio_)
    energy = np.square(factor).sum(axis=1)
    # A channel that is only rounding error would correlate with anything.
    varies = energy > (100 * np.finfo(pca.components_.dtype).eps) ** 2
    units = factor[varies] / np.sqrt(energy[varies])[:, None]
    pairs = pca.n_features_in_ * (pca.n_features_in_ - 1) / 2
    return ChannelStatistics(float(np.abs(np.triu(units @ units.T, 1)).sum() / pairs), energy)


def _hsi(image: Array) -> Doubles:
    """Return each pixel's hue, saturation and intensity as a row. Grey has hue 0."""
    if image.min() < 0:
        index: Any = np.unravel_index(image.argmin(), image.shape)
        where = band_place(tuple(map(int, index)))
        raise ValueError(f"image is negative at {where}, so it has no saturation")
    red, green, blue = image.reshape(-1, 3).T.astype(float, order="C") / (float(image.max()) or 1)
    total = red + green + blue
    hue = np.arctan2(3**0.5 * (green - blue), 2 * red - green - blue) / (2 * np.pi) % 1
    purity = total - 3 * np.minimum(np.minimum(red, green), blue)
    return np.stack([hue, purity / np.where(total > 0, total, 1), total / 3]).T
