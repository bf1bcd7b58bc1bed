"""The enrolled faces as points in face space, and who is nearest to a probe."""

import numpy as np

from pcacore._cached import cached_property
from pcacore._search.index import ExactIndex
from pcacore._types import Array
from pcacore.faces._labels import encode_labels


class Gallery:
    """Labelled `scores`, matched one by one or, if `by_mean`, as each person's mean."""

    def __init__(self, scores: Array, labels: Array, by_mean: bool) -> None:
        self.scores, self.labels, self.by_mean = scores.astype(np.float64), labels, by_mean

    @cached_property
    def _index(self) -> ExactIndex:
        if not self.by_mean:
            return ExactIndex(self.scores)
        sums = np.zeros((len(self.classes), self.scores.shape[1]))
        np.add.at(sums, self.codes, self.scores)
        return ExactIndex(sums / np.bincount(self.codes)[:, None])

    @cached_property
    def _encoded(self) -> tuple[Array, Array]:
        return encode_labels(self.labels)

    @property
    def classes(self) -> Array:
        return self._encoded[0]

    @property
    def codes(self) -> Array:
        return self._encoded[1]

    def nearest(self, scores: Array) -> tuple[Array, Array]:
        """Return the label of each row's match, and the distance to it."""
        distances, indices = self._index.search(scores, 1)
        names = self.classes if self.by_mean else self.labels
        return names[indices[:, 0]], distances[:, 0]
