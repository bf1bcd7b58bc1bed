"""Reading 3D Slicer's .fcsv: comment lines that describe the columns, then a point a row."""

import csv
from pathlib import Path

from pcacore.io._slicer import UNPLACED, slicer_specimen
from pcacore.io._specimen import Specimen
from pcacore.io._text import Line, filled_lines, quoted

_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
_NUMBERED_SYSTEMS = {"0": "RAS", "1": "LPS"}
# Slicer 5 adds two columns that its header leaves out. The first is 2 for a placed point.
_UNPLACED_STATUSES = ("0", "1", "3")


def read_fcsv(path: Path, text: str) -> list[Specimen]:
    lines = filled_lines(path, text)
    first = lines[0]
    start, system, columns = None, "", _COLUMNS.split(",")
    points = []
    for line in lines:
        if not line.text.startswith("#"):
            points.append(_parse_row(line, columns))
            continue
        # A spreadsheet pads the comment lines with commas.
        key, _, value = (part.strip("#, \t").upper() for part in line.text.partition("="))
        if key == "COORDINATESYSTEM":
            if start is not None:
                raise line.error("found a second CoordinateSystem; a file holds one specimen")
            start, system = line, _NUMBERED_SYSTEMS.get(value, value)
        elif key == "COLUMNS":
            columns = [name.strip().lower() for name in value.split(",")]
            if not {"x", "y", "z"} <= set(columns):
                raise line.error("the columns must include x, y and z, with commas between them")
    if start is None:
        raise first.error(
            "the header does not say which way the axes point; "
            "add the line '# CoordinateSystem = RAS' or '# CoordinateSystem = LPS'"
        )
    return [slicer_specimen(start, points, system)]


def _parse_row(line: Line, columns: list[str]) -> list[float]:
    try:
        cells = [cell.strip() for cell in next(csv.reader([line.text]))]
    except csv.Error as error:
        raise line.error(str(error)) from None
    extra = cells[len(columns) :]
    # Any other width could be decimal commas, which would shift the coordinates.
    if len(cells) < len(columns) or (any(extra) and len(extra) != 2):
        raise line.error(
            f"expected {len(columns)} columns, but found {len(cells)} in {quoted(line.text)}"
        )
    status = extra[0] if any(extra) else "2"
    if status in _UNPLACED_STATUSES:
        return UNPLACED
    if status != "2":
        raise line.error(f"{quoted(status)} after the last column is not a position status")
    return [line.parse_number(cells[columns.index(axis)]) for axis in "xyz"]
