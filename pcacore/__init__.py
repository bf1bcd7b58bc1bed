"""Exact, fast PCA, Procrustes alignment and distance search."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from pcacore._errors import ConvergenceError, ConvergenceWarning, NotFittedError, TooLargeError
from pcacore._ica.model import FastICA
from pcacore._info import Info, __version__, info
from pcacore._pca.model import PCA
from pcacore._pool import threads
from pcacore._saving.files import load, save
from pcacore._search.index import ExactIndex
from pcacore._shapes.generalized import Alignment, generalized_procrustes
from pcacore._shapes.model import ShapeModel
from pcacore._shapes.ordinary import Superimposition, procrustes

__all__ = [
    "PCA",
    "Alignment",
    "ConvergenceError",
    "ConvergenceWarning",
    "ExactIndex",
    "FastICA",
    "Info",
    "NotFittedError",
    "ShapeModel",
    "Superimposition",
    "TooLargeError",
    "__version__",
    "generalized_procrustes",
    "info",
    "load",
    "procrustes",
    "save",
    "threads",
]

if TYPE_CHECKING:
    from pcacore import faces as faces
    from pcacore import image as image
    from pcacore import io as io
    from pcacore import plot as plot
    from pcacore import sklearn as sklearn
else:

    def __getattr__(name):
        # Subpackages load on first use, which keeps the import quick.
        if name in ("faces", "image", "io", "plot", "sklearn"):
            return _import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
