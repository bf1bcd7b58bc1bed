"""Reading iBUG's .pts: a short header, then one specimen's points between braces."""

from pathlib import Path

import numpy as np

from pcacore.io._specimen import Specimen
from pcacore.io._text import filled_lines, parse_points, quoted, take_point_lines


def read_pts(path: Path, text: str) -> list[Specimen]:
    lines = filled_lines(path, text)
    last, header, count = lines[-1], None, 0
    while lines and (line := lines.popleft()).text != "{":
        key, colon, value = line.text.partition(":")
        if not colon:
            raise line.error(f"expected 'key: value' or '{{', but found {quoted(line.text)}")
        if key.rstrip().lower() == "n_points":
            header, count = line, line.parse_count(value.strip())
    if header is None:
        raise line.error("the header has no n_points")
    block = take_point_lines(lines, header, count, "the header", lambda text: text == "}")
    if not lines:
        raise last.error("the file ends without '}'")
    if len(lines) > 1:
        raise lines[1].error(f"found {quoted(lines[1].text)} after the closing brace")
    return [Specimen(header, np.array(parse_points(block, (2, 3))), path.stem)]
