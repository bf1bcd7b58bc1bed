"""Face recognition."""

from pcacore.faces._eigenfaces import Eigenfaces, Identification
from pcacore.faces._gaborfaces import GaborFaces
from pcacore.faces._rbf import RBFNetwork

__all__ = ["Eigenfaces", "GaborFaces", "Identification", "RBFNetwork"]
