"""A small model of every kind, fitted to synthetic data, and the questions that each is asked.

Run as a script, this writes the models and their answers to a folder for the current format
version. It leaves a file that exists alone: every later release must open those very bytes.
"""

import copy
import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd

import pcacore
from pcacore import sklearn as estimators
from pcacore._saving.archive import VERSION
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.image import ColorKLT, GaborBank

# RandomState's numbers never change between releases of NumPy.
_random = np.random.RandomState(0)
ROWS = _random.laplace(size=(60, 4)) * [8, 4, 2, 1] @ _random.normal(size=(4, 4)) + 50
TABLE = pd.DataFrame(ROWS, columns=["länge", "b", "c", "d"])
WIDE = _random.normal(size=(8, 12)) * np.arange(1, 13)
SHAPES = _random.normal(size=(5, 2)) + 0.05 * _random.normal(size=(8, 5, 2))
PICTURE = _random.randint(0, 256, (5, 2, 3)).astype(np.uint8)
FACES = _random.randint(0, 200, (4, 10, 8))[np.arange(12) % 4] + _random.randint(0, 50, (12, 10, 8))
FACES = FACES.astype(np.uint8)
NAMES = ["Zoë", "李", "ann", "bo"] * 3
WHITE = _random.uniform(-(3**0.5), 3**0.5, (200, 2))


def _grown_index():
    index = pcacore.ExactIndex(ROWS[:6].astype(np.int16), metric="cosine")
    index.add(ROWS[6:9].astype(np.int16))
    return index


def _enrolled():
    model = Eigenfaces(3, wavelet="haar", level=1, match="mean").fit(FACES[:8], NAMES[:8])
    model.identify(FACES[0])  # which calibrates the thresholds
    return model.enroll(255 - FACES[:2], [7, b"raw"])


def _streamed(model, rows, *ends):
    for batch in np.split(rows, ends)[:-1]:
        model.partial_fit(batch)
    return model


def _long_stream():
    """It has sums, a weighted batch and a plain one, and has been solved."""
    model = pcacore.PCA(2, standardize=True).partial_fit(np.tile(ROWS, (10, 1)))
    model.partial_fit(ROWS[:2].astype(np.int16), sample_weight=[0.5, 2]).partial_fit(ROWS[2:4])
    model.transform(ROWS)
    return model


def _with_a_gap(shapes):
    shapes = shapes.copy()
    shapes[1, 2] = np.nan
    return shapes


_GABOR = {"blocks": (2, 1), "frequencies": (2, 3.5), "orientations": 2, "cells": 4}

# Each example: how to make it, and the data that it is asked about.
EXAMPLES = {
    "pca": (lambda: pcacore.PCA(2, standardize=True, whiten=True).fit(ROWS), ROWS),
    "pca_float32": (lambda: pcacore.PCA(0.9).fit(ROWS.astype("f4")), ROWS.astype("f4")),
    "pca_weighted": (lambda: pcacore.PCA(2).fit(ROWS, sample_weight=ROWS[:, 0] ** 2 / 999), ROWS),
    "pca_stream": (_long_stream, ROWS),
    "pca_stream_wide": (lambda: _streamed(pcacore.PCA(2), WIDE, 2, 5), WIDE),
    "pca_stream_one_row": (lambda: _streamed(pcacore.PCA(2), ROWS, 1), ROWS),
    "ica": (lambda: pcacore.FastICA(3, fun="exp").fit(ROWS), ROWS),
    "index": (_grown_index, ROWS),
    "shape_model": (lambda: pcacore.ShapeModel(2).fit(SHAPES), SHAPES),
    "alignment": (lambda: pcacore.generalized_procrustes(_with_a_gap(SHAPES)), SHAPES),
    "superimposition": (lambda: pcacore.procrustes(SHAPES[0], SHAPES[1]), SHAPES),
    "superimpositions": (lambda: pcacore.procrustes(SHAPES[:3], SHAPES[4]), SHAPES),
    "klt": (lambda: ColorKLT(2).fit(PICTURE), PICTURE),
    "klt_fixed": (lambda: ColorKLT(2, basis="dct").fit(PICTURE), PICTURE),
    "gabor_bank": (lambda: GaborBank([0.25], [0.5], sigma=1.5, reach=2), FACES[:, :4, :5]),
    "eigenfaces": (lambda: Eigenfaces(3, face_threshold=np.inf).fit(FACES[:8], NAMES[:8]), FACES),
    "eigenfaces_enrolled": (_enrolled, FACES),
    "gaborfaces": (lambda: GaborFaces(3, **_GABOR).fit(FACES[:8], NAMES[:8]), FACES),
    "gaborfaces_paper": (
        lambda: GaborFaces.paper(n_components=2, **_GABOR).fit(FACES[:8], np.arange(8) % 4),
        FACES,
    ),
    "rbf": (lambda: RBFNetwork(max_centers=6).fit(ROWS[:12], [1, "x", 2**70] * 4), ROWS),
    "sklearn_pca": (
        lambda: estimators.PCA(2, whiten=True).set_output(transform="pandas").fit(TABLE),
        TABLE,
    ),
    "sklearn_incremental": (lambda: _streamed(estimators.IncrementalPCA(2), ROWS, 4, 9), ROWS),
    "sklearn_svd": (lambda: estimators.TruncatedSVD().fit(ROWS), ROWS),
    "sklearn_ica": (lambda: estimators.FastICA(2, random_state=0).fit(ROWS), ROWS),
    "sklearn_ica_started": (
        lambda: estimators.FastICA(2, w_init=np.eye(2), fun_args={"alpha": 1.5}).fit(ROWS),
        ROWS,
    ),
    "sklearn_ica_white": (
        lambda: estimators.FastICA(whiten=False, random_state=np.random.RandomState(0)).fit(WHITE),
        WHITE,
    ),
    "sklearn_neighbors": (
        lambda: estimators.KNeighborsTransformer(n_neighbors=2).fit(ROWS[:9]),
        ROWS,
    ),
}
_METHODS = (
    *("transform", "predict", "decision_function", "identify", "apply"),
    *("reconstruction_error", "error_curve", "mahalanobis", "score_samples"),
)


