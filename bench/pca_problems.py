"""The sizes at which PCA is measured, and the speed ratio it must reach at each."""

import argparse
from dataclasses import dataclass

from data import ORL_SHAPE, Array, generated_matrix, orl_faces, orl_label


@dataclass(frozen=True)
class Problem:
    """The `k` leading components of an `n` by `d` matrix: generated, or the ORL faces."""

    n: int
    d: int
    dtype: str
    k: int
    spectrum: str = "natural"
    orl: bool = False

    @property
    def name(self) -> str:
        """The problem in plain ASCII, easy to give to ``-k``."""
        source = f"{orl_label()}, " if self.orl else ""
        return f"{source}{self.n}x{self.d} {self.dtype}, k={self.k}"

    def matrix(self) -> Array:
        """Read or generate the data."""
        if self.orl:
            return orl_faces().astype(self.dtype, copy=False)
        return generated_matrix(self.n, self.d, self.dtype, self.spectrum)


@dataclass(frozen=True)
class Sizes:
    """One full set of rows: fits with their target ratios, the power solver, and projections."""

    fit_targets: dict[Problem, float]
    power: Problem
    projections: list[Problem]


DTYPES = ("float64", "float32", "uint8")

SIZES = {
    "standard": Sizes(
        fit_targets={
            Problem(*ORL_SHAPE, "uint8", 50, orl=True): 2.5,
            Problem(2414, 32256, "uint8", 100): 4,
            Problem(60000, 784, "uint8", 50): 3,
            Problem(*ORL_SHAPE, "float64", 50, orl=True): 1.2,
            Problem(60000, 784, "float32", 50): 1.1,
            Problem(1000000, 32, "float64", 8): 3,
            Problem(5000, 5000, "float64", 20): 2,
            Problem(150, 4, "float64", 2): 1,
        },
        power=Problem(*ORL_SHAPE, "uint8", 20, orl=True),
        projections=[Problem(60000, 784, dtype, 50) for dtype in DTYPES],
    ),
    # The same kinds of work at sizes that fill no vector register or block evenly.
    "other": Sizes(
        fit_targets={
            Problem(331, 13007, "uint8", 37): 2.5,
            Problem(1733, 27011, "uint8", 83): 4,
            Problem(47017, 613, "uint8", 41): 3,
            Problem(467, 8819, "float64", 43): 1.2,
            Problem(43003, 907, "float32", 61): 1.1,
            Problem(1300021, 23, "float64", 5): 3,
            Problem(4507, 3911, "float64", 13): 2,
            Problem(211, 7, "float64", 3): 1,
        },
        power=Problem(331, 9001, "uint8", 17),
        projections=[Problem(47017, 613, dtype, 37) for dtype in DTYPES],
    ),
}


def add_sizes_option(parser: argparse.ArgumentParser) -> None:
    """Add ``--sizes``, a key of `SIZES`."""
    parser.add_argument(
        "--sizes", choices=SIZES, default="standard", help="the set of rows (default: %(default)s)"
    )
