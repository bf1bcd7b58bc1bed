"""The outcome of a fit, and the statistics that follow from it, each worked out on first use."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pcacore._checks import FLOAT64, result_type
from pcacore._linalg.affine import AffineMap
from pcacore._linalg.basis import lengths
from pcacore._operands.frame import SCALE, centre_of
from pcacore._pca.subspace import Subspace
from pcacore._solvers.problem import TOLERANCES
from pcacore._types import Array, Doubles


@dataclass(eq=False)
class Fit:
    """Eigenpairs of CᵀC, where C is the data in `frame`: `unit` times the data that users see."""

    values: Doubles
    axes: Array
    frame: Doubles
    total: float
    unexplained: float
    unit: float
    n_samples: int
    solver: str
    standardized: bool
    whitened: bool
    input_epsilon: float  # 0 for integers

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Fit, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def as_result(self, array: Doubles) -> Array:
        return array.astype(self.axes.dtype, copy=False)

    @cached_property
    def subspace(self) -> Subspace:
        frame = self.frame.copy()
        frame[SCALE:] /= self.unit
        return Subspace(self.axes, frame, self.standardized)

    @cached_property
    def _maps(self) -> dict[tuple[bool, bool, np.dtype[Any]], AffineMap]:
        return {}

    def map(self, inverse: bool, whiten: bool, array: Array) -> AffineMap:
        """Return the map to scores, or back. It is kept, since callers often send single rows."""
        found = self._maps.get((inverse, whiten, array.dtype))
        if found is None:
            dtype = result_type(array)
            if inverse:
                found = self.subspace.restoration(dtype, self.deviations if whiten else None)
            else:
                found = self.subspace.projection(dtype, self.whitening if whiten else None)
            self._maps[inverse, whiten, array.dtype] = found
        return found

    @cached_property
    def deviations(self) -> Doubles:
        """The standard deviation along each axis. Unlike its square, it cannot overflow."""
        deviations: Doubles = np.sqrt(self.values / (self.n_samples - 1)) / self.unit
        return deviations

    @cached_property
    def noise_deviation(self) -> float:
        """The root mean variance of the axes left out."""
        left_out = min(self.n_samples, self.axes.shape[1]) - len(self.axes)
        rest = self.unexplained / left_out if left_out else 0.0
        return float((rest / (self.n_samples - 1)) ** 0.5 / self.unit)

    @cached_property
    def _storage_errors(self) -> Doubles:
        """The most that rounding each column to its dtype can add to a singular value of C."""
        if self.input_epsilon == 0:
            return np.zeros(self.axes.shape[1])
        spread = np.sqrt(np.einsum("k,kj,kj->j", self.values, self.axes, self.axes))
        distance = np.abs(centre_of(self.frame)) * self.frame[SCALE] * self.n_samples**0.5
        # Constant columns are not rounded apart, however large.
        errors: Doubles = self.input_epsilon / 2 * np.hypot(spread, np.where(spread, distance, 0))
        return errors

    @cached_property
    def whitening(self) -> Doubles:
        """1 / deviation for each axis, or 0 where the deviation is only rounding error."""
        singular = np.sqrt(self.values)
        stored = lengths(self.axes * self._storage_errors)
        floor = np.maximum(stored, TOLERANCES[FLOAT64].absolute * singular[0])
        factors: Doubles = 1 / np.where(singular > floor, self.deviations, np.inf)
        return factors

    @property
    def has_noise(self) -> bool:
        """Whether the variance left out is more than rounding error."""
        solved = TOLERANCES[FLOAT64].absolute ** 2 * self.total
        return self.unexplained > max(solved, float(np.square(self._storage_errors).sum()))
