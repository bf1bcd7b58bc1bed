"""Pictures of models, scores, images and shapes. Each is drawn on one Matplotlib Axes."""

try:
    import matplotlib.axes as _matplotlib_axes  # noqa: F401
except ImportError as error:
    raise ImportError('pcacore.plot needs Matplotlib: pip install "pcacore[plot]"') from error

from pcacore.plot._curves import error_curve, scree
from pcacore.plot._images import components, reconstructions
from pcacore.plot._matches import matches
from pcacore.plot._scores import scores
from pcacore.plot._shapes import modes, shapes

__all__ = [
    "components",
    "error_curve",
    "matches",
    "modes",
    "reconstructions",
    "scores",
    "scree",
    "shapes",
]
