"""An impossible job is refused at once, with its size, and a possible one takes no more."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from pcacore import (
    PCA,
    ExactIndex,
    FastICA,
    ShapeModel,
    TooLargeError,
    generalized_procrustes,
    image,
    procrustes,
    sklearn,
)
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.io import write_tps

MANY = 10**13
_rng = np.random.default_rng(0)
ROWS = _rng.laplace(size=(40, 4))
SHAPES = _rng.normal(size=(5, 2)) + 0.05 * _rng.normal(size=(8, 5, 2))
FACES, NAMES = _rng.random((8, 12, 10)), np.arange(8) % 4
PICTURE = _rng.random((6, 5, 3))
CODE = np.zeros(261, np.uint8)


def many(items, count=MANY):
    """Repeat the first item, in a view that takes no memory. One pass over it would take hours."""
    return np.broadcast_to(items[0], (count, *np.shape(items[0])))


def ones(*shape):
    return np.broadcast_to(1.0, shape)


def tall():
    return sparse.csc_array(([1.0, 2.0, 3.0], [0, 1, 2], [0, 1, 2, 3, 3]), shape=(MANY, 4))


def wide():
    return sparse.csr_array(([1.0, 2.0, 3.0], [0, 1, 2], [0, 1, 2, 3]), shape=(3, MANY))


def vast(layout):
    return sparse.coo_array(([1.0, 2.0], ([0, 1], [0, 1])), shape=(MANY, MANY)).asformat(layout)


def asking(make, data, *methods):
    """Give a job for each method of a fitted model."""
    name = type(make()).__module__.split(".")[1].strip("_") + "." + type(make()).__name__
    kind = "sparse" if callable(data) else "dense"
    return {
        f"{name}.{method}, {kind}": lambda method=method: getattr(make(), method)(
            data() if callable(data) else data
        )
        for method in methods
    }


_MEASURES = ("transform", "reconstruction_error", "mahalanobis", "score_samples")
JOBS = {
    "PCA.fit, wide": lambda: PCA(1).fit(ones(3, MANY)),
    "PCA.fit, wide, a fraction": lambda: PCA(0.9).fit(ones(3, MANY)),
    "PCA.fit, sparse and wide": lambda: PCA(1).fit(wide()),
    "PCA.fit, sparse and tall": lambda: PCA(1).fit(tall()),
    "PCA.fit, coordinates": lambda: PCA(1).fit(vast("coo")),
    "PCA.fit_transform": lambda: PCA(2).fit_transform(many(ROWS)),
    "PCA.partial_fit, sparse": lambda: PCA(1).partial_fit(wide()),
    **asking(lambda: PCA(2).fit(ROWS), many(ROWS), *_MEASURES),
    **asking(lambda: PCA(2).fit(ROWS), tall, *_MEASURES),
    **asking(lambda: PCA(4).fit(ROWS), many(ROWS), "inverse_transform"),
    **asking(lambda: PCA(4).fit(ROWS), tall, "inverse_transform"),
    "PCA.reconstruction_error, standardised": lambda: (
        PCA(2, standardize=True).fit(ROWS).reconstruction_error(many(ROWS))
    ),
    "FastICA.fit": lambda: FastICA(2).fit(many(ROWS)),
    "FastICA.fit, wide": lambda: FastICA(2).fit(ones(3, MANY)),
    **asking(lambda: FastICA(tol=0.5).fit(ROWS), many(ROWS), "transform", "inverse_transform"),
    "ExactIndex": lambda: ExactIndex(many(ROWS)),
    "ExactIndex, wide": lambda: ExactIndex(ones(1, MANY)),
    "ExactIndex, wide and empty": lambda: ExactIndex(ones(0, MANY)),
    "ExactIndex.add": lambda: ExactIndex(ROWS).add(many(ROWS)),
    "ExactIndex.add, converting": lambda: ExactIndex(ROWS.astype("f4")).add(many(ROWS)),
    "ExactIndex.search": lambda: ExactIndex(ROWS).search(many(ROWS), 1),
    "ExactIndex.within": lambda: ExactIndex(ROWS).within(many(ROWS), 1),
    "procrustes": lambda: procrustes(many(SHAPES), SHAPES[1]),
    "procrustes, points": lambda: procrustes(ones(MANY, 2), ones(MANY, 2)),
    "procrustes, dimensions": lambda: procrustes(ones(3, 10**7), ones(3, 10**7)),
    "Superimposition.apply": lambda: procrustes(*SHAPES[:2]).apply(ones(MANY, 2)),
    "generalized_procrustes": lambda: generalized_procrustes(many(SHAPES)),
    "generalized_procrustes, points": lambda: generalized_procrustes(ones(3, MANY, 2)),
    "generalized_procrustes, 4-D": lambda: generalized_procrustes(many([ROWS])),
    "ShapeModel.fit": lambda: ShapeModel(2).fit(many(SHAPES)),
    **asking(lambda: ShapeModel(4).fit(SHAPES), many(SHAPES), "transform"),
    **asking(lambda: ShapeModel(4).fit(SHAPES), many(ROWS), "inverse_transform"),
    "write_tps": lambda: write_tps("unwritten.tps", many(SHAPES)),
    "wavelet_lowpass": lambda: image.wavelet_lowpass(many(FACES)),
    "GaborBank, orientations": lambda: image.GaborBank([0.25], MANY).transform(FACES),
    "GaborBank.transform": lambda: image.GaborBank([0.25]).transform(many(FACES)),
    "ColorKLT.fit, bands": lambda: image.ColorKLT().fit(ones(3000, 3000, 10**7)),
    "ColorKLT.fit_transform": lambda: image.ColorKLT().fit_transform(ones(10**7, 10**6, 3)),
    **asking(
        lambda: image.ColorKLT().fit(PICTURE),
        ones(10**7, 10**6, 3),
        "transform",
        "inverse_transform",
    ),
    "ColorKLT.fit, a fixed basis": lambda: image.ColorKLT(basis="dct").fit(ones(2, 10**7)),
    "compare_color_spaces": lambda: image.compare_color_spaces(ones(10**7, 10**6, 3)),
    "compress": lambda: image.compress(many(FACES), 2),
    "compress, pixels": lambda: image.compress(ones(3, 10**7, 10**6), 2),
    "unwrap_iris": lambda: image.unwrap_iris(many(FACES), (5, 5, 1), (5, 5, 3)),
    "iris_code": lambda: image.iris_code(ones(10**11, 200, 1400)),
    "iris_distance": lambda: image.iris_distance(many([CODE]), CODE),
    "Eigenfaces.fit": lambda: Eigenfaces().fit(ones(8, 10**7, 10**6), NAMES),
    "Eigenfaces.fit, many": lambda: Eigenfaces().fit(many(FACES), many(NAMES)),
    "Eigenfaces.enroll": lambda: Eigenfaces().fit(FACES, NAMES).enroll(many(FACES), 7),
    **asking(
        lambda: Eigenfaces().fit(FACES, NAMES),
        many(FACES),
        *("transform", "predict", "identify", "group_unknown"),
    ),
    "GaborFaces.fit": lambda: GaborFaces().fit(many(FACES), many(NAMES)),
    **asking(
        lambda: GaborFaces(2, blocks=1, cells=2).fit(FACES, NAMES),
        many(FACES),
        *("transform", "predict", "decision_function"),
    ),
    "RBFNetwork.fit": lambda: RBFNetwork().fit(many(ROWS), many(NAMES)),
    "RBFNetwork.fit, wide": lambda: RBFNetwork().fit(ones(8, MANY), NAMES),
    **asking(lambda: RBFNetwork().fit(ROWS[:8], NAMES), many(ROWS), "predict", "decision_function"),
    "sklearn.PCA.fit": lambda: sklearn.PCA(1).fit(ones(3, MANY)),
    "sklearn.TruncatedSVD.fit": lambda: sklearn.TruncatedSVD(1).fit(wide()),
    "sklearn.IncrementalPCA.fit": lambda: sklearn.IncrementalPCA(1).fit(ones(3, MANY)),
    "sklearn.FastICA.fit": lambda: sklearn.FastICA(2).fit(many(ROWS)),
    "sklearn.KNeighborsTransformer.fit": lambda: sklearn.KNeighborsTransformer().fit(many(ROWS)),
    **asking(lambda: sklearn.PCA(4).fit(ROWS), many(ROWS), "transform", "inverse_transform"),
    **asking(lambda: sklearn.KNeighborsTransformer().fit(ROWS), many(ROWS), "transform"),
}


@pytest.mark.parametrize("name", JOBS)
def test_an_impossible_job_is_refused_with_its_size(name):
    with pytest.raises(TooLargeError, match=r"needs [\d,.]+ GB"):
        JOBS[name]()


def test_grouping_many_frames_does_not_hold_every_pair(rng):
    people = rng.integers(0, 3, 4000)
    people[:3] = 0, 1, 2
    frames = (FACES[:3] + FACES[3:6])[people] / 2 + 1e-4 * rng.random((4000, 12, 10))
    model = Eigenfaces(match_threshold=0.01, face_threshold=np.inf).fit(FACES, NAMES)
    model.group_unknown(frames[:3])  # which loads SciPy
    tracemalloc.start()
    try:
        groups = model.group_unknown(frames)
        assert tracemalloc.get_traced_memory()[1] < 2e7
    finally:
        tracemalloc.stop()
    assert groups.tolist() == people.tolist()
