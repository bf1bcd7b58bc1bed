"""The compiled modules for the chosen instruction set, each loaded on first use.

Write ``_kernels.products.f(...)`` at the point of use, so that `using` takes effect.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

try:
    from pcacore._kernels.cpu import instruction_sets
except ModuleNotFoundError as error:
    raise ImportError(
        f"the pcacore in {os.path.dirname(__path__[0])} has no compiled kernels. If that is the "
        "source tree, it shadows the installed package: run Python from another folder, or with -P."
    ) from error

_MODULES = ("products", "spectral", "sparse", "search", "shapes", "wavelet", "gabor", "ica")

AVAILABLE = instruction_sets()


def _checked(name: str) -> str:
    if name not in AVAILABLE:
        raise ValueError(
            f"PCACORE_ISA is {name!r}, but this machine runs only {', '.join(AVAILABLE)}"
        )
    return name


isa = _checked(os.environ.get("PCACORE_ISA") or AVAILABLE[0])


def _load(module: str) -> ModuleType:
    if module not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {module!r}")
    loaded = globals()[module] = import_module(f"{__name__}.{module}_{isa}")
    return loaded


if TYPE_CHECKING:
    from pcacore._kernels import gabor as gabor
    from pcacore._kernels import ica as ica
    from pcacore._kernels import products as products
    from pcacore._kernels import search as search
    from pcacore._kernels import shapes as shapes
    from pcacore._kernels import sparse as sparse
    from pcacore._kernels import spectral as spectral
    from pcacore._kernels import wavelet as wavelet
else:
    __getattr__ = _load


def _switch(name: str) -> None:
    global isa
    isa = _checked(name)
    for module in _MODULES:
        globals().pop(module, None)


@contextmanager
def using(name: str) -> Iterator[None]:
    """Run the whole process on another instruction set for a while. For tests."""
    previous = isa
    _switch(name)
    try:
        yield
    finally:
        _switch(previous)
