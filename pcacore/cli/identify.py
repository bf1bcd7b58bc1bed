"""``pcacore identify``: who is in each probe image."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from pcacore import load
from pcacore._types import Array
from pcacore.cli._messages import naming, require_extras
from pcacore.cli._progress import Progress
from pcacore.cli._report import Report, table
from pcacore.faces import Eigenfaces, GaborFaces
from pcacore.io import iter_images, read_images

_BATCH_IMAGES = 256


def run(arguments: Namespace) -> Report:
    require_extras(images=True)
    for path in (arguments.gallery, *arguments.probes):
        path.stat()
    model = _train(arguments) if arguments.gallery.is_dir() else _load(arguments)
    with Progress("setting the threshold"):
        threshold = None if arguments.always_name else _threshold(model, arguments.threshold)

    probes = []
    with Progress("identifying") as progress:
        for paths, images in _batches(arguments.probes, progress):
            probes += _identify(model, threshold, paths, images)

    measure, beyond = ("distance", "over") if isinstance(model, Eigenfaces) else ("score", "under")
    rows = [
        (p["file"], p["status"], _or_dash(p["label"]), p["nearest"], f"{p[measure]:.3f}")
        for p in probes
    ]
    text = table([("file", "status", "person", "nearest", measure), *rows], text_columns=4)
    if threshold is not None:
        known = sum(probe["status"] == "known" for probe in probes)
        text += f"\nNamed {known} of {len(probes)}. A {measure} {beyond} {threshold:.3f} is unknown"
    return Report({"model": type(model).__name__, "threshold": threshold, "probes": probes}, text)


def _train(arguments: Namespace) -> Eigenfaces:
    folder = arguments.gallery
    with Progress("reading the gallery") as progress:
        found = read_images(folder, arguments.labels, color=False, progress=progress.track)
    if found.labels is None:
        raise ValueError(
            f"the images in {folder} have no labels; give each person a subfolder, or give "
            "--labels a pattern for the file names, such as '[^.]+' for all up to the dot"
        )
    if len(found.paths) < 2:
        raise ValueError(f"a gallery needs at least 2 images, but {folder} has 1")
    with Progress("fitting"), naming("image", lambda i: str(found.paths[i])):
        return Eigenfaces(arguments.components or "auto").fit(found.images, found.labels)


def _load(arguments: Namespace) -> Eigenfaces | GaborFaces:
    if arguments.components or arguments.labels != "auto":
        raise ValueError("--components and --labels are for a folder, and cannot change a model")
    model = load(arguments.gallery)
    if not isinstance(model, (Eigenfaces, GaborFaces)):
        raise ValueError(
            f"{arguments.gallery} holds a model of the kind {type(model).__name__}, which knows no "
            "people; run 'pcacore fit' on a folder of people, without --color or --standardize"
        )
    return model


def _threshold(model: Eigenfaces | GaborFaces, given: float | None) -> float:
    if given is not None:
        return given
    return model.match_threshold_ if isinstance(model, Eigenfaces) else model.score_threshold_


def _batches(sources: Sequence[Path], progress: Progress) -> Iterator[tuple[list[Path], Array]]:
    """Yield runs of like images, so that the model is read once a run and memory stays small."""
    images = enumerate(iter_images(sources, color=False, progress=progress.track))
    for _, run in groupby(images, lambda x: (x[0] // _BATCH_IMAGES, x[1][1].shape, x[1][1].dtype)):
        paths, pixels = zip(*(image for _, image in run), strict=True)
        yield list(paths), np.stack(pixels)


def _identify(
    model: Eigenfaces | GaborFaces, threshold: float | None, paths: list[Path], images: Array
) -> list[dict[str, Any]]:
    try:
        with naming("image", lambda i: str(paths[i])):
            nearest, status, measures = _match(model, threshold, images)
    except ValueError as error:
        # What is said of "images" holds for the whole run.
        message = str(error).replace(f"images has shape {images.shape}", _sized(paths[0], images))
        raise ValueError(message.replace("images holds", f"{paths[0]} holds")) from error
    names = [_as_json(name) for name in nearest.tolist()]
    return [
        {
            "file": str(path),
            "status": str(status[i]),
            "label": names[i] if status[i] == "known" else None,
            "nearest": names[i],
            **{measure: float(values[i]) for measure, values in measures.items()},
        }
        for i, path in enumerate(paths)
    ]


def _match(
    model: Eigenfaces | GaborFaces, threshold: float | None, images: Array
) -> tuple[Array, Array, dict[str, Array]]:
    """Return each image's nearest person, its status, and the measures behind that."""
    if isinstance(model, GaborFaces):
        outputs = model.decision_function(images)
        scores = outputs.max(axis=1)
        least = -np.inf if threshold is None else threshold
        status = np.where(scores >= least, "known", "unknown")
        return model.classes_[outputs.argmax(axis=1)], status, {"score": scores}
    if threshold is None:
        model.set_params(match_threshold=np.inf, face_threshold=np.inf)  # spares the calibration
    else:
        model.set_params(match_threshold=threshold)
    found = model.identify(images)
    measures = {"distance": found.distance, "face_distance": found.face_distance}
    return found.nearest, found.status, measures


def _sized(path: Path, images: Array) -> str:
    return f"{path} is {images.shape[1]} high and {images.shape[2]} wide"


def _as_json(label: object) -> object:
    label = label.item() if isinstance(label, np.generic) else label
    return label.decode(errors="backslashreplace") if isinstance(label, bytes) else label


def _or_dash(label: object) -> object:
    return "-" if label is None else label
