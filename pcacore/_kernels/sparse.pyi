from pcacore._types import Array, Doubles

PANEL_BYTES: int
SUMMED_LINES: int

class Lines:
    def __init__(self, starts: Array, indices: Array, values: Array, across: int) -> None: ...
    def faults(self, start: int, stop: int) -> tuple[int, bool]: ...

class Panel:
    def __init__(self, vectors: Doubles, factors: Doubles, working: str) -> None: ...

def sweep(
    lines: Lines,
    working: str,
    factors: Doubles,
    panel: Panel | None,
    by_line: Doubles | None,
    start: int,
    stop: int,
    totals: Doubles | None = None,
) -> None: ...
def unpack(totals: Doubles, factors: Doubles, out: Doubles) -> None: ...
def project(
    lines: Lines,
    by_rows: bool,
    working: str,
    table: Array,
    base: Doubles,
    out: Array,
    start: int,
    stop: int,
) -> bool: ...
def expand_squares(lines: Lines, factors: Doubles, out: Doubles, start: int, stop: int) -> None: ...
def add_moments(
    lines: Lines,
    by_rows: bool,
    weights: Doubles | None,
    scales: Doubles,
    start: int,
    stop: int,
    out: Doubles,
) -> None: ...
def add_outer(
    lines: Lines,
    line_scales: Doubles,
    index_scales: Doubles,
    first: int,
    start: int,
    stop: int,
    band: Doubles,
) -> None: ...
