"""Reading images, and reading and writing landmark files."""

from pcacore.io._images import Images, iter_images, read_images
from pcacore.io._landmarks import Landmarks, read_landmarks
from pcacore.io._tps_writer import write_tps

__all__ = ["Images", "Landmarks", "iter_images", "read_images", "read_landmarks", "write_tps"]
