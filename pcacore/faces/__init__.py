"""Face recognition."""

from pcacore.faces._rbf import RBFNetwork

__all__ = ["RBFNetwork"]
