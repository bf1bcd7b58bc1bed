"""Mirror images, half turns, flat shapes, ties, offsets and extreme units."""

from itertools import permutations, product

import numpy as np
import pytest

from pcacore import procrustes
from shape_reference import (
    assert_best_fits,
    assert_close,
    centred,
    mirrored,
    norms,
    population,
    rotations,
    scattered,
)

both_floats = pytest.mark.parametrize("dtype", [np.float64, np.float32])
each_method = pytest.mark.parametrize("m", [2, 3, 4])


def test_a_triangle_is_mirrored_only_on_request(isa):
    triangle = np.array([[0.0, 0], [4, 0], [0, 3]])
    proper = procrustes(mirrored(triangle), triangle)
    assert np.linalg.det(proper.rotation) == pytest.approx(1)
    assert proper.distance == pytest.approx(np.sqrt(288) / 5)
    free = procrustes(mirrored(triangle), triangle, reflect=True)
    assert_close(free.rotation, np.diag([-1.0, 1]), 1e-14)
    assert_close(free.aligned, triangle, 1e-14)


def test_a_reversed_line_shrinks_to_a_point_rather_than_take_a_negative_scale(isa):
    line = np.array([[0.0], [1], [5]])
    result = procrustes(-line, line)
    assert result.scale == 0
    assert_close(result.aligned, np.full((3, 1), 2.0), 1e-14)


@both_floats
@pytest.mark.parametrize("m", [2, 3])
def test_exact_half_and_quarter_turns_and_mirrorings(isa, rng, m, dtype):
    turns = np.array(
        [
            np.eye(m)[list(order)] * signs
            for order in permutations(range(m))
            for signs in product([1, -1], repeat=m)
        ]
    )
    reference = population(rng, 1, 9, m)[0].astype(dtype)
    for reflect, chosen in [(True, turns), (False, turns[np.linalg.det(turns) > 0])]:
        result = procrustes((reference @ chosen).astype(dtype), reference, reflect=reflect)
        assert_close(result.rotation, chosen.swapaxes(1, 2), 100 * np.finfo(dtype).eps)


@both_floats
def test_half_turns_about_any_axis(isa, rng, dtype):
    axes = rotations(rng, 40, 3)[:, :1]
    turns = 2 * axes.swapaxes(1, 2) @ axes - np.eye(3)
    reference = population(rng, 1, 9, 3)[0]
    result = procrustes((reference @ turns).astype(dtype), reference)
    assert_close(result.rotation, turns, 100 * np.finfo(dtype).eps)


@both_floats
@each_method
def test_an_exact_copy_is_at_rounding_distance(isa, rng, m, dtype):
    reference = population(rng, 1, 20, m)[0]
    copies = scattered(rng, np.tile(reference, (19, 1, 1))).astype(dtype)
    distances = procrustes(copies, reference).distance
    assert distances.max() < 50 * np.finfo(dtype).eps * norms(reference)


@both_floats
@pytest.mark.parametrize("reflect", [False, True])
@pytest.mark.parametrize(("m", "rank"), [(2, 1), (3, 1), (3, 2), (4, 2)])
def test_collinear_and_coplanar_points_and_nearly_so(isa, rng, m, rank, reflect, dtype):
    thickness = np.array([0, 1e-14, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2])
    flat = rng.standard_normal((len(thickness), 8, m))
    flat[:, :, rank:] *= thickness[:, None, None]
    turned = scattered(rng, flat)
    shapes = np.concatenate([flat, turned, mirrored(turned)]).astype(dtype)
    reference = np.concatenate([turned, flat, turned])
    result = procrustes(shapes, reference, reflect=reflect)
    assert_best_fits(result, shapes, reference, reflect=reflect)


@both_floats
@pytest.mark.parametrize("reflect", [False, True])
@each_method
def test_tied_and_vanishing_singular_values(isa, rng, m, reflect, dtype):
    tails = [(1, 1), (1, -1), (1, 1e-8 - 1), (1, 1e-4 - 1), (0.5, -0.5), (1e-9, -1e-9), (0, 0)]
    values = np.array([(1,) * (m - 2) + tail for tail in tails] + [(0,) * m])
    n = len(values)
    basis = np.linalg.qr(centred(rng.standard_normal((12, 2 * m)))).Q
    reference, unrelated = basis[:, :m], basis[:, m:]
    for left, right in [(np.eye(m), np.eye(m)), (rotations(rng, n, m), rotations(rng, n, m))]:
        cross = left @ (values[:, :, None] * np.eye(m)) @ right
        shapes = (reference @ cross + unrelated).astype(dtype)
        result = procrustes(shapes, reference, reflect=reflect)
        assert_best_fits(result, shapes, reference, reflect=reflect)


