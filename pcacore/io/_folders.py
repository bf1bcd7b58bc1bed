"""Listing a folder in the order that a person would: 2.tps before 10.tps."""

import re
from pathlib import Path


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Order runs of digits by value and the rest without case. The name itself breaks ties."""
    # Splitting on a group alternates text and digits, so like is always compared with like.
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def visible_entries(folder: Path) -> list[Path]:
    """Return a folder's files and subfolders in natural order, without the hidden ones."""
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(entries, key=lambda entry: (natural_key(entry.stem), natural_key(entry.name)))
