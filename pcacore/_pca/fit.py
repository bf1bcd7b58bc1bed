"""The outcome of a fit, and the statistics that follow from it, each worked out on first use."""

from dataclasses import dataclass
from math import log, pi
from typing import Any, Literal, NamedTuple

import numpy as np

from pcacore._cached import cached_property
from pcacore._checks import FLOAT64, result_type
from pcacore._linalg.affine import AffineMap
from pcacore._linalg.basis import lengths
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.frame import SCALE, centre_of
from pcacore._operands.local import Local
from pcacore._pca.quadratic import Quadratic
from pcacore._pca.subspace import Subspace
from pcacore._solvers.problem import TOLERANCES
from pcacore._types import Array, Doubles, Typed

# The error in an entry of CᵀC, in units of the last place of its two columns' lengths' product.
_SQUARE_ERRORS = 8
# A score has the rounding of the axes and of its own sum, besides that of the input.
_ROUNDINGS = 4
_UNREFINED_SHARE = 1e-7
# Below this mean square, float32 would lose the squares of values to underflow.
_LEAST_SINGLE_SQUARE = 1e-30

Form = Literal["residual", "distance", "density"]


class Gaussian(NamedTuple):
    """The logarithm of a density's peak, and half its precisions along the axes and across them."""

    log_peak: float
    along: Doubles
    across: float


@dataclass(eq=False)
class Fit:
    """Eigenpairs of CᵀC, where C is the data in `frame`: `unit` times the data that users see."""

    values: Doubles
    axes: Array
    frame: Doubles
    total: float
    unit: float
    column_deviations: Doubles  # in the input's units
    unexplained: float
    n_samples: float  # the total weight; an int where it is whole
    n_axes: int  # how many there would be with none left out
    solver: str
    standardized: bool
    whitened: bool
    input_epsilon: float  # 0 for integers
    square_epsilon: float  # of a stream's CᵀC, which nothing could refine; otherwise 0

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Fit, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def as_result(self, array: Doubles) -> Array:
        return array.astype(self.axes.dtype, copy=False)

    @cached_property
    def subspace(self) -> Subspace:
        if self.unit == 1:
            return self._own_subspace
        frame = self.frame.copy()
        frame[SCALE:] /= self.unit
        return Subspace(self.axes, frame, self.standardized, self.column_deviations)

    @cached_property
    def maps(self) -> dict[tuple[bool, np.dtype[Any]], AffineMap]:
        """What `map` has returned, by its direction and the input's dtype."""
        return {}

    def map(self, inverse: bool, array: Typed) -> AffineMap:
        """Return the map to scores, or back. It is kept, since callers often send single rows."""
        found = self.maps.get((inverse, array.dtype))
        if found is None:
            dtype, space = result_type(array), self.subspace
            if inverse:
                found = space.restoration(dtype, self.deviations if self.whitened else None)
            else:
                found = space.projection(dtype, self.whitening if self.whitened else None)
            self.maps[inverse, array.dtype] = found
        return found

    @cached_property
    def _own_subspace(self) -> Subspace:
        return Subspace(self.axes, self.frame, self.standardized, self.column_deviations)

    @cached_property
    def _quadratics(self) -> dict[tuple[Form, np.dtype[Any]], Quadratic]:
        return {}

    def quadratic(self, form: Form, data: Typed) -> Quadratic:
        """Return what measures such rows in the frame of C. It is kept, as the maps are."""
        found = self._quadratics.get((form, data.dtype))
        if found is None:
            along, across = np.zeros(len(self.axes)), 1.0
            if form == "distance":
                along, across = self.precisions, 0.0
            elif form == "density":
                _, along, across = self.gaussian
            found = self._quadratics[form, data.dtype] = Quadratic(
                self._own_subspace,
                along,
                across,
                result_type(data),
                self.unexplained / (self.total or 1),
                self.total / self.n_samples / self.axes.shape[1] > _LEAST_SINGLE_SQUARE,
            )
        return found

    @cached_property
    def deviations(self) -> Doubles:
        """The standard deviation along each axis. Unlike its square, it cannot overflow."""
        deviations: Doubles = np.sqrt(self.values / (self.n_samples - 1)) / self.unit
        return deviations

    @cached_property
    def noise_deviation(self) -> float:
        """The root mean variance of the axes left out."""
        left_out = self.n_axes - len(self.axes)
        rest = self.unexplained / left_out if left_out > 0 else 0.0
        return float((rest / (self.n_samples - 1)) ** 0.5 / self.unit)

    @cached_property
    def _column_errors(self) -> Doubles:
        """The most that rounding in each column can add to a singular value of C."""
        spread = self.column_deviations * self.frame[SCALE] * (self.n_samples - 1) ** 0.5
        distance = np.abs(centre_of(self.frame)) * np.where(spread, self.frame[SCALE], 0)
        # Constant columns are not rounded apart, however large.
        stored = (
            self.input_epsilon / 2 * np.hypot(_ROUNDINGS * spread, distance * self.n_samples**0.5)
        )
        errors: Doubles = stored + spread * (_SQUARE_ERRORS * self.square_epsilon) ** 0.5
        return errors

    @property
    def _solver_error(self) -> float:
        """The share of the largest singular value below which a solver returns only rounding."""
        return _UNREFINED_SHARE if self.square_epsilon else TOLERANCES[FLOAT64].absolute

    @cached_property
    def whitening(self) -> Doubles:
        """1 / deviation for each axis, or 0 where the deviation is only rounding error."""
        singular = np.sqrt(self.values)
        floor = np.maximum(
            lengths(self.axes * self._column_errors), self._solver_error * singular[0]
        )
        factors: Doubles = 1 / np.where(singular > floor, self.deviations, np.inf)
        return factors

    @property
    def _has_noise(self) -> bool:
        """Whether the variance left out is more than rounding error."""
        solved = self._solver_error**2 * self.total
        return self.unexplained > max(solved, float(np.square(self._column_errors).sum()))

    @cached_property
    def precisions(self) -> Doubles:
        """1 / variance along each axis in the frame of C, or 0 where `whitening` is."""
        return np.square(self.whitening / self.unit)

    @cached_property
    def gaussian(self) -> Gaussian:
        """The density of probabilistic PCA (Tipping and Bishop, 1999)."""
        factors, noise = self.whitening, self.noise_deviation
        count, width = self.axes.shape
        left_out = width - count
        if not factors.all() or (left_out and not (noise and self._has_noise)):
            raise ValueError(
                "the model's covariance is singular, so it has no likelihood: the training data "
                "has no variance in some direction. Keep fewer components than its rank."
            )
        log_peak = float(np.log(factors).sum() + np.log(self.subspace.frame[SCALE]).sum())
        log_peak -= width / 2 * log(2 * pi) + (left_out * log(noise) if left_out else 0)
        across = (noise * self.unit) ** -2 / 2 if left_out else 0.0
        return Gaussian(log_peak, self.precisions / 2, across)

    def scores(self, data: Local) -> Array:
        projection = self.map(False, data)
        if isinstance(data, Compressed):
            return projection.apply_to_sparse(data, self.subspace.far)
        return projection.apply(data)

    def rebuilt(self, scores: Local) -> Array:
        array = scores.matrix.toarray() if isinstance(scores, Compressed) else scores
        return self.map(True, array).apply(array)
