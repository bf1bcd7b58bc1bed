"""The same call gives the same bits; threads and instruction sets change only the rounding."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pcacore
from pcacore import PCA
from reference import ExactPCA, assert_same_axes, assert_same_bits
from strategies import make_matrix


@pytest.fixture(scope="module", params=["uint8", "float32", "float64"])
def X(request):
    return make_matrix((901, 403), dtype=request.param, offset=0.1)


@pytest.fixture(scope="module")
def exact(X):
    return ExactPCA(X)


def test_a_repeat_gives_the_same_bits(X, solver):
    first, second = (PCA(4, solver=solver).fit(X) for _ in range(2))
    assert_same_bits(first, second)
    assert_array_equal(first.transform(X), second.transform(X))


def test_another_process_gives_the_same_bits(run_python):
    script = """
        import numpy as np
        from pcacore import PCA
        X = np.random.default_rng(0).standard_normal((120, 60))
        for solver in ("auto", "krylov", "power"):
            print(PCA(2, solver=solver).fit(X).components_.tobytes().hex())
    """
    assert run_python(script).stdout == run_python(script).stdout


def test_the_thread_count_changes_only_the_rounding(X, exact, solver):
    models = []
    for count in (1, 2, 5):
        with pcacore.threads(count):
            models.append(PCA(4, solver=solver).fit(X))
        exact.assert_met_by(models[-1])
        assert_same_axes(models[-1], models[0])


def test_every_instruction_set_gives_the_axes_of_lapack(solver, isa):
    X = make_matrix((150, 90), dtype=np.uint8)
    assert_same_axes(PCA(4, solver=solver).fit(X), PCA(4, solver="svd").fit(X))


def test_many_callers_at_once(X, exact):
    shared = PCA(4).fit(X)
    expected_scores = shared.transform(X)

    def work(solver):
        return PCA(4, solver=solver).fit(X), shared.transform(X)

    with ThreadPoolExecutor(6) as callers:
        results = list(callers.map(work, ["auto", "covariance", "krylov", "power"] * 3))
    for model, scores in results:
        exact.assert_met_by(model)
        assert_array_equal(scores, expected_scores)
