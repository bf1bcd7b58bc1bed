"""Time Eigenfaces against OpenCV's EigenFaceRecognizer, on 360 ORL faces with 40 probes.

    python bench/eigenfaces.py [-k TEXT] [--json FILE] [--strict]

An answer is right if it names whom a float64 SVD and a scan of every face name. OpenCV predicts one
image a call. It has no calibrated thresholds, and neither `fit` nor `predict` works out ours.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from data import Array, orl_faces, orl_label
from harness import Call, Case, Contest, Contestant, Verdict, main, make_parser
from pcacore.faces import Eigenfaces

COMPONENTS = 50
# A trainer takes faces and labels, and returns the function that names a stack of probes.
Trainer = Callable[[Array, Array], Callable[[Array], Any]]


@cache
def problem() -> tuple[Array, Array, Array, Array]:
    """Return the training faces, their labels, the probes and the right answers."""
    faces, index = orl_faces().reshape(400, 112, 92), np.arange(400)
    held = index % 10 == 9
    rows, labels = faces.reshape(400, -1), (index[~held] // 10).astype(np.int32)
    centred = rows - rows[~held].mean(axis=0)
    scores = centred @ np.linalg.svd(centred[~held].T, full_matrices=False)[0][:, :COMPONENTS]
    return faces[~held], labels, faces[held], labels[cdist(scores[held], scores[~held]).argmin(1)]


def train_pcacore(faces: Array, labels: Array) -> Callable[[Array], Any]:
    return Eigenfaces(COMPONENTS).fit(faces, labels).predict


def train_opencv(faces: Array, labels: Array) -> Callable[[Array], Any]:
    import cv2

    model = cv2.face.EigenFaceRecognizer_create(COMPONENTS)
    model.train(list(faces), labels)
    return lambda probes: [model.predict(probe)[0] for probe in probes]


def contest(n_probes: int | None) -> Contest:
    """Time the naming of `n_probes` faces in one call, or the fit if that is None."""
    faces, labels, probes, expected = problem()

    def prepare(train: Trainer) -> Call:
        if n_probes is None:
            return partial(train, faces, labels)
        return partial(train(faces, labels), probes[:n_probes])

    def check(answer: Any) -> Verdict:
        names = answer(probes) if n_probes is None else answer
        return Verdict(float(np.mean(names != expected[:n_probes])), 0.0)

    ours = Contestant("pcacore", partial(prepare, train_pcacore), check)
    return Contest(ours, [Contestant("OpenCV", partial(prepare, train_opencv), check)])


if __name__ == "__main__":
    options = make_parser(__doc__, budget=0.4).parse_args()
    cases = [
        Case(f"fit 360 faces, k={COMPONENTS}, {orl_label()}", partial(contest, None), 20),
        Case("predict 40 faces", partial(contest, 40), 5),
        Case("predict 1 face", partial(contest, 1), 5),
    ]
    sys.exit(main(cases, options))
