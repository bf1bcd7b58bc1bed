"""A block of features, reduced by PCA and perhaps ICA."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcacore._ica.model import FastICA
from pcacore._linalg.products import combine
from pcacore._pca.model import PCA
from pcacore._types import Array

# Whitening adds this share of the mean variance to each, so that the faintest axes, which the
# training faces alone have shaped, do not take over.
_SHRINKAGE = 0.5
# Axes with less than this share of the largest deviation are float32's rounding.
_NULL = 1e-4


@dataclass(frozen=True)
class Reduction:
    """One block's principal axes, and what is then done to the scores on them."""

    pca: PCA
    gains: Array
    unit_length: bool
    mixing: Array | None

    @classmethod
    def fit(cls, rows: Array, count: int | None, whiten: bool, ica: str | None) -> Self:
        pca = PCA(min(count or len(rows), len(rows) - 1, rows.shape[1])).fit(rows)
        deviations = pca.singular_values_.astype(np.float64)
        rank = int(np.count_nonzero(deviations > _NULL * deviations[0]))
        # A block that never varied says nothing about who is who.
        gains = np.ones(rank) if rank else np.zeros(1)
        if whiten and rank:
            variances = deviations[:rank] ** 2
            gains /= np.sqrt(variances + _SHRINKAGE * variances.mean())
        mixing = None
        if ica is not None and rank > 1:
            # The mixtures are the principal images, and their entries the samples. A face is
            # scores @ axes, and axes = mixing @ sources, so scores @ mixing are its coefficients.
            mixing = FastICA(fun=ica).fit(pca.components_[:rank].T).mixing_
        return cls(pca, gains, whiten, mixing)

    def apply(self, rows: Array) -> Array:
        scores: Array = self.pca.transform(rows)[:, : len(self.gains)] * self.gains
        if self.unit_length:
            # A new face lies partly outside the training faces' span, and so has shorter scores.
            lengths = np.linalg.norm(scores, axis=1, keepdims=True)
            scores /= np.where(lengths > 0, lengths, 1)
        if self.mixing is not None:
            scores = combine(scores, self.mixing)
        return scores.astype(np.float32)
