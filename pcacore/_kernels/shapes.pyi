from pcacore._types import Array, Doubles

def superimpose(
    shapes: Array,
    references: Array,
    dimensions: int,
    weights: Doubles | None,
    scale: bool,
    reflect: bool,
    size_ratio: float,
    kept: Doubles | None,
    kept_is_ready: bool,
    aligned: Array,
    rotations: Doubles | None = None,
    translations: Doubles | None = None,
    figures: Doubles | None = None,
    offset: int = 0,
) -> int: ...
