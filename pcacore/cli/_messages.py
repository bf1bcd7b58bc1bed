"""Errors and warnings: one line each, in the command line's terms."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from pcacore.cli._report import encodable, printable

# The library's advice names keywords, and here those are options.
_REWORDINGS = {
    r"pass (scale|curves)=False": r"pass --no-\1",
    r"(pass|with|as|or|,) (missing|format|encoding|labels)='?([-\w]*)'?(?=[ ,]|$)": r"\1 --\2 \3",
    r"--format ,": "--format,",
    r"^(n_)?(components|labels)=(?=\S+ (must|is not|has several))": r"--\2 ",
    r"pass as labels (a pattern for the file names), or None": r"give --labels \1, or 'none'",
    r"^X (has|must) ": r"the input \1 ",
    r", or align with reflect=True": "",
    r"They look transposed: pass \S+": "It looks turned on its side.",
    r"Glyph \d+ .* missing from .*": "the figure's font lacks some characters of the labels",
}


def complain(kind: str, message: str) -> None:
    # On a terminal, a progress bar may be on the line.
    start = "\r" if sys.stderr.isatty() else ""
    print(encodable(f"{start}pcacore: {kind}: {printable(message)}", sys.stderr), file=sys.stderr)


def explain(problem: Exception | str) -> str:
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror}"
    if isinstance(problem, MemoryError) and not str(problem):
        return "out of memory"
    message = str(problem)
    for pattern, replacement in _REWORDINGS.items():
        message = re.sub(pattern, replacement, message)
    return message


def warning_printer() -> Callable[..., None]:
    """Make a `warnings.showwarning` that says each thing once."""
    said = set()

    def show(warning: Warning | str, *source: object) -> None:
        if (message := explain(warning)) not in said:
            said.add(message)
            complain("warning", message)

    return show


@contextmanager
def naming(noun: str, name: Callable[[int], str]) -> Iterator[None]:
    """Put a name in place of the library's "`noun` 3", in the block's errors and warnings."""

    def rename(problem: object) -> str:
        return re.sub(rf"\b{noun} (\d+)", lambda match: name(int(match[1])), str(problem))

    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        except ValueError as error:
            raise ValueError(rename(error)) from error
    for warning in caught:
        warnings.warn(rename(warning.message), warning.category, stacklevel=1)


def require_extras(*, images: bool = False, figure: bool = False) -> None:
    """Refuse at the start what would fail at the end. Nothing is imported yet."""
    lacking = []
    if images and not find_spec("PIL"):
        lacking.append("reading images needs Pillow")
    if figure and not find_spec("matplotlib"):
        lacking.append("the figure needs Matplotlib (or --no-figure)")
    if lacking:
        raise ImportError(f'{", and ".join(lacking)}: pip install "pcacore[cli]"')
