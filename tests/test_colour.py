"""The colour KLT and its fixed bases, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft

from pcacore import NotFittedError
from pcacore.image import ColorKLT, compare_color_spaces


def orthonormal(transform):
    """Scale SciPy's plain transform here: before 1.12, its "ortho" DST-II is not orthonormal."""
    return lambda x: transform(x) / np.linalg.norm(transform(np.eye(x.shape[-1])), axis=0)


FIXED = {"dct": orthonormal(fft.dct), "dest": orthonormal(fft.dst)}


def picture(rng, bands=3):
    return (rng.random((9, 11, 1)) * 150 + rng.random((9, 11, bands)) * 100).astype(np.uint8)


@pytest.mark.parametrize("bands", [1, 3, 20])
def test_the_fitted_basis_diagonalises_the_covariance(rng, bands):
    image = picture(rng, bands)
    channels = ColorKLT().fit_transform(image).reshape(-1, bands)
    covariance = np.atleast_2d(np.cov(image.reshape(-1, bands).T))
    assert_allclose(np.cov(channels.T), np.diag(np.linalg.eigvalsh(covariance)[::-1]), atol=1e-8)


@pytest.mark.parametrize("basis", FIXED)
@pytest.mark.parametrize("bands", [1, 3, 8])
def test_fixed_bases_equal_scipy_with_or_without_a_fit(rng, basis, bands):
    image, model = picture(rng, bands), ColorKLT(basis=basis)
    expected = FIXED[basis](image.astype(float))
    assert_allclose(model.transform(image), expected, atol=1e-10)
    assert_allclose(model.inverse_transform(expected), image, atol=1e-10)
    assert_allclose(model.fit_transform(image), expected, atol=1e-10)


@pytest.mark.parametrize("basis", ["klt", *FIXED])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-10)])
def test_attributes_describe_the_transform(rng, basis, dtype, tolerance):
    image = picture(rng, 5).astype(dtype)[::-1, 1:]
    model = pickle.loads(pickle.dumps(ColorKLT(2, basis=basis).fit(image)))
    channels = model.transform(image)
    rebuilt = model.inverse_transform(channels)
    assert channels.dtype == rebuilt.dtype == model.components_.dtype == dtype
    assert (model.n_components_, model.n_bands_) == (2, 5)
    assert_allclose(channels, (image - model.mean_) @ model.components_.T, atol=tolerance)
    assert_allclose(rebuilt, channels @ model.components_ + model.mean_, atol=tolerance)
    assert_allclose(model.transform(image[2, 3]), channels[2, 3], atol=tolerance)
    variances = channels.var(axis=(0, 1), ddof=1)
    assert_allclose(model.explained_variance_, variances, rtol=tolerance)
    total = image.var(axis=(0, 1), ddof=1).sum()
    assert_allclose(model.explained_variance_ratio_, variances / total, rtol=tolerance)


def test_the_comparison_equals_the_textbook_formulas(rng):
    image = picture(rng)
    rgb = image.reshape(-1, 3) / image.max()
    r, g, b = rgb.T
    cosine = (r - (g + b) / 2) / np.sqrt((r - g) ** 2 + (r - b) * (g - b))
    angle = np.arccos(cosine.clip(-1, 1)) / (2 * np.pi)
    hsi = [np.where(b > g, 1 - angle, angle), 1 - rgb.min(1) / rgb.mean(1), rgb.mean(1)]
    spaces = {"rgb": rgb, "hsi": np.transpose(hsi), "klt": ColorKLT().fit_transform(rgb)}
    spaces |= {name: transform(rgb) for name, transform in FIXED.items()}
    found = compare_color_spaces(image)
    assert list(found) == list(spaces)
    for name, pixels in spaces.items():
        pairs = np.corrcoef(pixels.T)[np.triu_indices(3, 1)]
        assert_allclose(found[name].correlation, np.abs(pairs).mean(), atol=1e-7)
        assert_allclose(found[name].energy, pixels.var(0) / pixels.var(0).sum(), atol=1e-7)
    assert list(compare_color_spaces(picture(rng, 6))) == ["bands", "klt", "dct", "dest"]


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_constant_channels_have_no_correlation(rng, dtype):
    found = compare_color_spaces(picture(rng, 1).repeat(3, axis=2).astype(dtype))
    assert found["rgb"].correlation == pytest.approx(1)
    assert [found[name].correlation for name in ("hsi", "klt", "dct")] == [0, 0, 0]
    for black in compare_color_spaces(np.zeros((5, 5, 3), dtype)).values():
        assert_array_equal([black.correlation, *black.energy], 0)


@pytest.mark.parametrize(
    "call", [ColorKLT().fit, ColorKLT(basis="dct").transform, compare_color_spaces]
)
def test_nan_is_placed_in_the_image(rng, call):
    image = picture(rng).astype(float)
    image[4, 7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at row 4, column 7, band 2"):
        call(image)


def test_misuse_is_explained(rng):
    image = picture(rng)
    with pytest.raises(NotFittedError):
        ColorKLT().transform(image)
    with pytest.raises(NotFittedError):
        ColorKLT(2, basis="dct").inverse_transform(image[..., :2])
    with pytest.raises(ValueError, match="has 3 bands"):
        ColorKLT().fit(image).transform(image[..., 0])
    with pytest.raises(ValueError, match="keeps 2 channels"):
        ColorKLT(2).fit(image).inverse_transform(image)
    with pytest.raises(ValueError, match="bands came first"):
        ColorKLT().fit(np.moveaxis(image, -1, 0))
    with pytest.raises(ValueError, match="basis must be"):
        ColorKLT(basis="dft").fit(image)
    with pytest.raises(ValueError, match="count from 1 to 3"):
        ColorKLT(0.9, basis="dct").fit(image)
    with pytest.raises(ValueError, match="negative at row"):
        compare_color_spaces(image - 100.0)


@pytest.mark.parametrize("basis", ["klt", "dct"])
def test_fortran_order_keeps_each_pixel_in_its_place(rng, basis):
    stack = rng.random((2, 7, 9, 3)) * [3, 2, 1]
    model = ColorKLT(basis=basis)
    channels = model.fit_transform(np.asfortranarray(stack))
    np.testing.assert_allclose(channels, ColorKLT(basis=basis).fit_transform(stack), atol=1e-12)
    restored = model.inverse_transform(np.asfortranarray(channels))
    np.testing.assert_allclose(restored, stack, atol=1e-12)
