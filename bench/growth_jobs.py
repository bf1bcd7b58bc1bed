"""The calls that growth.py measures, each with its usual sizes and the cost of its job.

Sizes are n samples, d features or pixels, k components or neighbours, q queries and p landmarks.
"""

import io
import json
from collections.abc import Callable
from copy import copy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import sparse

import pcacore
from harness.cases import Call
from pcacore import PCA, ExactIndex, FastICA, ShapeModel, image, plot, sklearn
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.io import iter_images, read_images, read_landmarks, write_tps


class Job(NamedTuple):
    """`prepare` takes the sizes and returns the call. The costs are formulas in the sizes."""

    name: str
    prepare: Callable[..., Call]
    usual: dict[str, int]
    time: str
    memory: str


JOBS: list[Job] = []


def job(name: str, time: str, memory: str, prepare: Callable[..., Call], **usual: int) -> None:
    JOBS.append(Job(name, prepare, usual, time, memory))


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).random(shape) - 0.5


@lru_cache(maxsize=3)
def rows(n: int, d: int) -> np.ndarray:
    """The spectrum falls as that of natural data does."""
    return noise(n, d) / np.arange(1, d + 1) ** 0.7


def sparse_rows(n: int, d: int, entries: int = 20) -> sparse.csr_array:
    rng = np.random.default_rng(0)
    columns = (d ** rng.random(n * entries)).astype(int) - 1  # as words are in texts
    values = rng.random(n * entries)
    return sparse.csr_array((values, (np.arange(n).repeat(entries), columns)), shape=(n, d))


def shapes(n: int, p: int, m: int = 3) -> np.ndarray:
    return noise(p, m) + 0.05 * rows(n, p * m).reshape(n, p, m)


def pictures(n: int, d: int, *bands: int) -> np.ndarray:
    side = round(d**0.5)
    flat = rows(n, side * side * int(np.prod(bands)))
    return (
        (128 + 80 * flat + 4 * noise(*flat.shape)).astype(np.uint8).reshape(n, side, side, *bands)
    )


def labels(n: int) -> np.ndarray:
    return np.arange(n) % 10


def on(call: Callable[..., Any], data: Callable[..., Any], *more: Any) -> Callable[..., Call]:
    return lambda **sizes: partial(call, data(**sizes), *more)


def method(model: Callable[..., Any], data: Callable[..., Any], name: str) -> Callable[..., Call]:
    """Prepare a method of a model with k components, which is first fitted to a sample."""

    def prepare(k: int, **sizes: int) -> Call:
        X = data(**sizes)
        fitted = model(k).fit(X[:150])
        given = fitted.transform(X) if name == "inverse_transform" else X
        return partial(getattr(fitted, name), given)

    return prepare


