"""`pcacore shapes`."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pcacore import ShapeModel
from pcacore.cli import main
from pcacore.io import write_tps

IDS = ["=SUM(A1)", "+1", "-2", "@a", 'say "hi", 李', "007"]


@pytest.fixture(autouse=True)
def shapes(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    shapes = rng.uniform(1, 9, (7, 2)) + rng.normal(0, 0.1, (len(IDS), 7, 2))
    write_tps("wings.tps", shapes, ids=IDS)
    return shapes


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def test_the_tables_hold_the_models_numbers_and_the_ids_as_text(capsys, shapes):
    assert main(["shapes", "wings.tps", "--outline", "closed", "--json"]) == 0
    report, model = json.loads(capsys.readouterr().out), ShapeModel().fit(shapes)
    scores, variance = (read(report["outputs"][name]) for name in ("scores", "variance"))
    assert scores["id"] == ["'=SUM(A1)", "'+1", "'-2", "'@a", *IDS[4:]]
    sizes = np.linalg.norm(shapes - shapes.mean(axis=1, keepdims=True), axis=(1, 2))
    for written, expected in (
        (scores["centroid_size"], sizes),
        (scores["distance"], model.alignment_.distance),
        (scores["PC5"], model.transform(shapes)[:, 4]),
        (variance["variance"], model.explained_variance_),
        (report["cumulative"], model.explained_variance_ratio_.cumsum()),
    ):
        np.testing.assert_allclose(np.array(written, float), expected)
    with Image.open(report["outputs"]["figure"]) as figure:
        assert np.asarray(figure.convert("L")).std() > 10


def test_files_of_several_formats_go_together(shapes):
    points = "".join(f"{x} {y}\n" for x, y in shapes[0])
    Path("=one.pts").write_text(f"version: 1\nn_points: 7\n{{\n{points}}}\n")
    assert main(["shapes", "wings.tps", "=one.pts", "-k", "2", "--no-figure"]) == 0
    scores = read("wings-shapes/scores.csv")
    assert scores["file"] == ["wings.tps"] * 6 + ["'=one.pts"]
    assert list(scores)[-2:] == ["PC1", "PC2"]
    assert float(scores["PC1"][-1]) == pytest.approx(float(scores["PC1"][0]))


@pytest.mark.parametrize(("drop", "index", "axis"), [("specimens", 1, 0), ("landmarks", 4, 1)])
def test_missing_points_are_dropped_only_when_asked(capsys, shapes, drop, index, axis):
    shapes[1, 4] = np.nan
    write_tps("wings.tps", shapes, ids=IDS)
    assert main(["shapes", "wings.tps"]) == 1
    assert "'+1' in wings.tps) lacks landmark 4" in capsys.readouterr().err
    assert main(["shapes", "wings.tps", "--drop", drop, "--no-figure", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["dropped"][drop] == [index]
    model = ShapeModel().fit(np.delete(shapes, index, axis))
    np.testing.assert_allclose(report["variance"], model.explained_variance_)


def test_a_warning_is_one_line_and_counts_specimens_as_the_file_does(capsys, shapes):
    shapes[0, 0], shapes[5] = np.nan, shapes[5, :, ::-1].copy()
    write_tps("wings.tps", shapes, ids=IDS)
    assert main(["shapes", "wings.tps", "--drop", "specimens", "--no-figure"]) == 0
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert line.startswith("pcacore: warning: specimen 5 ('007' in wings.tps) would fit")
    assert "reflect=" not in line
    assert "leaving out 1 specimen" in out


@pytest.mark.parametrize(
    ("ending", "advice"),
    [
        (b"1 3\nSCALE=2", "--no-scale"),
        (b"1 3\nCURVES=1\nPOINTS=1\n2 2", "--no-curves"),
        (b"1 3\nID=Zo\xeb", "--encoding cp1252"),
        (b"-999 -999", "--missing None"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(capsys, ending, advice):
    Path("odd.tps").write_bytes(b"LM=3\n0 0\n4 0\n0 3\nLM=3\n0 0\n5 0\n" + ending)
    assert main(["shapes", "odd.tps", "--no-figure"]) == 1
    assert advice in capsys.readouterr().err
    assert main(["shapes", "odd.tps", "--no-figure", *advice.split()]) == 0


def test_real_skulls(capsys, data_folder):
    assert main(["shapes", str(data_folder / "landmarks/ratland.tps"), "--no-figure"]) == 0
    assert "164 specimens of 8 landmarks in 2-D" in capsys.readouterr().out
