"""Exact, fast PCA."""

from pcacore._errors import ConvergenceError, NotFittedError, TooLargeError
from pcacore._info import Info, __version__, info
from pcacore._pca.model import PCA
from pcacore._pool import threads

__all__ = [
    "PCA",
    "ConvergenceError",
    "Info",
    "NotFittedError",
    "TooLargeError",
    "__version__",
    "info",
    "threads",
]
