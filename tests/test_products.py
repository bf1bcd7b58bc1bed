"""The product kernels against NumPy.

Most tests use small whole numbers. Every sum of those is exact in any order, even in float32, so
the results must be equal bit for bit. Rounding has tests of its own.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pcacore
from pcacore import _kernels
from pcacore._linalg import products
from strategies import DTYPES, LAYOUTS, dtypes, layouts, lengths, seeds, stored_as

pytestmark = pytest.mark.usefixtures("isa")

EPS = np.finfo(float).eps
# Every vector remainder, and both sides of the kernels' block lengths.
sizes = lengths() | st.sampled_from([127, 128, 129, 255, 257, 385, 513, 600])
thread_counts = st.sampled_from([1, 2, 3, 8])
floats = st.sampled_from(["d", "f"])
stored_types = {
    "d": dtypes,
    "f": st.sampled_from([np.dtype(code) for code in ("f4", "f8", "f2", ">f4")]),
}


def whole_numbers(rng, shape, dtype=np.float64):
    return rng.integers(-2 if np.dtype(dtype).kind in "if" else 0, 3, shape).astype(dtype)


@st.composite
def framed_arrays(draw, working, shape):
    """An array of whole numbers, its frame or None, and the float64 matrix they stand for."""
    rng = np.random.default_rng(draw(seeds))
    array = whole_numbers(rng, shape, draw(stored_types[working]))
    values, frame = array.astype(float), None
    if draw(st.booleans()):
        frame = rng.integers([[-1], [1], [-1]], [[2], [3], [2]], (3, array.shape[1]))
        frame = frame.astype(working)
        values = (values - frame[0]) * frame[1] - frame[2]
    return LAYOUTS[draw(layouts)](array), frame, values


@st.composite
def readers(draw, working=floats, rows=sizes, columns=sizes):
    """A reader, and the float64 matrix that it stands for."""
    working, shape, transpose = draw(working), (draw(rows), draw(columns)), draw(st.booleans())
    array, frame, values = draw(framed_arrays(working, shape[::-1] if transpose else shape))
    reader = _kernels.products.Reader(array, frame, working, transpose)
    return reader, values.T if transpose else values


def read_all(reader):
    out = np.full((reader.rows, reader.columns), np.nan)
    reader.read(0, out)
    return out


@given(readers(st.just("d")), st.data())
def test_read_gives_any_run_of_rows(case, data):
    reader, A = case
    start = data.draw(st.integers(0, len(A) - 1))
    stop = data.draw(st.integers(start + 1, len(A)))
    canvas = np.full((stop - start + 2, A.shape[1]), np.nan)
    reader.read(start, canvas[1:-1])
    assert_array_equal(canvas[1:-1], A[start:stop])
    assert np.isnan(canvas[[0, -1]]).all()


def test_read_converts_the_whole_range_of_every_type_in_every_layout(rng):
    for dtype in DTYPES:
        X = stored_as(rng.uniform(-1, 1, (2, 261)), dtype)
        for name, layout in LAYOUTS.items():
            values = read_all(products.read(layout(X)))
            assert_array_equal(values, X.astype(float), f"{dtype}, {name}")


def test_read_converts_every_float16():
    X = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    with np.errstate(invalid="ignore"):
        assert_array_equal(read_all(products.read(X)), X.astype(float))


@pytest.mark.parametrize(("dtype", "origin"), [("i8", -(2**63)), ("i8", 2**62), ("u8", 2**63)])
def test_read_keeps_the_digits_that_a_double_would_lose(dtype, origin):
    steps = np.arange(0, 6300, 7).reshape(100, 9)
    frame = np.repeat([[float(origin)], [1], [0]], 9, axis=1)
    X = (steps.astype(object) + origin).astype(dtype)
    assert_array_equal(read_all(_kernels.products.Reader(X, frame)), steps)


@pytest.mark.parametrize("whole", [(30, 20), (96, 480), (480, 96)])
@pytest.mark.parametrize("axis", [0, 1])
def test_broadcast_arrays_are_read(rng, whole, axis):
    A = np.broadcast_to(whole_numbers(rng, whole).take([0], axis), whole)
    assert_array_equal(products.square(products.read(A))[0], A @ A.T)
    assert_array_equal(products.inner(A, A), A @ A.T)
    for M, transpose in (A, False), (A.T, True):
        V = rng.integers(-1, 2, (5, M.shape[1])) * 1.0
        assert_array_equal(products.normal(products.read(A, transpose=transpose), V), V @ M.T @ M)


@pytest.mark.parametrize(("dtype", "working"), [("c16", "d"), ("i4", "f"), ("u2", "b")])
def test_a_reader_refuses_a_type_that_it_cannot_convert(dtype, working):
    with pytest.raises(TypeError, match="cannot read"):
        products.read(np.zeros((2, 2), dtype), working)


def test_mismatched_arguments_are_refused():
    kernels, A = _kernels.products, np.zeros((4, 3))
    with pytest.raises(ValueError, match="frame"):
        kernels.Reader(A, np.zeros((3, 4)))
    with pytest.raises(ValueError, match="block"):
        products.read(A).read(2, np.empty((3, 3)))
    with pytest.raises(ValueError, match="depth"):
        products.inner(A, A.T)
    with pytest.raises(ValueError, match="working type"):
        products.multiply(products.read(A), products.read(A, "f"))
    with pytest.raises(ValueError, match="depth"):
        kernels.Map(A, False, None, np.zeros(3), A.dtype).apply(A)
    with pytest.raises(ValueError, match="base"):
        kernels.Map(A, False, None, np.zeros(4), A.dtype)


def assert_square(reader, A, threads):
    with pcacore.threads(threads):
        matrix, sums = products.square(reader)
    assert np.array_equal(matrix, A @ A.T)
    assert_array_equal(sums, A.sum(axis=1))


def codes(X):
    return X - (128.0 if X.dtype == np.uint8 else 0.0)


@given(st.sampled_from([-(2**51) - 1, -(2**51), 2**51 - 1, 2**51]), lengths(), lengths(), seeds)
def test_read_takes_int64_on_either_side_of_its_quick_range(edge, n, d, seed):
    rng = np.random.default_rng(seed)
    array = rng.integers(-9, 9, (n, d))
    array[rng.integers(n), rng.integers(d)] = edge
    frame = np.array([[1.0], [2.0], [0.0]]) * np.ones(d)
    assert_array_equal(read_all(_kernels.products.Reader(array, frame)), 2.0 * (array - 1))


@given(floats, st.tuples(sizes, lengths()), st.data())
def test_square_sums_features_by_weight(working, shape, data):
    array, frame, values = data.draw(framed_arrays(working, shape))
    roots = np.random.default_rng(data.draw(seeds)).integers(0, 3, len(array)) * 1.0
    square, sums = products.square(_kernels.products.Reader(array, frame, working, True, roots))
    assert_array_equal(square, values.T * roots**2 @ values)
    assert_array_equal(sums, roots**2 @ values)


@given(readers(columns=lengths()), lengths(), st.data())
def test_multiply_writes_only_its_own_rows(case, count, data):
    (reader, A), rng = case, np.random.default_rng(data.draw(seeds))
    B, base = whole_numbers(rng, (count, A.shape[1])), whole_numbers(rng, (1, count))
    start = data.draw(st.integers(0, len(A) - 1))
    stop = data.draw(st.integers(start + 1, len(A)))
    order, working = data.draw(st.sampled_from("CF")), reader.working_type
    base = base if order == "C" else base[:, :1]
    out, expected = np.full((2, len(A), count), 99, working)
    out, packed = np.asarray(out, order=order), _kernels.products.Packed(products.read(B, working))
    assert _kernels.products.multiply(reader, packed, base, out, start, stop)
    expected[start:stop] = base + A[start:stop] @ B.T
    assert_array_equal(out, expected)


@given(readers(rows=lengths() | st.just(257)), thread_counts)
def test_square(tiny_tasks, case, threads):
    assert_square(*case, threads)


@given(
    st.tuples(sizes, sizes),
    st.sampled_from(["u1", "i1", "?"]),
    layouts,
    st.booleans(),
    thread_counts,
    seeds,
)
def test_square_of_bytes_is_exact(tiny_tasks, shape, dtype, layout, transpose, threads, seed):
    X = stored_as(np.random.default_rng(seed).uniform(-1, 1, shape), dtype)
    reader = products.read(LAYOUTS[layout](X), "b", transpose=transpose)
    assert_square(reader, codes(X.T if transpose else X), threads)


@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_square_of_extreme_bytes_passes_32_bits_without_overflow(dtype):
    limits = np.iinfo(dtype)
    X = np.repeat(np.array([[limits.min], [limits.max], [limits.min]], dtype), 140_001, axis=1)
    assert_square(products.read(X, "b"), codes(X), 1)


@pytest.mark.parametrize(
    ("working", "shape", "order", "threads"),
    [
        ("b", (1057, 131), "F", 1),
        ("b", (1100, 531), "C", 16),
        ("d", (1061, 131), "C", 2),
        ("f", (1061, 131), "F", 7),
    ],
)
def test_square_in_several_blocks(rng, working, shape, order, threads):
    X = rng.integers(0, 256, shape).astype("u1" if working == "b" else working, order=order)
    assert_square(products.read(X, working), codes(X).astype(float), threads)


@given(readers(), st.data(), floats, st.sampled_from("CF"), thread_counts)
def test_multiply_into(tiny_tasks, case, data, dtype, order, threads):
    left, A = case
    right, B = data.draw(readers(st.just(left.working_type), columns=st.just(left.columns)))
    n, k = len(A), len(B)
    base_shape = data.draw(st.sampled_from([(1, 1), (1, k), (n, 1), (n, k)]))
    base = whole_numbers(np.random.default_rng(0), base_shape)
    canvas = np.full((n + 2, k + 2), np.nan, dtype, order)
    with pcacore.threads(threads):
        assert products.multiply_into(canvas[1:-1, 1:-1], left, right, base)
    assert_array_equal(canvas, np.pad(base + A @ B.T, 1, constant_values=np.nan))


@pytest.mark.parametrize("working", ["d", "f"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_products_of_arrays_that_need_no_conversion(rng, working, order):
    A = whole_numbers(rng, (280, 531)).astype(working, order=order)
    reader = products.read(A, working)
    for count in (1, 13, 29, 61):
        V = whole_numbers(rng, (count, 531))
        assert_array_equal(products.multiply(reader, products.read(V, working)), A @ V.T)
        assert_array_equal(products.normal(reader, V), V @ A.T @ A)


@pytest.mark.parametrize("working", ["d", "f"])
def test_multiply_with_a_result_wider_than_one_pass(rng, working):
    A, B = whole_numbers(rng, (9, 5)), whole_numbers(rng, (1601, 5))
    out = products.multiply(products.read(A, working), products.read(B, working))
    assert_array_equal(out, A @ B.T)


@pytest.mark.parametrize("rows", [33, 97, 130, 259])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("depth", [120, 128, 256, 500])
def test_multiply_by_a_factor_too_large_for_the_cache(rng, rows, order, depth):
    A = np.asarray(whole_numbers(rng, (rows, depth), np.int16), order=order)
    B, out = whole_numbers(rng, (2**17 // depth + 5, depth)), np.empty((rows, 2**17 // depth + 5))
    packed = _kernels.products.Packed(products.read(B))
    assert _kernels.products.multiply(products.read(A), packed, np.zeros((1, 1)), out, 0, rows)
    assert_array_equal(out, A @ B.T)


@given(lengths(), lengths(), sizes, seeds)
def test_subtract_combination_works_in_place(tiny_tasks, n, k, d, seed):
    rng = np.random.default_rng(seed)
    target, weights, rows = (whole_numbers(rng, shape) for shape in [(n, d), (n, k), (k, d)])
    expected = target - weights @ rows
    products.subtract_combination(target, weights, rows)
    assert_array_equal(target, expected)


@pytest.mark.parametrize(("value", "dtype"), [(np.nan, "d"), (-np.inf, "d"), (1e39, "f")])
@pytest.mark.parametrize("row", [0, 50, 98])
def test_a_result_that_is_not_finite_is_reported(tiny_tasks, value, dtype, row):
    A, B, out = np.ones((99, 7)), np.ones((5, 7)), np.empty((99, 5), dtype)
    A[row, 6] = value
    assert not products.multiply_into(out, products.read(A), products.read(B))
    assert not _kernels.products.Map(B, True, None, np.zeros(len(B)), out.dtype).apply(A)[1]


@given(readers(), lengths(), thread_counts)
def test_normal(tiny_tasks, case, count, threads):
    reader, A = case
    V = whole_numbers(np.random.default_rng(0), (count, A.shape[1]))
    with pcacore.threads(threads):
        assert_array_equal(products.normal(reader, V), V @ A.T @ A)


@given(readers(st.just("d")) | readers(st.just("d"), st.just(4099), lengths()), thread_counts)
def test_moments(tiny_tasks, case, threads):
    reader, A = case
    expected = [A.sum(axis=0), (A * A).sum(axis=0)]
    with pcacore.threads(threads):
        assert_array_equal(products.moments(reader), expected)
    in_one_call = np.zeros((2, A.shape[1]))
    _kernels.products.add_moments(reader, 0, len(A), in_one_call)
    assert_array_equal(in_one_call, expected)


@given(floats, sizes, lengths(), st.booleans(), floats, st.data())
def test_map(working, depth, width, transpose, dtype, data):
    array, frame, A = data.draw(framed_arrays(working, (data.draw(lengths()), depth)))
    rng = np.random.default_rng(0)
    B = whole_numbers(rng, (depth, width), working)
    base = whole_numbers(rng, width)
    right = B.T.copy() if transpose else B
    out, finite = _kernels.products.Map(right, transpose, frame, base, np.dtype(dtype)).apply(array)
    assert finite
    assert out.dtype == dtype
    assert_array_equal(out, A @ B + base)


def test_float64_products_keep_their_precision(rng):
    A, V = rng.uniform(1, 2, (37, 300)), rng.uniform(1, 2, (5, 300))
    reader, bound = products.read(A), sum(A.shape) * EPS
    assert_allclose(products.square(reader)[0], A @ A.T, rtol=bound)
    assert_allclose(products.inner(A, V), A @ V.T, rtol=bound)
    assert_allclose(products.normal(reader, V), V @ A.T @ A, rtol=bound)
    assert_allclose(products.moments(reader), [A.sum(axis=0), (A * A).sum(axis=0)], rtol=bound)


def test_float32_error_does_not_grow_with_the_length_of_a_sum():
    # Equal terms make the roundings add up. Only 128 of them are ever summed in float32.
    A = np.full((3, 200_000), 1.1, np.float32)
    reader, bound = products.read(A, "f"), 128 * np.finfo(np.float32).eps / 2
    expected = A.shape[1] * float(A[0, 0]) ** 2
    assert_allclose(products.square(reader)[0], expected, rtol=bound)
    assert_allclose(products.multiply(reader, reader), expected, rtol=bound)
    tall = products.read(A, "f", transpose=True)
    assert_allclose(products.normal(tall, np.eye(3)), expected, rtol=bound)


@given(lengths(), seeds)
def test_subtract_outer(size, seed):
    rng = np.random.default_rng(seed)
    matrix, (a, b) = whole_numbers(rng, (size, size)), whole_numbers(rng, (2, size))
    expected = matrix - np.outer(a, b) - np.outer(b, a)
    _kernels.products.subtract_outer(matrix, a, b)
    assert_array_equal(matrix, expected)


@given(lengths(), st.sampled_from([0, 1, 1e8, 1e15]), seeds)
def test_centre_frame_keeps_the_digits_that_the_origin_cannot(width, distance, seed):
    rng, exact = np.random.default_rng(seed), np.frompyfunc(Fraction, 1, 1)
    origins, offsets, sums = rng.standard_normal((3, width))
    scales = 2.0 ** rng.integers(-3, 4, width)
    frame = np.array([origins * distance, scales, offsets])
    shifts = (offsets + sums / 7) / scales
    means = exact(frame[0]) + exact(shifts)
    _kernels.products.centre_frame(frame, sums, 7)
    assert_array_equal(frame[0], means.astype(float))
    assert_array_equal(frame[1], scales)
    assert_array_equal(exact(frame[0]) + exact(frame[2] / scales), means)


@given(floats, st.tuples(sizes, sizes), st.integers(1, 20), st.integers(1, 3), st.data())
def test_quadratic(working, shape, count, across, data):
    array, frame, A = data.draw(framed_arrays(working, shape))
    rng, out = np.random.default_rng(data.draw(seeds)), np.zeros(len(A))
    axes, along = whole_numbers(rng, (count, A.shape[1])) / 16, rng.integers(0, 3, count) * 1.0
    kept = _kernels.products.Kept(axes.astype(working), frame)
    form = _kernels.products.Quadratic(kept, along, across, 0.5)
    left_out, by_axis = form.write(array, out, True, 0, len(A))
    squares, lengths = np.square(A @ axes.T), np.square(A).sum(axis=1)
    rest = lengths - squares.sum(axis=1)
    kept = rest >= 0.5 * lengths
    assert_array_equal(out, np.where(kept, squares @ along + across * rest, np.nan))
    assert_array_equal(by_axis, squares[kept].sum(axis=0))
    assert left_out == np.count_nonzero(~kept)


@given(sizes, st.booleans(), st.sampled_from([0, np.inf, np.nan]), seeds)
def test_finish(count, root, fault, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 99, count) * 1.0
    values[rng.integers(count)] = fault
    expected = np.sqrt(1 + 6 * values) if root else 1 - 6 * values
    peak = _kernels.products.finish(values, 1, 2, 3 if root else -3, root)
    assert_array_equal(values, expected)
    assert_array_equal(peak, np.abs(expected).max())