@each_method
@pytest.mark.parametrize("scale", [False, True])
def test_a_cross_product_of_exactly_zero(isa, m, scale):
    shapes, reference = np.zeros((1, 4, m)), np.zeros((4, m))
    shapes[0, :2, 0] = reference[2:, 1] = 1, -1
    assert_best_fits(procrustes(shapes, reference, scale=scale), shapes, reference, scale=scale)


@each_method
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 2.0**40), (np.float32, 2.0**15)])
def test_a_large_offset_costs_no_accuracy(isa, rng, m, dtype, offset):
    # On this grid the offset is added without rounding.
    shapes = (np.round(64 * population(rng, 19, 13, m)) / 64).astype(dtype)
    tolerance = 1e3 * np.finfo(dtype).eps
    near = procrustes(shapes, shapes[0])
    far = procrustes(shapes + dtype(offset), shapes[0])
    assert_close(far.aligned, near.aligned, tolerance)
    assert_close(far.distance, near.distance, tolerance)
    both_far = procrustes(shapes + dtype(offset), shapes[0] - dtype(offset))
    assert_close(both_far.rotation, near.rotation, tolerance)
    assert_close(both_far.scale, near.scale, tolerance)


@each_method
def test_a_far_landmark_of_no_weight_costs_no_accuracy(isa, rng, m):
    shapes = population(rng, 5, 9, m)
    expected = procrustes(shapes[:, 1:], shapes[0, 1:])
    shapes[:, 0] = 1e12
    result = procrustes(shapes, shapes[0], weights=np.arange(9).clip(max=1))
    assert_close(result.aligned[:, 1:], expected.aligned, 1e-11)


@each_method
@pytest.mark.parametrize(
    ("dtype", "unit"),
    [("f8", 1e-3), ("f8", 1e-140), ("f8", 1e140), ("f4", 1e-3), ("f4", 1e-24), ("f4", 1e24)],
)
def test_any_unit(isa, rng, m, dtype, unit):
    plain = population(rng, 4, 9, m)
    shapes = (unit * plain).astype(dtype)
    shapes[2] = plain[2]  # one batch may mix units
    for reference in (shapes[0], plain[0].astype(dtype)):
        assert_best_fits(procrustes(shapes, reference), shapes, reference)


@pytest.mark.parametrize("m", [2, 3, 4])
def test_a_nan_does_not_hide_an_infinity(rng, m):
    reference = rng.standard_normal((6, m))
    shapes = np.stack([reference] * 3)
    shapes[1, 4, :2] = np.inf, np.nan
    with pytest.raises(ValueError, match="specimen 1, landmark 4 has infinity"):
        procrustes(shapes, reference)


@pytest.mark.parametrize("reflect", [False, True])
def test_every_thickness_from_a_ball_to_a_needle(isa, rng, reflect):
    """The closed form in 3-D hands over to the SVD on the way."""
    for thickness in np.geomspace(1, 0.02, 40):
        reference = rng.standard_normal((12, 3)) * [1, thickness, thickness * rng.random()]
        turns = rotations(rng, 9, 3)
        result = procrustes(reference @ turns.transpose(0, 2, 1), reference, reflect=reflect)
        assert np.abs(result.rotation - turns).max() < 1e-14 / thickness**2
        assert (
            np.abs(result.rotation @ result.rotation.transpose(0, 2, 1) - np.eye(3)).max() < 1e-13
        )


@pytest.mark.parametrize("m", [2, 3, 4])
def test_shapes_too_small_to_measure_are_not_said_to_coincide(rng, m):
    shapes = rng.standard_normal((3, 5, m))
    with pytest.raises(ValueError, match=r"the reference span only .e-160, which is too small"):
        procrustes(shapes, shapes[0] * 1e-160)
    shapes[1] *= 1e-160
    with pytest.raises(ValueError, match=r"specimen 1 span only .e-160, which is too small"):
        procrustes(shapes, shapes[0])
