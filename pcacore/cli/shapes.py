"""``pcacore shapes``: a shape model of landmark files."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pcacore import ShapeModel
from pcacore.cli._csv import write_csv
from pcacore.cli._messages import naming, require_extras
from pcacore.cli._outputs import default_folder, staged
from pcacore.cli._progress import Progress
from pcacore.cli._report import Report, counted, printable
from pcacore.cli._variance import variance_columns, variance_table
from pcacore.io import Landmarks, read_landmarks


def run(arguments: Namespace) -> Report:
    files: list[Path] = arguments.files
    for path in files:
        path.stat()
    require_extras(figure=arguments.figure)
    folder = arguments.output or default_folder(files[0], "shapes")
    names = ["scores.csv", "variance.csv", *["figure.png"] * arguments.figure]

    with staged(folder, names, files, arguments.force) as draft:
        with Progress("reading landmarks"):
            found = read_landmarks(
                files,
                missing=arguments.missing,
                scale=arguments.scale,
                curves=arguments.curves,
                format=arguments.format,
                encoding=arguments.encoding,
            )
        specimens, landmarks = _complete_part(found, arguments.drop)
        name = partial(_name, found)
        with (
            naming("landmark", lambda j: f"landmark {landmarks[j]}"),
            naming("specimen", lambda i: name(specimens[i])),
            Progress("aligning"),
        ):
            model = ShapeModel(arguments.components)
            scores = model.fit_transform(found.coords[np.ix_(specimens, landmarks)])
        columns, variances = _specimen_columns(found, specimens, model), variance_columns(model)
        write_csv(draft / "scores.csv", columns, scores)
        numbers = range(1, model.n_components_ + 1)
        write_csv(draft / "variance.csv", {"component": numbers, **variances})
        if arguments.figure:
            from pcacore.cli._figures import draw_shapes

            draw_shapes(draft / "figure.png", model, scores, arguments.outline)

    n, p, m = found.coords.shape
    dropped = {
        "specimens": sorted(set(range(n)) - set(specimens)),
        "landmarks": sorted(set(range(p)) - set(landmarks)),
    }
    data = {
        "specimens": len(specimens),
        "landmarks": len(landmarks),
        "dimensions": m,
        "dropped": dropped,
        "components": model.n_components_,
        **variances,
        "outputs": {Path(name).stem: str(folder / name) for name in names},
    }
    left_out = len(dropped.get(arguments.drop, ()))
    lines = [
        f"Aligned {len(specimens):,} specimens of {len(landmarks):,} landmarks in {m}-D"
        + (f", leaving out {counted(left_out, arguments.drop[:-1])}" if left_out else ""),
        variance_table(variances),
        f"Wrote {', '.join(names)} in {printable(folder)}",
    ]
    return Report(data, "\n".join(lines))


def _complete_part(found: Landmarks, drop: str | None) -> tuple[list[int], list[int]]:
    """Return the specimens and the landmarks to use, among which no point is missing."""
    missing = np.asarray(np.isnan(found.coords).any(axis=2))
    whole_specimens, whole_landmarks = ~missing.any(axis=1), ~missing.any(axis=0)
    n, p = missing.shape
    if n < 2:
        raise ValueError(f"{found.files[0]} has 1 specimen, and a shape model needs at least 2")
    if drop is None and missing.any():
        specimen, landmark = np.argwhere(missing)[0]
        raise ValueError(
            f"{_name(found, specimen)} lacks landmark {landmark}; --drop specimens would keep "
            f"{whole_specimens.sum()} of {n}, and --drop landmarks {whole_landmarks.sum()} of {p}"
        )
    if drop == "landmarks":
        return list(range(n)), np.flatnonzero(whole_landmarks).tolist()
    return np.flatnonzero(whole_specimens).tolist(), list(range(p))


def _name(found: Landmarks, index: int) -> str:
    label = found.ids[index] or found.images[index]
    return f"specimen {index} ({f'{label!r} ' if label else ''}in {found.files[index].name})"


def _specimen_columns(found: Landmarks, kept: list[int], model: ShapeModel) -> dict[str, list[Any]]:
    return {
        "specimen": kept,
        "id": [found.ids[i] for i in kept],
        "image": [found.images[i] for i in kept],
        "file": [str(found.files[i]) for i in kept],
        "centroid_size": model.alignment_.centroid_size.tolist(),
        "distance": model.alignment_.distance.tolist(),
    }
