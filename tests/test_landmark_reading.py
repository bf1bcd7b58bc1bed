"""Each format's spellings are read, and malformed or ambiguous files are refused by place."""

import json
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore.io import read_landmarks

GAP = [np.nan] * 2
PAIR = "LM=2\n1 2\n3 4\n"
PTS = "version: 1\nn_points: 2\n{\n1 2\n3 4\n}"
FCSV = "# CoordinateSystem = {}\n0,1,2,3,0,0,0,1,1,1,0,F-1,,{}\n"


def markups(*points, **fields):
    return json.dumps({"markups": [{"controlPoints": points, **fields}]})


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="a.tps", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_landmarks(tmp_path / name, **options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        PAIR,
        PAIR + "SCALE=\nVARIABLES=a=1\nCOMMENT=LM=3",
        "\ufefflm = 2\r\n\r\n 1\t2 \r\n3 4\r\n",
        "LM=2\r1e3 2e3\r3000 4000\rscale = 1e-3\r",
        "LM=2\n2,0 4,0\n6,0 8,0\nSCALE=0,5",
        "LM=1\n1 2\nCURVES=1\nPOINTS=1\n3 4",
        "LM=0\nOUTLINES=2\nPOINTS=1\n1 2\nPOINTS=1\n3 4",
    ],
)
def test_tps_spellings(read, text):
    assert read(text).coords.tolist() == [[[1, 2], [3, 4]]]


def test_tps_names_and_three_dimensions(read):
    found = read("LM3=1\n1 2 3\nID=a=b \nIMAGE=c d.jpg\nlm=1\tPf 1\n4 5 6\nLM=1\n7 8 9")
    assert found.coords.tolist() == [[[1, 2, 3]], [[4, 5, 6]], [[7, 8, 9]]]
    assert (found.ids, found.images) == (("a=b", "Pf 1", ""), ("c d.jpg", "", ""))


@pytest.mark.parametrize(
    ("points", "missing", "expected"),
    [
        ("-1.00 -1.00\n3 4", "auto", [GAP, [6, 8]]),
        ("-1 2\n3 -4", "auto", [[-2, 4], [6, -8]]),
        ("NA NA\n3 -4", "auto", [GAP, [6, -8]]),
        ("-1 -1\n3 -4", -1, [GAP, [6, -8]]),
        ("-1 -1\n3 -4", "negative", [GAP, GAP]),
        ("-1 -1\n3 4", None, [[-2, -2], [6, 8]]),
        ("0 0\n0 4", 0, [GAP, [0, 8]]),
    ],
)
def test_missing_points(read, points, missing, expected):
    assert_array_equal(read(f"LM=2\n{points}\nSCALE=2", missing=missing).coords, [expected])


@pytest.mark.parametrize(
    ("content", "name", "message", "option"),
    [
        ("LM=2\n1 -2\n-1 -1", "a.tps", "line 3: .*missing=None", {"missing": None}),
        ("LM=2\n1 2\n-999 -999", "a.tps", "line 3: .*missing=-999", {"missing": -999}),
        (PAIR + "SCALE=2\n" + PAIR, "a.tps", "line 5: specimen 1 .*scale=False", {"scale": False}),
        (PAIR + "SCALE=0", "a.tps", "not positive.*scale=False", {"scale": False}),
        (PAIR + "SCALE=1e308", "a.tps", "overflows", {"scale": False}),
        (PAIR * 2 + "CURVES=1\nPOINTS=1\n5 6", "a.tps", "curves=False", {"curves": False}),
        (PAIR.encode() + b"ID=\xe9", "a.tps", "line 4: .*encoding=", {"encoding": "cp1252"}),
        (PAIR, "a.txt", "format=", {"format": "tps"}),
    ],
)
def test_the_named_option_settles_an_ambiguous_file(read, content, name, message, option):
    with pytest.raises(ValueError, match=message):
        read(content, name)
    coords = read(content, name, **option).coords
    assert coords.shape[1:] == (2, 2)
    assert coords[0, 0, 0] == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tps", "\n", "line 1: the file is empty"),
        ("a.tps", "title\n" + PAIR, "line 1: expected LM="),
        ("a.tps", "LM=-2", "line 1: '-2' is not a count"),
        ("a.tps", "LM=0", "line 1: specimen 0 has no landmarks"),
        ("a.tps", PAIR + "LM=2\n1 2\nID=b", "line 4: specimen 1 declares 2 points, but 1"),
        ("a.tps", PAIR + "5 6", "line 1: specimen 0 declares 2 points, but 3"),
        ("a.tps", PAIR + "LM=1\n1 2\nID=b", r"line 4: specimen 1 \('b'\) has 1 landmarks"),
        ("a.tps", "LM=1\n1 2\nLM=1\n1 2 3", "line 3: specimen 1 has 3 dimensions"),
        ("a.tps", "LM=2\n1 2\n3 4 5", "line 3: expected 2 coordinates"),
        ("a.tps", "LM3=1\n1 2", "line 2: expected 3 coordinates"),
        ("a.tps", "LM=1\n1_0 2", "line 2: '1_0' is not"),
        ("a.tps", "LM=1\n1e999 2", "line 2: '1e999' is not"),
        ("a.tps", PAIR + "ID=a\n5 6", "line 5: '5 6' is outside"),
        ("a.tps", PAIR + "ID=a\nID=b", "line 5: specimen 0 has a second ID"),
        ("a.tps", PAIR + "CURVES=2\nPOINTS=1\n5 6", "line 4: specimen 0 declares 2 curves"),
        ("a.pts", PTS[:-1], "line 5: the file ends"),
        ("a.pts", PTS + "\n5 6", "line 7: found '5 6'"),
        ("a.pts", "{\n1 2\n}", "line 1: the header has no n_points"),
        ("a.pts", "1 2", "line 1: expected 'key: value'"),
        ("a.fcsv", FCSV.format("2", ""), "line 1: the coordinate system"),
        ("a.fcsv", FCSV.format("0", "")[23:], "line 1: the header does not say"),
        ("a.fcsv", FCSV.format("0", "") * 2, "line 3: found a second"),
        ("a.fcsv", FCSV.format("0", ",7,0"), "line 2: '7' after"),
        ("a.fcsv", "0,1,5,2,5,3,5,0,0,0,1,1,1,0,F-1,,", "line 1: expected 14 columns"),
        ("a.fcsv", "# columns = id,x,y", "line 1: the columns must"),
        ("a.json", '{\n"markups": ]', "line 2: invalid JSON"),
        ("a.json", "[]", "line 1: not a 3D Slicer"),
        ("a.json", '{"markups": [{}, {}]}', "line 1: found 2 markups"),
        ("a.json", markups(coordinateUnits="ft"), "line 1: coordinateUnits"),
        ("a.json", markups({"position": [1, 2, True]}), "control point 0: expected"),
        ("a.json", markups({"positionStatus": "odd"}), "control point 0: 'odd'"),
    ],
)
def test_malformed_files_are_named_with_the_place(read, name, text, message):
    with pytest.raises(ValueError, match=f"{name}, {message}"):
        read(text, name)


