"""What the papers' experiments share: the command line, the data, splits, tables and plots."""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

CREDITS = {
    "orl": "ORL faces: Olivetti Research Laboratory, Cambridge (Samaria and Harter, 1994).",
    "olivetti": "Olivetti faces: a crop of ORL (Olivetti Research Laboratory, Cambridge).",
    "hands": "Hands: Stegmann and Delgado Gomez, IMM, Technical University of Denmark, 2002.",
    "colour": (
        "Photographs: Eastman Kodak (kodim03, kodim23), Stefan van der Walt (chelsea) and "
        "Rachel Michetti (coffee)."
    ),
}


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser of ``--out`` and ``--quick``, to which a script may add its own options."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("paper-results"),
        metavar="FOLDER",
        help="where plots go (default: %(default)s)",
    )
    parser.add_argument("--quick", action="store_true", help="fewer splits and settings")
    return parser


def data_folder(name: str) -> Path:
    """Return a data set's folder, or stop: generated data cannot repeat a paper's figures."""
    root = os.environ.get("PCACORE_DATA")
    if not root or not Path(root, name).is_dir():
        sys.exit(f"This experiment needs real data: set PCACORE_DATA to a folder with {name}/.")
    return Path(root, name)


def load_orl() -> tuple[Array, Array]:
    """Return the ORL faces as (400, 112, 92) bytes, person by person, and labels 0 to 39."""
    folder, height, width = data_folder("orl"), 112, 92
    files = [folder / f"s{person}/{shot}.pgm" for person in range(1, 41) for shot in range(1, 11)]
    # A binary PGM file ends with its pixels.
    faces = np.stack([np.fromfile(file, np.uint8)[-height * width :] for file in files])
    return faces.reshape(-1, height, width), np.arange(400) // 10


def load_olivetti() -> tuple[Array, Array]:
    """Return the Olivetti faces as (400, 64, 64) bytes, person by person, and labels 0 to 39."""
    return np.load(data_folder("olivetti") / "faces.npy"), np.arange(400) // 10


def load_hands() -> Array:
    """Return 40 outlines of 56 landmarks, as (40, 56, 2)."""
    columns = np.loadtxt(data_folder("hands") / "shapes.txt")
    return np.ascontiguousarray(columns.reshape(2, 56, 40).T)


def load_photographs() -> dict[str, Array]:
    """Return the colour photographs as (h, w, 3) bytes, by name."""
    from PIL import Image

    photographs = {}
    for file in sorted(data_folder("colour").glob("*.png")):
        with Image.open(file) as image:
            photographs[file.stem] = np.asarray(image.convert("RGB"))
    return photographs


def split_per_person(labels: Array, n_train: int, seed: int | None) -> tuple[Array, Array]:
    """Return the indices of `n_train` images of each person, and those of the rest.

    They are drawn at random, or are each person's first if `seed` is None.
    """
    rng, chosen = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for person in np.unique(labels):
        own = np.flatnonzero(labels == person)
        chosen[(own if seed is None else rng.permutation(own))[:n_train]] = True
    return np.flatnonzero(chosen), np.flatnonzero(~chosen)


def random_splits(labels: Array, n_train: int, count: int = 10) -> Iterator[tuple[Array, Array]]:
    """Yield `split_per_person` for the seeds 0 to ``count - 1``."""
    return (split_per_person(labels, n_train, seed) for seed in range(count))


def mean_and_spread(values: Sequence[float] | Array) -> str:
    """Write the results of several splits as their mean ± their standard deviation."""
    spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{spread}"


def print_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. Floats get three decimals, and None (no such figure) a dash."""
    print(f"### {title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(_cell, row)) + " |")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, (float, np.floating)):
        return f"{value:.3f}"
    return "–" if value is None else str(value)


def subplots(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Any, Any]:
    """Return a Matplotlib figure and its axes, without needing a display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=options.pop("figsize", None), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def save_plot(figure: Any, arguments: argparse.Namespace, name: str) -> None:
    """Write a figure to ``name.png`` in the folder given by ``--out``."""
    arguments.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.out / f"{name}.png", dpi=110)
