"""Labels come back as given, and probes must be like the training images."""

import enum

import numpy as np
import pytest

from pcacore.faces._format import training_set
from pcacore.faces._labels import accuracy, as_labels, encode_labels, join_labels

Staff = enum.IntEnum("Staff", "ANN BO")


@pytest.fixture
def images(rng):
    return rng.integers(0, 256, (3, 12, 9), dtype=np.uint8)


def format_of(images):
    return training_set(images, range(len(images)))[2]


@pytest.mark.parametrize(
    "labels",
    [["b", "007"], [7, -3], [1, "1"], [2**63, -1], [2**80, 1], ["a\0", "a"], list(Staff)],
    ids=repr,
)
def test_labels_keep_their_value_and_type(labels):
    classes, codes = encode_labels(as_labels(labels, 2))
    assert [(type(x), x) for x in classes[codes].tolist()] == [(type(x), x) for x in labels]


def test_integers_and_text_stay_apart():
    joined = join_labels(as_labels([1], 1), as_labels(["1"], 1))
    assert joined.tolist() == [1, "1"]
    assert accuracy(joined, [1, 1]) == 0.5


@pytest.mark.parametrize("bad", [None, np.nan, 0.5, (1, 2)])
def test_other_labels_are_refused_with_their_place(bad):
    with pytest.raises(TypeError, match="label 1 is"):
        as_labels([3, bad], 2)


@pytest.mark.parametrize("labels", [[1, 2, 3], "ab", [[1], [2]]])
def test_each_sample_needs_one_label(labels):
    with pytest.raises(ValueError, match="each of the 2 samples"):
        as_labels(labels, 2)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x[0].T, "transposed"),
        (lambda x: x.swapaxes(1, 2), "transposed"),
        (lambda x: x[:, 1:], "12 high and 9 wide"),
        (lambda x: x.reshape(3, -1), "flattened"),
        (lambda x: np.dstack(x), "colour"),
        (lambda x: x / 255, "image 0 looks scaled to 0-1"),
        (lambda x: [x[0], x[1] / 255], "image 1 looks scaled to 0-1"),
        (lambda x: x.astype(np.uint16) * 257, "trained on values up to 255"),
        (lambda x: np.where(np.arange(9) == 4, np.nan, x), "NaN at image 0, row 0, column 4"),
    ],
)
def test_unlike_probes_are_refused_with_the_cause(images, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        format_of(images).probes(spoil(images))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("scale", [1 / 255, 257.0])
def test_bytes_are_refused_by_a_model_of_another_range(images, scale, dtype):
    probes = images.astype(dtype) if scale < 1 else (images / 255 if dtype != np.uint8 else images)
    with pytest.raises(ValueError, match="trained on"):
        format_of(images * scale).probes(probes)


def test_dark_and_blank_pictures_pass(images):
    blanks = [np.full((12, 9), value) for value in (0, 0.0, 0.5, 1.0, 255)]
    for probe in [*blanks, images // 200, images // 200 * 1.0, images * 0.02, images * 1.5]:
        assert format_of(images).probes(probe)[0].size == probe.size
    for probe in (np.zeros((12, 9), np.uint8), images / 25500, images / 200):
        assert format_of(images / 255).probes(probe)[0].size == probe.size
    assert format_of(images // 200).probes(images)[0] is images


def test_training_needs_a_finite_stack(images):
    with pytest.raises(ValueError, match="reshape"):
        training_set(images.reshape(3, -1), range(3))
    with pytest.raises(ValueError, match="infinity at image 0, row 0, column 0"):
        format_of(images + np.inf)


def test_masked_labels_are_refused():
    with pytest.raises(ValueError, match="masked at label 1"):
        as_labels(np.ma.array([3, 4], mask=[False, True]), 2)


def test_labels_that_could_never_match_are_not_scored():
    with pytest.raises(TypeError, match="labels are strings, but this model was trained on num"):
        accuracy(np.array([1, 2]), ["1", "2"])
    assert accuracy(np.array([1, 2]), np.array([1.0, 3.0])) == 0.5


@pytest.mark.parametrize("dtype", [np.uint8, float])
def test_a_model_of_standardised_images_refuses_raw_ones(images, dtype):
    standardised = (images - images.mean()) / 40
    image_format = format_of(standardised)
    image_format.probes(2 * standardised)
    with pytest.raises(ValueError, match="image 0 reaches"):
        image_format.probes(images.astype(dtype))


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_a_model_of_16_bits_refuses_the_range_of_bytes_in_any_dtype(images, dtype):
    image_format = format_of(images * np.uint16(257))
    image_format.probes(images.astype(dtype) * 20)
    with pytest.raises(ValueError, match="image 0 looks scaled to 0-255"):
        image_format.probes(images.astype(dtype))


def test_the_odd_image_in_a_list_is_named(images):
    with pytest.raises(ValueError, match=r"image 2 has shape \(5, 9\)"):
        format_of([images[0], images[1], images[2, :5]])
