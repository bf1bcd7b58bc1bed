"""Procrustes fits against NumPy's SVD and SciPy, on every instruction set."""

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
from hypothesis import assume, given
from hypothesis import strategies as st

from pcacore import procrustes
from shape_reference import (
    assert_best_fits,
    assert_close,
    centred,
    fit,
    mirrored,
    norms,
    population,
    rotations,
    scattered,
)
from strategies import DTYPES, LAYOUTS, layouts, lengths, seeds, stored_as

rngs = seeds.map(np.random.default_rng)
dimensions = st.sampled_from([2, 3]) | st.integers(1, 5)
floats = st.sampled_from([np.float64, np.float32])
options = st.fixed_dictionaries({"scale": st.booleans(), "reflect": st.booleans()})


@pytest.mark.parametrize("m", range(1, 6))
@given(rng=rngs, p=lengths(3), dtype=floats, options=options, pairwise=st.booleans())
def test_unrelated_shapes_get_the_best_fit(isa, m, rng, p, dtype, options, pairwise):
    shapes = rng.standard_normal((3, p, m)).astype(dtype)
    reference = rng.standard_normal((3, p, m) if pairwise else (p, m))
    assert_best_fits(procrustes(shapes, reference, **options), shapes, reference, **options)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("m", [2, 3])
def test_every_vector_remainder_of_landmarks_and_specimens(isa, rng, m, dtype):
    for p in range(4, 37):
        shapes = population(rng, 34, p, m).astype(dtype)
        reference = shapes[-1]
        whole = procrustes(shapes, reference)
        assert_close(
            whole.aligned[p % 34], fit(shapes[p % 34], reference).aligned, 1e4 * np.finfo(dtype).eps
        )
        n = p - 3
        part = procrustes(shapes[-n:], reference)
        assert_close(part.aligned, whole.aligned[-n:], 1e3 * np.finfo(dtype).eps)
        assert_close(part.distance, whole.distance[-n:], 1e3 * np.finfo(dtype).eps)


@given(rngs, st.integers(1, 18), lengths(6), dimensions, floats, options, st.data())
def test_weights_and_missing_landmarks(isa, rng, n, p, m, dtype, options, data):
    shapes = population(rng, n, p, m, noise=0.3).astype(dtype)
    reference = rng.standard_normal((n, p, m) if data.draw(st.booleans()) else (p, m))
    kept = rng.permutation(p) < 4
    for points in (shapes, reference):
        share = data.draw(st.sampled_from([0, 0.02, 0.2]))
        points[(rng.random(points.shape) < share) & ~kept[:, None]] = np.nan
    if data.draw(st.booleans()):
        options = options | {"weights": rng.uniform(0.1, 3, p) * (kept | (rng.random(p) < 0.7))}
    result = procrustes(shapes, reference, **options)
    assert_best_fits(result, shapes, reference, slack=4, **options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(rng, dtype):
    for m in (2, 3, 4):
        stored = stored_as(rng.standard_normal((4 * 25, m)), dtype).reshape(4, 25, m)
        assert_best_fits(procrustes(stored[1:], stored[0]), stored[1:], stored[0], slack=4)


@given(rngs, lengths(), lengths(6), dimensions, floats, layouts, layouts)
def test_layout_does_not_matter_and_input_is_untouched(rng, n, p, m, dtype, outer, inner):
    shapes = population(rng, n, p, m).astype(dtype)
    moved = LAYOUTS[outer](shapes.reshape(n, p * m).copy()).reshape(n, p, m)
    reference = LAYOUTS[inner](shapes[0].copy())
    expected = procrustes(shapes.copy(), shapes[0].copy()).aligned
    for view in (moved, np.asfortranarray(shapes)):
        assert_close(procrustes(view, reference).aligned, expected, 1e3 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(moved, shapes)
    np.testing.assert_array_equal(reference, shapes[0])


@given(rngs, lengths(6), dimensions)
def test_scipy_agrees(isa, rng, p, m):
    shape, reference = centred(rng.standard_normal((2, p, m)))
    gap = fit(shape, reference, reflect=True).gap
    assume(gap > 1e-4)
    standard, aligned, disparity = scipy.spatial.procrustes(reference, shape)
    result = procrustes(shape, standard, reflect=True)
    assert_close(result.aligned, aligned, 1e-12 / gap)
    assert_close(result.distance**2, disparity, 1e-12)

    rotation, trace = scipy.linalg.orthogonal_procrustes(shape, reference)
    result = procrustes(shape, reference, reflect=True)
    assert_close(result.rotation, rotation, 1e-12 / gap)
    assert result.scale == pytest.approx(trace / norms(shape) ** 2, rel=1e-10)


@given(rngs, lengths(), lengths(6), dimensions, options)
def test_moving_the_shapes_changes_nothing(isa, rng, n, p, m, options):
    shapes = population(rng, n, p, m)
    moved = scattered(rng, shapes, scale=options["scale"])
    if options["reflect"]:
        moved[::2] = mirrored(moved[::2])
    before, after = (procrustes(batch, shapes[0], **options) for batch in (shapes, moved))
    assert_close(after.aligned, before.aligned, 1e-11)
    assert_close(after.distance, before.distance, 1e-11)


@given(rngs, lengths(6), dimensions)
def test_the_fit_follows_the_reference(isa, rng, p, m):
    shapes, turn = population(rng, 5, p, m), rotations(rng, 1, m)[0]
    before = procrustes(shapes, shapes[0])
    after = procrustes(shapes, 3 * shapes[0] @ turn + 7)
    assert_close(after.aligned, 3 * before.aligned @ turn + 7, 1e-11)
    assert_close(after.distance, 3 * before.distance, 1e-11)


@given(rngs, lengths(6), dimensions)
def test_integer_weights_repeat_landmarks(isa, rng, p, m):
    shapes, counts = population(rng, 5, p, m), rng.integers(1, 4, p)
    repeated = shapes.repeat(counts, axis=1)
    weighted, plain = (
        procrustes(shapes, shapes[0], weights=counts),
        procrustes(repeated, repeated[0]),
    )
    assert_close(weighted.aligned.repeat(counts, axis=1), plain.aligned, 1e-11)
    assert_close(weighted.distance, plain.distance, 1e-11)
