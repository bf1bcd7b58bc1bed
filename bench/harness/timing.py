"""Median wall time of a call, from microseconds to seconds."""

import os
import statistics
import time
import timeit

from .cases import Call

PAUSE_SECONDS = 0.25  # OpenBLAS's idle workers spin for about 0.1 s and would slow the next pool
SHORTEST_BATCH_SECONDS = 0.002
RUN_ONCE_SECONDS = 3.0  # a cold start is lost in a call this long


def median_seconds(call: Call, first_call_seconds: float, budget_seconds: float) -> float:
    """Time a call that has been warmed up by one run, repeating it until the budget is spent."""
    if first_call_seconds > max(budget_seconds, RUN_ONCE_SECONDS):
        return first_call_seconds
    if os.environ.get("OMP_NUM_THREADS") != "1":
        time.sleep(PAUSE_SECONDS)
    timer = timeit.Timer(call)
    deadline = time.perf_counter() + budget_seconds
    calls_per_batch = 1
    samples: list[float] = []
    while not samples or time.perf_counter() < deadline:
        batch_seconds = timer.timeit(calls_per_batch)
        if batch_seconds < SHORTEST_BATCH_SECONDS:
            calls_per_batch *= 2
        else:
            samples.append(batch_seconds / calls_per_batch)
    return statistics.median(samples)
