"""Lines, numbers and counted blocks of points, with errors that name the file and the line."""

import math
import re
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# Not str.splitlines, which also breaks at characters that an editor shows within a line.
_LINE_BREAK = re.compile(r"\r\n?|\n")
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_QUOTED_LENGTH = 60


def quoted(text: str) -> str:
    return repr(text[:_QUOTED_LENGTH]) + ("..." if len(text) > _QUOTED_LENGTH else "")


class Line(NamedTuple):
    """A line without the space around it, numbered from 1."""

    path: Path
    number: int
    text: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.number}"

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.place}: {cause}")

    def parse_number(self, word: str) -> float:
        """Read a finite number with a decimal point or comma, or NaN from "NaN" or "NA"."""
        if word.lower() in ("nan", "na"):
            return math.nan
        if _NUMBER.fullmatch(word) and math.isfinite(value := float(word.replace(",", "."))):
            return value
        raise self.error(f"{quoted(word)} is not a finite number")

    def parse_count(self, word: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", word):
            raise self.error(f"{quoted(word)} is not a count")
        return int(word)


def read_text(path: Path, encoding: str) -> str:
    """Return the text of a file with no byte-order mark, and with "\\n" ending its lines."""
    try:
        text = path.read_bytes().decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        raise Line(path, len(_LINE_BREAK.split(before))).error(
            f"this is not {encoding} text; pass the file's encoding, "
            "such as encoding='cp1252' or encoding='utf-16'"
        ) from None
    return _LINE_BREAK.sub("\n", text.removeprefix("\ufeff"))


def filled_lines(path: Path, text: str) -> deque[Line]:
    """Return the lines that are not blank, of which there is at least one."""
    lines = deque(
        Line(path, number, content)
        for number, line in enumerate(text.split("\n"), 1)
        if (content := line.strip())
    )
    if not lines:
        raise Line(path, 1).error("the file is empty")
    return lines


def take_point_lines(
    lines: deque[Line], header: Line, count: int, owner: str, ends_block: Callable[[str], bool]
) -> list[Line]:
    """Remove a block of points from `lines`. The count only checks it, and sizes nothing."""
    block = []
    while lines and not ends_block(lines[0].text):
        block.append(lines.popleft())
    if len(block) != count:
        found = f"{len(block)} lines follow, to line {block[-1].number}" if block else "none follow"
        raise header.error(f"{owner} declares {count} points, but {found}")
    return block


def parse_points(lines: list[Line], widths: tuple[int, ...]) -> list[list[float]]:
    """Read a point from each line. The first picks one of `widths` for all of them."""
    points = []
    for line in lines:
        words = line.text.split()
        if len(words) not in widths:
            raise line.error(
                f"expected {' or '.join(map(str, widths))} coordinates with spaces between them, "
                f"but found {quoted(line.text)}"
            )
        widths = (len(words),)
        points.append([line.parse_number(word) for word in words])
    return points