@pytest.mark.parametrize(("name", "text"), [("a.tps", PAIR), ("a.pts", PTS)])
def test_a_false_count_allocates_nothing(read, name, text):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="declares 20000000 points"):
            read(text.replace("2", "20000000", 1), name)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.fcsv", FCSV.format("0", ""), [-1, -2, 3]),
        ("a.fcsv", FCSV.format("LPS", ",2,0"), [1, 2, 3]),
        ("a.fcsv", FCSV.format("LPS", ",3,0"), [np.nan] * 3),
        ("a.fcsv", '#CoordinateSystem=1\n#columns=label,z,y,x\n"b,c",3,2,1', [1, 2, 3]),
        ("a.mrk.json", markups({"position": [-1, -1, -1]}), [-1, -1, -1]),
        ("a.json", markups({"position": [1, 2, 3]}, coordinateSystem="RAS"), [-1, -2, 3]),
        ("a.json", markups({"position": [1e3, 0, 0]}, coordinateUnits="um"), [1, 0, 0]),
        ("a.json", markups({"position": "", "positionStatus": "missing"}), [np.nan] * 3),
    ],
)
def test_slicer_points_are_lps_millimetres(read, name, text, expected):
    found = read(text, name)
    assert_array_equal(found.coords, [[expected]])
    assert found.ids == ("a",)


def test_folders_are_in_natural_order_and_lists_in_their_own(tmp_path):
    with pytest.raises(ValueError, match="has no file"):
        read_landmarks(tmp_path)
    for name in ("f10.pts", "F2.PTS", "f1.pts", "f1-b.pts", "._f1.pts", "README"):
        (tmp_path / name).write_text(PTS)
    found = read_landmarks(str(tmp_path))
    assert found.ids == ("f1", "f1-b", "F2", "f10")
    assert found.coords.tolist() == [[[1, 2], [3, 4]]] * 4
    assert read_landmarks(found.files[::-1]).ids == found.ids[::-1]
    (tmp_path / "all.tps").write_text(PAIR)
    with pytest.raises(ValueError, match="format='pts'"):
        read_landmarks(tmp_path)
    assert read_landmarks(tmp_path, format="pts").ids == found.ids


@pytest.mark.parametrize("option", [{"missing": "x"}, {"missing": True}, {"scale": 2}])
def test_bad_options(read, option):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(option))} must be"):
        read(PAIR, **option)


@pytest.mark.parametrize(
    ("name", "shape", "gaps", "first"),
    [
        ("plethland.tps", (40, 12, 2), 0, 8.89372),
        ("ratland.tps", (164, 8, 2), 0, -0.45),
        ("scallops.tps", (18, 202, 3), 0, -0.0475137786486318),
        ("SMF-55933_C.tps", (1, 136, 2), 3, 363 * 0.04426),
        ("Phacops_flat_20230619.tps", (144, 21, 3), 0, 10),
        ("Gorilla_template_LM1.json", (1, 41, 3), 0, -111.987),
        ("einstein.pts", (1, 68, 2), 0, 357.417253),
    ],
)
def test_real_files(data_folder, name, shape, gaps, first):
    coords = read_landmarks(data_folder / "landmarks" / name).coords
    assert (coords.shape, np.isnan(coords).all(axis=2).sum()) == (shape, gaps)
    assert coords[0, 0, 0] == first


def test_real_curves_without_landmarks(data_folder):
    found = read_landmarks(data_folder / "landmarks" / "momit_JC_data.TPS")
    assert (found.coords.shape, found.curve_sizes) == ((3, 64, 2), (64,))
    assert (found.ids[0], found.images[0]) == ("Specimen_463", "463.jpg")


def test_real_partial_scales(data_folder):
    path = data_folder / "landmarks" / "bee_wings.TPS"
    with pytest.raises(ValueError, match=r"325 of 445.*scale=False"):
        read_landmarks(path)
    found = read_landmarks(path, scale=False)
    assert (found.coords[0, 0, 0], found.scales[0]) == (5184, 0.000372)


def test_real_slicer_formats_agree(data_folder):
    old, new = read_landmarks(data_folder.glob("landmarks/Gorilla_template_LM1.*")).coords
    assert_array_equal(old, new)
