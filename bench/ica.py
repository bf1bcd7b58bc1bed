"""Time FastICA beside scikit-learn's, from the same start and to the same tolerance.

    python bench/ica.py [--sizes other] [-k TEXT] [--json FILE] [--strict]

An answer is right if every true source correlates with a found one to within 2%. Where the
start leads FastICA to another fixed point, it has to be the one that scikit-learn reaches.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import pcacore
from data import Array
from harness import Case, Contest, Contestant, Verdict, main, make_parser

# Samples, sources, dtype, nonlinearity and algorithm.
SIZES = {
    "standard": [
        (200000, 32, "float64", "logcosh", "parallel"),
        (20000, 8, "float64", "logcosh", "parallel"),
    ],
    "other": [
        (130003, 21, "float64", "logcosh", "parallel"),
        (130003, 21, "float32", "logcosh", "parallel"),
        (50021, 13, "float64", "exp", "parallel"),
        (50021, 13, "float64", "cube", "parallel"),
        (50021, 13, "float64", "logcosh", "deflation"),
        (40009, 70, "float64", "logcosh", "parallel"),
        (5003, 3, "float64", "logcosh", "parallel"),
    ],
}


def _separation(gains: Array) -> Verdict:
    """Judge how nearly each source, a column, has a row to itself."""
    shares = np.abs(gains) / np.linalg.norm(gains, axis=1)[:, None]
    return Verdict(1 - shares.max(axis=0).min(), 0.02)


def contest(n: int, count: int, dtype: str, fun: str, algorithm: str) -> Contest:
    """Mix heavy-tailed sources, and have each contestant separate them."""
    rng = np.random.default_rng([n, count])
    sources = rng.laplace(size=(n, count))
    mixing = np.eye(count) + rng.standard_normal((count, count)) / (2 * count**0.5)
    mixtures = (sources @ mixing).astype(dtype)

    def check(unmixing: Array) -> Verdict:
        verdict = _separation(unmixing @ mixing.T)
        return verdict if verdict.right else _separation(unmixing @ np.linalg.inv(theirs("svd")()))

    def ours() -> Callable[[], Array]:
        return lambda: pcacore.FastICA(fun=fun, algorithm=algorithm).fit(mixtures).components_

    def theirs(solver: str) -> Callable[[], Array]:
        from sklearn.decomposition import FastICA

        model = FastICA(fun=fun, algorithm=algorithm, whiten_solver=solver, random_state=0)
        return lambda: model.fit(mixtures).components_

    peers = [Contestant(f"scikit-learn {s}", partial(theirs, s), check) for s in ("eigh", "svd")]
    return Contest(Contestant("pcacore", ours, check), peers)


def cases(sizes: str) -> Iterator[Case]:
    """Yield the rows of one set of sizes."""
    for row in SIZES[sizes]:
        yield Case("FastICA, {}×{} {}, {}, {}".format(*row), partial(contest, *row), target=2.5)


if __name__ == "__main__":
    parser = make_parser(__doc__, budget=0.4)
    parser.add_argument("--sizes", choices=SIZES, default="standard")
    arguments = parser.parse_args()
    sys.exit(main(cases(arguments.sizes), arguments))
