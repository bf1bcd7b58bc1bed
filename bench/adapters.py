"""Time what each estimator of pcacore.sklearn adds to the core call that it wraps.

    python bench/adapters.py [-k TEXT] [--json FILE] [--strict]

The data is a small array, so that the difference is not lost in the work. The target is 0.2 ms.
"""

import sys
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import pcacore
from harness import Call, make_parser
from harness.command import finish, select
from harness.report import print_heading, print_row
from pcacore import sklearn as adapters

TARGET_SECONDS = 0.2e-3
BATCH = 10


class Pair(NamedTuple):
    """An adapter's call, and the core's call that does the same job."""

    name: str
    adapter: Call
    core: Call


@dataclass(frozen=True)
class Overhead:
    """The times of a pair, and whether their difference meets the target."""

    name: str
    adapter_seconds: float
    core_seconds: float
    status: str


def pairs() -> Iterator[Pair]:
    """Yield the fit and the transform of each estimator."""
    X = np.random.default_rng(0).laplace(size=(150, 4)) * [4, 3, 2, 1]
    fits = [
        (adapters.PCA(2), lambda: pcacore.PCA(2).fit(X)),
        (adapters.IncrementalPCA(2), lambda: pcacore.PCA(2).partial_fit(X)),
        (adapters.TruncatedSVD(2), lambda: pcacore.PCA(2, center=False).fit(X)),
        (adapters.FastICA(2, random_state=0), lambda: pcacore.FastICA(2).fit(X)),
    ]
    for estimator, fit in fits:
        name, model = type(estimator).__name__, fit()
        estimator.fit(X)
        yield Pair(f"{name}.fit", lambda e=estimator: e.fit(X), fit)
        yield Pair(
            f"{name}.transform", lambda e=estimator: e.transform(X), lambda m=model: m.transform(X)
        )
    stream, moments = adapters.IncrementalPCA(2), pcacore.PCA(2)
    yield Pair(
        "IncrementalPCA.partial_fit", lambda: stream.partial_fit(X), lambda: moments.partial_fit(X)
    )
    graph, index = adapters.KNeighborsTransformer().fit(X), pcacore.ExactIndex(X)
    yield Pair("KNeighborsTransformer.fit", lambda: graph.fit(X), lambda: pcacore.ExactIndex(X))
    yield Pair(
        "KNeighborsTransformer.transform", lambda: graph.transform(X), lambda: index.search(X, 6)
    )


def measure(pair: Pair, budget_seconds: float) -> Overhead:
    """Time the calls in turn, so that a drift in the machine's speed cancels in the difference."""
    deadline, rounds = time.perf_counter() + budget_seconds, []
    while not rounds or time.perf_counter() < deadline:
        rounds.append([timeit.timeit(call, number=BATCH) for call in (pair.adapter, pair.core)])
    adapter, core = (np.median(rounds, axis=0) / BATCH).tolist()
    status = "met" if adapter - core < TARGET_SECONDS else "MISSED"
    return Overhead(pair.name, adapter, core, status)


if __name__ == "__main__":
    arguments = make_parser(__doc__, budget=0.4).parse_args()
    chosen, rows = select(pairs(), arguments), []
    print_heading(["call", "adapter, ms", "core, ms", "added, ms", "status"])
    for pair in chosen:
        rows.append(row := measure(pair, arguments.budget))
        times = row.adapter_seconds, row.core_seconds, row.adapter_seconds - row.core_seconds
        print_row([row.name, *(f"{1e3 * seconds:.3f}" for seconds in times), row.status])
    sys.exit(finish(rows, arguments))
