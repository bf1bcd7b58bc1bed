"""Time and peak memory of every public call, at a usual size and at ten times it along each axis.

    OMP_NUM_THREADS=1 python bench/growth.py [-k TEXT ...]

Each job states how its own cost grows. A call that grows over 1.6 times faster is marked, and the
exit status is then 1. Memory is what the call adds to its input. It needs Linux and glibc.
"""

import argparse
import ctypes
import gc
import sys
import tempfile
import timeit
import warnings
from contextlib import chdir

from growth_jobs import JOBS, Job
from harness.cases import Call
from harness.memory import peak_growth_here

FACTOR, SLACK = 10, 1.6
# Less than this is the allocator's noise, or a buffer that has not reached its fixed limit.
LEAST_BYTES = 2e6
SECONDS_OF_REPEATS = 0.1
LIBC, M_MMAP_THRESHOLD = ctypes.CDLL(None), -3


def measure(call: Call) -> tuple[float, float]:
    """Return the seconds and the bytes that a call takes."""
    gc.collect()
    LIBC.malloc_trim(0)
    memory = peak_growth_here(call)[0]
    times: list[float] = []
    while sum(times) < SECONDS_OF_REPEATS:
        LIBC.malloc_trim(0)  # or a small result could land in pages that an earlier job left
        times.append(timeit.timeit(call, number=1))
    return min(times), max(memory, LEAST_BYTES)


def report(job: Job) -> int:
    """Print a row for each axis, and return how many grew too fast."""
    call = job.prepare(**job.usual)
    call()  # imports are no part of the job
    usual, faults = measure(call), 0
    for axis, size in job.usual.items():
        sizes = job.usual | {axis: FACTOR * size}
        large, cells = measure(job.prepare(**sizes)), [job.name, f"{axis} = {size:,}"]
        costs = (job.time, "ms", 1e-3), (job.memory, "MB", 1e6)
        for before, after, (cost, name, unit) in zip(usual, large, costs, strict=True):
            expected = eval(cost, {}, sizes) / eval(cost, {}, job.usual)
            mark = "**" if after / before > SLACK * expected else ""
            faults += bool(mark)
            cells += [
                f"{before / unit:,.1f} → {after / unit:,.1f} {name}",
                f"{mark}{after / before:.1f}x{mark} of {expected:.1f}x",
            ]
        print("|", " | ".join(cells), "|", flush=True)
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("-k", nargs="+", default=[""], help="only calls whose name contains one")
    wanted = parser.parse_args().k
    warnings.filterwarnings("ignore", "FastICA did not converge")  # its steps are fixed on purpose
    # Otherwise only the large size would pay for fresh pages.
    LIBC.mallopt(M_MMAP_THRESHOLD, 2**20)
    print("| call | axis | time | growth | memory | growth |\n" + "| --- " * 6 + "|")
    faults = 0
    for job in JOBS:
        if any(text in job.name for text in wanted):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                faults += report(job)
    print(f"\n{faults} figures grew over {SLACK} times faster than their job.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
