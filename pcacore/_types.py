"""Short names for the array types in annotations."""

from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]


class Typed(Protocol):
    """An array of any kind: dense, sparse or Dask."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
