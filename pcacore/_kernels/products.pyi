from typing import Any

import numpy as np

from pcacore._types import Array, Doubles

BYTE_DOT: bool

class Reader:
    rows: int
    columns: int
    working_type: str
    def __init__(
        self,
        array: Array,
        frame: Array | None = None,
        working: str = "d",
        transpose: bool = False,
        roots: Doubles | None = None,
    ) -> None: ...
    def read(self, row: int, out: Doubles) -> None: ...

class Map:
    def __init__(
        self,
        right: Array,
        transpose: bool,
        frame: Array | None,
        base: Doubles,
        dtype: np.dtype[Any],
    ) -> None: ...
    def apply(self, array: Array) -> tuple[Array, bool]: ...
    def prepare(self, rows: int) -> None: ...
    def write(self, array: Array, out: Array, start: int, stop: int) -> bool: ...

class Packed:
    def __init__(self, reader: Reader) -> None: ...

class Kept:
    def __init__(self, rows: Array, frame: Array | None) -> None: ...

class Quadratic:
    def __init__(self, axes: Kept, along: Doubles, across: float, least_share: float) -> None: ...
    def write(
        self, array: Array, out: Doubles, by_axis: bool, start: int, stop: int
    ) -> tuple[int, Any]: ...

def add_square(
    reader: Reader,
    left: tuple[int, int],
    right: tuple[int, int],
    start: int,
    stop: int,
    out: Doubles,
    sums: Doubles,
) -> None: ...
def mirror(matrix: Doubles) -> None: ...
def multiply(
    left: Reader, right: Packed, base: Doubles, out: Array, start: int, stop: int
) -> bool: ...
def multiply_small(a: Doubles, b: Doubles, out: Doubles, add: bool) -> None: ...
def add_normal(reader: Reader, vectors: Doubles, start: int, stop: int, out: Doubles) -> None: ...
def add_moments(reader: Reader, start: int, stop: int, out: Doubles) -> None: ...
def subtract_outer(matrix: Doubles, a: Doubles, b: Doubles) -> None: ...
def squared_offsets(frame: Doubles, deviations: Doubles) -> tuple[float, float]: ...
def centre_frame(frame: Doubles, sums: Doubles, count: float) -> None: ...
def finish(values: Doubles, base: float, first: float, second: float, root: bool) -> float: ...
def fit_small(
    array: Array,
    roots: Doubles | None,
    weight: float,
    center: bool,
    standardize: bool,
    count: int,
    share: float,
    tie: float,
) -> tuple[Doubles, Doubles, Doubles, Doubles, float, float, int] | None: ...
