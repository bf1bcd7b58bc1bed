"""Sparse input gives the dense answer, and is never made dense."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pcacore
from pcacore import PCA, _kernels
from pcacore._linalg.compressed import Compressed
from pcacore._linalg.sparse import FramedSparse
from pcacore._linalg.sparse_scores import SparseProjection
from pcacore._operands.sparse import SparseOperand
from reference import ExactPCA, assert_follows_sign_rule, assert_meets_promise, assert_same_methods
from strategies import counts, lengths, options, seeds, sparse_matrices, stored_sparsely

solvers = st.sampled_from(["auto", "gram", "covariance", "krylov", "power"])


@given(
    shape=st.tuples(lengths(), lengths()) | st.sampled_from([(600, 5), (3, 1500)]),
    count=st.integers(1, 35),
    layout=st.sampled_from(["csr", "csc"]),
    dtype=st.sampled_from(["f8", "f4", "i2", "u8"]),
    index=st.sampled_from([np.int32, np.int64]),
    fill=st.sampled_from([0.0, 0.1, 0.9]),
    transposed=st.booleans(),
    threads=st.integers(1, 3),
    seed=seeds,
)
def test_kernels(
    isa, tiny_tasks, shape, count, layout, dtype, index, fill, transposed, threads, seed
):
    # Small integers keep every sum exact, in float32 too.
    rng = np.random.default_rng(seed)
    X = (rng.integers(1, 4, shape) * (rng.random(shape) < fill)).astype(dtype)
    frame = rng.integers(1, 3, (3, shape[1])).astype(float)
    roots = rng.integers(0, 3, shape[0]).astype(float)
    full = np.flatnonzero(rng.random(shape[1]) < rng.choice([0, 0.2]))
    C = ((X - frame[0]) * frame[1] - frame[2]) * roots[:, None]
    A = C.T if transposed else C
    vectors = rng.integers(-1, 2, (count, A.shape[1])).astype(float)
    working = "f" if dtype == "f4" and max(shape) < 100 else "d"
    with pcacore.threads(threads):
        matrix = Compressed.checked(stored_sparsely(X, layout, index))
        framed = FramedSparse(matrix, frame, roots, full)
        assert_array_equal(framed.times(vectors, transposed, working), vectors @ A.T)
        assert_array_equal(framed.normal(vectors, transposed, working), vectors @ A.T @ A)
        for costs in [(0, 1), (1, 0)]:
            with mock.patch("pcacore._linalg.sparse.square_costs", return_value=costs):
                assert_array_equal(framed.square(transposed, at_mean=False), A.T @ A)


@given(
    shape=st.tuples(lengths(), lengths()) | st.sampled_from([(600, 5), (3, 1500)]),
    count=st.integers(1, 70),
    layout=st.sampled_from(["csr", "csc"]),
    # Of the matrix, the vectors and the results. Integers are only ever multiplied in float64.
    dtypes=st.sampled_from(["ddd", "dfd", "fdf", "fdd", "fff", "hdd", "hdf"]),
    index=st.sampled_from([np.int32, np.int64]),
    framed=st.booleans(),
    threads=st.integers(1, 3),
    seed=seeds,
)
def test_projection_kernels(
    isa, tiny_tasks, shape, count, layout, dtypes, index, framed, threads, seed
):
    rng = np.random.default_rng(seed)
    frame = rng.integers(1, 3, (3, shape[1])).astype(float) if framed else None
    vectors = rng.integers(-1, 2, (count, shape[1])).astype(dtypes[1])
    far, base = np.flatnonzero(rng.random(shape[1]) < 0.2), rng.integers(0, 9, count).astype(float)
    projection = SparseProjection(vectors, frame, base)
    for fill in (0.9, 0.0, 0.1):  # which changes the columns that are centred as dense
        X = (rng.integers(1, 4, shape) * (rng.random(shape) < fill)).astype(dtypes[0])
        C = (X - frame[0]) * frame[1] - frame[2] if framed else X.astype(float)
        out = np.full((shape[0], count), np.nan, dtypes[2])
        with pcacore.threads(threads):
            assert projection.score(out, Compressed.checked(stored_sparsely(X, layout, index)), far)
        assert_array_equal(out, C @ vectors.T + base)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("count", [1, 6, 37])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_projection_over_many_blocks_of_rows(isa, rng, layout, count, dtype):
    X = (rng.integers(1, 4, (40_000, 7)) * (rng.random((40_000, 7)) < 0.3)).astype(dtype)
    vectors = rng.integers(-1, 2, (count, 7)).astype(dtype)
    vectors[-1, 2] = 2
    out, far = np.empty((len(X), count), dtype), np.empty(0, int)
    score = SparseProjection(vectors.astype(float), None).score
    assert score(out, Compressed.checked(stored_sparsely(X, layout)), far)
    assert_array_equal(out, X @ vectors.T)
    X[-3, 2] = 0.6 * np.finfo(dtype).max
    assert not score(out, Compressed.checked(stored_sparsely(X, layout)), far)


@pytest.mark.parametrize("solver", ["auto", "gram", "covariance", "krylov", "power"])
@given(X=sparse_matrices(), options=options, data=st.data())
def test_meets_the_promise(solver, isa, X, options, data):
    model = PCA(data.draw(counts(X)), solver=solver, **options).fit(X)
    assert_meets_promise(model, X.toarray())
    assert_follows_sign_rule(model.components_)


@given(X=sparse_matrices(), options=options, data=st.data())
def test_methods_equal_the_dense_ones(isa, X, options, data):
    model = PCA(data.draw(counts(X)), **options).fit(X)
    assert_same_methods(model, X, X.toarray())


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3000, 500), (400, 2500)])
@pytest.mark.parametrize("solver", ["auto", "krylov"])
def test_large_enough_for_threads(rng, layout, dtype, shape, solver):
    X = (rng.random(shape) * (rng.random(shape) < 0.2)).astype(dtype)
    X[:, 7] += 1e4
    assert_meets_promise(PCA(6, solver=solver).fit(stored_sparsely(X, layout)), X)


@pytest.mark.parametrize("layout", ["coo", "lil", "dok", "bsr"])
def test_other_formats(rng, layout):
    X = rng.random((30, 8)) * (rng.random((30, 8)) < 0.4)
    assert_meets_promise(PCA(3).fit(sparse.csr_matrix(X).asformat(layout)), X)


def test_a_fraction_and_mle_are_as_dense(rng):
    X = rng.standard_normal((200, 12)) * np.arange(1, 13) * (rng.random((200, 12)) < 0.3)
    for wanted in (0.8, "mle"):
        found, dense = PCA(wanted).fit(sparse.csr_array(X)), PCA(wanted).fit(X)
        assert found.n_components_ == dense.n_components_ < 12
        assert_allclose(found.noise_variance_, dense.noise_variance_, 1e-10)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("k", [3, 12])
def test_small_residuals_and_likelihoods_keep_their_digits(rng, standardize, k):
    X = rng.standard_normal((200, 12)) * (rng.random((200, 12)) < 0.3)
    model = PCA(k, standardize=standardize).fit(X)
    X[::3] = model.inverse_transform(model.transform(X[::3])) + 1e-5 * X[::3]
    assert_allclose(model.score_samples(sparse.csc_array(X)), model.score_samples(X), 1e-11)
    errors = model.reconstruction_error(sparse.csr_array(X))
    assert_allclose(errors, model.reconstruction_error(X), 1e-9, 1e-29)
    assert model.reconstruction_error(sparse.csr_array(X[:0])).shape == (0,)


@pytest.mark.parametrize("dtype, offset", [(np.float32, 1e4), (np.float64, 1e8)])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_full_columns_far_from_zero(rng, dtype, offset, layout):
    X = (rng.standard_normal((2000, 6)) * (rng.random((2000, 6)) < 0.3)).astype(dtype)
    X[:, :2] += offset
    model = PCA().fit(stored_sparsely(X, layout))
    exact = ExactPCA(X)
    exact.assert_met_by(model)
    scores = model.transform(stored_sparsely(X, layout))
    assert_allclose(scores, exact.matrix @ model.components_.T, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("factor", [1e-200, 1e-140, 1e140, 1e200])
@given(solver=solvers, standardize=st.booleans())
def test_extreme_scales(factor, solver, standardize):
    rng = np.random.default_rng(0)
    X = rng.random((40, 9)) * (rng.random((40, 9)) < np.linspace(0.2, 1, 9)) * factor
    model = PCA(4, solver=solver, standardize=standardize).fit(sparse.csr_array(X))
    assert_meets_promise(model, X)


@pytest.mark.parametrize("standardize", [False, True])
def test_one_hot_rows_by_the_million_have_an_exact_null_direction(rng, standardize):
    n = 10**6
    X = sparse.csr_array((np.full(n, 0.1), rng.integers(0, 3, n), np.arange(n + 1)), (n, 3))
    model = PCA(standardize=standardize).fit(X)
    assert model.singular_values_[2] <= 1e-13 * model.singular_values_[0]
    dense = PCA(standardize=standardize).fit(X.toarray())
    assert_allclose(model.singular_values_[:2], dense.singular_values_[:2], 1e-11)


def test_repeated_and_unsorted_entries_are_summed_in_a_copy():
    arrays = np.arange(1.0, 7), np.array([2, 0, 2, 1, 1, 0]), np.array([0, 3, 5, 6])
    X = sparse.csr_array(tuple(part.copy() for part in arrays), (3, 3))
    assert_meets_promise(PCA(2).fit(X), np.array([[2.0, 0, 4], [0, 9, 0], [6, 0, 0]]))
    for kept, given_part in zip((X.data, X.indices, X.indptr), arrays, strict=True):
        assert_array_equal(kept, given_part)


@pytest.mark.parametrize("first_column", [0, 1e9])
def test_it_is_not_made_dense(rng, monkeypatch, first_column):
    n, d = 60_000, 20_000  # 9.6 GB if it were
    columns = (rng.random(4 * n) ** 6 * d).astype(int)
    X = sparse.csr_array((np.ones(4 * n), (np.repeat(np.arange(n), 4), columns)), (n, d))
    X = sparse.hstack([sparse.csr_array(first_column * (9 + rng.random((n, 1)))), X], "csr")
    far_off = PCA(2).fit(rng.random((3, d + 1)) + 10)
    monkeypatch.delattr(Compressed, "dense_rows")
    tracemalloc.start()
    try:
        model = PCA(2)
        scores, errors = model.fit_transform(X), model.reconstruction_error(X)
        far_off.transform(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_allclose(scores[:9], model.transform(X[:9].toarray()), 1e-9)
    assert_allclose(errors[:9], model.reconstruction_error(X[:9].toarray()), 1e-9)
    assert peak < 1e8


@pytest.mark.parametrize("standardize", [False, True])
def test_a_few_rows_of_many_columns(rng, standardize):
    X = rng.random((60, 300)) * (rng.random((60, 300)) < 0.05)
    model = PCA(20, standardize=standardize).fit(X)
    assert_allclose(model.transform(sparse.csr_array(X[:3])), model.transform(X[:3]), atol=1e-13)
    X[1, 250] = np.nan
    with pytest.raises(ValueError, match="NaN at row 1, column 250"):
        model.transform(sparse.csr_array(X[:3]))


def test_errors_with_a_standardised_column_far_from_zero():
    X = np.array([[2.0**46, 5e13], [2.0**46 + 1, 0], [2.0**46 + 3, 0]])
    assert_same_methods(PCA(1, standardize=True).fit(X), sparse.csr_array(X), X)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_bad_values_are_named(layout, value, word):
    X = np.eye(9, 6)
    model = PCA(2).fit(X)
    X[4, 2] = X[7, 1] = value
    for call in (PCA(2).fit, PCA(2).partial_fit, model.transform, model.reconstruction_error):
        with pytest.raises(ValueError, match=f"{word} at row 4, column 2"):
            call(stored_sparsely(X, layout))


@pytest.mark.parametrize(
    "name, place, value", [("indices", 3, 99), ("indices", 3, -1), ("indptr", 4, 99)]
)
def test_a_damaged_matrix_is_refused(name, place, value):
    X = sparse.csr_array(np.eye(6))
    getattr(X, name)[place] = value
    with pytest.raises(ValueError, match="damaged: row 3"):
        PCA(2).fit(X)


@given(
    lines=st.lists(st.lists(st.integers(-1, 12), max_size=5), min_size=1, max_size=12),
    tidy=st.sets(st.sampled_from(["sorted", "inside"])),
    index=st.sampled_from([np.int32, np.int64]),
)
def test_faults_are_those_of_the_single_lines(isa, lines, tidy, index):
    if "inside" in tidy:
        lines = [[i % 12 for i in line] for line in lines]
    if "sorted" in tidy:
        lines = [sorted(set(line)) for line in lines]
    starts = np.cumsum([0, *map(len, lines)]).astype(index)
    indices = np.array([i for line in lines for i in line], index)
    found = _kernels.sparse.Lines(starts, indices, np.ones(len(indices)), 12)
    for first in range(len(lines)):
        damaged, unsorted = found.faults(first, len(lines))
        outside = [n for n, line in enumerate(lines) if n >= first and {-1, 12} & set(line)]
        assert damaged == [*outside, -1][0]
        assert unsorted == any(line != sorted(set(line)) for line in lines[first:])


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_the_spectrum_is_guessed_from_the_variances(rng, power):
    spreads = rng.permutation(np.arange(1, 101) ** (-power / 2))
    X = Compressed.checked(sparse.csr_array(np.tile(np.diag(spreads), (3, 1))))
    assert SparseOperand(X, True, False).decay() == pytest.approx(power, abs=1e-9)
    assert SparseOperand(X, True, True).decay() == pytest.approx(0, abs=1e-9)


def test_what_sparse_data_cannot_do():
    with pytest.raises(ValueError, match=r"svd.*dense"):
        PCA(2, solver="svd").fit(sparse.csr_array(np.eye(4)))
    with pytest.raises(TypeError, match="complex"):
        PCA(2).fit(sparse.csr_array(np.eye(4) * 1j))


@pytest.mark.parametrize("decay", [0.0, 0.5, 3.0])
def test_float32_too_sparse_for_float32_sums(rng, decay):
    rows, columns = rng.integers(0, [[900], [600]], (2, 1500))
    values = rng.standard_normal(1500) * (columns + 1.0) ** -decay
    X = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=(900, 600))
    assert SparseOperand(Compressed(X), True, False, None).working == "d"
    assert_meets_promise(PCA(9, solver="krylov").fit(X), X.toarray())
