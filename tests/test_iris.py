"""Unwrapping, encoding and comparing irises, against plain loops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcacore.image import iris_code, iris_distance, unwrap_iris


def levels(code):
    return (np.unpackbits(code).reshape(-1, 2) @ [2, 1]).reshape(12, 87)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
def test_ramps_unwrap_to_the_coordinates_sampled(dtype):
    rows, columns = np.mgrid[:81, :101]
    strips = unwrap_iris(np.stack([100 - columns, rows]).astype(dtype), (57, 42, 10), (60, 40, 40))
    turn, share = np.exp(-2j * np.pi * np.arange(1400) / 1400), np.arange(0.5, 200)[:, None] / 200
    points = (1 - share) * (57 + 42j + 10 * turn) + share * (60 + 40j + 40 * turn)
    assert strips.dtype == (np.float32 if dtype == np.float16 else np.float64)
    assert_allclose(strips, [100 - points.real, points.imag], atol=200 * np.finfo(strips.dtype).eps)


def test_the_code_holds_the_quartile_of_each_largest_eigenvalue(rng):
    strip = rng.integers(0, 256, (200, 1400), np.uint8)
    blocks = [strip[y : y + 16, x : x + 16] for y in range(0, 192, 16) for x in range(0, 1392, 16)]
    values = [np.linalg.eigvalsh(np.cov(block, rowvar=False))[-1] for block in blocks]
    code = iris_code(strip)
    assert code.nbytes == 261
    assert_array_equal(levels(code).ravel(), np.argsort(np.argsort(values)) // 261)
    assert_array_equal(iris_code([strip * 1e-200, strip * 1e200, strip / 3 + 1e6]), [code] * 3)


@pytest.mark.parametrize("max_shift", [0, 2])
def test_distances_equal_a_plain_loop(rng, max_shift):
    first, second = np.split(rng.integers(0, 256, (5, 261), np.uint8), [3])

    def plain(a, b):
        shifts = range(-max_shift, max_shift + 1)
        return min(np.abs(np.roll(levels(a), s, 1) - levels(b)).mean() / 3 for s in shifts)

    expected = np.array([[plain(a, b) for b in second] for a in first])
    assert_allclose(iris_distance(first, second, max_shift), expected)
    assert_allclose(iris_distance(second, first, max_shift), expected.T)
    assert_allclose(iris_distance(first, second[1], max_shift), expected[:, 1])
    one = iris_distance(first[0].tobytes(), second[0].tolist(), max_shift)
    assert isinstance(one, float)
    assert one == pytest.approx(expected[0, 0])
    assert iris_distance(first[:0], second).shape == (0, 2)


def test_a_tilt_is_forgiven_within_the_shifts(rng):
    strip = rng.random((200, 1400))
    upright, tilted = iris_code([strip, np.roll(strip, 48, axis=1)])
    assert iris_distance(upright, tilted, 3) < 0.03
    assert iris_distance(upright, tilted, 2) > 0.35


@pytest.mark.parametrize(
    ("pupil", "iris", "message"),
    [
        ((30, 30, 25), (30, 30, 5), "pupil of image 0.* is not inside"),
        ((30, 30, 0), (30, 30, 25), "positive radius"),
        ((30, 30, 5), [(30, 30, 25), (30, 40, 25)], "iris of image 1.* outside the image"),
        ((30, 30), (30, 30, 25), r"one \(x, y, radius\)"),
        ((30, np.nan, 5), (30, 30, 25), "pupil has NaN"),
    ],
)
def test_impossible_circles_are_refused(pupil, iris, message):
    with pytest.raises(ValueError, match=message):
        unwrap_iris(np.zeros((2, 60, 80)), pupil, iris)


def test_misuse_is_explained():
    blank = unwrap_iris(np.full((60, 60), 0.1), (30, 30, 5), (30, 30, 25))
    with pytest.raises(ValueError, match="no texture"):
        iris_code(blank)
    with pytest.raises(ValueError, match=r"shape \(200, 1400\)"):
        iris_code(blank.T)
    blank[3, 9] = np.nan
    with pytest.raises(ValueError, match="NaN at row 3, column 9"):
        iris_code(blank)
    with pytest.raises(ValueError, match="second must be codes"):
        iris_distance(bytes(261), blank)
    with pytest.raises(ValueError, match="first must hold bytes"):
        iris_distance([256] * 261, bytes(261))
    with pytest.raises(ValueError, match="max_shift"):
        iris_distance(bytes(261), bytes(261), -1)


def test_a_gallery_may_be_a_list_of_stored_bytes(rng):
    codes = rng.integers(0, 256, (3, 261), np.uint8)
    stored = [code.tobytes() for code in codes]
    assert iris_distance(stored[0], stored).tolist() == iris_distance(codes[0], codes).tolist()
