"""Time PCA on sparse, weighted, streamed and Dask data.

    python bench/pca_kinds.py [-k TEXT] [--json FILE] [--strict]

The Dask rows start a cluster on this machine, with one process for each core.
"""

import atexit
import sys
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

import pcacore
from data import Array, generated_matrix
from harness import Call, Case, Contest, Contestant, Verdict, main, make_parser
from pca_checks import FitReference, check_array, own_tolerance, peer_tolerance
from pca_fits import prepare_pcacore, prepare_sklearn


def sparse_matrix(n: int, d: int, dtype: str, fill: float, skewed: bool = False) -> Any:
    """Return uniform values in random places, or counts whose columns thin out as words do."""
    rng = np.random.default_rng([n, d])
    if not skewed:
        return sparse.random_array((n, d), density=fill, format="csr", dtype=dtype, rng=rng)
    count = int(n * d * fill)
    places = rng.integers(0, n, count), (d * rng.random(count) ** 3).astype(int)
    return sparse.csr_array((np.ones(count, dtype), places), (n, d))


def _variances(reference: FitReference, model: Any) -> Verdict:
    return reference.check_variances(np.asarray(model.explained_variance_))


def sparse_contest(make: Any, k: int, layout: str) -> Contest:
    """Set a sparse fit against scikit-learn's two solvers for it."""
    matrix = make().asformat(layout)
    reference = FitReference(matrix.toarray(), k)
    solvers = ["arpack"] + ["covariance_eigh"] * (matrix.shape[1] <= 2000)
    check = partial(_variances, reference)
    return Contest(
        Contestant("pcacore", partial(prepare_pcacore, matrix, k), reference.check_model),
        [
            Contestant(f"scikit-learn {name}", partial(prepare_sklearn, matrix, k, name), check)
            for name in solvers
        ],
    )


def sparse_transform_contest(make: Any, k: int) -> Contest:
    """Set the projection of sparse rows against SciPy's product."""
    matrix = make()
    model = pcacore.PCA(k).fit(matrix)
    axes, mean = np.ascontiguousarray(model.components_.T), model.mean_
    expected = matrix.astype(np.float64) @ axes - mean.astype(np.float64) @ axes
    check = partial(check_array, expected, own_tolerance(matrix))
    return Contest(
        Contestant("pcacore", lambda: partial(model.transform, matrix), check),
        [Contestant("SciPy", lambda: lambda: matrix @ axes - mean @ axes, check)],
    )


def weighted_contest(n: int, d: int, dtype: str, k: int) -> Contest:
    """Set a weighted fit against NumPy's weighted covariance."""
    matrix, weights = generated_matrix(n, d, dtype), np.random.default_rng(0).integers(0, 4, n)
    reference = FitReference(np.repeat(matrix, weights, axis=0), k)

    def by_hand() -> Array:
        centred = matrix - weights.astype(dtype) @ matrix / float(weights.sum())
        centred *= np.sqrt(weights).astype(dtype)[:, None]
        return np.linalg.eigh(centred.T @ centred)[0][::-1][:k] / (weights.sum() - 1)

    fit = partial(pcacore.PCA(k).fit, matrix, sample_weight=weights)
    return Contest(
        Contestant("pcacore", lambda: fit, reference.check_model),
        [Contestant("NumPy", lambda: by_hand, reference.check_variances)],
    )


def stream_contest(n: int, d: int, dtype: str, k: int, batch: int) -> Contest:
    """Set ``partial_fit`` against IncrementalPCA, which counts although it is approximate."""
    matrix = generated_matrix(n, d, dtype)
    reference = FitReference(matrix, k)

    def feed(kind: Any) -> Any:
        model = kind(k)
        for start in range(0, n, batch):
            model.partial_fit(matrix[start : start + batch])
        return model.components_, model

    def prepare_incremental() -> Call:
        from sklearn.decomposition import IncrementalPCA

        return partial(feed, IncrementalPCA)

    def excused(answer: Any) -> Verdict:
        error = _variances(reference, answer[1]).error
        return Verdict(error, np.inf, "approximate" if error > peer_tolerance(matrix) else "")

    ours = partial(feed, pcacore.PCA)
    return Contest(
        Contestant("pcacore", lambda: ours, lambda answer: reference.check_model(answer[1])),
        [Contestant("IncrementalPCA", prepare_incremental, excused)],
    )


@cache
def _client() -> Any:
    from distributed import Client

    client = Client(
        n_workers=pcacore.info().threads,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
    )
    atexit.register(client.close)
    return client


def dask_contest(n: int, d: int, dtype: str, k: int, chunks: tuple[int, int]) -> Contest:
    """Set a fit against dask-ml's, on an array that the workers already hold."""
    import dask.array as da
    from distributed import wait

    matrix, client = generated_matrix(n, d, dtype), _client()
    reference = FitReference(matrix, k)
    height, width = chunks

    def placed(block: Array) -> Any:
        return da.from_delayed(client.scatter(block.copy()), block.shape, block.dtype)

    array = da.block(
        [
            [placed(matrix[i : i + height, j : j + width]) for j in range(0, d, width)]
            for i in range(0, n, height)
        ]
    ).persist()
    wait(array)

    def prepare_dask_ml(solver: str) -> Call:
        from dask_ml.decomposition import PCA

        return lambda: PCA(k, svd_solver=solver, random_state=0).fit(array)

    check = partial(_variances, reference)
    return Contest(
        Contestant("pcacore", partial(prepare_pcacore, array, k), reference.check_model),
        [
            Contestant(f"dask-ml {solver}", partial(prepare_dask_ml, solver), check)
            for solver in ("full", "randomized")
        ],
    )


def cases() -> Iterator[Case]:
    """Yield the rows for each kind of data."""
    for n, d, dtype, fill, skewed, k, layout, target in [
        (30000, 5000, "float32", 0.06, False, 50, "csr", 4),
        (30000, 5000, "float32", 0.06, False, 50, "csc", 2),
        (23003, 3907, "float32", 0.08, True, 37, "csr", 4),
        (3001, 40009, "float64", 0.005, True, 20, "csr", 2),
        (300007, 401, "float64", 0.02, True, 10, "csr", 2),
    ]:
        make = partial(sparse_matrix, n, d, dtype, fill, skewed)
        name = f"{layout} {n}x{d} {dtype}, {fill:.1%} {'skewed' if skewed else 'even'}, k={k}"
        yield Case(f"fit {name}", partial(sparse_contest, make, k, layout), target)
        if target == 4:
            yield Case(f"transform {name}", partial(sparse_transform_contest, make, k), 1)
    for problem in [(60000, 784, "float32", 50), (1000000, 32, "float64", 8)]:
        name = "weighted {}x{} {}, k={}".format(*problem)
        yield Case(name, partial(weighted_contest, *problem), 1)
    for dtype, batch in [("uint8", 1000), ("float32", 3920), ("float64", 3920), ("float64", 200)]:
        name = f"partial_fit 60000x784 {dtype}, k=50, batches of {batch}"
        yield Case(name, partial(stream_contest, 60000, 784, dtype, 50, batch), 10)
    for n, d, dtype, k, chunks in [
        (60000, 784, "float64", 50, (7500, 784)),
        (1000000, 100, "float32", 10, (50000, 100)),
        (1000, 60000, "float64", 20, (1000, 7500)),
    ]:
        name = f"Dask {n}x{d} {dtype}, k={k}"
        yield Case(name, partial(dask_contest, n, d, dtype, k, chunks), 2)


if __name__ == "__main__":
    sys.exit(main(cases(), make_parser(__doc__).parse_args()))
