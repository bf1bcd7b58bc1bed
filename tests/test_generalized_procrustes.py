"""Generalized Procrustes alignment: its fixed point, invariances, warnings and errors."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcacore
from pcacore import generalized_procrustes
from shape_reference import (
    assert_close,
    centred,
    fit,
    generalized,
    mirrored,
    norms,
    population,
    scattered,
)
from strategies import lengths, seeds

rngs = seeds.map(np.random.default_rng)
dimensions = st.sampled_from([2, 3]) | st.integers(1, 5)
options = st.fixed_dictionaries({"scale": st.booleans(), "reflect": st.booleans()})
each_method = pytest.mark.parametrize("m", [2, 3, 4])


@given(rngs, st.integers(2, 10), lengths(6), dimensions, options, st.booleans())
def test_numpy_agrees(isa, rng, n, p, m, options, weighted):
    shapes = population(rng, n, p, m)
    if options["reflect"]:
        shapes[::2] = mirrored(shapes[::2])
    weights = rng.uniform(0.5, 2, p) if weighted else None
    result = generalized_procrustes(shapes, weights=weights, **options)
    expected = generalized(shapes, weights=weights, **options)
    turn = fit(expected.mean(axis=0), result.mean, reflect=options["reflect"]).rotation
    size = norms(result.mean)
    assert_close(result.aligned, expected @ turn, 1e-8 * size)
    assert_close(result.mean, result.aligned.mean(axis=0), 1e-12 * size)
    assert_close(result.distance, norms(result.aligned - result.mean, weights), 1e-11 * size)
    assert_close(result.centroid_size, norms(centred(shapes, weights), weights), 1e-11)
    assert result.n_iter >= 1


@given(rngs, lengths(6), dimensions, options)
def test_the_mean_lies_on_its_principal_axes(rng, p, m, options):
    mean = generalized_procrustes(population(rng, 9, p, m), **options).mean
    scatter = mean.T @ mean / norms(mean) ** 2
    assert_close(scatter, np.diag(np.linalg.eigvalsh(scatter)[::-1]), 1e-9)


@given(rngs, st.integers(4, 35), st.integers(10, 70), dimensions, options, st.booleans())
def test_order_and_placement_do_not_matter(isa, rng, n, p, m, options, missing):
    shapes = population(rng, n, p, m)
    if missing:
        shapes[0, 1] = shapes[2, 4] = np.nan
    order = rng.permutation(n)
    moved = scattered(rng, shapes[order], scale=options["scale"])
    if options["reflect"]:
        moved[::2] = mirrored(moved[::2])
    before, after = (generalized_procrustes(batch, **options) for batch in (shapes, moved))
    assert_close(after.aligned, before.aligned[order], 1e-8 * norms(before.mean))


@each_method
@pytest.mark.parametrize("scale", [False, True])
def test_missing_landmarks_are_left_out(isa, rng, m, scale):
    shapes = population(rng, 12, 11, m)
    shapes[np.arange(11), np.arange(11), -1] = shapes[11, :3] = np.nan  # none is complete
    absent = np.isnan(shapes).any(axis=2)
    result = generalized_procrustes(shapes, scale=scale)
    np.testing.assert_array_equal(np.isnan(result.aligned), np.dstack([absent] * m))
    assert_close(result.mean, np.nanmean(result.aligned, axis=0), 1e-11)
    assert_close(result.distance, norms(result.aligned - result.mean), 1e-9)
    for i, aligned in enumerate(result.aligned):
        assert_close(fit(aligned, result.mean, scale=False).aligned, aligned, 1e-8)
        assert_close(fit(shapes[i], aligned, scale=scale).aligned, aligned, 1e-11)
        assert_close(result.centroid_size[i], norms(centred(shapes[i, ~absent[i]])), 1e-11)


@each_method
def test_a_partial_copy_lands_on_the_whole_shape(rng, m):
    shapes = population(rng, 6, 12, m, noise=0)
    shapes[2, :5] = np.nan
    result = generalized_procrustes(shapes)
    assert_close(result.aligned[2, 5:], result.aligned[0, 5:], 1e-8)
    assert_close(norms(result.aligned[0]), 1.0, 1e-9)


@each_method
@pytest.mark.parametrize(
    ("dtype", "unit"), [("f8", 1e-140), ("f8", 1e140), ("f4", 1), ("f4", 1e-24), ("f4", 1e24)]
)
def test_any_unit_in_either_precision(isa, rng, m, dtype, unit):
    shapes = population(rng, 9, 8, m)
    expected = generalized_procrustes(shapes)
    result = generalized_procrustes((unit * shapes).astype(dtype))
    tolerance = 1e-5 if dtype == "f4" else 1e-9
    assert result.aligned.dtype == result.mean.dtype == result.distance.dtype == dtype
    assert_close(result.aligned, expected.aligned, tolerance)
    np.testing.assert_allclose(result.centroid_size, unit * expected.centroid_size, rtol=tolerance)


@each_method
def test_integers_far_from_the_origin(isa, rng, m):
    shapes = np.round(100 * population(rng, 9, 8, m))
    far = generalized_procrustes(shapes.astype(np.int64) + 2**45)
    assert_close(far.aligned, generalized_procrustes(shapes).aligned, 1e-9)


@each_method
@pytest.mark.parametrize("specimen", [0, 13])
def test_a_mirror_image_is_named_in_a_warning(rng, m, specimen):
    shapes = population(rng, 20, 10, m)
    shapes[specimen] = mirrored(shapes[specimen])
    with pytest.warns(UserWarning, match=rf"specimen {specimen}\b"):
        result = generalized_procrustes(shapes)
    assert result.distance[specimen] > 0.5
    assert generalized_procrustes(shapes, reflect=True).distance.max() < 0.1


def test_flat_shapes_in_space_are_not_taken_for_mirror_images(rng):
    flat = np.pad(population(rng, 20, 10, 2), [(0, 0), (0, 0), (0, 1)])
    result = generalized_procrustes(scattered(rng, flat))  # a warning would fail the test
    assert_close(result.distance, generalized_procrustes(flat[:, :, :2]).distance, 1e-8)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (np.s_[13], 0.1, r"specimen 13\b"),
        (np.s_[13], np.nan, r"specimen 13\b"),
        (np.s_[13, 4, 1], np.inf, r"specimen 13, landmark 4\b"),
        (np.s_[:, 4, 1], np.nan, r"landmark 4\b"),
    ],
)
@each_method
def test_bad_input_is_named(rng, m, place, value, message):
    shapes = population(rng, 20, 10, m)
    shapes[place] = value
    with pytest.raises(ValueError, match=message):
        generalized_procrustes(shapes)


def test_repeats_keep_the_bits_and_threads_change_only_rounding(rng):
    shapes = population(rng, 5001, 30, 3)
    original = shapes.copy()
    with pcacore.threads(1):
        alone = generalized_procrustes(shapes)
    with pcacore.threads(3):
        first = generalized_procrustes(shapes)
        shared = pickle.loads(pickle.dumps(generalized_procrustes(shapes)))
    for name in ("aligned", "mean", "distance", "centroid_size", "n_iter"):
        np.testing.assert_array_equal(getattr(shared, name), getattr(first, name))
    assert_close(shared.aligned, alone.aligned, 1e-13)
    np.testing.assert_array_equal(shapes, original)


@each_method
@pytest.mark.parametrize("missing", [False, True])
def test_a_mix_of_left_and_right_names_the_smaller_group(rng, m, missing):
    shapes = population(rng, 19, 10, m)
    shapes[:9] = mirrored(shapes[:9])
    if missing:
        shapes[np.arange(19), np.arange(19) % 10] = np.nan
    names = ", ".join(f"specimen {index}" for index in range(9))
    with pytest.warns(UserWarning, match=f"^{names} would"):
        generalized_procrustes(shapes)


def test_noise_across_a_flat_shape_is_not_taken_for_mirroring(rng):
    flat = np.pad(rng.standard_normal((6, 2)), [(0, 0), (0, 1)])
    generalized_procrustes(flat + 0.02 * rng.standard_normal((200, 6, 3)))  # a warning would fail


@pytest.mark.parametrize("method", [generalized_procrustes, pcacore.ShapeModel().fit])
def test_a_mean_that_does_not_settle_is_an_error(monkeypatch, rng, method):
    monkeypatch.setattr("pcacore._shapes.generalized._MOST_ITERATIONS", 2)
    with pytest.raises(pcacore.ConvergenceError, match="did not settle in 2 iterations"):
        method(population(rng, 20, 10, 2))


@given(rngs, lengths(2), lengths(6), st.sampled_from([2, 3]), st.sampled_from(["f8", "f4", ">f8"]))
def test_every_layout_gives_the_float64_answer(isa, rng, n, p, m, dtype):
    shapes = population(rng, n, p, m).astype(dtype)
    expected = generalized_procrustes(shapes.astype(float), reflect=True).aligned
    spaced = np.repeat(shapes, 2, axis=2)[..., ::2]
    for view in (shapes, np.asfortranarray(shapes), spaced, shapes[::-1].copy()[::-1]):
        aligned = generalized_procrustes(view, reflect=True).aligned
        assert_close(aligned, expected, 4 * np.finfo(aligned.dtype).eps)
