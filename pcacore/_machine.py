"""How many CPUs and how much memory this process may use."""

import os
import sys
from functools import cache

from pcacore._errors import TooLargeError


def _control_group(name: str) -> list[int]:
    """Read a Linux container's limit. The list is empty where there is none."""
    try:
        with open(f"/sys/fs/cgroup/{name}", encoding="ascii") as file:
            return [int(word) for word in file.read().split()]
    except (OSError, ValueError):
        return []


@cache
def _cpu_quota() -> int:
    limit = _control_group("cpu.max")
    return -(-limit[0] // limit[1]) if limit else sys.maxsize


def usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(requested) if requested.isdecimal() else 0
    return min(count or 1, limit or sys.maxsize, _cpu_quota())


@cache
def memory_bytes() -> int:
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX is eight 64-bit words: its own size, then the physical memory.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *_control_group("memory.max")])


def require_memory(size: float, job: str, advice: str = "") -> None:
    """Refuse a job that needs `size` bytes if the machine does not have them."""
    if size > memory_bytes():
        raise TooLargeError(
            f"{job} needs {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory_bytes() / 1e9:,.1f} GB. {advice}".rstrip()
        )
