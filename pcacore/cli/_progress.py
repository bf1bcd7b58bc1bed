"""Progress on standard error: only on a terminal, and only once a step has proved long."""

import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Self, TypeVar

_DELAY_SECONDS = 1.0
_REFRESH_SECONDS = 0.2

_Item = TypeVar("_Item")


class Progress:
    """A step, shown as a bar if it calls `track`, and otherwise as a running clock.

    A thread does the drawing, so the clock runs during one long library call, and a short step
    never imports tqdm.
    """

    def __init__(self, label: str) -> None:
        self._label, self._done = label, 0
        self._total: int | None = None
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and find_spec("tqdm"):
            self._painter.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._finished.set()
        if self._painter.is_alive():
            self._painter.join()

    def track(self, items: Sequence[_Item]) -> Iterator[_Item]:
        self._total = len(items)
        for item in items:
            yield item
            self._done += 1

    def _paint(self) -> None:
        if self._finished.wait(_DELAY_SECONDS):
            return
        from tqdm import tqdm

        counts = "{l_bar}{bar}| {n_fmt}/{total_fmt} [{remaining} left]"
        layout = counts if self._total else "{desc}: {elapsed}"
        with tqdm(
            desc=self._label, total=self._total, initial=self._done, bar_format=layout, leave=False
        ) as bar:
            while not self._finished.wait(_REFRESH_SECONDS):
                bar.n = self._done
                bar.refresh()
