from pcacore._types import Array

def halve(
    images: Array, weights: Array, mode: str, bands: Array, start: int, stop: int
) -> bool: ...
