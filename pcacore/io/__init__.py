"""Reading folders of images, and reading and writing landmark files."""

from pcacore.io._images import Images, read_images
from pcacore.io._landmarks import Landmarks, read_landmarks
from pcacore.io._tps_writer import write_tps

__all__ = ["Images", "Landmarks", "read_images", "read_landmarks", "write_tps"]
