"""What a command prints, and text made safe for a terminal."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TextIO
from unicodedata import combining, east_asian_width

# Control characters, line separators, and the stand-ins for a file name's undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Report(NamedTuple):
    """A command's result, for ``--json`` and for reading."""

    data: dict[str, Any]
    text: str


def printable(text: object) -> str:
    """Escape whatever would break a line or steer the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def encodable(text: str, stream: TextIO) -> str:
    """Escape the characters that the stream's encoding lacks."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[object]], text_columns: int = 0) -> str:
    """Line up the first `text_columns` columns on the left, and the rest on the right."""
    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        widths = [_width(cell) for cell in cells]
        widest = max(widths)
        pad = str.ljust if index < text_columns else str.rjust
        columns.append([pad(c, len(c) + widest - w) for c, w in zip(cells, widths, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
