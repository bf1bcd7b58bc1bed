from pcacore._types import Array

def filter_cells(
    images: Array,
    out: Array,
    taps: Array,
    groups: Array,
    members: Array,
    response: int,
    root: bool,
    cell_height: int,
    cell_width: int,
    start: int,
    stop: int,
) -> float: ...
