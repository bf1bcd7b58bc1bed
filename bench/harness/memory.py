"""Peak resident memory of a call, which unlike ``tracemalloc`` sees what C code allocates."""

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from .cases import Call


def peak_growth(prepare: Callable[[], Call]) -> tuple[int, Any]:
    """Return the bytes that a call adds to a fresh process at its peak, and the call's answer.

    `prepare` loads the input, warms up and returns the call. It and the answer must pickle.
    """
    # Not forked: freed memory that this process still holds would hide new allocations.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        return fresh_process.submit(_measure, prepare).result()


def _measure(prepare: Callable[[], Call]) -> tuple[int, Any]:
    return peak_growth_here(prepare())


def peak_growth_here(call: Call) -> tuple[int, Any]:
    """Measure in this process, where memory that the allocator has kept goes unseen."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # lowers the peak to the present size
    before = _peak_bytes()
    answer = call()
    return _peak_bytes() - before, answer


def _peak_bytes() -> int:
    if sys.platform == "linux":  # where ru_maxrss would start at the parent's peak
        status = Path("/proc/self/status").read_text()
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes, on macOS
