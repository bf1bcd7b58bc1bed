"""Short names for the array types in annotations."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Doubles: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
