"""Compressed sets: the bytes are all there is, and the figures reported are true."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from pcacore.image import CompressedImages, compress
from pcacore.image._packing import pack_integers, unpack_integers


def pictures(rng, shape=(30, 16, 12)):
    """Values within 0 to 127: a few patterns, and noise."""
    patterns = np.tensordot(rng.random((shape[0], 4)), rng.random((4, *shape[1:])), 1)
    return 30 * patterns + 7 * rng.random(shape)


def psnr(images, rebuilt, peak):
    return -10 * np.log10(np.mean(np.square((images.astype(float) - rebuilt) / peak)))


@given(arrays(np.int64, 20))
def test_integers_survive_packing(values):
    assert_array_equal(unpack_integers(pack_integers(values), len(values)), values)


@pytest.mark.parametrize("shape", [(30, 16, 12), (40, 3, 2, 3)])
@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i8", "f2", "f4", "f8"])
def test_the_bytes_alone_give_the_reported_psnr(rng, shape, dtype):
    images = pictures(rng, shape).astype(dtype)[:, ::-1]
    result = compress(images, 3)
    rebuilt = CompressedImages(result.data).decompress()
    assert (rebuilt.shape, rebuilt.dtype) == (shape, images.dtype.newbyteorder("="))
    peak = {"u1": 255, "i1": 255, ">u2": 65535}.get(dtype, np.ptp(images.astype(float)))
    assert result.psnr == pytest.approx(psnr(images, rebuilt, peak))
    assert result.ratio == images.nbytes / len(result.data) > 1


@pytest.mark.parametrize("scale", [1, 1e-140, 1e140])
def test_quantising_costs_the_decibels_allowed(rng, scale):
    images = pictures(rng, (60, 20, 20))
    dropped = np.linalg.svd((images - images.mean(0)).reshape(60, -1), compute_uv=False)[4:]
    exact = -10 * np.log10(np.square(dropped).sum() / images.size)
    fine, coarse = (compress(images * scale, 4, loss=loss, peak=scale) for loss in (0.1, 1))
    assert [exact - fine.psnr, exact - coarse.psnr] == pytest.approx([0.1, 1], rel=0.15)
    assert coarse.nbytes < fine.nbytes


def test_degenerate_sets_come_back_exactly(rng):
    for images in (
        pictures(rng).astype(np.uint8),
        pictures(rng) > 30,
        np.full((3, 5, 5), 0.1),
        np.zeros((3, 1, 1), np.uint8),
    ):
        result = compress(images, None)
        assert_array_equal(result.decompress(), images, strict=True)
        assert result.psnr == np.inf


def test_values_at_the_ends_of_the_type_do_not_wrap(rng):
    bright = (rng.random((8, 8)) > 0.5) * np.uint64(2**64 - 1)
    images = np.stack([bright, ~bright])
    assert np.abs(compress(images, 1).decompress() / 2.0**64 - images / 2.0**64).max() < 1e-9


@pytest.mark.parametrize("index", [3, -1, slice(2, 20, 5), [7, 1], slice(0)])
def test_some_images_can_be_rebuilt(rng, index):
    result = compress(pictures(rng).astype(np.uint8), 4)
    assert_array_equal(result.decompress(index), result.decompress()[index], strict=True)


def test_damage_is_noticed(rng):
    data = compress(pictures(rng), 2).data
    for i in range(len(data)):
        for damaged in (data[:i], data[:i] + bytes([data[i] ^ 16]) + data[i + 1 :]):
            with pytest.raises(ValueError, match=r"damaged|not made by"):
                CompressedImages(damaged)
    for body in (data[:-40], data[:8] + b"O8" + data[10:-4], data[:10] + b"\7" + data[11:-4]):
        with pytest.raises(ValueError, match="damaged"):
            CompressedImages(body + zlib.crc32(body).to_bytes(4, "little")).decompress()


def test_misuse_is_explained(rng):
    images = pictures(rng)
    with pytest.raises(ValueError, match="at least 2 images"):
        compress(images[0], 1)
    with pytest.raises(ValueError, match="one colour image"):
        compress(images[..., :3], 1)
    with pytest.raises(ValueError, match="loss must be above 0"):
        compress(images, 1, loss=0)
    with pytest.raises(ValueError, match="variance overflows"):
        compress(images * 1e200, 1)
    images[5, 2, 1] = np.inf
    with pytest.raises(ValueError, match="infinity at image 5, row 2, column 1"):
        compress(images, 1)
