"""``pcacore fit``: PCA of an image folder or a .npy file."""

import math
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, open_memmap

from pcacore import PCA, save
from pcacore._types import Array
from pcacore.cli._csv import write_csv
from pcacore.cli._messages import naming, require_extras
from pcacore.cli._outputs import default_folder, staged
from pcacore.cli._progress import Progress
from pcacore.cli._report import Report, counted, printable
from pcacore.cli._variance import variance_columns, variance_table
from pcacore.faces import Eigenfaces
from pcacore.image._stack import looks_like_colour
from pcacore.io import read_images

_MOST_COMPONENTS = 50


class _Samples(NamedTuple):
    values: Array  # rows, grey images or colour images
    labels: list[str] | None = None
    paths: Sequence[Path] = ()


def run(arguments: Namespace) -> Report:
    source: Path = arguments.input
    source.stat()
    is_folder = source.is_dir()
    require_extras(images=is_folder, figure=arguments.figure)
    if not is_folder and (arguments.color or arguments.labels not in ("auto", None)):
        raise ValueError(f"--color and --labels are for a folder of images, and {source} is a file")
    folder = arguments.output or default_folder(source, "pca")
    if folder.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{folder} would be part of the input {source}; choose another --output")
    scores_name = f"scores.{arguments.scores or ('csv' if is_folder else 'npy')}"
    names = ["model.npz", scores_name, *["figure.png"] * arguments.figure]

    with staged(folder, names, [source], arguments.force) as draft:
        samples = _read_folder(arguments) if is_folder else _Samples(_map_array(source))
        with Progress("fitting"):
            model, pca, scores = _fit(samples, arguments)
            variances = variance_columns(pca)
            save(draft / "model.npz", model)
        _write_scores(draft / scores_name, samples, scores)
        if arguments.figure:
            from pcacore.cli._figures import draw_fit

            draw_fit(draft / "figure.png", pca, scores, samples.labels, samples.values.shape[1:])

    data = {
        "model": type(model).__name__,
        "samples": len(scores),
        "sample_shape": samples.values.shape[1:],
        "labels": samples.labels and list(dict.fromkeys(samples.labels)),
        "components": pca.n_components_,
        "solver": pca.solver_,
        **variances,
        "outputs": {Path(name).stem: str(folder / name) for name in names},
    }
    lines = [
        f"Fitted {data['model']} to {_describe(samples)}",
        variance_table(variances),
        f"Wrote {', '.join(names)} in {printable(folder)}",
    ]
    return Report(data, "\n".join(lines))


def _read_folder(arguments: Namespace) -> _Samples:
    with Progress("reading images") as progress:
        found = read_images(
            arguments.input, arguments.labels, color=arguments.color, progress=progress.track
        )
    return _Samples(
        found.images, None if found.labels is None else found.labels.tolist(), found.paths
    )


def _map_array(path: Path) -> Array:
    with path.open("rb") as file:
        if file.read(len(MAGIC_PREFIX)) != MAGIC_PREFIX:
            raise ValueError(
                f"{path} is neither a folder of images nor a .npy file; save a table with "
                "numpy.save, or give landmark files to 'pcacore shapes'"
            )
    try:
        array: Array = open_memmap(path, "r")
    except (ValueError, SyntaxError, TokenError, OverflowError) as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers ({error})") from error
    except OSError as error:  # as Windows reports a file that was cut short
        raise ValueError(
            f"{path} is not a whole .npy file, or cannot be mapped ({error})"
        ) from error
    if looks_like_colour(array):
        raise ValueError(
            f"{path} has shape {array.shape}, which may be one colour image or a stack; "
            "save it with two axes, a row per sample"
        )
    if array.ndim not in (2, 3) and array.shape[3:] not in ((1,), (3,), (4,)):
        raise ValueError(
            f"{path} has shape {array.shape}, and not (samples, columns), (samples, height, width) "
            "or (samples, height, width, channels)"
        )
    return array[..., 0] if array.shape[3:] == (1,) else array


def _fit(samples: _Samples, arguments: Namespace) -> tuple[PCA | Eigenfaces, PCA, Array]:
    """Return the model to save, its PCA, and the samples' scores."""
    values, labels, paths = samples
    n, width = len(values), math.prod(values.shape[1:])
    if n < 2 or width < 1:
        raise ValueError(f"PCA needs 2 samples, but {arguments.input} has {_describe(samples)}")
    wanted = arguments.components or min(_MOST_COMPONENTS, n - 1, width)
    if labels is None or arguments.color or arguments.standardize:
        pca = PCA(wanted, standardize=arguments.standardize)
        with naming("row", lambda i: str(paths[i]) if paths else f"row {i} of {arguments.input}"):
            return pca, pca, pca.fit_transform(values.reshape(n, width))
    with naming("image", lambda i: str(paths[i])):
        model = Eigenfaces(wanted).fit(values, labels)
    _ = model.match_threshold_  # calibrated once and saved, and not at every identification
    return model, model.pca_, model.transform(values)


def _write_scores(path: Path, samples: _Samples, scores: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, scores)
    elif not samples.paths:
        write_csv(path, {"row": range(len(scores))}, scores)
    else:
        labels = {"label": samples.labels} if samples.labels else {}
        write_csv(path, {"file": [str(file) for file in samples.paths], **labels}, scores)


def _describe(samples: _Samples) -> str:
    n, *shape = samples.values.shape
    if len(shape) == 1:
        return f"{counted(n, 'row')} of {counted(shape[0], 'column')}"
    images = counted(n, "grey image" if len(shape) == 2 else "colour image")
    labels = f", with {counted(len(set(samples.labels)), 'label')}" if samples.labels else ""
    return f"{images}, {shape[0]} high and {shape[1]} wide{labels}"
