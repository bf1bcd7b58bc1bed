"""What this installation runs on."""

from dataclasses import dataclass

from pcacore import _kernels, _pool
from pcacore._machine import memory_bytes

__version__ = "0.1.0"


@dataclass(frozen=True)
class Info:
    """The settings that decide pcacore's speed and limits.

    Attributes
    ----------
    version : str
        pcacore's version.
    isa : str
        The instruction set in use. The variable ``PCACORE_ISA`` overrides the choice at import.
    available_isas : tuple of str
        The sets that this CPU runs, fastest first.
    byte_dot : bool
        Whether `isa` multiplies bytes directly (VNNI, or Arm's dot product).
    threads : int
        How many threads a large job would use here.
    memory : int
        The bytes that this machine, or its container, has. A job that needs more is refused.
    """

    version: str
    isa: str
    available_isas: tuple[str, ...]
    byte_dot: bool
    threads: int
    memory: int

    def __str__(self) -> str:
        return (
            f"pcacore {self.version}\n"
            f"instruction set: {self.isa} (available: {', '.join(self.available_isas)})\n"
            f"byte dot product: {'yes' if self.byte_dot else 'no'}\n"
            f"threads: {self.threads}\n"
            f"memory: {self.memory / 1e9:,.1f} GB"
        )


def info() -> Info:
    """Report the version, the instruction set, the number of threads and the memory.

    Returns
    -------
    Info
    """
    return Info(
        __version__,
        _kernels.isa,
        _kernels.AVAILABLE,
        _kernels.products.BYTE_DOT,
        _pool.thread_count(),
        memory_bytes(),
    )
