"""Default thresholds for open-set recognition, from the training faces alone.

A face that helped to build the eigenfaces lies nearer to face space, and further from other
people within it, than a new one will. So whole people are held out, and play the strangers to a
model fitted without them. Their distances are close to log-normal, and a bound from the mean and
spread of the logarithms is steadier than a quantile in the tail.
"""

from dataclasses import dataclass

import numpy as np

from pcacore._pca.model import PCA
from pcacore._types import Array
from pcacore.faces._gallery import Gallery

_FOLDS = 5
# In standard deviations: 4% of strangers match more closely, and 0.02% of faces lie further out.
_MATCH_DEVIATIONS = -1.75
_FACE_DEVIATIONS = 3.5
# A handful of faces can agree by chance. The logarithms of many spread by at least this.
_LEAST_SPREAD = 0.1
# Two images span only a line, and most strangers fall between them: this share of it matches.
_SHARE_OF_GAP = 0.15
# A lone person has no strangers to learn from: this share of their held-out images matches.
_OWN_QUANTILE = 0.9


@dataclass(frozen=True)
class Thresholds:
    """The largest distance to a match, and from face space: as it is, and over the contrast."""

    match: float
    face: float
    face_per_contrast: float


def face_distances(pca: PCA, rows: Array) -> Array:
    """Return the Euclidean distance of each row from face space."""
    distances: Array = np.sqrt(pca.reconstruction_error(rows).astype(np.float64) * rows.shape[1])
    return distances


def contrasts(rows: Array) -> Array:
    """Return the Euclidean distance of each row from the nearest blank picture."""
    # A row at a time, so that the stack is never widened as a whole.
    deviations = np.array([row.std(dtype=np.float64) for row in rows])
    distances: Array = deviations * np.sqrt(rows.shape[1])
    return distances


def calibrate(rows: Array, gallery: Gallery, n_components: int) -> Thresholds:
    """Choose thresholds for the `gallery` that was fitted to `rows`."""
    people = len(gallery.classes)
    folds = (gallery.codes if people > 1 else np.arange(len(rows))) % _FOLDS
    from_space, to_match = np.empty(len(rows)), np.empty(len(rows))
    for fold in np.unique(folds):
        held = folds == fold
        kept = np.flatnonzero(~held)
        kept = np.resize(kept, max(len(kept), 2))  # PCA needs two rows
        pca = PCA(min(n_components, len(kept) - 1))
        others = Gallery(pca.fit_transform(rows[kept]), gallery.codes[kept], gallery.by_mean)
        from_space[held] = face_distances(pca, rows[held])
        to_match[held] = others.nearest(pca.transform(rows[held]))[1]

    contrast = contrasts(rows)
    relative = from_space[contrast > 0] / contrast[contrast > 0]
    return Thresholds(
        _match_threshold(gallery, to_match),
        # Where face space holds every picture, as it can with tiny ones, only rounding is left.
        max(_bound(from_space, _FACE_DEVIATIONS), 1e-4 * float(contrast.max())),
        max(_bound(relative, _FACE_DEVIATIONS), 1.0),
    )


def _bound(distances: Array, deviations: float) -> float:
    """Return the value so many standard deviations from the mean, on a logarithmic scale."""
    # A picture filed under two names is at no distance but rounding, and would swamp the spread.
    logs = np.log(distances[distances > 1e-4 * distances.max(initial=0)])
    if not len(logs):
        return 0.0
    return float(np.exp(logs.mean() + deviations * max(logs.std(), _LEAST_SPREAD)))


def _match_threshold(gallery: Gallery, held_out: Array) -> float:
    """Return the bound on `held_out` distances to a match, if they are those of strangers."""
    if len(gallery.scores) == len(gallery.classes) == 2:
        return _SHARE_OF_GAP * float(np.linalg.norm(gallery.scores[0] - gallery.scores[1]))
    if len(gallery.classes) == 1:
        # The enrolled images themselves lie further from their mean than held-out ones seem to.
        enrolled = gallery.nearest(gallery.scores)[1]
        return float(max(np.quantile(held_out, _OWN_QUANTILE), enrolled.max()))
    return _bound(held_out, _MATCH_DEVIATIONS)
