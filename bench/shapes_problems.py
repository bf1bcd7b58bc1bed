"""The rows of the Procrustes benchmark, and their data."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["Procrustes", "rigid Procrustes", "generalized Procrustes", "one pair"]


@dataclass(frozen=True)
class Problem:
    """Align n shapes of p landmarks in m dimensions."""

    kind: Kind
    n: int
    p: int
    m: int
    target: float
    dtype: str = "float64"

    @property
    def name(self) -> str:
        """The row's name."""
        count = f"{self.n} of " if self.n > 1 else ""
        return f"{self.kind}, {count}{self.p}×{self.m} {self.dtype}"

    def make(self) -> tuple[np.ndarray, np.ndarray]:
        """Return noisy copies of a shape, each turned, resized and moved, and that shape."""
        n, p, m = self.n, self.p, self.m
        rng = np.random.default_rng(0)
        reference = rng.standard_normal((p, m)) * np.linspace(1.5, 1, m)
        # The Cayley transform keeps clear of half turns, where MDTraj would be disqualified.
        skew = 0.5 * rng.standard_normal((n, m, m))
        skew = skew - skew.swapaxes(1, 2)
        turns = np.linalg.solve(np.eye(m) + skew, np.eye(m) - skew)
        shapes = reference + 0.1 * rng.standard_normal((n, p, m))
        shapes = shapes @ (turns * rng.uniform(0.5, 2, (n, 1, 1))) + rng.standard_normal((n, 1, m))
        return shapes.astype(self.dtype), reference.astype(self.dtype)


def _in_both_precisions(kind: Kind, n: int, p: int, m: int, target: float) -> list[Problem]:
    return [Problem(kind, n, p, m, target, dtype) for dtype in ("float64", "float32")]


SIZES = {
    "standard": [
        *_in_both_precisions("Procrustes", 100_000, 56, 2, 3),
        *_in_both_precisions("rigid Procrustes", 100_000, 30, 3, 4),
        *_in_both_precisions("generalized Procrustes", 2000, 30, 3, 10),
        Problem("one pair", 1, 56, 2, 1),
        Problem("one pair", 1, 30, 3, 1),
    ],
    "other": [
        Problem("Procrustes", 200_000, 11, 2, 3),
        Problem("Procrustes", 5000, 501, 2, 3, "float32"),
        Problem("Procrustes", 50_000, 68, 3, 4),
        Problem("rigid Procrustes", 100_000, 9, 3, 4, "float32"),
        Problem("rigid Procrustes", 5000, 500, 3, 4, "float32"),
        Problem("generalized Procrustes", 10_000, 13, 3, 10),
        Problem("generalized Procrustes", 500, 200, 3, 10),
        Problem("generalized Procrustes", 5000, 56, 2, 10),
        Problem("one pair", 1, 1000, 3, 1),
    ],
}
