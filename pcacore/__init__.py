"""Exact, fast PCA and distance search."""

from pcacore._errors import ConvergenceError, NotFittedError, TooLargeError
from pcacore._info import Info, __version__, info
from pcacore._pca.model import PCA
from pcacore._pool import threads
from pcacore._search.index import ExactIndex

__all__ = [
    "PCA",
    "ConvergenceError",
    "ExactIndex",
    "Info",
    "NotFittedError",
    "TooLargeError",
    "__version__",
    "info",
    "threads",
]
