"""Short names for the types in annotations."""

from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
FilePath: TypeAlias = str | PathLike[str]


class Typed(Protocol):
    """An array of any kind: dense, sparse or Dask."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
