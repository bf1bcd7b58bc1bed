"""Tables that a spreadsheet opens with their text intact."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from pcacore._types import Array
from pcacore.cli._progress import Progress

_BLOCK_ROWS = 4096


def write_csv(
    path: Path, columns: Mapping[str, Sequence[object]], scores: Array | None = None
) -> None:
    """Write `columns` of text or numbers, and after them the `scores` as PC1, PC2 and so on."""
    cells = [[_as_text(x) if isinstance(x, str) else x for x in c] for c in columns.values()]
    header = [*columns, *(f"PC{i + 1}" for i in range(0 if scores is None else scores.shape[1]))]
    # Excel needs a byte-order mark to read UTF-8, and some programs trip on one.
    plain = all(x.isascii() for column in cells for x in column if isinstance(x, str))
    encoding = "ascii" if plain else "utf-8-sig"
    with (
        path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        Progress(f"writing {path.name}") as progress,
    ):
        csv.writer(file).writerow(header)
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        for start in progress.track(range(0, len(cells[0]), _BLOCK_ROWS)):
            block = slice(start, start + _BLOCK_ROWS)
            numbers = [] if scores is None else scores[block].T.tolist()
            writer.writerows(zip(*(column[block] for column in cells), *numbers, strict=True))


def _as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
