"""What this installation runs on."""

from dataclasses import dataclass

from pcacore import _kernels, _pool

__version__ = "0.1.0"


@dataclass(frozen=True)
class Info:
    """The settings that decide pcacore's speed.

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
    """

    version: str
    isa: str
    available_isas: tuple[str, ...]
    byte_dot: bool
    threads: int

    def __str__(self) -> str:
        return (
            f"pcacore {self.version}\n"
            f"instruction set: {self.isa} (available: {', '.join(self.available_isas)})\n"
            f"byte dot product: {'yes' if self.byte_dot else 'no'}\n"
            f"threads: {self.threads}"
        )


def info() -> Info:
    """Report the version, the instruction set and the number of threads.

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
    )
