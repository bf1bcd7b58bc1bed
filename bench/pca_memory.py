"""Measure a fit's peak resident memory beyond its input and results, each in a fresh process.

    python bench/pca_memory.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

With m = min(n, d), the bound in bytes is

    4 * 8 * (m * w + (n + d) * k) + 8e6 * threads

that is, four float64 work matrices of width w, four blocks of k vectors, and 8 MB a thread.
The width w is m, or for the Krylov solver that of a basis, min(m, 10 * k + 100).
"""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import pcacore
from data import Array, generated_matrix
from harness import Call, make_parser
from harness.command import finish, select
from harness.memory import peak_growth
from harness.report import print_heading, print_row
from pca_fits import SKLEARN_DEFAULT, prepare_pcacore, prepare_sklearn
from pca_problems import SIZES, Problem, add_sizes_option

PrepareFit = Callable[[Array, int], Call]


@dataclass(frozen=True)
class Footprint:
    """The memory that one problem took; `sklearn_bytes` is None without scikit-learn."""

    name: str
    solver: str
    input_bytes: int
    pcacore_bytes: int
    bound_bytes: int
    sklearn_bytes: int | None
    status: str


def bound_bytes(problem: Problem, solver: str) -> int:
    """Return the bound that the module's docstring states."""
    n, d, k = problem.n, problem.d, problem.k
    m = min(n, d)
    width = min(m, 10 * k + 100) if solver == "krylov" else m
    return 4 * 8 * (m * width + (n + d) * k) + 8_000_000 * pcacore.info().threads


def measure(problem: Problem) -> Footprint:
    """Fit one problem with pcacore and with scikit-learn."""
    matrix = problem.matrix()
    with tempfile.TemporaryDirectory() as folder:
        # Passed as a file, so that generating it leaves no freed memory for the fit to reuse.
        file = Path(folder, "matrix.npy")
        np.save(file, matrix)
        ours, model = _working_bytes(prepare_pcacore, file, problem.k)
        try:
            theirs = _working_bytes(prepare_sklearn, file, problem.k)[0]
        except ModuleNotFoundError:
            theirs = None
    bound = bound_bytes(problem, model.solver_)
    status = "met" if ours <= bound else "MISSED"
    return Footprint(problem.name, model.solver_, matrix.nbytes, ours, bound, theirs, status)


def _working_bytes(prepare_fit: PrepareFit, file: Path, k: int) -> tuple[int, Any]:
    growth, model = peak_growth(partial(_warm_up_and_load, prepare_fit, file, k))
    return max(0, growth - model.components_.nbytes - model.mean_.nbytes), model


def _warm_up_and_load(prepare_fit: PrepareFit, file: Path, k: int) -> Call:
    import scipy.linalg  # noqa: F401  (pcacore loads it on first use, which a tiny fit may not be)

    matrix = np.load(file)
    for shape in ((40, 90), (90, 40)):
        prepare_fit(generated_matrix(*shape, matrix.dtype.name), 2)()
    return prepare_fit(matrix, k)


def _megabytes(size: int | None) -> str:
    return "missing" if size is None else f"{size / 1e6:.1f}"


def main() -> int:
    """Measure and report the selected fits, and return the exit status."""
    parser = make_parser(__doc__, budget=None)
    add_sizes_option(parser)
    options = parser.parse_args()
    problems = select(SIZES[options.sizes].fit_targets, options)
    sizes = [f"{name}, MB" for name in ("input", "pcacore", "bound", SKLEARN_DEFAULT)]
    print_heading(["fit", "solver", *sizes, "result"])
    rows = []
    for row in map(measure, problems):
        measured = (row.input_bytes, row.pcacore_bytes, row.bound_bytes, row.sklearn_bytes)
        print_row([row.name, row.solver, *map(_megabytes, measured), row.status])
        rows.append(row)
    return finish(rows, options)


if __name__ == "__main__":
    sys.exit(main())
