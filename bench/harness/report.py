"""Print a run as Markdown, a row at a time, and save it as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .contest import Outcome, Result, speedup
from .environment import describe_environment


def print_heading(columns: Sequence[str]) -> None:
    """Print the environment and the head of a table."""
    for name, value in describe_environment().items():
        print(f"- {name}: {value}")
    print()
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[str]) -> None:
    """Print one row of a table at once, so that a long run shows its progress."""
    print("| " + " | ".join(" ".join(cell.split()) for cell in cells) + " |", flush=True)


def save_json(path: Path, rows: Sequence[Any]) -> None:
    """Save the environment and a list of dataclasses."""
    run = {"environment": describe_environment(), "rows": [asdict(row) for row in rows]}
    path.write_text(json.dumps(run, indent=2) + "\n")


def outcome_cells(outcome: Outcome, baseline: str | None) -> Mapping[str, str]:
    """Return a case's cells by column, with a column of its own for the peer named `baseline`."""
    best = outcome.best_peer
    cells = {
        "work": outcome.name + (" †" if outcome.needs_byte_dot else ""),
        "pcacore, ms": _describe(outcome.ours),
        "fastest right peer, ms": _describe_by_name(best) if best else "none",
        "ratio": _format_ratio(outcome.ratio),
        "target": _format_ratio(outcome.target),
        "result": outcome.status,
    }
    usual = next((peer for peer in outcome.peers if peer.name == baseline), None)
    if baseline:
        cells[f"{baseline}, ms"] = _describe(usual) if usual else ""
        cells[f"ratio to {baseline}"] = _format_ratio(speedup(outcome.ours, usual))
    others = [peer for peer in outcome.peers if peer is not best and peer is not usual]
    cells["other peers, ms"] = "; ".join(map(_describe_by_name, others))
    return cells


def _describe_by_name(result: Result) -> str:
    return f"{result.name} {_describe(result)}"


def _describe(result: Result) -> str:
    if result.seconds is None or result.verdict is None:
        return f"{result.status} ({result.message})"
    remarks = [result.verdict.note] if result.verdict.note not in ("", result.name) else []
    if result.status == "wrong":
        remarks.append(f"off by {result.verdict.error:.1e}")
    milliseconds = _three_digits(1000 * result.seconds)
    return f"{milliseconds} ({', '.join(remarks)})" if remarks else milliseconds


def _format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{_three_digits(ratio)}x"


def _three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
