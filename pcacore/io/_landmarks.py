"""Gathering the specimens of one or more landmark files into one array."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from pcacore._checks import check_flag
from pcacore._types import Doubles, FilePath
from pcacore.io._fcsv import read_fcsv
from pcacore.io._folders import visible_entries
from pcacore.io._markups import read_markups
from pcacore.io._missing import Missing, check_missing, marked_points
from pcacore.io._pts import read_pts
from pcacore.io._specimen import Specimen
from pcacore.io._text import quoted, read_text
from pcacore.io._tps import read_tps

_READERS = {"tps": read_tps, "json": read_markups, "fcsv": read_fcsv, "pts": read_pts}


@dataclass(frozen=True, eq=False, repr=False)
class Landmarks:
    """The specimens that `read_landmarks` found, in the order read.

    Attributes
    ----------
    coords : ndarray of float64, shape (n, p, m)
        Each specimen's landmarks and then its curve points. Missing points are NaN.
    ids, images : tuple of str
        Each specimen's id and image name, or "" where it has none.
    files : tuple of Path
        The file that each specimen came from.
    scales : ndarray of float64, shape (n,)
        The factor that each specimen's file gives, applied or not, or NaN if it gives none.
    curve_sizes : tuple of int
        The number of points in each curve. They are the last ``sum(curve_sizes)`` points.
    """

    coords: Doubles
    ids: tuple[str, ...]
    images: tuple[str, ...]
    files: tuple[Path, ...]
    scales: Doubles
    curve_sizes: tuple[int, ...]

    def __repr__(self) -> str:
        n, p, m = self.coords.shape
        return f"<Landmarks: {n} specimens of {p} points in {m}-D>"


def read_landmarks(
    path: FilePath | Iterable[FilePath],
    *,
    missing: Missing = "auto",
    scale: bool = True,
    curves: bool = True,
    format: Literal["tps", "json", "fcsv", "pts"] | None = None,
    encoding: str = "utf-8",
) -> Landmarks:
    """Read TPS, 3D Slicer (.mrk.json, .json, .fcsv) or iBUG (.pts) files.

    Parameters
    ----------
    path : path or iterable of paths
        A file, a folder, or several of them. A folder's landmark files are read in natural order.
    missing : "auto", "negative", float or None
        Which TPS points become NaN: those with every coordinate equal to a number, those with
        any "negative" coordinate, or none. "auto" means -1 if nothing else is negative, and
        refuses a point that could be either.
    scale : bool
        Whether to multiply by each specimen's scale. Either all or none must then have one.
    curves : bool
        Whether to keep TPS curve points, which follow the landmarks and count as fixed ones.
    format : {"tps", "json", "fcsv", "pts"}, optional
        The format of files whose extension does not tell it. In a folder, the extension to read.
    encoding : str
        The encoding of the files.

    Returns
    -------
    Landmarks
        Points from 3D Slicer are in LPS axes.

    Raises
    ------
    ValueError
        If a file is malformed or ambiguous, or the specimens differ in their number of points.
    """
    check_missing(missing)
    check_flag(scale, "scale")
    check_flag(curves, "curves")
    if format is not None and format not in _READERS:
        raise ValueError(f"format must be one of {list(_READERS)}, not {format!r}")
    specimens = [
        specimen if curves else _without_curves(specimen)
        for file in _find_files(path, format)
        for specimen in _read_file(file, format or _extension(file), encoding)
    ]
    _check_alike(specimens)
    coords = np.stack([specimen.points for specimen in specimens])
    coords[marked_points(coords, specimens, missing)] = np.nan
    scales = np.array([specimen.scale for specimen in specimens])
    return Landmarks(
        _scaled(coords, scales, specimens) if scale else coords,
        ids=tuple(specimen.id for specimen in specimens),
        images=tuple(specimen.image for specimen in specimens),
        files=tuple(specimen.start.path for specimen in specimens),
        scales=scales,
        curve_sizes=specimens[0].curve_sizes,
    )


def _extension(path: Path) -> str:
    return path.suffix[1:].lower()


def _find_files(source: FilePath | Iterable[FilePath], format: str | None) -> list[Path]:
    files = []
    for path in map(Path, [source] if isinstance(source, (str, os.PathLike)) else source):
        files += _files_in(path, format) if path.is_dir() else [path]
    if not files:
        raise ValueError("the list of files is empty")
    return files


def _files_in(folder: Path, format: str | None) -> list[Path]:
    wanted = [format] if format else list(_READERS)
    files = [e for e in visible_entries(folder) if _extension(e) in wanted and not e.is_dir()]
    found = sorted(set(map(_extension, files)))
    if not found:
        raise ValueError(f"{folder} has no file ending in .{', .'.join(wanted)}")
    if len(found) > 1:
        raise ValueError(
            f"{folder} has files of the formats {found}, which may be copies of each other; "
            f"choose one, as with format={found[0]!r}, or pass a list of files"
        )
    return files


def _read_file(path: Path, format: str, encoding: str) -> list[Specimen]:
    if format not in _READERS:
        path.stat()  # A mistyped folder is not found, rather than of an unknown format.
        raise ValueError(f"{path} has an unknown extension; pass format=, one of {list(_READERS)}")
    return _READERS[format](path, read_text(path, encoding))


def _without_curves(specimen: Specimen) -> Specimen:
    return replace(specimen, points=specimen.points[: specimen.n_landmarks], curve_sizes=())


def _name(specimens: list[Specimen], index: int) -> str:
    specimen = specimens[index]
    label = f" ({quoted(specimen.id)})" if specimen.id else ""
    return f"{specimen.start.place}: specimen {index}{label}"


def _check_alike(specimens: list[Specimen]) -> None:
    first = specimens[0]
    for index, specimen in enumerate(specimens):
        if not len(specimen.points):
            raise ValueError(f"{_name(specimens, index)} has no landmarks")
        hint = ""
        if specimen.n_landmarks != first.n_landmarks:
            own, expected = f"{specimen.n_landmarks} landmarks", str(first.n_landmarks)
        elif specimen.curve_sizes != first.curve_sizes:
            own = f"curves of {list(specimen.curve_sizes)} points"
            expected, hint = str(list(first.curve_sizes)), "; pass curves=False to leave them out"
        elif specimen.points.shape != first.points.shape:
            own, expected = f"{specimen.points.shape[1]} dimensions", str(first.points.shape[1])
        else:
            continue
        raise ValueError(
            f"{_name(specimens, index)} has {own}, "
            f"but the first ({first.start.place}) has {expected}{hint}"
        )


def _scaled(coords: Doubles, scales: Doubles, specimens: list[Specimen]) -> Doubles:
    absent = np.isnan(scales)
    if absent.all():
        return coords
    with np.errstate(over="ignore"):
        scaled = coords * scales[:, None, None]
    for faults, cause in (
        (absent, f"has no SCALE, but {np.sum(~absent)} of {len(scales)} do, so units would mix"),
        (scales <= 0, "has a SCALE that is not positive"),
        (np.isinf(scaled).any(axis=(1, 2)), "overflows float64 when scaled"),
    ):
        if faults.any():
            raise ValueError(
                f"{_name(specimens, int(faults.argmax()))} {cause}; "
                "pass scale=False to read all coordinates unscaled"
            )
    return scaled
