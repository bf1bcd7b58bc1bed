"""Folders of images: what is read, in what order, under which label, and what is refused."""

import re
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from pcacore.io import iter_images, read_images

GREY = np.arange(0, 240, 10, np.uint8).reshape(4, 6)
COLOUR = np.stack([GREY, GREY[::-1], 255 - GREY], axis=-1)


def save(path, pixels=GREY, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


def test_subfolders_give_labels_in_natural_order(tmp_path):
    names = ["s2/2.pgm", "s2/10.PGM", "s10/1.png", "s10/more/1.bmp"]
    for i, name in enumerate(names):
        save(tmp_path / name, GREY + i)
    (tmp_path / "README").write_text("BMP and PGM files of faces, in a folder for each person")
    (tmp_path / "s2/.DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (tmp_path / "s2/._2.pgm").write_bytes(b"\0\5\x16\7")
    found = read_images(tmp_path)
    assert_array_equal(found.images, np.stack([GREY + i for i in range(4)]), strict=True)
    assert found.labels.tolist() == ["s2", "s2", "s10", "s10"]
    assert found.paths == tuple(tmp_path / name for name in names)
    assert found.skipped == (tmp_path / "README",)
    assert repr(found) == "<Images: 4 grey, 4 high and 6 wide, 2 labels>"


def test_a_pattern_labels_gifs_without_an_extension(tmp_path):
    for name in ("subject01.happy", "subject01.sad", "subject02"):
        save(tmp_path / name, format="GIF")
    assert read_images(tmp_path).labels is None
    assert read_images(tmp_path, r"subject\d+").labels[0] == "subject01"
    found = read_images(str(tmp_path), re.compile(r"subject(\d+)"))
    assert found.labels.tolist() == ["01", "01", "02"]
    assert_array_equal(found.images, [GREY] * 3)


def test_palettes_are_looked_up_and_grey_joins_colour(tmp_path):
    save(tmp_path / "1.gif", COLOUR)
    save(tmp_path / "2.png")
    assert_array_equal(read_images(tmp_path).images, [COLOUR, np.dstack([GREY] * 3)])
    grey = read_images(tmp_path, color=False).images
    assert np.abs(grey - [COLOUR @ [0.299, 0.587, 0.114], GREY]).max() <= 0.51


@pytest.mark.parametrize("pixels", [GREY, COLOUR])
def test_transparency_shows_white(tmp_path, pixels):
    save(tmp_path / "1.png", np.dstack([pixels, np.where(GREY < 100, 255, 0).astype(np.uint8)]))
    expected = pixels.copy()
    expected[GREY >= 100] = 255
    assert_array_equal(read_images(tmp_path).images[0], expected)


@pytest.mark.parametrize("extension", ["png", "pgm", "tif"])
def test_sixteen_bits_are_kept_and_bytes_scaled_to_them(tmp_path, extension):
    deep = GREY.astype(np.uint16) * 201
    if extension == "pgm":
        (tmp_path / "1.pgm").write_bytes(b"P5 6 4 65535\n" + deep.astype(">u2").tobytes())
    else:
        save(tmp_path / f"1.{extension}", deep)
    save(tmp_path / "2.png")
    expected = np.stack([deep, GREY.astype(np.uint16) * 257])
    assert_array_equal(read_images(tmp_path).images, expected, strict=True)
    assert_array_equal(read_images(tmp_path, color=True).images[..., 2], expected)


@pytest.mark.parametrize("extension", ["png", "tif"])
def test_exif_rotation_is_applied(tmp_path, extension):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / f"1.{extension}", exif=exif)
    assert_array_equal(read_images(tmp_path).images[0], np.rot90(GREY, -1))


@pytest.mark.parametrize("name", ["bad.gif", "bad.happy"])
@pytest.mark.parametrize("kept", [8, -12])
def test_a_damaged_file_is_named(tmp_path, name, kept):
    save(tmp_path / "good.gif")
    (tmp_path / name).write_bytes((tmp_path / "good.gif").read_bytes()[:kept])
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        read_images(tmp_path)


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (GREY.T, {}, "is 6 high and 4 wide, but 2 of 3 are 4 high and 6 wide"),
        (GREY.astype(np.float32), {}, "is of type float32"),
        (GREY, {"save_all": True, "append_images": [Image.new("L", (6, 4))]}, ".*several frames"),
    ],
)
def test_the_odd_file_is_named_even_if_first(tmp_path, pixels, options, message):
    save(tmp_path / "1.tif", pixels, **options)
    save(tmp_path / "2.tif")
    save(tmp_path / "3.tif")
    with pytest.raises(ValueError, match=f"1.tif {message}"):
        read_images(tmp_path)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("auto", "loose.png has no label"),
        (r"\d", "loose.png has no label"),
        ("(", "not a regular expression"),
        ("(a)(b)", "several groups"),
    ],
)
def test_labels_are_never_guessed(tmp_path, labels, message):
    save(tmp_path / "a/1.png")
    save(tmp_path / "loose.png")
    with pytest.raises(ValueError, match=message):
        read_images(tmp_path, labels)
    assert read_images(tmp_path, None).labels is None


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_a_link_to_a_parent_is_not_followed(tmp_path):
    save(tmp_path / "a/1.png")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert len(read_images(tmp_path).paths) == 1


def test_labels_two_folders_down_need_a_choice(tmp_path):
    save(tmp_path / "ann/images/1.png")
    save(tmp_path / "bo/images/1.png")
    assert read_images(tmp_path).labels.tolist() == ["ann", "bo"]
    save(tmp_path / "bo/more/1.png")
    with pytest.raises(ValueError, match="could be 'ann' or 'images'"):
        read_images(tmp_path)
    assert read_images(tmp_path, "folder").labels.tolist() == ["ann", "bo", "bo"]


def test_files_and_folders_are_read_one_at_a_time(tmp_path):
    expected = {"z.png": COLOUR, "a/2.png": GREY.T, "a/b/10.png": GREY}
    for name, pixels in expected.items():
        save(tmp_path / name, pixels)
    (tmp_path / "a/README").write_text("faces")
    found = dict(iter_images([str(tmp_path / "z.png"), tmp_path / "a"]))
    assert list(found) == [tmp_path / name for name in expected]
    for image, pixels in zip(found.values(), expected.values(), strict=True):
        assert_array_equal(image, pixels, strict=True)
    assert next(iter_images(tmp_path / "z.png", color=False))[1].shape == GREY.shape
    with pytest.raises(TypeError, match="iter_images"):
        read_images(list(found))


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("notes/README", ValueError, "README is not an image"),
        ("notes", ValueError, "notes has no images"),
        ("absent", FileNotFoundError, "absent"),
    ],
)
def test_a_listed_path_must_give_an_image(tmp_path, name, error, cause):
    save(tmp_path / "1.png")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/README").write_text("faces")
    with pytest.raises(error, match=cause):
        list(iter_images([tmp_path / "1.png", tmp_path / name]))


def test_an_empty_or_missing_folder(tmp_path):
    with pytest.raises(ValueError, match="no images"):
        read_images(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_images(tmp_path / "absent")


def test_without_pillow_the_error_names_the_extra(tmp_path, monkeypatch):
    save(tmp_path / "1.png")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ImportError, match=r"pcacore\[images\]"):
        read_images(tmp_path)


def test_orl(data_folder, orl_faces):
    found = read_images(data_folder / "orl")
    assert_array_equal(found.images, orl_faces.reshape(400, 112, 92))
    assert found.labels[::10].tolist() == [f"s{person}" for person in range(1, 41)]
