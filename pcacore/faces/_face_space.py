"""What `Eigenfaces` has fitted: the eigenfaces, and the people enrolled among them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pcacore._pca.model import PCA
from pcacore._types import Array
from pcacore.faces._format import ImageFormat, require_room_for_copy
from pcacore.faces._gallery import Gallery
from pcacore.faces._thresholds import Thresholds, calibrate
from pcacore.image._wavelet import wavelet_lowpass

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


_AUTO_COMPONENTS = 50


def as_rows(stack: Array) -> Array:
    return stack.reshape(len(stack), stack.shape[1] * stack.shape[2])


class Recipe(NamedTuple):
    """The parameters as they were at `fit`, which later probes and refits must follow."""

    format: ImageFormat
    n_components: int | float | str | None
    by_mean: bool
    wavelet: str | None
    level: int

    def features(self, stack: Array) -> Array:
        """Return the images, or their low bands, as a stack."""
        if self.wavelet is None:
            return stack
        return wavelet_lowpass(stack, self.wavelet, self.level)

    def own_features(self, stack: Array) -> Array:
        """Return `features` in memory that the caller cannot change."""
        features = self.features(stack)
        if not np.may_share_memory(features, stack):
            return features
        require_room_for_copy(stack)
        return features.copy()


@dataclass
class FaceSpace:
    """The eigenfaces of a stack of `features`, and the gallery of those same faces."""

    features: Array
    pca: PCA
    gallery: Gallery
    calibrated: Thresholds | None = None

    @property
    def thresholds(self) -> Thresholds:
        """Worked out on first use: they take several more fits, and `predict` needs none."""
        if self.calibrated is None:
            self.calibrated = calibrate(
                as_rows(self.features), self.gallery, self.pca.n_components_
            )
        return self.calibrated


class State(NamedTuple):
    """All that is fitted. It is replaced whole, so a call that fails changes nothing."""

    recipe: Recipe
    space: FaceSpace
    gallery: Gallery
    enrolled: tuple[Array, ...] = ()  # the features of faces added since `space` was fitted

    @classmethod
    def fitted(cls, features: Array, labels: Array, recipe: Recipe) -> State:
        rows, wanted = as_rows(features), recipe.n_components
        rank = min(len(rows) - 1, rows.shape[1])
        if wanted is None or wanted == "auto":
            wanted = rank if wanted is None else min(rank, _AUTO_COMPONENTS)
        pca = PCA(wanted)
        gallery = Gallery(pca.fit_transform(rows), labels, recipe.by_mean)
        return cls(recipe, FaceSpace(features, pca, gallery), gallery)

    def probes(self, images: ArrayLike) -> tuple[Array, Array, bool]:
        """Return the probes' features as rows, their scores, and whether there was just one."""
        stack, single = self.recipe.format.probes(images)
        rows = as_rows(self.recipe.features(stack))
        return rows, self.space.pca.transform(rows), single
