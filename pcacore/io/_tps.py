"""Reading TPS, the format of Rohlf's tpsDig: blocks of points among KEY=value lines."""

import math
from collections import deque
from pathlib import Path

import numpy as np

from pcacore.io._specimen import Specimen
from pcacore.io._text import Line, filled_lines, parse_points, quoted, take_point_lines

# The format has no way of its own to say that -1 -1 is a real point.
NO_MARKERS_COMMENT = "negative coordinates are real"

# Some programs write three columns under LM=.
_WIDTHS = {"LM": (2, 3), "LM3": (3,)}


def read_tps(path: Path, text: str) -> list[Specimen]:
    lines = filled_lines(path, text)
    if _key(lines[0]) not in _WIDTHS:
        raise lines[0].error(f"expected LM= or LM3=, but found {quoted(lines[0].text)}")
    specimens: list[Specimen] = []
    while lines:
        specimens.append(_take_specimen(lines, f"specimen {len(specimens)}"))
    return specimens


def _key(line: Line) -> str:
    key, equals, _ = line.text.partition("=")
    return key.rstrip().upper() if equals else ""


def _value(line: Line) -> str:
    return line.text.partition("=")[2].lstrip()


def _take_block(lines: deque[Line], header: Line, count: str, owner: str) -> list[Line]:
    return take_point_lines(lines, header, header.parse_count(count), owner, lambda t: "=" in t)


def _take_curves(lines: deque[Line], header: Line, owner: str) -> list[list[Line]]:
    declared = header.parse_count(_value(header))
    curves = []
    while lines and _key(lines[0]) == "POINTS":
        start = lines.popleft()
        curves.append(_take_block(lines, start, _value(start), f"a curve of {owner}"))
    if len(curves) != declared:
        raise header.error(
            f"{owner} declares {declared} curves, but {len(curves)} POINTS= blocks follow"
        )
    return curves


def _take_specimen(lines: deque[Line], owner: str) -> Specimen:
    start = lines.popleft()
    # Some programs put the specimen's name after the count.
    count, *name = _value(start).split(maxsplit=1) or [""]
    point_lines = _take_block(lines, start, count, owner)
    curve_sizes = []
    fields: dict[str, str] = {}
    scale, markable = math.nan, True
    while lines and (key := _key(lines[0])) not in _WIDTHS:
        line = lines.popleft()
        value = _value(line)
        if key in ("CURVES", "OUTLINES"):
            for curve in _take_curves(lines, line, owner):
                curve_sizes.append(len(curve))
                point_lines += curve
        elif key in ("ID", "IMAGE", "SCALE"):
            if key in fields:
                raise line.error(f"{owner} has a second {key}=")
            fields[key] = value
            if key == "SCALE" and value:
                scale = line.parse_number(value)
        elif key == "COMMENT" and value == NO_MARKERS_COMMENT:
            markable = False
        elif key in ("", "POINTS"):
            raise line.error(f"{quoted(line.text)} is outside any LM= or CURVES= block of {owner}")
    return Specimen(
        start,
        np.array(parse_points(point_lines, _WIDTHS[_key(start)])),
        id=fields.get("ID") or "".join(name),
        image=fields.get("IMAGE", ""),
        scale=scale,
        curve_sizes=tuple(curve_sizes),
        markable_lines=tuple(line.number for line in point_lines) if markable else (),
    )
