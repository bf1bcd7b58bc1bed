"""GaborBank against SciPy's 2-D convolution."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

import pcacore
from pcacore import _pool
from pcacore.image import GaborBank

BANK = GaborBank([0.3, 0.1])
DTYPES = ["?", "u1", "i1", "u2", ">i2", "u4", "i4", "u8", "i8", "f2", "f4", ">f4", "f8", "g"]


def unaligned(images):
    """The first image is aligned, and the second is not."""
    records = np.zeros(len(images), [("image", images.dtype, images.shape[1:]), ("gap", "u1")])
    records["image"] = images
    return records["image"]


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    unaligned,
    lambda images: images[::-1, ::-1, ::-1],
    lambda images: images.repeat(2, axis=2)[:, :, ::2],
    lambda images: np.broadcast_to(images[:, :1], images.shape),
]


def kernel(frequency, angle, sigma, reach=3):
    radius = math.ceil(reach * sigma)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    wave = np.exp(2j * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    return wave * np.exp(-(x**2 + y**2) / (2 * sigma**2)) / (2 * np.pi * sigma**2)


def convolve(images, weights):
    padded = np.pad(images.astype(float), [(0, 0)] + 2 * [2 * (len(weights) // 2,)], "symmetric")
    return signal.fftconvolve(padded, weights[None], "valid", axes=(1, 2))


def reference(bank, images, response="magnitude"):
    maps = [
        convolve(images, kernel(frequency, angle, sigma, bank.reach))
        for frequency, sigma in zip(bank.frequencies, bank.sigma, strict=True)
        for angle in bank.orientations
    ]
    parts = {
        "magnitude": lambda z: [abs(z)],
        "even": lambda z: [z.real],
        "odd": lambda z: [z.imag],
        "rectified": lambda z: [abs(z.real), abs(z.imag)],
    }[response]
    return np.stack([part for z in maps for part in parts(z)], axis=1)


def pooled(maps, cell):
    for axis, side in zip((2, 3), cell, strict=True):
        pieces = np.split(maps, range(side, maps.shape[axis], side), axis)
        maps = np.stack([piece.mean(axis, float) for piece in pieces], axis)
    return maps


def test_defaults_equal_scipy_ndimage(rng):
    image = rng.integers(0, 256, (23, 19), np.uint8)
    expected = np.array(
        [
            ndimage.convolve(image.astype(float), kernel(f, angle, 0.56 / f), mode="reflect")
            for f in (0.3, 0.1)
            for angle in np.radians([0, 45, 90, 135])
        ]
    )
    assert_allclose(BANK.transform(image), abs(expected), rtol=0, atol=1e-12)
    assert_allclose(BANK.transform(image, response="even"), expected.real, rtol=0, atol=1e-12)
    assert_allclose(BANK.transform(image, response="odd"), expected.imag, rtol=0, atol=1e-12)


@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(5, 70)),
    dtype=st.sampled_from(DTYPES),
    layout=st.sampled_from(LAYOUTS),
    frequencies=st.lists(st.floats(0.04, 0.5), min_size=1, max_size=2),
    orientations=st.integers(1, 6) | st.lists(st.floats(-7, 7), min_size=1, max_size=3),
    sigma=st.none() | st.floats(0.5, 9),
    reach=st.floats(0.5, 4),
    response=st.sampled_from(["magnitude", "even", "odd", "rectified"]),
    working=st.sampled_from([None, np.float32, np.float64]),
)
def test_equals_convolution(
    isa, shape, dtype, layout, frequencies, orientations, sigma, reach, response, working
):
    low = 0 if np.dtype(dtype).kind in "bu" else -100
    values = np.random.default_rng(shape).uniform(low, 100, shape)
    images = layout((values > 50 if dtype == "?" else values).astype(dtype))
    bank = GaborBank(frequencies, orientations, sigma=sigma, reach=reach)
    maps = bank.transform(images, response=response, dtype=working)
    assert maps.dtype == (working or (np.float32 if dtype[-2:] in ("f2", "f4") else np.float64))
    tolerance = 1000 * np.finfo(maps.dtype).eps  # ten roundings of the largest pixel
    assert_allclose(maps, reference(bank, images, response), rtol=0, atol=tolerance)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 3), (7, 6)])
def test_images_smaller_than_the_filter(isa, rng, shape):
    images = rng.random((2, *shape))
    bank = GaborBank([0.5, 0.27, 0.02], np.arange(8) * np.pi / 4)
    for response in ("even", "odd"):
        expected = reference(bank, images, response)
        assert_allclose(bank.transform(images, response=response), expected, rtol=0, atol=1e-14)


@given(
    cell=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    response=st.sampled_from(["magnitude", "rectified"]),
    power=st.sampled_from([1, 0.5]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_pooling_averages_cells_after_the_power(isa, cell, response, power, dtype):
    images = np.random.default_rng(cell).random((2, 35, 21)).astype(dtype)
    expected = pooled(BANK.transform(images, response=response) ** power, cell)
    maps = BANK.transform(images, response=response, power=power, pool=cell)
    assert_allclose(maps, expected, rtol=30 * np.finfo(dtype).eps)


def test_pooling_never_holds_the_full_maps(rng):
    images = rng.integers(0, 256, (50, 64, 64), np.uint8)
    BANK.transform(images[0])
    tracemalloc.start()
    maps = BANK.transform(images, pool=32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert maps.shape == (50, 8, 2, 2)
    assert peak < images.nbytes


@pytest.mark.parametrize("pool", [None, 7, 1000])
@pytest.mark.parametrize("shape", [(1, 150, 90), (5, 61, 50)])
def test_cuts_between_threads_do_not_change_a_bit(rng, monkeypatch, shape, pool):
    images = rng.random(shape) * np.geomspace(1, 1e6, shape[1])[:, None]
    monkeypatch.setattr(_pool, "SMALLEST_TASK", 1e12)
    whole = BANK.transform(images, pool=pool, power=0.5)
    monkeypatch.setattr(_pool, "SMALLEST_TASK", 1e4)
    monkeypatch.setattr(_pool, "_LONGEST_STEP", 1e6)
    with pcacore.threads(3):
        assert_array_equal(BANK.transform(images, pool=pool, power=0.5), whole)


@pytest.mark.parametrize(("dtype", "exponent"), [("f8", 1000), ("f4", 100)])
@pytest.mark.parametrize("sign", [1, -1])
def test_magnitudes_whose_squares_are_out_of_range(isa, rng, dtype, exponent, sign):
    image, scale = rng.uniform(1, 2, (9, 11)).astype(dtype), 2.0 ** (sign * exponent)
    assert_array_equal(BANK.transform(image * scale), BANK.transform(image) * scale)


def test_black_and_empty_stacks():
    assert not BANK.transform(np.zeros((5, 6)), power=0.5).any()
    assert BANK.transform(np.zeros((0, 5, 6))).shape == (0, 8, 5, 6)


def test_colours_are_filtered_one_by_one(rng):
    images = rng.integers(0, 256, (2, 12, 10, 3), np.uint8)
    expected = np.stack([BANK.transform(images[..., c]) for c in range(3)], axis=1)
    assert_array_equal(BANK.transform(images, channel_axis=-1), expected)
    assert_array_equal(BANK.transform(images[1], channel_axis=2), expected[1])
    assert_array_equal(BANK.transform(np.moveaxis(images, 3, 0), channel_axis=0), expected)


def test_a_bank_pickles():
    bank = GaborBank([0.2, 0.1], [0.0, 1.0, 2.0], sigma=[2, 3], reach=2)
    assert pickle.loads(pickle.dumps(bank)) == bank != BANK
    assert (bank.n_channels, bank.sigma) == (6, (2, 3))


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_non_finite_pixels_are_named(isa, value, word):
    images = np.ones((3, 20, 9), np.float32)
    images[2, 17, 8] = value
    with pytest.raises(ValueError, match=f"{word} at image 2, row 17, column 8"):
        BANK.transform(images, pool=4)


def test_results_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="overflow float32"):
        BANK.transform(np.full((5, 5), 1e100), dtype=np.float32)
    with pytest.raises(pcacore.TooLargeError, match="pool="):
        BANK.transform(np.broadcast_to(np.uint8(0), (10**7, 1000, 1000)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequencies": [2, 4]}, "cycles a pixel"),
        ({"frequencies": 0}, "above 0"),
        ({"frequencies": []}, "one or more"),
        ({"frequencies": 1e-9}, "widest filter"),
        ({"orientations": 0}, "count of at least 1"),
        ({"orientations": 0.5}, "sequence of angles"),
        ({"orientations": [0, np.nan]}, "orientations has NaN"),
        ({"sigma": [1, 2]}, "2 values for 1"),
        ({"sigma": 0}, "sigma must be at least"),
        ({"reach": -1}, "reach must be"),
    ],
)
def test_bad_banks(options, message):
    with pytest.raises(ValueError, match=message):
        GaborBank(**{"frequencies": 0.2} | options)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 8, 3), {}, "one colour image"),
        ((8,), {}, "one grey image"),
        ((8, 0), {}, "no pixels"),
        ((8, 0, 3), {"channel_axis": -1}, "no pixels"),
        ((8, 8), {"channel_axis": -1}, "3 axes"),
        ((8, 8, 3), {"channel_axis": 3}, "channel_axis is 3"),
        ((8, 8), {"response": "phase"}, "response must be"),
        ((8, 8), {"response": "odd", "power": 0.5}, "has a sign"),
        ((8, 8), {"power": 2}, "1 or 0.5"),
        ((8, 8), {"pool": 0}, "pool must be"),
        ((8, 8), {"pool": (2, 2.5)}, "pool must be"),
        ((8, 8), {"dtype": np.uint8}, "float32 or float64"),
    ],
)
def test_bad_transforms(shape, options, message):
    with pytest.raises(ValueError, match=message):
        BANK.transform(np.zeros(shape), **options)


def test_nan_is_named_with_its_channel():
    images = np.ones((2, 8, 8, 3))
    images[1, 4, 5, 2] = np.nan
    with pytest.raises(ValueError, match="channel 2 of images has NaN at image 1, row 4, column 5"):
        BANK.transform(images, channel_axis=-1)
