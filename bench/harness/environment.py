"""The hardware and software that a run's figures belong to."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pcacore

LIBRARIES = ("numpy", "scipy", "scikit-learn", "faiss-cpu")


def describe_environment() -> dict[str, str]:
    """Return versions, CPU, instruction set and threads, by name."""
    info = pcacore.info()
    return {
        "CPU": f"{_cpu_name()}, {os.cpu_count()} logical cores",
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "pcacore": f"{info.version}, {info.threads} threads",
        "instruction set": f"{info.isa}, {'with' if info.byte_dot else 'no'} byte dot product",
        "libraries": ", ".join(f"{name} {_version(name)}" for name in LIBRARIES),
        "BLAS": _blas_pools(),
    }


def _cpu_name() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _version(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "missing"


def _blas_pools() -> str:
    try:
        from threadpoolctl import threadpool_info
    except ModuleNotFoundError:
        return "unknown without threadpoolctl"
    return "; ".join(
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'any CPU')}), "
        f"{pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    )
