"""What a benchmark script writes down: cases, their contestants, and verdicts on answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Call = Callable[[], Any]


@dataclass(frozen=True)
class Verdict:
    """How far an answer is from the reference, and how far it may be."""

    error: float
    tolerance: float
    note: str = ""

    @property
    def right(self) -> bool:
        """Whether the answer counts; a NaN error does not."""
        return self.error <= self.tolerance


@dataclass(frozen=True)
class Contestant:
    """One way to do a case's work.

    Attributes
    ----------
    name
        Its name in the report.
    prepare
        Does the untimed set-up and returns the call to time. A peer's library is imported here:
        a ``ModuleNotFoundError`` reports the peer as missing.
    check
        Judges what the call returned, untimed.
    must_be_right
        Whether a wrong answer or an exception fails the run, as it always does for `Contest.ours`.
    """

    name: str
    prepare: Callable[[], Call]
    check: Callable[[Any], Verdict]
    must_be_right: bool = False


@dataclass(frozen=True)
class Contest:
    """pcacore and its peers, bound to the same data."""

    ours: Contestant
    peers: Sequence[Contestant]


@dataclass(frozen=True)
class Case:
    """One row of a report.

    Attributes
    ----------
    name
        The row's name, which ``-k`` searches.
    build
        Makes the data and the contestants; called only if the case is run.
    target
        The least acceptable time of the fastest right peer, divided by pcacore's.
    needs_byte_dot
        Whether the target assumes a byte dot-product instruction. Without one it is 1.
    """

    name: str
    build: Callable[[], Contest]
    target: float
    needs_byte_dot: bool = False
