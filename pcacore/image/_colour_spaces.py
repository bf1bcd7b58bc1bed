"""How well each colour space separates an image's channels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pcacore._machine import require_memory
from pcacore._pca.model import PCA
from pcacore._types import Array, Doubles
from pcacore.image._bands import as_sample, band_place, on_pixels
from pcacore.image._colour import BASES, fixed_basis

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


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
    array = as_sample(image)
    bands = array.shape[-1]
    if bands < 2:
        raise ValueError(f"image needs at least 2 bands to compare, but has shape {array.shape}")
    if bands == 3:
        require_memory(32 * array.size, "the image in HSI", "Pass a sample of its pixels.")
    pca = on_pixels(PCA().fit, array)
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
