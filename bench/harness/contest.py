"""Run one case: check each contestant's answer, time it, and score pcacore against its peers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pcacore

from .cases import Case, Contestant, Verdict
from .timing import median_seconds

Status = Literal["met", "MISSED", "WRONG", "no peer"]


@dataclass(frozen=True)
class Result:
    """How one contestant did. Only right and wrong answers have a time and a verdict."""

    name: str
    status: Literal["right", "wrong", "missing", "raised"]
    seconds: float | None = None
    verdict: Verdict | None = None
    message: str = ""


@dataclass(frozen=True)
class Outcome:
    """How one case went. `ratio` is None unless pcacore and at least one peer were right."""

    name: str
    ours: Result
    peers: Sequence[Result]
    best_peer: Result | None
    ratio: float | None
    target: float
    needs_byte_dot: bool
    status: Status


def run_case(case: Case, budget_seconds: float) -> Outcome:
    """Build a case's data and run its contestants one after another."""
    contest = case.build()
    ours = _run_contestant(contest.ours, budget_seconds)
    peers = [_run_contestant(peer, budget_seconds) for peer in contest.peers]

    right_peers = [peer for peer in peers if peer.status == "right"]
    best_peer = min(right_peers, key=lambda peer: peer.seconds or 0.0, default=None)
    ratio = speedup(ours, best_peer)
    target = 1.0 if case.needs_byte_dot and not pcacore.info().byte_dot else case.target
    vital = [
        result for peer, result in zip(contest.peers, peers, strict=True) if peer.must_be_right
    ]

    status: Status
    if any(result.status != "right" for result in (ours, *vital)):
        status = "WRONG"
    elif ratio is None:
        status = "no peer"
    else:
        status = "met" if ratio >= target else "MISSED"
    return Outcome(case.name, ours, peers, best_peer, ratio, target, case.needs_byte_dot, status)


def speedup(ours: Result, peer: Result | None) -> float | None:
    """Return the peer's time over pcacore's, if the peer ran and pcacore was right."""
    if ours.status != "right" or ours.seconds is None or peer is None or peer.seconds is None:
        return None
    return peer.seconds / ours.seconds


def _run_contestant(contestant: Contestant, budget_seconds: float) -> Result:
    try:
        call = contestant.prepare()
        start = time.perf_counter()
        answer = call()
        first_call_seconds = time.perf_counter() - start
        verdict = contestant.check(answer)
        del answer  # it can be as large as the data
        seconds = median_seconds(call, first_call_seconds, budget_seconds)
    except ModuleNotFoundError as error:
        return Result(contestant.name, "missing", message=str(error))
    except Exception as error:  # one contestant's failure must not cost the other rows
        return Result(contestant.name, "raised", message=f"{type(error).__name__}: {error}")
    return Result(contestant.name, "right" if verdict.right else "wrong", seconds, verdict)
