"""What the reader of each landmark format returns."""

import math
from dataclasses import dataclass

from pcacore._types import Doubles
from pcacore.io._text import Line


@dataclass(frozen=True)
class Specimen:
    """One specimen in its file's own units."""

    start: Line
    points: Doubles  # The landmarks, then the points of each curve.
    id: str
    image: str = ""
    scale: float = math.nan
    curve_sizes: tuple[int, ...] = ()
    # Only where a point such as -1 -1 may stand for a missing one: the line of each point.
    markable_lines: tuple[int, ...] = ()

    @property
    def n_landmarks(self) -> int:
        return len(self.points) - sum(self.curve_sizes)
