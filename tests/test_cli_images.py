"""`pcacore fit` and `pcacore identify`."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pcacore
from pcacore.cli import main
from pcacore.faces import GaborFaces

NAMES = ["=1+1", "ann, $bo$", "cy", "di", "ed", "Zoë"]


@pytest.fixture(autouse=True)
def faces(tmp_path, monkeypatch, rng):
    """Enrol three images of each of NAMES. A fourth of each is a probe, as is a stranger."""
    monkeypatch.chdir(tmp_path)
    looks = rng.integers(40, 200, (len(NAMES) + 1, 1, 24, 20))
    images = (looks + rng.integers(0, 10, (len(looks), 4, 24, 20))).astype(np.uint8)
    Path("probes").mkdir()
    for person, name in enumerate(NAMES):
        Path("people", name).mkdir(parents=True)
        for index in range(3):
            Image.fromarray(images[person, index]).save(f"people/{name}/{index}.png")
        Image.fromarray(images[person, 3]).save(f"probes/{person}.png")
    Image.fromarray(images[-1, 0]).save("stranger.png")
    return images[:-1, :3].reshape(-1, 24, 20)


@pytest.fixture
def run(capsys):
    def run(*argv):
        assert main([*map(str, argv), "--json"]) == 0
        out, err = capsys.readouterr()
        assert err == ""
        return json.loads(out, parse_constant=pytest.fail)

    return run


def column(report, name):
    return [probe[name] for probe in report["probes"]]


@pytest.mark.parametrize("shape", [(9, 1), (30, 6), (9, 5, 6), (9, 5, 6, 3)])
def test_an_array_gives_numpys_variances_and_the_models_scores(run, rng, shape):
    np.save("data.npy", data := rng.normal(size=shape))
    report, rows = run("fit", "data.npy"), data.reshape(len(data), -1)
    values = np.linalg.svd(rows - rows.mean(axis=0), compute_uv=False)[: len(rows) - 1]
    np.testing.assert_allclose(report["variance"], values**2 / (len(rows) - 1))
    scores = pcacore.load(report["outputs"]["model"]).transform(rows)
    np.testing.assert_allclose(np.load(report["outputs"]["scores"]), scores, atol=1e-12)
    with Image.open(report["outputs"]["figure"]) as figure:
        assert np.asarray(figure.convert("L")).std() > 10


def test_options_reach_the_model(run, rng):
    np.save("data.npy", data := rng.normal(size=(5000, 6)) * np.arange(1, 7))
    run("fit", "data.npy", "-k", 0.6, "--standardize", "--scores", "csv", "--no-figure")
    expected = pcacore.PCA(0.6, standardize=True).fit_transform(data)
    written = np.loadtxt("data-pca/scores.csv", delimiter=",", skiprows=1)
    np.testing.assert_array_equal(written, np.column_stack([np.arange(5000), expected]))


def test_a_fitted_folder_identifies_as_the_folder_does(run, faces):
    assert run("fit", "people")["labels"] == NAMES
    with open("people-pca/scores.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows[::3]] == ["'=1+1", *NAMES[1:]]
    scores = pcacore.load("people-pca/model.npz").transform(faces)
    assert [float(row["PC2"]) for row in rows] == scores[:, 1].tolist()
    saved = run("identify", "people-pca/model.npz", "probes", "stranger.png")
    assert column(saved, "label") == [*NAMES, None]
    assert saved == run("identify", "people", "probes", "stranger.png")


@pytest.mark.parametrize(("options", "width"), [(["--color"], 1440), (["--labels", "none"], 480)])
def test_other_folders_give_a_plain_pca(run, options, width):
    run("fit", "people", "--no-figure", *options)
    assert pcacore.load("people-pca/model.npz").n_features_in_ == width


def test_outputs_stay_out_of_the_input_folder(run, monkeypatch, tmp_path):
    monkeypatch.chdir("people")
    run("fit", ".", "--no-figure")
    assert sorted(os.listdir()) == sorted(NAMES)
    assert (tmp_path / "people-pca/model.npz").exists()


def test_the_threshold_can_be_set_or_lifted(run):
    assert set(column(run("identify", "people", "probes", "--threshold", 0), "status")) == {
        "unknown"
    }
    report = run("identify", "people", "stranger.png", "--always-name")
    assert report["threshold"] is None
    assert report["probes"][0]["label"] in NAMES


def test_labels_may_come_from_file_names(run):
    report = run("identify", "probes", "people/cy", "--labels", "[^.]+")
    assert column(report, "label") == ["2"] * 3


def test_a_wrapped_gallery_is_not_taken_for_one_person(run, capsys):
    Path("unpacked").mkdir()
    Path("people").rename("unpacked/people")
    assert main(["identify", "unpacked", "probes"]) == 1
    assert "pass --labels folder for the first" in capsys.readouterr().err
    report = run("identify", "unpacked", "probes", "--labels", "folder")
    assert set(column(report, "nearest")) == {"people"}


def test_a_gabor_model_with_integer_labels(run, faces, capsys):
    pcacore.save("gabor.npz", GaborFaces().fit(faces, np.arange(6).repeat(3)))
    report = run("identify", "gabor.npz", "probes", "stranger.png")
    assert column(report, "label") == [0, 1, 2, 3, 4, 5, None]
    assert main(["identify", "gabor.npz", "probes/0.png"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[1:4] == ["known", "0", "0"]


@pytest.mark.parametrize("people", [3, 10, 30])
def test_a_gabor_model_turns_real_strangers_away(run, orl_faces, data_folder, people):
    enrolled = orl_faces[:people, :3].reshape(-1, 112, 92)
    pcacore.save("gabor.npz", GaborFaces().fit(enrolled, np.arange(people).repeat(3)))
    own = [data_folder / f"orl/s{person + 1}/10.pgm" for person in range(people)]
    strangers = [data_folder / f"orl/s{person}" for person in range(31, 41)]
    labels = column(run("identify", "gabor.npz", *own, *strangers), "label")
    assert np.mean([labels[person] == person for person in range(people)]) > 0.6
    assert labels[people:].count(None) >= 85


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("fit empty.txt", "empty.txt is neither a folder"),
        ("fit pca.npz", "save a table with numpy.save"),
        ("fit cut.npy", "cut.npy is not a whole .npy"),
        ("fit objects.npy", "objects.npy is not a whole .npy file of numbers"),
        ("fit vector.npy", "has shape (5,)"),
        ("fit rgb.npy", "one colour image or a stack"),
        ("fit nan.npy", "NaN at row 0 of nan.npy, column 0"),
        ("fit huge.npy", "overflow"),
        ("fit huge.npy --color", "for a folder"),
        ("fit people -k 99", "--components 99 must be between 1 and 18"),
        ("fit people --labels (", "--labels '(' is not a regular expression"),
        ("fit people -o people/out", "part of the input"),
        ("fit . -o ../elsewhere", "give --labels a pattern"),
        ("identify probes stranger.png", "have no labels"),
        ("identify pca.npz stranger.png", "knows no people"),
        ("identify pca.npz stranger.png -k 2", "cannot change a model"),
        ("identify stranger.png probes", "not a pcacore model"),
        ("identify people probes empty.txt", "empty.txt is not an image"),
        ("identify people probes small.png", "small.png is 3 high and 5 wide, but this model"),
        ("identify people probes deep.png", "deep.png reaches 60000"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(capsys, tmp_path, argv, cause):
    Path("empty.txt").touch()
    np.save("objects.npy", np.array([[None]]))
    np.save("vector.npy", np.ones(5))
    np.save("rgb.npy", np.ones((8, 8, 3)))
    np.save("nan.npy", np.full((3, 2), np.nan))
    np.save("huge.npy", np.eye(3, dtype=np.float32) * np.float32(1e30))
    Path("cut.npy").write_bytes(Path("rgb.npy").read_bytes()[:-1])
    pcacore.save("pca.npz", pcacore.PCA().fit(np.eye(3)))
    Image.new("L", (5, 3)).save("small.png")
    Image.fromarray(np.full((24, 20), 60000, np.uint16)).save("deep.png")
    before = set(tmp_path.rglob("*"))
    assert main(argv.split()) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err
    assert set(tmp_path.rglob("*")) == before
