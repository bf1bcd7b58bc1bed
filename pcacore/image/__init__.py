"""Image transforms and features."""

from pcacore.image._gabor import GaborBank
from pcacore.image._wavelet import wavelet_lowpass

__all__ = ["GaborBank", "wavelet_lowpass"]
