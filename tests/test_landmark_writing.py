"""What write_tps accepts reads back exactly, and what it refuses leaves the old file whole."""

import errno
import os

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from pcacore.io import read_landmarks, write_tps

SHAPE = [[1, 2], [3, 4]]


@given(
    arrays(
        np.float64,
        st.tuples(st.integers(1, 3), st.integers(1, 4), st.integers(2, 3)),
        elements=st.floats(allow_infinity=False) | st.sampled_from([-1.0, -999.0, np.nan]),
    )
)
@example(np.array([[[-1, -1], [np.nan, np.nan]], [[1, 2], [3, 4]]]))
@example(np.array([[[-1, -1, -1.0]], [[-999, -999, -999]], [[-0.1, 1e-300, 1e300]]]))
def test_coordinates_round_trip(tmp_path, coords):
    write_tps(tmp_path / "a.tps", coords)
    assert_array_equal(read_landmarks(tmp_path / "a.tps").coords, coords, strict=True)


def test_names_round_trip_and_travel_with_the_result(tmp_path):
    ids = ("", "LM=3", "é 猫\t#1", "1 2", "=", 'C:\\a "b".jpg')
    write_tps(tmp_path / "a.tps", [SHAPE] * len(ids), ids=ids, images=ids[::-1])
    write_tps(tmp_path / "b.tps", read_landmarks(tmp_path / "a.tps"))
    found = read_landmarks(tmp_path / "b.tps")
    assert (found.ids, found.images) == (ids, ids[::-1])


@pytest.mark.parametrize(
    ("shapes", "ids", "message"),
    [
        *((SHAPE, [text], r"ids\[0\] is") for text in ("a\nLM=1", "a\rb", " a", "\0", "\udc80")),
        (SHAPE, [1], "must be a string"),
        (SHAPE, "a", "not one string"),
        (SHAPE, ["a", "b"], "2 entries for 1"),
        ([[1, 2], [np.inf, 4]], None, "infinity at specimen 0, landmark 1"),
        (np.ones((2, 3, 4)), None, "has shape"),
        (np.ones((0, 3, 2)), None, "not empty"),
    ],
)
def test_refusals_write_nothing(tmp_path, shapes, ids, message):
    with pytest.raises((TypeError, ValueError), match=message):
        write_tps(tmp_path / "a.tps", shapes, ids=ids)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    path = tmp_path / "a.tps"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match=r"No space left.*a\.tps"):
        write_tps(path, SHAPE)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")
def test_replacing_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "a.tps", tmp_path / "link.tps"
    path.touch(0o600)
    link.symlink_to(path)
    write_tps(link, SHAPE)
    assert path.read_text() == "LM=2\n1.0 2.0\n3.0 4.0\n"
    assert path.stat().st_mode & 0o777 == 0o600
