"""Nearest-neighbour and radius search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import pcacore
from data import Array
from harness import Call, Contest, Contestant, Verdict
from search_contests import MOST_TREE_DIMENSIONS, search_contest
from search_problems import Problem

from .draw import DTYPES, LAYOUTS, Draw, laid_out, stored_as
from .pca import Drawn


@dataclass(frozen=True)
class _Search(Problem):
    layout: str = "C"

    def gallery_and_queries(self) -> tuple[Array, Array]:
        rows = np.random.default_rng(self.n).standard_normal((self.n + self.m, self.d))
        if self.cloud == "falling":
            rows *= np.arange(1, self.d + 1) ** -0.5
        if self.metric == "cosine":
            rows[:, 0] = np.abs(rows[:, 0]) + 0.1  # so that no row is all zeros
        rows = stored_as(rows, self.dtype)
        return laid_out(rows[: self.n], self.layout), laid_out(rows[self.n :], self.layout)


def _problem(draw: Draw, metrics: list[str]) -> _Search:
    while True:
        n, d, m = draw.size(10, 1e6), draw.size(2, 2000), draw.size(1, 1e4)
        if (n + m) * d <= 2e7 and n * m * (d + 30) <= 6e9:
            break
    k = n if n * m < 1e6 and draw.rng.random() < 0.1 else draw.size(1, min(n, 300))
    cloud, dtype, metric = map(draw.one_of, (["round", "falling"], DTYPES, metrics))
    return _Search(
        m, n, d, k, cloud, dtype, metric, draw.rng.random() < 0.3, layout=draw.one_of(LAYOUTS)
    )


def nearest(draw: Draw) -> Drawn:
    """A search of an index that is ready, or is built for the occasion."""
    problem = _problem(draw, ["euclidean"] * 3 + ["cosine"])
    return f"{problem.name}, {problem.layout}", partial(search_contest, problem)


def within(draw: Draw) -> Drawn:
    """A radius that takes in about k rows. The peers' answers are not sorted, and ours are."""
    problem = _problem(draw, ["euclidean"])

    def contest() -> Contest:
        gallery, queries = problem.gallery_and_queries()
        distances = cdist(queries[:8], gallery)
        levels = np.unique(distances)
        place = np.searchsorted(levels, np.quantile(distances, min(problem.k / problem.n, 0.5)))
        radius = float(levels[max(place - 1, 0) : place + 1].mean() * (1 + 1e-9))
        expected = (distances <= radius).sum(axis=1)

        def check(counts: Array) -> Verdict:
            return Verdict(float(np.abs(counts[:8] - expected).max()), 0.0)

        def ours() -> Call:
            index = pcacore.ExactIndex(gallery)
            index.within(queries[:1], radius)  # it may put off building until it is used again
            return lambda: index.within(queries, radius)[1]

        def with_faiss() -> Call:
            import faiss

            index, rows = faiss.IndexFlatL2(problem.d), queries.astype("f4", order="C")
            index.add(gallery.astype("f4", order="C"))
            return lambda: np.diff(index.range_search(rows, radius**2)[0].astype(int))

        def with_sklearn() -> Call:
            from sklearn.neighbors import NearestNeighbors

            dtype = "f4" if problem.dtype == "float32" else "f8"
            model = NearestNeighbors(radius=radius, algorithm="brute").fit(gallery.astype(dtype))
            return partial(model.radius_neighbors, queries.astype(dtype), return_distance=False)

        def with_tree() -> Call:
            workers = pcacore.info().threads
            return partial(KDTree(gallery).query_ball_point, queries, radius, workers=workers)

        def check_lists(lists: Sequence[Array]) -> Verdict:
            return check(np.array([len(found) for found in lists[:8]]))

        peers = [Contestant("faiss", with_faiss, check)]
        peers.append(Contestant("scikit-learn", with_sklearn, check_lists))
        if problem.d <= MOST_TREE_DIMENSIONS:
            peers.append(Contestant("SciPy KDTree", with_tree, check_lists))
        return Contest(Contestant("pcacore", ours, check_lists), peers)

    size = f"{problem.m} in {problem.n}×{problem.d} {problem.dtype}"
    return f"within {size}, about {problem.k} each, {problem.layout}", contest
