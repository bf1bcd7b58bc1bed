"""The command line that every benchmark script shares."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from .cases import Case
from .contest import run_case
from .report import outcome_cells, print_heading, print_row, save_json


class Named(Protocol):
    """Anything that ``-k`` can select."""

    @property
    def name(self) -> str:
        """The text to search."""


NamedT = TypeVar("NamedT", bound=Named)


def make_parser(description: str | None, budget: float | None = 1.0) -> argparse.ArgumentParser:
    """Return the common options; `budget` is None for a script that times nothing."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "-k",
        dest="filters",
        metavar="TEXT",
        action="append",
        help="run only rows whose name contains TEXT; repeat it to add more rows",
    )
    parser.add_argument("--json", metavar="FILE", type=Path, help="also save the results here")
    parser.add_argument("--strict", action="store_true", help="fail unless every target is met")
    if budget is not None:
        parser.add_argument(
            "--budget",
            metavar="SECONDS",
            type=float,
            default=budget,
            help="time spent repeating each contestant (default: %(default)s)",
        )
    return parser


def main(cases: Iterable[Case], options: argparse.Namespace, baseline: str | None = None) -> int:
    """Run and report the selected cases, and return the exit status.

    `baseline` names a peer, such as the usual library's default, whose time and ratio are shown
    whether or not it is right.
    """
    outcomes = []
    for case in select(cases, options):
        outcomes.append(run_case(case, options.budget))
        cells = outcome_cells(outcomes[-1], baseline)
        if len(outcomes) == 1:
            print_heading(list(cells))
        print_row(list(cells.values()))
    return finish(outcomes, options)


def select(rows: Iterable[NamedT], options: argparse.Namespace) -> list[NamedT]:
    """Keep the rows that ``-k`` asks for; exit if there are none, which is surely a typo."""
    filters = [text.lower() for text in options.filters or [""]]
    selected = [row for row in rows if any(text in row.name.lower() for text in filters)]
    if not selected:
        sys.exit(f"no row's name contains any of {options.filters}")
    return selected


def finish(rows: Sequence[Any], options: argparse.Namespace) -> int:
    """Sum up and save dataclasses that have a ``status``, and return the exit status."""
    counts = Counter(row.status for row in rows)
    print("\n" + ", ".join(f"{status}: {count}" for status, count in counts.items()))
    if options.json:
        save_json(options.json, rows)
    return int(counts["WRONG"] > 0 or (options.strict and counts["met"] < len(rows)))
