"""Alignment and shape models."""

from dataclasses import dataclass
from functools import partial
from typing import get_args

import numpy as np

import pcacore
from data import Array
from harness import Contest, Contestant
from pca_checks import check_array
from shapes_contests import shape_contest
from shapes_numpy import generalized_as_complex, generalized_by_svd
from shapes_problems import Kind, Problem

from .draw import LAYOUTS, Draw, laid_out
from .pca import Drawn


@dataclass(frozen=True)
class _Shapes(Problem):
    layout: str = "C"

    def make(self) -> tuple[Array, Array]:
        shapes, reference = super().make()
        return laid_out(shapes, self.layout), reference


def _problem(draw: Draw, kind: Kind, most_shapes: float) -> _Shapes:
    while True:
        n, p = 1 if kind == "one pair" else draw.size(10, most_shapes), draw.size(5, 3000)
        if n * (p + 30) <= 3e6:
            break
    m, dtype = draw.one_of([2, 3]), draw.one_of(["float64", "float64", "float32"])
    return _Shapes(kind, n, p, m, 1, dtype, draw.one_of(LAYOUTS))


def alignment(draw: Draw) -> Drawn:
    """Ordinary or generalized Procrustes."""
    kind = draw.one_of(get_args(Kind))
    problem = _problem(draw, kind, 1e4 if kind.startswith("generalized") else 1e6)
    return f"{problem.name}, {problem.layout}", partial(shape_contest, problem)


def shape_model(draw: Draw) -> Drawn:
    """Alignment, projection to the tangent plane and PCA."""
    problem = _problem(draw, "generalized Procrustes", 3000)
    k = draw.size(1, min(problem.n - 1, problem.p))

    def contest() -> Contest:
        shapes = problem.make()[0]
        align = generalized_as_complex if problem.m == 2 else generalized_by_svd

        def by_hand(given: Array) -> Array:
            rows = align(given, 1e-9 if given.itemsize == 8 else 1e-4).reshape(problem.n, -1)
            rows -= (pole := rows.mean(axis=0))
            rows -= np.outer(rows @ pole / (pole @ pole), pole)
            wide = len(rows) < rows.shape[1]
            squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
            if wide:
                vectors.T[-k:] @ rows
            return squares[::-1][:k] / (problem.n - 1)

        check = partial(check_array, by_hand(shapes.astype(float)), 1e-3)
        return Contest(
            Contestant(
                "pcacore",
                lambda: lambda: pcacore.ShapeModel(k).fit(shapes).explained_variance_,
                check,
            ),
            [Contestant("NumPy", lambda: partial(by_hand, shapes), check)],
        )

    size = f"{problem.n} of {problem.p}×{problem.m} {problem.dtype}"
    return f"ShapeModel, {size}, k={k}, {problem.layout}", contest
