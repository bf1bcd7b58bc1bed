"""Time solver="auto" against each explicit solver, over shapes, dtypes, k and spectra.

    python bench/pca_solvers.py [-k TEXT] [--json FILE] [--strict]

The peers are pcacore's own solvers, and auto's choice is shown beside its time. It may take 1.3
times as long as the best, which is a ratio of 0.769. A wrong answer from any solver fails the run.
"""

import sys
from collections.abc import Iterator
from functools import partial

from data import SPECTRUM_EXPONENTS
from harness import Case, Contest, main, make_parser
from pca_checks import FitReference
from pca_fits import pcacore_fit
from pca_problems import Problem

ALLOWED_SLOWDOWN = 1.3

# Rows, columns, dtype and each k. Most lie near the border between a squared matrix and Krylov.
GRID = [
    (200, 12, "float64", [3]),
    (100000, 40, "float32", [4]),
    (300, 300, "float64", [3, 100]),
    (400, 8000, "uint8", [2, 50]),
    (600, 6000, "float32", [5]),
    (12000, 600, "float64", [2, 40]),
    (1500, 1500, "float64", [5, 60]),
    (3000, 1500, "float32", [15]),
    (1500, 4000, "uint8", [8]),
]


def plausible_solvers(problem: Problem) -> list[str]:
    """Return the solvers that are not hopeless for a problem, which keeps the grid quick."""
    n, d, k = problem.n, problem.d, problem.k
    plausible = {
        "gram": n <= 1.5 * d,
        "covariance": d <= 1.5 * n,
        "krylov": 4 * k <= min(n, d),
        "power": k <= 5 and problem.spectrum != "flat",
        "svd": n * d * min(n, d) <= 1e7,
    }
    return [solver for solver, could_win in plausible.items() if could_win]


def solver_contest(problem: Problem) -> Contest:
    """Set auto against the explicit solvers."""
    matrix = problem.matrix()
    fit = partial(
        pcacore_fit, matrix=matrix, k=problem.k, reference=FitReference(matrix, problem.k)
    )
    return Contest(fit("auto"), [fit(solver) for solver in plausible_solvers(problem)])


def cases() -> Iterator[Case]:
    """Yield every point of the grid under every spectrum."""
    for n, d, dtype, counts in GRID:
        for spectrum in SPECTRUM_EXPONENTS:
            for k in counts:
                problem = Problem(n, d, dtype, k, spectrum)
                build = partial(solver_contest, problem)
                yield Case(f"{problem.name}, {spectrum}", build, target=1 / ALLOWED_SLOWDOWN)


if __name__ == "__main__":
    sys.exit(main(cases(), make_parser(__doc__, budget=0.3).parse_args()))