def answers(model, data):
    """Return every public attribute, and what each method makes of `data`, as named arrays."""
    model, probes, found = copy.deepcopy(model), data[-3:], {}
    for name in dir(model):
        if not name.startswith("_") and hasattr(model, name) and not callable(getattr(model, name)):
            found[name] = getattr(model, name)
    found |= {
        f"{name}()": getattr(model, name)(probes) for name in _METHODS if hasattr(model, name)
    }
    if hasattr(model, "inverse_transform"):
        found["inverse_transform()"] = model.inverse_transform(found["transform()"])
    if hasattr(model, "search"):
        found["distances"], found["indices"] = model.search(probes, 2)
    if hasattr(model, "enroll"):
        found["refitted"] = model.enroll(probes, "new", refit=True).transform(probes)
    return dict(pair for name, value in found.items() for pair in _as_arrays(name, value))


def _as_arrays(name, value):
    if dataclasses.is_dataclass(value) or hasattr(value, "get_params"):
        for field in dir(value):
            if not field.startswith("_") and not callable(part := getattr(value, field)):
                yield from _as_arrays(f"{name}.{field}", part)
    elif isinstance(value, np.random.RandomState):
        yield name, copy.deepcopy(value).randint(1000, size=3, dtype=np.int64)
    elif isinstance(value, pd.DataFrame):
        yield from ((name, value.to_numpy()), (f"{name}.columns", value.columns.to_numpy()))
    else:
        yield name, value.toarray() if hasattr(value, "toarray") else np.asarray(value)


def ask(name, model):
    """Return the `answers` of an example and, for a stream, those after more rows."""
    data = EXAMPLES[name][1]
    found = {} if name == "pca_stream_one_row" else answers(model, data)
    if "stream" in name or "incremental" in name:
        later = answers(copy.deepcopy(model).partial_fit(data[-3:]), data)
        found |= {f"later {key}": array for key, array in later.items()}
    return found


def as_record(array):
    """Floats are kept as numbers, to compare to rounding, and all else as its text."""
    if array.dtype.kind == "f":
        return {"dtype": array.dtype.name, "values": array.tolist()}
    return repr(array.tolist())


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"version_{VERSION}")
    folder.mkdir(exist_ok=True)
    for name, (make, _) in EXAMPLES.items():
        if not (path := folder / f"{name}.npz").exists():
            model = make()
            pcacore.save(path, model)
            # A later release may solve a stream by another method.
            found = {key: array for key, array in ask(name, model).items() if "solver_" not in key}
            record = {key: as_record(array) for key, array in found.items()}
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")
