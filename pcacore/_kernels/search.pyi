from pcacore._types import Array, Doubles

PANEL_ROWS: int
WIDEST_TREE: int

def code_bytes(rows: int, width: int) -> int: ...
def locate(rows: Array, cosine: bool, centre: Doubles) -> float: ...

class Gallery:
    def __init__(
        self, rows: Array, metric: str, centre: Doubles, unit: float, codes: Array, factors: Doubles
    ) -> None: ...
    def encode(self, start: int, stop: int) -> int: ...

class Tree:
    rows: int
    def __init__(self, gallery: Gallery) -> None: ...

class Batch:
    refused: int
    room: int
    def __init__(
        self,
        gallery: Gallery,
        queries: Array,
        start: int,
        stop: int,
        k: int,
        limit: float,
        own: bool,
        room: int,
    ) -> None: ...
    def scan(self, start: int, stop: int) -> None: ...
    def descend(self, tree: Tree) -> None: ...
    def absorb(self, other: Batch) -> None: ...
    def counts(self) -> list[int]: ...
    def finish(self, distances: Array, indices: Array) -> bool: ...
