"""Random sizes, dtypes, layouts and spectra."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from data import Array, generated_matrix
from harness import Contest

Choice = TypeVar("Choice")

DTYPES = ("float64",) * 3 + ("float32",) * 3 + ("uint8",) * 2 + ("uint16", "bool", "int64")
LAYOUTS = ("C", "C", "C", "Fortran", "strided")
SPECTRA = ("natural", "natural", "flat", "steep", "rank-deficient")


def laid_out(array: Array, layout: str) -> Array:
    """Return the same values in C order, in Fortran order, or as every other item of a row."""
    if layout == "strided":
        return np.repeat(array, 2, axis=-1)[..., ::2]
    return np.asarray(array, order=layout[0])


def stored_as(values: Array, dtype: str) -> Array:
    """Store values of about unit size, with integers using a good part of their range."""
    if dtype == "bool":
        return values > 0
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    most = 255 if dtype == "uint8" else 65535
    return np.clip(most * (0.5 + values / 8), 0, most).astype(dtype)


@dataclass(frozen=True)
class Matrix:
    """A recipe for rows of data."""

    n: int
    d: int
    dtype: str
    layout: str
    spectrum: str

    def __str__(self) -> str:
        return f"{self.n}x{self.d} {self.dtype} {self.layout} {self.spectrum}"

    def make(self) -> Array:
        """Return the rows. Those of deficient rank repeat a third of their columns."""
        if self.spectrum == "rank-deficient":
            some = generated_matrix(self.n, max(1, self.d // 3), "float64")
            values = some[:, np.arange(self.d) % some.shape[1]]
        else:
            values = generated_matrix(self.n, self.d, "float64", self.spectrum)
        return laid_out(stored_as(values, self.dtype), self.layout)


class Draw:
    """The random choices of one workload."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.rng = np.random.default_rng(seed)

    def one_of(self, choices: Sequence[Choice]) -> Choice:
        """Return any of the choices."""
        return choices[self.rng.integers(len(choices))]

    def size(self, least: float, most: float) -> int:
        """Return a whole number whose logarithm is uniform."""
        most = max(least, most)
        return min(int(most), int(np.exp(self.rng.uniform(np.log(least), np.log(most + 1)))))

    def matrix(self, most_work: float = 6e9, least_rows: int = 10) -> Matrix:
        """Return a matrix of up to a million rows, whose smaller square costs `most_work`."""
        while True:
            n, d = self.size(least_rows, 1e6), self.size(2, 3e4)
            if n * d <= 2e7 and n * d * min(n, d) + 10 * min(n, d) ** 3 <= most_work:
                return Matrix(n, d, *map(self.one_of, (DTYPES, LAYOUTS, SPECTRA)))

    def count(self, matrix: Matrix) -> int:
        """Return a number of components, from 1 to all."""
        most = min(matrix.n, matrix.d)
        return most if self.rng.random() < 0.15 else self.size(1, most)


# A drawer names a workload, and says how to make its data and contestants.
Drawer = Callable[[Draw], tuple[str, Callable[[], Contest]]]
