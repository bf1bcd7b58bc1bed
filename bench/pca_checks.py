"""Judge PCA answers against NumPy in float64."""

from typing import Any

import numpy as np

from data import Array
from harness import Verdict


def peer_tolerance(matrix: Array) -> float:
    """Return the relative error up to which a peer's answer on this input is right."""
    return 1e-3 if matrix.dtype == np.float32 else 1e-6


def own_tolerance(matrix: Array) -> float:
    """Return pcacore's tighter limit, for residuals, orthogonality and projections."""
    return 1e-5 if matrix.dtype == np.float32 else 1e-9


def check_array(expected: Array, tolerance: float, actual: Array) -> Verdict:
    """Judge an array by its largest error, relative to the largest expected entry."""
    if actual.shape != expected.shape:
        raise ValueError(f"expected shape {expected.shape}, got {actual.shape}")
    return Verdict(float(np.abs(actual - expected).max() / np.abs(expected).max()), tolerance)


class FitReference:
    """The leading spectrum of a matrix, from the smaller product because an SVD is too slow."""

    def __init__(self, matrix: Array, k: int) -> None:
        self._matrix = matrix
        centred = self._centred()
        n, d = centred.shape
        product = centred @ centred.T if n < d else centred.T @ centred
        self._squares = np.linalg.eigvalsh(product)[::-1][:k]

    def check_variances(self, variances: Array) -> Verdict:
        """Judge a peer, by its worst explained variance alone."""
        return self.compare(self._squares / (len(self._matrix) - 1), self._matrix, variances)

    @staticmethod
    def compare(expected: Array, matrix: Array, squares: Array) -> Verdict:
        """Judge each value relative to itself, down to what squaring `matrix` can resolve."""
        tolerance = peer_tolerance(matrix)
        floor = (1e-6 if matrix.dtype == np.float32 else 1e-13) * expected[0] / tolerance
        return Verdict(
            float((np.abs(squares - expected) / np.maximum(expected, floor)).max()), tolerance
        )

    def check_model(self, model: Any) -> Verdict:
        """Hold a pcacore model to every accuracy promise; note its solver, or what it broke."""
        verdicts = {
            "variances": self.check_variances(model.explained_variance_),
            "singular values": self._check_singular_values(model.singular_values_),
            **self._check_axes(model.components_.astype(np.float64)),
        }
        for promise, verdict in verdicts.items():
            if not verdict.right:
                return Verdict(verdict.error, verdict.tolerance, f"{model.solver_}: {promise}")
        return Verdict(verdicts["variances"].error, verdicts["variances"].tolerance, model.solver_)

    def _check_singular_values(self, actual: Array) -> Verdict:
        relative, of_largest = (1e-4, 1e-6) if self._matrix.dtype == np.float32 else (1e-8, 1e-13)
        # This reference cannot judge smaller values. The tests do, against an SVD.
        expected = np.sqrt(self._squares[self._squares >= 1e-6 * self._squares[0]])
        scale = expected + of_largest / relative * expected[0]
        return Verdict(float((np.abs(actual[: len(expected)] - expected) / scale).max()), relative)

    def _check_axes(self, axes: Array) -> dict[str, Verdict]:
        centred = self._centred()
        residuals = (axes @ centred.T) @ centred - self._squares[:, None] * axes
        worst_residual = float(np.linalg.norm(residuals, axis=1).max() / self._squares[0])
        tolerance = own_tolerance(self._matrix)
        return {
            "residual": Verdict(worst_residual, tolerance),
            "orthogonality": check_array(np.eye(len(axes)), tolerance, axes @ axes.T),
        }

    def _centred(self) -> Array:
        centred: Array = self._matrix - self._matrix.mean(axis=0, dtype=np.float64)
        return centred
