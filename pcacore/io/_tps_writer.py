"""Writing TPS that reads back to the same bits."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from pcacore._checks import as_real
from pcacore._machine import require_memory
from pcacore._shapes.checks import refuse_infinity
from pcacore._types import Doubles, FilePath
from pcacore.io._atomic import replacing
from pcacore.io._landmarks import Landmarks
from pcacore.io._tps import NO_MARKERS_COMMENT

# Control characters but the tab, Unicode's line breaks, and surrogates, which UTF-8 cannot hold.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x85\u2028\u2029\ud800-\udfff]")


def write_tps(
    path: FilePath,
    shapes: Landmarks | ArrayLike,
    *,
    ids: Iterable[str] | None = None,
    images: Iterable[str] | None = None,
) -> None:
    """Write shapes as a UTF-8 TPS file, which `read_landmarks` reads back exactly.

    Parameters
    ----------
    path : path
        The file to write. An existing one is replaced only once the new one is complete.
    shapes : Landmarks, or array-like of shape (n, p, m) or (p, m)
        Points in 2-D or 3-D, NaN where missing. All are written as landmarks, with no SCALE.
    ids, images : iterable of str, optional
        One for each specimen, or "" for none. By default those of `shapes`, if it has them.

    Raises
    ------
    ValueError
        For an infinite coordinate, or text with a control character or with space at either end.
    """
    if isinstance(shapes, Landmarks):
        ids = shapes.ids if ids is None else ids
        images = shapes.images if images is None else images
        shapes = shapes.coords
    coords = _as_shapes(shapes)
    n = len(coords)
    records = map(_record, coords, _as_texts(ids, "ids", n), _as_texts(images, "images", n))
    content = "".join(records).encode()
    with replacing(Path(path)) as file:
        file.write(content)


def _as_shapes(shapes: ArrayLike) -> Doubles:
    array = as_real(shapes, "shapes")
    if array.ndim not in (2, 3) or array.shape[-1] not in (2, 3) or not array.size:
        raise ValueError(
            f"shapes must be (specimens, points, 2 or 3) and not empty, but has shape {array.shape}"
        )
    require_memory(16 * array.size, "the text of this file", "Write several files.")
    coords = array.reshape(-1, *array.shape[-2:]).astype(np.float64, copy=False)
    refuse_infinity(coords, "shapes")
    return coords


def _as_texts(values: Iterable[str] | None, name: str, count: int) -> list[str]:
    if values is None:
        return [""] * count
    if isinstance(values, str):
        raise TypeError(f"{name} must be a list with a string for each specimen, not one string")
    texts = list(values)
    if len(texts) != count:
        raise ValueError(f"{name} has {len(texts)} entries for {count} specimens")
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}] must be a string, not {text!r}")
        if _UNWRITABLE.search(text) or text != text.strip():
            raise ValueError(
                f"{name}[{index}] is {text!r}, but TPS cannot keep line breaks, "
                "control characters, invalid Unicode or space at either end"
            )
    return texts


def _record(points: Doubles, id: str, image: str) -> str:
    lines = [f"{'LM3' if points.shape[1] == 3 else 'LM'}={len(points)}"]
    lines += (" ".join(map(repr, point)).replace("nan", "NaN") for point in points.tolist())
    # Every missing-point marker repeats one negative number.
    resembles_marker = ((points == points[:, :1]) & (points < 0)).all(axis=1).any()
    fields = {"IMAGE": image, "ID": id, "COMMENT": NO_MARKERS_COMMENT if resembles_marker else ""}
    lines += (f"{key}={value}" for key, value in fields.items() if value)
    return "\n".join(lines) + "\n"
