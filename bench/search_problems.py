"""The searches to time: their sizes, their data and their targets."""

from dataclasses import dataclass

import numpy as np

from data import Array, mnist_digits, mnist_label

OUTLIER = "one huge outlier"
CLUSTERS = "tight clusters far apart"
FAR_QUERIES = "far queries"
HARD_CLOUDS = (OUTLIER, CLUSTERS, FAR_QUERIES)
DIGITS = "digits"
DIGIT_SCORES = "digits' PCA scores"


@dataclass(frozen=True)
class Problem:
    """The `k` nearest of `n` rows of width `d`, for each of `m` queries."""

    m: int
    n: int
    d: int
    k: int = 10
    cloud: str = "round"
    dtype: str = "float32"
    metric: str = "euclidean"
    with_build: bool = False
    target: float = 1
    needs_byte_dot: bool = False

    @property
    def name(self) -> str:
        """The row's name in the report."""
        work = "build and search" if self.with_build else "search"
        cloud = f"{mnist_label()} {self.cloud}" if self.cloud.startswith(DIGITS) else self.cloud
        metric = "" if self.metric == "euclidean" else f", {self.metric}"
        return f"{work} {self.m} in {self.n}×{self.d} {self.dtype}, k={self.k}, {cloud}{metric}"

    def gallery_and_queries(self) -> tuple[Array, Array]:
        """Return repeatable data, with no query taken from the gallery."""
        rows = self._digits() if self.cloud.startswith(DIGITS) else self._generated()
        rows = np.ascontiguousarray(rows, self.dtype)
        return rows[: self.n], rows[self.n : self.n + self.m]

    def _digits(self) -> Array:
        digits = mnist_digits()
        if self.cloud == DIGITS:
            return digits
        centred = digits - digits[: self.n].mean(axis=0)
        axes = np.linalg.eigh(centred[: self.n].T @ centred[: self.n])[1]
        scores: Array = centred @ axes[:, ::-1][:, : self.d]
        return scores

    def _generated(self) -> Array:
        rng = np.random.default_rng([self.n, self.d])
        rows: Array = rng.standard_normal((self.n + self.m, self.d), np.dtype(self.dtype))
        if self.cloud == "falling":
            rows *= np.arange(1, self.d + 1) ** -0.5
        elif self.cloud == OUTLIER:
            rows[self.n // 2] *= 1e6
        elif self.cloud == CLUSTERS:
            rows += 1e3 * rng.standard_normal((8, self.d))[rng.integers(8, size=len(rows))]
        elif self.cloud == FAR_QUERIES:
            rows[self.n :] += 100
        return rows


SIZES = {
    "standard": [
        Problem(2000, 100_000, 50, cloud="falling", target=2, needs_byte_dot=True),
        Problem(2000, 100_000, 128, target=2, needs_byte_dot=True),
        Problem(2000, 100_000, 16, k=1, target=2, needs_byte_dot=True),
        Problem(1, 100_000, 50, cloud="falling", target=3),
        Problem(40, 360, 50, k=1, cloud="falling"),
        Problem(1000, 9000, 784, cloud=DIGITS, dtype="uint8"),
        Problem(3000, 7000, 50, cloud=DIGIT_SCORES),
        Problem(2000, 100_000, 3),
        Problem(500, 10_000, 1000),
        Problem(2000, 30_000, 64, k=100),
        Problem(2000, 30_000, 64, cloud="falling", dtype="float64"),
        Problem(200, 1_000_000, 32, cloud="falling"),
        Problem(500, 100_000, 50, cloud="falling", with_build=True),
        Problem(2000, 30_000, 64, metric="cosine"),
        *(Problem(2000, 20_000, 64, cloud=cloud) for cloud in HARD_CLOUDS),
    ],
    "other": [
        Problem(3001, 61_003, 43, k=7, target=2, needs_byte_dot=True),
        Problem(1499, 77_777, 149, k=13, cloud="falling", target=2, needs_byte_dot=True),
        Problem(1777, 130_001, 19, k=1, cloud="falling", target=2, needs_byte_dot=True),
        Problem(1, 170_003, 37, k=7, target=3),
        Problem(29, 517, 41, k=2),
        Problem(1501, 8499, 784, k=3, cloud=DIGITS, dtype="uint8"),
        Problem(3701, 6299, 37, k=5, cloud=DIGIT_SCORES),
        Problem(3001, 70_001, 5, k=4),
        Problem(401, 7001, 1237, k=7, cloud="falling"),
        Problem(1901, 23_003, 71, k=137, cloud="falling"),
        Problem(1901, 23_003, 71, k=7, dtype="float64"),
        Problem(151, 1_200_007, 21, k=7),
        Problem(301, 77_777, 83, k=7, with_build=True),
        Problem(1901, 23_003, 71, k=7, cloud="falling", metric="cosine"),
        *(Problem(3001, 17_003, 43, k=7, cloud=cloud) for cloud in HARD_CLOUDS),
    ],
}
