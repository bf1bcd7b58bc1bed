"""The contestants in a search, and the check of the neighbours that they find."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import pcacore
from data import Array
from harness import Call, Contest, Contestant, Verdict
from search_problems import HARD_CLOUDS, Problem

# A search gives the indices of the queries' neighbours; a builder makes one from a gallery and k.
Search = Callable[[Array], Array]
Builder = Callable[[Array, int], Search]

SKLEARN = "scikit-learn"
CHECKED_QUERIES = 24
# By what share a neighbour's squared distance may differ from that of the true one of its rank.
OUR_TOLERANCE = 1e-12
FLOAT32_NEAR_TIE = 1e-4
MOST_TREE_DIMENSIONS = 8
FAISS_DIRECT_BATCH = 16  # for so few queries faiss sums differences, and does not expand squares


def search_contest(problem: Problem) -> Contest:
    """Set `ExactIndex` against the peers. Converting a peer's input to its dtype is not timed."""
    gallery, queries = problem.gallery_and_queries()
    check = _checker(problem, gallery, queries)

    def prepare(build: Builder, dtype: str) -> Call:
        rows, asked = gallery.astype(dtype, copy=False), queries.astype(dtype, copy=False)
        if problem.with_build:
            return lambda: build(rows, problem.k)(asked)
        search = build(rows, problem.k)
        search(asked[:1])  # an index may put off some of its building until it is used again
        return partial(search, asked)

    def peer(name: str, build: Builder, dtype: str) -> Contestant:
        if problem.metric == "cosine":
            build = partial(_on_unit_rows, build)
        return Contestant(name, partial(prepare, build, dtype), partial(check, FLOAT32_NEAR_TIE))

    floats = "float64" if problem.dtype == "float64" else "float32"
    peers = [
        peer("faiss", _faiss, "float32"),
        peer("scikit-learn-intelex", partial(_brute_force, "sklearnex"), floats),
        peer(SKLEARN, partial(_brute_force, "sklearn"), floats),
    ]
    if problem.d <= MOST_TREE_DIMENSIONS:
        peers.append(peer("SciPy KDTree", _scipy_tree, "float64"))
    if problem.cloud in HARD_CLOUDS:
        peers.append(peer("float scan (faiss, small batches)", _faiss_direct, "float32"))
    ours = partial(prepare, partial(_pcacore, problem.metric), problem.dtype)
    return Contest(Contestant("pcacore", ours, partial(check, OUR_TOLERANCE)), peers)


def _checker(problem: Problem, gallery: Array, queries: Array) -> Callable[[float, Array], Verdict]:
    """Judge neighbours by their float64 distances, on an evenly spaced sample of the queries."""
    sample = np.linspace(0, problem.m - 1, min(problem.m, CHECKED_QUERIES)).astype(int)
    metric = "cosine" if problem.metric == "cosine" else "sqeuclidean"
    distances = cdist(queries[sample], gallery, metric)
    best = np.sort(np.partition(distances, problem.k - 1)[:, : problem.k])
    # SciPy's cosine distance is a difference from 1, so a small one has few digits.
    floor = 1e-2 if metric == "cosine" else 1e-300

    def check(tolerance: float, indices: Array) -> Verdict:
        found = indices.reshape(problem.m, problem.k)[sample]
        if found.min() < 0 or not np.diff(np.sort(found)).all():
            return Verdict(np.inf, tolerance, "missing or repeated neighbours")
        error = np.abs(np.take_along_axis(distances, found, axis=1) - best) / np.maximum(
            best, floor
        )
        return Verdict(float(error.max()), tolerance)

    return check


def _pcacore(metric: str, gallery: Array, k: int) -> Search:
    index = pcacore.ExactIndex(gallery, metric=metric)
    return lambda queries: index.search(queries, k)[1]


def _faiss(gallery: Array, k: int) -> Search:
    import faiss

    index = faiss.IndexFlatL2(gallery.shape[1])
    index.add(gallery)
    return lambda queries: index.search(queries, k)[1]


def _faiss_direct(gallery: Array, k: int) -> Search:
    search, step = _faiss(gallery, k), FAISS_DIRECT_BATCH
    return lambda queries: np.concatenate(
        [search(queries[start : start + step]) for start in range(0, len(queries), step)]
    )


def _brute_force(package: str, gallery: Array, k: int) -> Search:
    neighbors = import_module(f"{package}.neighbors")
    model = neighbors.NearestNeighbors(n_neighbors=k, algorithm="brute").fit(gallery)
    return lambda queries: model.kneighbors(queries)[1]


def _scipy_tree(gallery: Array, k: int) -> Search:
    tree, workers = KDTree(gallery), pcacore.info().threads
    return lambda queries: np.asarray(tree.query(queries, k, workers=workers)[1])


def _on_unit_rows(build: Builder, gallery: Array, k: int) -> Search:
    """Rank by cosine through a peer's fastest path: Euclidean distance between unit rows."""
    search = build(gallery / np.linalg.norm(gallery, axis=1, keepdims=True), k)
    return lambda queries: search(queries / np.linalg.norm(queries, axis=1, keepdims=True))
