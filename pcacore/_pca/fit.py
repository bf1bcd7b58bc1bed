"""The outcome of a fit, and the statistics that follow from it, each worked out on first use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcacore._checks import FLOAT64
from pcacore._operands.frame import SCALE, centre_of
from pcacore._pca.subspace import Subspace
from pcacore._solvers.problem import EPSILON, TOLERANCES
from pcacore._types import Array, Doubles


@dataclass(eq=False)
class Fit:
    """Eigenpairs of CᵀC, where C is the data in `frame`: `unit` times the data that users see."""

    values: Doubles
    axes: Array
    frame: Doubles
    total: float
    unit: float
    n_samples: int
    solver: str
    standardized: bool
    whitened: bool
    from_floats: bool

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
    def deviations(self) -> Doubles:
        """The standard deviation along each axis. Unlike its square, it cannot overflow."""
        deviations: Doubles = np.sqrt(self.values / (self.n_samples - 1)) / self.unit
        return deviations

    @cached_property
    def noise_deviation(self) -> float:
        """The root mean variance of the axes left out."""
        left_out = min(self.n_samples, self.axes.shape[1]) - len(self.axes)
        rest = max(self.total - float(self.values.sum()), 0.0) / left_out if left_out else 0.0
        return float((rest / (self.n_samples - 1)) ** 0.5 / self.unit)

    @cached_property
    def whitening(self) -> Doubles:
        """1 / deviation for each axis, or 0 where the deviation is only rounding error."""
        dtype, frame = self.axes.dtype, self.subspace.frame
        floor = np.full(len(self.axes), TOLERANCES[dtype].absolute * self.deviations[0])
        if self.from_floats:
            # Storing a value far from zero rounds it, which is a variance of its own.
            steps = EPSILON[dtype] / 2 * np.abs(centre_of(frame)) * frame[SCALE]
            largest = steps.max() or 1.0
            rounding = np.square(self.axes, dtype=FLOAT64) @ np.square(steps / largest)
            floor = np.maximum(floor, np.sqrt(rounding) * largest)
        factors: Doubles = 1 / np.where(self.deviations > floor, self.deviations, np.inf)
        return factors
