"""Every way to fit a PCA that the benchmarks compare.

Each peer computes axes as well as variances, since pcacore has to.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pcacore
from data import Array
from harness import Call, Contest, Contestant
from pca_checks import FitReference, own_tolerance
from pca_problems import Problem

SKLEARN_DEFAULT = "scikit-learn default"
MOST_POWER_STEPS = 100_000


def fit_contest(problem: Problem) -> Contest:
    """Set pcacore's default fit against the peers."""
    matrix, k = problem.matrix(), problem.k
    reference = FitReference(matrix, k)
    return Contest(pcacore_fit("auto", matrix, k, reference), fit_peers(matrix, k, reference))


def fit_peers(matrix: Array, k: int, reference: FitReference) -> list[Contestant]:
    """Return every peer that could be the fastest at this shape."""
    n, d = matrix.shape

    def peer(name: str, prepare: Callable[..., Call], variances: Callable[..., Any]) -> Contestant:
        return Contestant(
            name, partial(prepare, matrix, k), lambda fit: reference.check_variances(variances(fit))
        )

    def sklearn(name: str, solver: str) -> Contestant:
        prepare = partial(prepare_sklearn, solver=solver)
        return peer(name, prepare, lambda model: model.explained_variance_)

    peers = [peer("NumPy", _prepare_numpy, lambda fit: fit[0]), sklearn(SKLEARN_DEFAULT, "auto")]
    if d <= min(n, 2000):
        peers.append(sklearn("scikit-learn covariance_eigh", "covariance_eigh"))
    if n * d * min(n, d) <= 1e8:
        peers.append(sklearn("scikit-learn full", "full"))
    if 40 * k <= min(n, d):
        peers.append(sklearn("scikit-learn arpack", "arpack"))
    if 5 * k <= min(n, d):
        peers.append(peer("SciPy PROPACK", _prepare_propack, lambda fit: fit[0]))
    if min(n, d) <= 1000:  # beyond which its full eigendecomposition is hopeless
        peers.append(peer("faiss", _prepare_faiss, partial(_faiss_variances, n=n)))
    return peers


def power_contest(problem: Problem) -> Contest:
    """Set ``solver="power"`` against the plain iteration that it accelerates."""
    matrix, k = problem.matrix(), problem.k
    reference = FitReference(matrix, k)
    plain = Contestant(
        "NumPy power deflation",
        lambda: partial(_power_deflation, matrix, k),
        lambda fit: reference.check_variances(fit[0]),
    )
    return Contest(pcacore_fit("power", matrix, k, reference), [plain])


def pcacore_fit(solver: str, matrix: Array, k: int, reference: FitReference) -> Contestant:
    """Enter one of pcacore's solvers."""
    prepare = partial(prepare_pcacore, matrix, k, solver)
    return Contestant(solver, prepare, reference.check_model, must_be_right=True)


def prepare_pcacore(matrix: Array, k: int, solver: str = "auto") -> Call:
    """Return the call that fits pcacore's model."""
    return lambda: pcacore.PCA(k, solver=solver).fit(matrix)


def prepare_sklearn(matrix: Array, k: int, solver: str = "auto") -> Call:
    """Return the call that fits scikit-learn's model."""
    from sklearn.decomposition import PCA

    return lambda: PCA(k, svd_solver=solver, random_state=0).fit(matrix)


def _prepare_numpy(matrix: Array, k: int) -> Call:
    n, d = matrix.shape

    def fit() -> tuple[Array, Array]:
        centred = matrix - matrix.mean(axis=0)
        squares, vectors = np.linalg.eigh(centred @ centred.T if n < d else centred.T @ centred)
        squares, axes = squares[::-1][:k], vectors.T[::-1][:k]
        if n < d:
            axes = (axes / np.sqrt(squares)[:, None]) @ centred
        return squares / (n - 1), axes

    return fit


def _prepare_propack(matrix: Array, k: int) -> Call:
    from scipy.sparse.linalg import svds

    def fit() -> tuple[Array, Array]:
        _, singular_values, axes = svds(
            matrix - matrix.mean(axis=0),
            k,
            solver="propack",
            maxiter=max(10 * k, 300),  # the default of 10 k gives up too early for small k
            return_singular_vectors="vh",  # type: ignore[arg-type]  # the stubs misspell it
            random_state=0,
        )
        return singular_values[::-1] ** 2 / (len(matrix) - 1), axes[::-1]

    return fit


def _prepare_faiss(matrix: Array, k: int) -> Call:
    import faiss

    n, d = matrix.shape

    def fit() -> Any:
        model = faiss.PCAMatrix(d, k)
        model.max_points_per_d = n  # or it would fit a sample of the rows
        model.train(matrix)
        return model

    return fit


def _faiss_variances(model: Any, n: int) -> Array:
    import faiss

    squares: Array = faiss.vector_to_array(model.eigenvalues)[: model.d_out]
    return squares.astype(np.float64) / (n - 1)


def _power_deflation(matrix: Array, k: int) -> tuple[Array, Array]:
    """Iterate as Hedberg and others (2011) do, down to the residual that pcacore promises."""
    rng = np.random.default_rng(0)
    remainder = matrix - matrix.mean(axis=0)
    squares, axes = np.zeros(k), np.zeros((k, matrix.shape[1]))
    for i in range(k):
        image = rng.standard_normal(matrix.shape[1])
        for _ in range(MOST_POWER_STEPS):
            axes[i] = image / np.linalg.norm(image)
            scores = remainder @ axes[i]
            image = scores @ remainder
            squares[i] = scores @ scores
            if np.linalg.norm(image - squares[i] * axes[i]) <= own_tolerance(matrix) * squares[0]:
                break
        remainder -= np.outer(scores, axes[i])
    return squares / (len(matrix) - 1), axes