def stream(n: int, d: int) -> Call:
    batches = np.split(rows(n, d), n // 20)

    def call() -> Any:
        model = PCA(5)
        for batch in batches:
            model.partial_fit(batch)
        return model.components_

    return call


def ica(k: int) -> FastICA:
    return FastICA(k, max_iter=10, tol=1e-14)


job("PCA.fit, tall", "n*d*d", "d*d", on(PCA().fit, rows), n=20_000, d=40)
job("PCA.fit, wide", "n*n*d", "n*d", on(PCA().fit, rows), n=40, d=10_000)
job("PCA.fit, sparse", "n+d", "n+d", on(PCA(5).fit, sparse_rows), n=10_000, d=10_000)
job("PCA.partial_fit", "n*d*d", "d*(d+2048)", stream, n=10_000, d=50)
for _name in ("fit", "fit_transform"):
    job(f"PCA.{_name}, few", "n*d*k", "(n+d)*k", method(PCA, rows, _name), n=2000, d=1000, k=5)
for _name, _memory in {
    "transform": "(n+d)*k",
    "inverse_transform": "n*d",
    **dict.fromkeys(
        ("reconstruction_error", "error_curve", "mahalanobis", "score_samples", "score"), "n+d*k"
    ),
}.items():
    job(f"PCA.{_name}", "n*d*k", _memory, method(PCA, rows, _name), n=5000, d=400, k=10)
for _name in ("transform", "reconstruction_error"):
    _prepare = method(PCA, sparse_rows, _name)
    job(f"PCA.{_name}, sparse", "(20*n+d)*k", "(n+d)*k", _prepare, n=20_000, d=5000, k=10)

job("FastICA.fit", "n*d*d", "n*d", on(lambda X: ica(X.shape[1]).fit(X), rows), n=10_000, d=10)
for _name, _memory in {"transform": "n*k", "inverse_transform": "n*d"}.items():
    job(f"FastICA.{_name}", "n*d*k", _memory, method(ica, rows, _name), n=20_000, d=100, k=5)


def searching(n: int, d: int, q: int, k: int) -> Call:
    search = partial(ExactIndex(noise(n, d)).search, noise(q, d) * 0.9, k)
    search()  # which builds the index's codes
    return search


def within(n: int, q: int) -> Call:
    return partial(ExactIndex(noise(n, 30)).within, noise(q, 30) * 0.9, 1.4)


def growing(batches: list[np.ndarray]) -> None:
    index = ExactIndex(batches[0])
    for batch in batches[1:]:
        index.add(batch)


job("ExactIndex", "n*d", "n*d", on(ExactIndex, rows), n=50_000, d=100)
_batches = on(growing, lambda n, d: np.split(rows(n, d), n // 10))
job("ExactIndex.add", "n*d", "n*d", _batches, n=10_000, d=50)
job("ExactIndex.search", "q*n*d*k**0.3", "q*(k+d)", searching, n=20_000, d=50, q=200, k=10)
job(
    "ExactIndex.search, 3-D",
    "n**1.1",
    "n",
    on(lambda X: ExactIndex(X).search(None, 5), lambda n: noise(n, 3)),
    n=20_000,
)
job("ExactIndex.within", "n*q", "n*q", within, n=20_000, q=200)

_SHAPES = {"n": 2000, "p": 100}
job("procrustes", "n*p", "n*p", on(lambda S: pcacore.procrustes(S, S[0]), shapes), **_SHAPES)
job(
    "Superimposition.apply",
    "n*p",
    "n*p",
    lambda n, p: partial(pcacore.procrustes(S := shapes(n, p), S[0]).apply, S),
    **_SHAPES,
)
job("generalized_procrustes", "n*p", "n*p", on(pcacore.generalized_procrustes, shapes), **_SHAPES)
job(
    "generalized_procrustes, 4-D",
    "n*p",
    "n*p",
    on(pcacore.generalized_procrustes, partial(shapes, m=4)),
    n=300,
    p=30,
)
for _name in ("fit", "transform", "inverse_transform", "error_curve"):
    job(f"ShapeModel.{_name}", "n*p*k", "n*p", method(ShapeModel, shapes, _name), **_SHAPES, k=5)
job(
    "ShapeModel.mode",
    "n*p",
    "n*p",
    lambda n, p: partial(ShapeModel(2).fit(shapes(9, p)).mode, 0, noise(n)),
    **_SHAPES,
)


def cube(n: int, d: int) -> np.ndarray:
    return (128 + 200 * rows(n, d)).astype(np.uint8).reshape(100, -1, d)


def klt(name: str) -> Callable[..., Call]:
    return lambda n, d: partial(getattr(image.ColorKLT().fit(cube(n, d)), name), cube(n, d))


def codes(n: int) -> np.ndarray:
    return np.random.default_rng(n).integers(0, 256, (n, 261), dtype=np.uint8)


def unwrap(eyes: np.ndarray) -> np.ndarray:
    return image.unwrap_iris(eyes, (50, 50, 10), (50, 50, 40))


_FACES = {"n": 100, "d": 10_000}
job("wavelet_lowpass", "n*d", "n*d", on(image.wavelet_lowpass, pictures), **_FACES)
job(
    "GaborBank.transform",
    "n*d*k",
    "n*d*k",
    lambda n, d, k: partial(image.GaborBank([0.25], k).transform, pictures(n, d)),
    n=20,
    d=10_000,
    k=4,
)
for _name in ("fit", "transform", "inverse_transform"):
    job(f"ColorKLT.{_name}", "n*d*d", "n*d", klt(_name), n=500_000, d=3)
job("compare_color_spaces", "n*d*d", "n*d", on(image.compare_color_spaces, cube), n=200_000, d=3)
job(
    "compress",
    "n*d*k",
    "(n+d)*k",
    lambda n, d, k: partial(image.compress, pictures(n, d), k),
    **_FACES,
    k=5,
)
job(
    "CompressedImages.decompress",
    "n*d*k",
    "d*(n+32*k)",
    lambda n, d, k: image.compress(pictures(n, d), k).decompress,
    **_FACES,
    k=5,
)
job("unwrap_iris", "n", "n", on(unwrap, pictures), n=2, d=10_000)
job("iris_code", "n", "1", on(image.iris_code, lambda n: noise(n, 200, 1400)), n=2)
job(
    "iris_distance",
    "n*q",
    "n*q+3000*(n+q)",
    lambda n, q: partial(image.iris_distance, codes(n), codes(q)),
    n=500,
    q=10,
)


def recogniser(
    model: Callable[[], Any], data: Callable[..., Any], name: str
) -> Callable[..., Call]:
    """Prepare a method of a model that is fitted to n samples, and is given q."""

    def prepare(n: int, d: int, q: int | None = None) -> Call:
        if name == "fit":
            return partial(model().fit, data(n, d), labels(n))
        fitted = model().fit(data(n, d), labels(n))
        if isinstance(fitted, Eigenfaces):
            fitted.identify(data(2, d))  # which calibrates the thresholds
        if name == "enroll":
            return partial(lambda X: copy(fitted).enroll(X, labels(q)), data(q, d))
        return partial(getattr(fitted, name), data(q, d)[::-1])

    return prepare


def first_identification(n: int, d: int) -> Call:
    """This is the call that calibrates the thresholds."""
    faces = pictures(n, d)
    return lambda: Eigenfaces(20).fit(faces, labels(n)).identify(faces[0])


_eigenfaces, _gaborfaces = partial(Eigenfaces, 20), partial(GaborFaces, 10, blocks=2, cells=4)
job("Eigenfaces.fit", "n*n*d", "n*d", recogniser(_eigenfaces, pictures, "fit"), **_FACES)
job("Eigenfaces.fit and identify", "n*n*d", "n*d", first_identification, **_FACES)
for _name in ("transform", "predict", "identify", "enroll"):
    _prepare = recogniser(_eigenfaces, pictures, _name)
    job(f"Eigenfaces.{_name}", "q*(d+n)", "q*d", _prepare, n=100, d=2500, q=500)
_prepare = recogniser(_eigenfaces, pictures, "group_unknown")
job("Eigenfaces.group_unknown", "q*(d+n+q)", "q*d", _prepare, n=100, d=2500, q=500)
job(
    "GaborFaces.fit",
    "n*d**1.5+n**3",
    "n*(d+n)",
    recogniser(_gaborfaces, pictures, "fit"),
    n=30,
    d=1000,
)
job(
    "GaborFaces.predict",
    "q*(d**1.5+n)",
    "q*(d+n)",
    recogniser(_gaborfaces, pictures, "predict"),
    n=30,
    d=1000,
    q=30,
)
job("RBFNetwork.fit", "n*n*(n+d)", "n*(n+d)", recogniser(RBFNetwork, rows, "fit"), n=100, d=50)
job(
    "RBFNetwork.fit, many",
    "n*d",
    "n*d",
    recogniser(partial(RBFNetwork, max_centers=100), rows, "fit"),
    n=5000,
    d=50,
)
job(
    "RBFNetwork.predict",
    "q*n*d",
    "q+n*d",
    recogniser(RBFNetwork, rows, "predict"),
    n=100,
    d=50,
    q=10_000,
)


def landmark_text(points: np.ndarray, kind: str) -> str:
    if kind == "json":
        return json.dumps(
            {"markups": [{"controlPoints": [{"position": x} for x in points.tolist()]}]}
        )
    lines = "\n".join(("," if kind == "fcsv" else " ").join(map(str, x)) for x in points.tolist())
    if kind == "fcsv":
        return f"# CoordinateSystem = LPS\n# columns = x,y,z\n{lines}"
    return f"n_points: {len(points)}\n{{\n{lines}\n}}"


def reading_landmarks(kind: str, n: int, p: int) -> Call:
    (folder := Path(f"{n}-{p}")).mkdir()
    if kind == "tps":
        write_tps(folder / "all.tps", shapes(n, p))
    else:
        for index, points in enumerate(shapes(n, p)):
            (folder / f"{index}.{kind}").write_text(landmark_text(points, kind))
    return partial(read_landmarks, folder)


def image_folder(n: int, d: int) -> Path:
    (folder := Path(f"{n}-{d}")).mkdir()
    for index, picture in enumerate(pictures(n, d)):
        Image.fromarray(picture).save(folder / f"{index}.pgm")
    return folder


def saving(model: Callable[..., Any], *, loading: bool) -> Callable[..., Call]:
    def prepare(**sizes: int) -> Call:
        (save := partial(pcacore.save, "model.npz", model(**sizes)))()
        return partial(pcacore.load, "model.npz") if loading else save

    return prepare


for _name in ("tps", "pts", "fcsv", "json"):
    job(f"read_landmarks, {_name}", "n*p", "n*p", partial(reading_landmarks, _name), n=50, p=50)
job("write_tps", "n*p", "n*p", on(partial(write_tps, "shapes.tps"), shapes), n=100, p=50)
job("read_images", "n*d", "n*d", on(read_images, image_folder), **_FACES)
job(
    "iter_images",
    "n*d",
    "d",
    on(lambda folder: sum(1 for _ in iter_images(folder)), image_folder),
    **_FACES,
)
for _name, _model in {
    "ExactIndex": lambda n, d: ExactIndex(rows(n, d)),
    "Eigenfaces": lambda n, d: _eigenfaces().fit(pictures(n, d), labels(n)),
}.items():
    job(f"save, {_name}", "n*d", "n*d", saving(_model, loading=False), n=400, d=2500)
    job(f"load, {_name}", "n*d", "n*d", saving(_model, loading=True), n=400, d=2500)


def drawing(
    draw: Callable[..., Any], arguments: Callable[..., tuple[Any, ...]]
) -> Callable[..., Call]:
    def render(*given: Any) -> None:
        figure = Figure(dpi=50)
        draw(*given, ax=figure.subplots())
        figure.savefig(io.BytesIO(), format="raw")

    return lambda **sizes: partial(render, *arguments(**sizes))


def face_model(n: int, d: int) -> Eigenfaces:
    return Eigenfaces(10).fit(pictures(n, d), labels(n))


for _draw, _arguments, _usual in [
    (plot.scree, lambda k: (PCA(k).fit(rows(600, 500)),), {"k": 50}),
    (plot.error_curve, lambda n, k: (PCA(k).fit(rows(n, 200)), rows(n, 200)), {"n": 2000, "k": 20}),
    (plot.scores, lambda n: (rows(n, 2), labels(n)), {"n": 2000}),
    (plot.shapes, lambda n, p: (shapes(n, p, 2),), {"n": 100, "p": 20}),
    (plot.modes, lambda p: (ShapeModel(3).fit(shapes(20, p, 2)),), {"p": 50}),
    (plot.components, lambda d: (face_model(20, d),), {"d": 10_000}),
    (plot.reconstructions, lambda n, d: (face_model(20, d), pictures(n, d)), {"n": 2, "d": 2500}),
    (plot.matches, lambda n, d: (pictures(n, d), pictures(n, d)), {"n": 2, "d": 2500}),
]:
    _cost = "*".join(_usual)
    job(f"plot.{_draw.__name__}", _cost, _cost, drawing(_draw, _arguments), **_usual)

for _model in (sklearn.PCA, sklearn.TruncatedSVD, sklearn.IncrementalPCA):
    _prepare = on(_model(5).fit_transform, rows)
    job(f"sklearn.{_model.__name__}", "n*d*d", "5*n+d*d", _prepare, n=10_000, d=100)
job(
    "sklearn.FastICA",
    "n*d*d",
    "5*n+d*d",
    on(sklearn.FastICA(5, max_iter=10, tol=1e-14).fit_transform, rows),
    n=10_000,
    d=100,
)
job(
    "sklearn.KNeighborsTransformer",
    "n*n*d",
    "n*d",
    on(sklearn.KNeighborsTransformer().fit_transform, rows),
    n=1000,
    d=50,
)
