"""Every command's options and help."""

import codecs
import math
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from pcacore import __version__
from pcacore.cli._messages import complain


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain("error", f"{message}; see '{self.prog} --help'")
        self.exit(2)


def make_parser() -> ArgumentParser:
    parser = _Parser(
        prog="pcacore",
        description="Exact, fast PCA, Procrustes alignment and distance search.",
        epilog="Start with 'pcacore demo'. 'pcacore COMMAND --help' lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"pcacore {__version__}")
    commands = parser.add_subparsers(title="commands", required=True)
    for name, summary, declare in (
        ("fit", "find the principal components of an image folder or a .npy file", _fit),
        ("identify", "name the people in images, from a folder of people or a model", _identify),
        ("shapes", "align landmark files, and find their modes of variation", _shapes),
        ("demo", "run PCA, search and alignment, and check each against NumPy", None),
        ("info", "show the version, the instruction set and the number of threads", None),
    ):
        sentence = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=sentence)
        command.set_defaults(command=name)
        if declare:
            declare(command)
        command.add_argument("--json", action="store_true", help="print one JSON document")
    return parser


def _fit(command: ArgumentParser) -> None:
    command.epilog = (
        "It writes model.npz, the scores and figure.png. The model of a folder of people is one "
        "that 'pcacore identify' takes, and holds a copy of their images. "
        "Example: pcacore fit people -k 30"
    )
    command.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a folder of images of one size, or a .npy file with a row or an image per sample",
    )
    _add_components(command, "all up to 50")
    _add_labels(command)
    command.add_argument(
        "--color",
        action="store_true",
        help="read a folder in RGB, not grey; the model cannot then identify",
    )
    command.add_argument(
        "--standardize",
        action="store_true",
        help="give every column unit variance first; the model cannot then identify",
    )
    command.add_argument(
        "--scores",
        choices=("csv", "npy"),
        help="the format of the scores (default: csv for a folder, npy for a .npy file)",
    )
    _add_output(command, "NAME-pca")


def _identify(command: ArgumentParser) -> None:
    command.epilog = (
        "Each probe is 'known', 'unknown' or 'not_a_face'. Faces must be of one size, and cropped "
        "alike. Example: pcacore identify people visitor.png"
    )
    command.add_argument(
        "gallery",
        type=Path,
        metavar="GALLERY",
        help="a folder with a subfolder per person, or a saved Eigenfaces or GaborFaces model",
    )
    command.add_argument(
        "probes", type=Path, nargs="+", metavar="PROBE", help="an image, or a folder of images"
    )
    _add_components(command, "all up to 50")
    _add_labels(command)
    strictness = command.add_mutually_exclusive_group()
    strictness.add_argument(
        "--threshold",
        type=_threshold,
        metavar="T",
        help="the largest distance (Eigenfaces) or least score (GaborFaces) that is a match "
        "(default: a rough one, which names some strangers; not for access control)",
    )
    strictness.add_argument(
        "--always-name", action="store_true", help="name the nearest person, however unlike"
    )


def _shapes(command: ArgumentParser) -> None:
    command.epilog = (
        "It writes scores.csv (ids, centroid sizes, distances to the mean and scores), "
        "variance.csv and figure.png. Example: pcacore shapes wings.tps"
    )
    command.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a TPS, 3D Slicer (.json, .fcsv) or iBUG (.pts) file, or a folder of them",
    )
    _add_components(command, "all that have any variance")
    command.add_argument(
        "--drop",
        choices=("specimens", "landmarks"),
        help="leave out the specimens, or the landmarks, with missing points (default: stop)",
    )
    command.add_argument(
        "--missing",
        type=_missing,
        default="auto",
        metavar="MARK",
        help="which TPS points are missing: a number, 'negative' or 'none' "
        "(default: -1, if nothing else is negative)",
    )
    command.add_argument(
        "--no-scale", dest="scale", action="store_false", help="ignore SCALE= in TPS files"
    )
    command.add_argument(
        "--no-curves", dest="curves", action="store_false", help="leave out TPS curve points"
    )
    command.add_argument(
        "--format",
        choices=("tps", "json", "fcsv", "pts"),
        help="the files' format (default: by their extension)",
    )
    command.add_argument(
        "--encoding",
        type=_encoding,
        default="utf-8",
        metavar="NAME",
        help="the files' encoding, such as cp1252 (default: utf-8)",
    )
    command.add_argument(
        "--outline",
        choices=("open", "closed"),
        help="join the landmarks in order in the figure (default: points only)",
    )
    _add_output(command, "NAME-shapes")


def _add_components(command: ArgumentParser, default: str) -> None:
    command.add_argument(
        "-k",
        "--components",
        type=_components,
        metavar="K",
        help=f"how many to keep: a count, or a share of the variance like 0.9 (default: {default})",
    )


def _add_labels(command: ArgumentParser) -> None:
    command.add_argument(
        "--labels",
        type=lambda text: None if text.lower() == "none" else text,
        default="auto",
        metavar="PATTERN",
        help="a regular expression for the label in an image's file name, such as "
        "'subject[0-9]+', or 'folder' or 'none' (default: the image's subfolder)",
    )


def _add_output(command: ArgumentParser, default: str) -> None:
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help=f"where to write (default: {default}, after the input's name)",
    )
    command.add_argument("--force", action="store_true", help="replace earlier outputs")
    command.add_argument(
        "--no-figure", dest="figure", action="store_false", help="skip the figure, which is quicker"
    )


def _number(text: str) -> float:
    """Return the number, or NaN, which fails every range check."""
    with suppress(ValueError):
        return float(text)
    return math.nan


def _components(text: str) -> int | float:
    if text.isdecimal() and int(text):
        return int(text)
    if 0 < (share := _number(text)) < 1:
        return share
    raise ArgumentTypeError(f"{text!r} is neither a count nor a share between 0 and 1")


def _threshold(text: str) -> float:
    if 0 <= (limit := _number(text)) < math.inf:
        return limit
    raise ArgumentTypeError(f"{text!r} is not a finite number of at least 0")


def _missing(text: str) -> str | float | None:
    if (word := text.lower()) in ("auto", "negative", "none"):
        return None if word == "none" else word
    if math.isfinite(marker := _number(text)):
        return marker
    raise ArgumentTypeError(f"{text!r} is not a number, 'negative' or 'none'")


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"there is no text encoding called {name!r}") from None
    return codecs.lookup(name).name
