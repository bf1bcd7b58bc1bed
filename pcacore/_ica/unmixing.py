"""The outcome of a FastICA fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pcacore._linalg.affine import AffineMap
from pcacore._pca.subspace import Subspace
from pcacore._types import Array, Doubles


@dataclass(eq=False)
class Unmixing:
    """Matrices with a row for each source. Results have the dtype of `mean`."""

    frame: Doubles
    unmixing: Doubles
    mixing: Doubles
    whitening: Array
    mean: Array
    n_iter: int
    _maps: dict[tuple[bool, np.dtype[Any]], AffineMap] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_maps": {}}

    def as_result(self, array: Doubles) -> Array:
        return array.astype(self.mean.dtype, copy=False)

    def map(self, inverse: bool, dtype: np.dtype[Any]) -> AffineMap:
        """Return the map to sources, or back. It is kept, since callers often send single rows."""
        found = self._maps.get((inverse, dtype))
        if found is None:
            # These two maps take only the precision from a subspace's axes.
            space = Subspace(self.whitening[:0], self.frame, False)
            if inverse:
                found = space.mapping_back(self.mixing, dtype)
            else:
                found = space.mapping(self.unmixing, dtype)
            self._maps[inverse, dtype] = found
        return found
