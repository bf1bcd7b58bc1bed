"""Reading and writing the files that landmarks are kept in."""

from pcacore.io._landmarks import Landmarks, read_landmarks
from pcacore.io._tps_writer import write_tps

__all__ = ["Landmarks", "read_landmarks", "write_tps"]
