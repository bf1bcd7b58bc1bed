"""Image transforms and features."""

from pcacore.image._gabor import GaborBank

__all__ = ["GaborBank"]
