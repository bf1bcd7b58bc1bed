from pcacore._types import Array, Doubles

BLOCK_SAMPLES: int

def add_step(
    samples: Array, vectors: Doubles, function: int, start: int, stop: int, out: Doubles
) -> None: ...
def add_step_by_column(
    samples: Array, vectors: Doubles, function: int, start: int, stop: int, out: Doubles
) -> None: ...
