"""PCA's options, and their checks."""

from typing import NamedTuple, Protocol

from pcacore._checks import check_choice, check_flag, is_integer, result_type
from pcacore._machine import require_memory
from pcacore._pca.rank import parse_n_components
from pcacore._pca.stream import Stream
from pcacore._solvers.decompose import SOLVERS
from pcacore._types import Array


class Options(Protocol):
    @property
    def n_components(self) -> int | float | str | None: ...
    @property
    def solver(self) -> str: ...
    @property
    def center(self) -> bool: ...
    @property
    def standardize(self) -> bool: ...
    @property
    def whiten(self) -> bool: ...


class Settings(NamedTuple):
    """The options as they were at a stream's last batch."""

    n_components: int | float | str | None
    solver: str
    center: bool
    standardize: bool
    whiten: bool


def check_options(options: Options) -> None:
    check_choice(options.solver, "solver", SOLVERS)
    if type(options.center) is type(options.standardize) is type(options.whiten) is bool:
        return
    for name in ("center", "standardize", "whiten"):
        check_flag(getattr(options, name), name)


def check_stream_options(options: Options, stream: Stream) -> None:
    check_options(options)
    if options.solver not in ("auto", "covariance"):
        raise ValueError(
            f"a stream has only its covariance, so partial_fit cannot use solver={options.solver!r}"
        )
    if options.standardize and not stream.standardize:
        raise ValueError("standardize must be set before the first partial_fit")
    parse_n_components(options.n_components, stream.width, stream.width)


def require_room_for_scores(array: Array, n_components: object) -> None:
    """Refuse before a fit, not after it. The features are on the last axis."""
    width = array.shape[-1]
    rows = array.size // max(width, 1)
    wanted = width if n_components is None else n_components if is_integer(n_components) else 1
    size = rows * min(int(wanted), rows, width) * result_type(array).itemsize
    require_memory(size, f"projecting {rows} rows", "Ask for fewer components.")
