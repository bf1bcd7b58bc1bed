"""Reading 3D Slicer's markups JSON (.mrk.json)."""

import json
import math
from pathlib import Path
from typing import Any

from pcacore.io._slicer import UNPLACED, slicer_specimen
from pcacore.io._specimen import Specimen
from pcacore.io._text import Line, quoted

_MILLIMETRES = {"um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}


def read_markups(path: Path, text: str) -> list[Specimen]:
    start = Line(path, 1)
    try:
        document = json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise Line(path, error.lineno).error(f"invalid JSON: {error.msg}") from None
    except RecursionError:
        raise start.error("the JSON is nested too deeply") from None
    match document:
        case {"markups": [{"controlPoints": list(controls)} as markup]}:
            points = [_position(control, path, i) for i, control in enumerate(controls)]
            system = str(markup.get("coordinateSystem", "LPS"))
            return [slicer_specimen(start, points, system, _unit_length(markup, start))]
        case {"markups": [_, _, *_] as markups}:
            raise start.error(
                f"found {len(markups)} markups, which could be specimens or parts of one; "
                "save each specimen as one point list in a file of its own"
            )
    raise start.error("not a 3D Slicer point list: expected 'markups' with 'controlPoints'")


def _unit_length(markup: dict[str, Any], start: Line) -> float:
    unit = markup.get("coordinateUnits", "mm")
    # A unit may also be coded as [value, scheme, meaning].
    name = str(unit[0] if isinstance(unit, list) and unit else unit)
    if name not in _MILLIMETRES:
        raise start.error(f"coordinateUnits is {quoted(name)}, not one of {list(_MILLIMETRES)}")
    return _MILLIMETRES[name]


def _position(control: Any, path: Path, index: int) -> list[float]:
    match control:
        case {"positionStatus": "undefined" | "preview" | "missing"}:
            return UNPLACED
        case {"positionStatus": status} if status != "defined":
            cause = f"{quoted(str(status))} is not a positionStatus"
        case {"position": [float(x), float(y), float(z)]} if all(map(math.isfinite, (x, y, z))):
            return [x, y, z]
        case _:
            cause = "expected a position of three finite numbers"
    # The JSON parser keeps no line numbers for values.
    raise ValueError(f"{path}, control point {index}: {cause}")
