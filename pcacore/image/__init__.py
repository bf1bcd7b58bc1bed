"""Image transforms and features."""

from pcacore.image._colour import ColorKLT
from pcacore.image._colour_spaces import ChannelStatistics, compare_color_spaces
from pcacore.image._compress import CompressedImages, compress
from pcacore.image._gabor import GaborBank
from pcacore.image._iris import iris_code, iris_distance, unwrap_iris
from pcacore.image._wavelet import wavelet_lowpass

__all__ = [
    "ChannelStatistics",
    "ColorKLT",
    "CompressedImages",
    "GaborBank",
    "compare_color_spaces",
    "compress",
    "iris_code",
    "iris_distance",
    "unwrap_iris",
    "wavelet_lowpass",
]
