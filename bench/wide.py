"""Time seeded random workloads for every public call that has a peer, worst ratio first.

    python bench/wide.py [--seed N] [--cases N] [--avx2] [-k TEXT] [--json FILE] [--strict]

Each family draws its sizes, dtypes, layouts and spectra, and half of its cases run on one thread
and half on two, peers included. No case should be under 0.9x, and each family's geometric mean
should be 2x. Listed apart are calls under 20 µs, and fits that take another pass for what the
peers leave as rounding error: small components, their axes' orthogonality or a tiny noise variance.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from harness import Case, make_parser
from harness.command import select
from harness.contest import Outcome, run_case
from harness.report import outcome_cells, print_heading, print_row, save_json
from workloads import FAMILIES, Draw
from workloads.pca import REFINES

LEAST_RATIO, LEAST_MEAN = 0.9, 2.0
SHORTEST_SECONDS = 20e-6
AVX2_ONLY = {
    "PCACORE_ISA": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "avx2",
    "OPENCV_CPU_DISABLE": "AVX512_SKX",
}


@dataclass(frozen=True)
class Workload:
    """A case that another process can draw again."""

    family: str
    seed: tuple[int, int, int]

    @property
    def threads(self) -> int:
        """One for every other case."""
        return 1 + (self.seed[0] + self.seed[2]) % 2

    @property
    def case(self) -> Case:
        """The case, drawn anew."""
        draw = Draw(self.seed)
        name, build = draw.one_of(FAMILIES[self.family])(draw)
        return Case(f"{self.family}: {name}, threads={self.threads}", build, LEAST_RATIO)

    @property
    def name(self) -> str:
        """The row's name, which ``-k`` searches."""
        return self.case.name


def _run(workload: Workload, budget: float) -> Outcome:
    warnings.simplefilter("ignore")  # the peers'; a wrong answer shows in its verdict
    return run_case(workload.case, budget)


def run_all(workloads: list[Workload], options: argparse.Namespace) -> Iterator[Outcome]:
    """Run in a process for each thread count, which every library reads as it loads."""
    os.environ.update(AVX2_ONLY if options.avx2 else {})
    cpus = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    for threads in [options.threads] if options.threads else (1, 2):
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
        if cpus:
            os.sched_setaffinity(0, cpus[:threads])  # oneDAL and OpenCV go by this
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for workload in workloads:
                if workload.threads == threads:
                    outcome = process.submit(_run, workload, options.budget).result()
                    print(f"{outcome.ratio or 0:6.2f}x {outcome.name}", file=sys.stderr)
                    yield outcome


def is_apart(outcome: Outcome) -> bool:
    """Whether a case is too short to judge, or pcacore does more than the peer."""
    ours = outcome.ours
    if ours.seconds is None or ours.verdict is None or outcome.status == "WRONG":
        return False
    calls = re.search(r"(\d+) calls", ours.verdict.note)
    return (
        ours.seconds / int(calls[1] if calls else 1) < SHORTEST_SECONDS
        or REFINES in ours.verdict.note
    )


def report(outcomes: list[Outcome]) -> bool:
    """Print the cases and the families, and return whether every target is met."""
    outcomes = sorted(outcomes, key=lambda outcome: outcome.ratio or 0)
    judged = [outcome for outcome in outcomes if not is_apart(outcome)]
    print_heading(list(outcome_cells(outcomes[0], None)))
    for outcome in judged:
        print_row(list(outcome_cells(outcome, None).values()))
    print_row(["**Listed apart**"])
    for outcome in filter(is_apart, outcomes):
        print_row(list(outcome_cells(outcome, None).values()))

    print()
    print_row(["family", "cases", "geometric mean", "worst", f"under {LEAST_RATIO}x"])
    print_row(["---"] * 5)
    met = True
    for family in FAMILIES:
        ratios = [o.ratio for o in judged if o.ratio and o.name.startswith(f"{family}:")]
        if ratios:
            mean, slow = statistics.geometric_mean(ratios), sum(r < LEAST_RATIO for r in ratios)
            print_row([family, str(len(ratios)), f"{mean:.2f}x", f"{ratios[0]:.2f}x", str(slow)])
            met = met and mean >= LEAST_MEAN and not slow
    return met


def main() -> int:
    """Draw, run and report the workloads, and return the exit status."""
    parser = make_parser(__doc__, budget=0.1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=20, help="in each family (default: 20)")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="run only that half")
    parser.add_argument("--avx2", action="store_true", help="hold pcacore and the peers to AVX2")
    options = parser.parse_args()
    workloads = [
        Workload(family, (options.seed, number, case))
        for number, family in enumerate(FAMILIES)
        for case in range(-(-options.cases // 4) if family == "command line" else options.cases)
    ]
    outcomes = list(run_all(select(workloads, options), options))
    met = report(outcomes)
    if options.json:
        save_json(options.json, outcomes)
    return int(any(o.status == "WRONG" for o in outcomes) or (options.strict and not met))


if __name__ == "__main__":
    sys.exit(main())
