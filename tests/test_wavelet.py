"""`wavelet_lowpass` against PyWavelets."""

import warnings

import numpy as np
import pytest
import pywt
from hypothesis import given, settings
from hypothesis import strategies as st

import pcacore
from pcacore._errors import TooLargeError
from pcacore.image import wavelet_lowpass
from strategies import DTYPES, LAYOUTS

WAVELETS = pywt.wavelist(kind="discrete")
MODES = pywt.Modes.modes


def assert_matches(images, wavelet, level, mode="symmetric"):
    bands = wavelet_lowpass(images, wavelet, level, mode)
    if mode == "smooth" and level > 1:
        # Extrapolating a band magnifies its rounding, in PyWavelets too, by about the square of
        # the filter's length. So each level is compared from the same input.
        assert_matches(images, wavelet, level - 1, mode)
        images, level = wavelet_lowpass(images, wavelet, level - 1, mode), 1
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Level value")
        expected = pywt.wavedec2(images.astype(float), wavelet, mode, level)[0]
    single = images.dtype.kind == "f" and images.itemsize <= 4
    assert bands.dtype == (np.float32 if single else np.float64)
    assert bands.shape == expected.shape
    scale = max(np.abs(expected).max(), np.abs(images.astype(float)).max())
    assert np.abs(bands - expected).max() <= (1e-5 if single else 1e-13) * scale


@settings(max_examples=3 * settings().max_examples)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 70), st.integers(1, 70)),
    wavelet=st.sampled_from(WAVELETS),
    level=st.integers(0, 3),
    mode=st.sampled_from(MODES),
    dtype=st.sampled_from(DTYPES),
    layout=st.sampled_from(list(LAYOUTS)),
)
def test_any_stack(isa, shape, wavelet, level, mode, dtype, layout):
    count, rows, columns = shape
    if "reflect" in mode:
        rows, columns = rows + 4, columns + 4
    values = np.random.default_rng(shape).uniform(-100, 100, (count * rows, columns))
    values = {"b": values > 0, "u": values + 100}.get(dtype.kind, values)
    images = LAYOUTS[layout](values.astype(dtype)).reshape(count, rows, columns)
    assert_matches(images, wavelet, level, mode)


@pytest.mark.parametrize("mode", MODES)
def test_every_wavelet(rng, mode):
    image = rng.normal(size=(9, 14))
    for wavelet in WAVELETS:
        assert_matches(image, wavelet, 2, mode)


@pytest.mark.parametrize("mode", MODES)
def test_images_smaller_than_the_filter(rng, mode):
    sides = range(2 if "reflect" in mode else 1, 6)
    for shape in [(rows, columns) for rows in sides for columns in sides]:
        for wavelet in ("haar", "db2", "db3", "db10"):
            assert_matches(rng.normal(size=shape), wavelet, 1, mode)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_vector_remainder(isa, rng, dtype):
    for columns in range(1, 290):
        assert_matches(rng.normal(size=(3, columns)).astype(dtype), "db2", 1)


@pytest.mark.parametrize("shape", [(701, 903), (150, 65, 63), (2, 1030, 1025)])
@pytest.mark.parametrize("mode", ["periodization", "antireflect"])
def test_threads_share_images_or_rows_and_change_no_bit(rng, shape, mode):
    images = rng.integers(256, size=shape, dtype=np.uint8)
    with pcacore.threads(1):
        alone = wavelet_lowpass(images, "db3", 2, mode)
    with pcacore.threads(5):
        np.testing.assert_array_equal(wavelet_lowpass(images, "db3", 2, mode), alone)
    assert_matches(images, "db3", 2, mode)


def test_images_at_odd_addresses(rng):
    records = np.zeros(3, [("image", "f8", (12, 20)), ("label", "u1")])
    records["image"] = rng.normal(size=(3, 12, 20))
    assert_matches(records["image"], "db2", 1)
    assert_matches(records["image"][::-1], "db2", 1)


@pytest.mark.parametrize("taps", [1, 3, 4])
@pytest.mark.parametrize("mode", ["symmetric", "periodization"])
def test_a_wavelet_of_ones_own(rng, taps, mode):
    wavelet = pywt.Wavelet("own", rng.normal(size=(4, taps)).tolist())
    assert_matches(rng.normal(size=(11, 12)), wavelet, 2, mode)


@pytest.mark.parametrize(
    ("shape", "axis", "axes"),
    [((9, 8, 3), -1, (0, 1)), ((3, 9, 8), 0, (1, 2)), ((5, 9, 8, 3), 3, (1, 2))],
)
def test_channels_keep_their_place(rng, shape, axis, axes):
    images = rng.normal(size=shape)
    expected = pywt.wavedec2(images, "db2", level=1, axes=axes)[0]
    bands = wavelet_lowpass(images, "db2", 1, channel_axis=axis)
    np.testing.assert_allclose(bands, expected, atol=1e-13)


def test_an_empty_stack():
    assert wavelet_lowpass(np.empty((0, 112, 92))).shape == (0, 36, 31)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("wavelet", ["haar", "bior2.2"])
def test_nan_is_found_in_any_pixel(isa, mode, wavelet):
    for row, column in np.ndindex(5, 19):
        images = np.ones((2, 5, 19))
        images[1, row, column] = np.nan
        with pytest.raises(ValueError, match=f"NaN at image 1, row {row}, column {column}$"):
            wavelet_lowpass(images, wavelet, 2, mode)


@pytest.mark.parametrize("level", [0, 1])
def test_infinity_is_named_with_its_channel(level):
    image = np.ones((8, 8, 3), np.float16)
    image[4, 5, 2] = np.inf
    with pytest.raises(ValueError, match="channel 2 of images has infinity at row 4, column 5"):
        wavelet_lowpass(image, level=level, channel_axis=-1)


def test_overflow_names_the_image():
    images = np.ones((3, 8, 8), np.float32)
    images[2] = 3e38
    with pytest.raises(ValueError, match="image 2 overflows float32"):
        wavelet_lowpass(images)


def test_a_result_too_large_for_memory_is_refused():
    with pytest.raises(TooLargeError, match="GB"):
        wavelet_lowpass(np.broadcast_to(np.uint8(1), (10**9, 1000, 1000)))


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((8, 8), {"wavelet": "morl"}, ValueError, "not a discrete wavelet"),
        ((8, 8), {"wavelet": [1, 1]}, TypeError, "a name or a pywt.Wavelet"),
        ((8, 8), {"mode": "mirror"}, ValueError, "mode must be one of"),
        ((8, 8), {"level": -1}, ValueError, "level must be at least 0"),
        ((8, 8), {"level": 65}, ValueError, "level must be at most 64"),
        ((8, 8), {"level": 1.5}, TypeError, "level must be an integer"),
        ((2, 8), {"wavelet": "haar", "mode": "reflect"}, ValueError, "level 2 starts from 1 by 4"),
        ((8, 8, 3), {}, ValueError, "channel_axis"),
        ((8, 8), {"channel_axis": 0}, ValueError, "must have 3 axes"),
        ((8, 8, 3), {"channel_axis": 3}, ValueError, "only 3 axes"),
        ((8, 8, 0), {"channel_axis": 2}, ValueError, "no channels"),
        ((8, 0), {}, ValueError, "no pixels"),
        ((8,), {}, ValueError, "one grey image"),
    ],
)
def test_bad_arguments(shape, options, error, message):
    with pytest.raises(error, match=message):
        wavelet_lowpass(np.ones(shape), **options)
