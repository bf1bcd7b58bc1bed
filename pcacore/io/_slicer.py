"""What 3D Slicer's two formats share: the axes, and a specimen named by its file."""

import math
import re

import numpy as np

from pcacore.io._specimen import Specimen
from pcacore.io._text import Line, quoted

UNPLACED = [math.nan] * 3

_SIGNS_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


def slicer_specimen(
    start: Line, points: list[list[float]], system: str, millimetres: float = 1.0
) -> Specimen:
    """Turn points to LPS. `millimetres` is the length of their unit."""
    if system not in _SIGNS_TO_LPS:
        raise start.error(f"the coordinate system must be LPS or RAS, not {quoted(system)}")
    name = re.sub(r"(?i)\.mrk$", "", start.path.stem)
    lps = np.array(points).reshape(-1, 3) * _SIGNS_TO_LPS[system]
    return Specimen(start, lps, name, scale=millimetres)
