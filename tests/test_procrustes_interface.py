"""What `procrustes` returns and refuses."""

import dataclasses
import pickle

import numpy as np
import pytest

import pcacore
from pcacore import procrustes
from shape_reference import assert_close, population

FIELDS = ("aligned", "rotation", "scale", "translation", "distance")


@pytest.fixture(params=[2, 3, 4])
def shapes(request, rng):
    return population(rng, 21, 7, request.param)


def test_one_shape_gives_unbatched_results(shapes):
    batch, one = procrustes(shapes, shapes[0]), procrustes(shapes[3].tolist(), shapes[0].tolist())
    for name in FIELDS:
        assert_close(getattr(one, name), getattr(batch, name)[3], 1e-12)
    assert np.isscalar(one.scale)
    assert np.isscalar(one.distance)


def test_apply_maps_other_points(shapes, rng):
    n, _, m = shapes.shape
    batch, one = procrustes(shapes, shapes[0]), procrustes(shapes[3], shapes[0])
    assert_close(batch.apply(shapes), batch.aligned, 1e-12)
    for points in (rng.standard_normal((4, m)), rng.standard_normal((n, 4, m))):
        turned = batch.scale[:, None, None] * (points @ batch.rotation)
        assert_close(batch.apply(points), turned + batch.translation[:, None], 1e-12)
        assert_close(one.apply(points), one.scale * points @ one.rotation + one.translation, 1e-12)
    with pytest.raises(ValueError):
        batch.apply(np.ones((4, m + 1)))


def test_results_are_frozen_and_pickle(shapes):
    result = procrustes(shapes, shapes[0])
    copy = pickle.loads(pickle.dumps(result))
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(copy, name), getattr(result, name))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.scale = 1


@pytest.mark.parametrize(("n", "m"), [(8001, 2), (8001, 3), (1001, 4)])
def test_threads_give_the_same_bits(rng, n, m):
    shapes = rng.standard_normal((n, 30, m))
    shapes[5::97, 3] = np.nan
    with pcacore.threads(1):
        alone = procrustes(shapes, shapes[0])
    with pcacore.threads(3):
        shared = procrustes(shapes, shapes[0])
    for name in FIELDS:
        np.testing.assert_array_equal(getattr(shared, name), getattr(alone, name))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("value", [np.inf, -np.inf])
def test_infinity_is_refused_with_its_place(isa, shapes, dtype, value):
    shapes = shapes.astype(dtype)
    shapes[18, 5, -1] = value
    with pytest.raises(ValueError, match=r"specimen 18, landmark 5\b"):
        procrustes(shapes, shapes[0])
    with pytest.raises(ValueError, match="reference"):
        procrustes(shapes[:3], shapes[18])


def test_infinity_is_not_hidden_by_a_missing_landmark_or_a_zero_weight(shapes):
    shapes[18, 5, -1], shapes[18, 1] = np.inf, np.nan
    for weights in (None, np.arange(7.0) % 5):
        with pytest.raises(ValueError, match=r"specimen 18, landmark 5\b"):
            procrustes(shapes, shapes[0], weights=weights)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("value", [0, 0.1, 1e9 / 7, np.nan])
def test_points_that_all_coincide_are_refused(isa, shapes, value, scale):
    shapes[18] = value
    with pytest.raises(ValueError, match=r"specimen 18\b"):
        procrustes(shapes, shapes[0], scale=scale)
    with pytest.raises(ValueError, match="reference"):
        procrustes(shapes[:3], shapes[18], scale=scale)


def test_only_usable_points_count_as_distinct(isa, shapes):
    shapes[18, 1:] = 0.1
    with pytest.raises(ValueError, match=r"specimen 18\b"):
        procrustes(shapes, shapes[0], weights=np.arange(7) / 3)
    reference = shapes[0].copy()
    reference[0] = np.nan
    with pytest.raises(ValueError, match=r"specimen 18\b"):
        procrustes(shapes, reference)


@pytest.mark.parametrize(
    "weights",
    [[1, 1, 1], [1, 1, 1, -1], [0, 0, 0, 0], [1, 1, 1, np.nan], [1, 1, 1, np.inf], np.ones((4, 2))],
)
def test_bad_weights_are_refused(rng, weights):
    with pytest.raises(ValueError, match="weight"):
        procrustes(rng.random((3, 4, 2)), rng.random((4, 2)), weights=weights)


@pytest.mark.parametrize(
    ("of_shapes", "of_reference"),
    [
        ((6,), (6,)),
        ((2, 3, 6, 2), (6, 2)),
        ((3, 6, 2), (5, 2)),
        ((3, 6, 2), (6, 3)),
        ((3, 6, 2), (4, 6, 2)),
        ((3, 0, 2), (0, 2)),
        ((3, 6, 0), (6, 0)),
    ],
)
def test_sizes_that_do_not_match_are_refused(rng, of_shapes, of_reference):
    with pytest.raises(ValueError, match=r"shape|reference"):
        procrustes(rng.random(of_shapes), rng.random(of_reference))


def test_complex_coordinates_are_refused(shapes):
    with pytest.raises((TypeError, ValueError), match="complex"):
        procrustes(shapes + 1j, shapes[0])


def test_apply_refuses_infinity_beside_a_missing_point():
    triangle = [[0, 0], [1, 0], [0, 1]]
    with pytest.raises(ValueError, match="points has infinity at landmark 1"):
        procrustes(triangle, triangle).apply([[np.nan, 0], [np.inf, 0]])
