from pcacore._types import Array, Doubles

def superimpose(
    shapes: Array,
    references: Array,
    weights: Doubles,
    scale: bool,
    reflect: bool,
    size_ratio: float,
    aligned: Array,
    rotations: Array,
    translations: Array,
    figures: Doubles,
    offset: int,
) -> int: ...

class Centred:
    def __init__(
        self, n: int, p: int, m: int, weights: Doubles, scale: bool, reflect: bool
    ) -> None: ...
    def keep(self, shapes: Array, start: int) -> bool: ...
    def add_turned(self, mean: Doubles, start: int, stop: int, total: Doubles) -> None: ...

def pose(mean: Doubles, weights: Doubles, reflect: bool) -> tuple[float, float]: ...
def relative_move(new: Doubles, old: Doubles) -> float: ...
def to_tangent(shapes: Doubles, mean: Doubles, rows: Doubles) -> None: ...
