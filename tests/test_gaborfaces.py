"""GaborFaces against its definition, on real faces, and on bad input."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist

from pcacore import NotFittedError, TooLargeError
from pcacore.faces import GaborFaces, _gaborfaces
from pcacore.image import GaborBank

NAMES = np.repeat(["ann", "bob", "cy", "di"], 2)


@pytest.fixture(scope="module")
def people():
    """Two noisy pictures of each of four textures, to train on and to probe with."""
    rng = np.random.default_rng(0)
    textures = gaussian_filter(rng.normal(0, 100, (4, 36, 30)), (0, 1, 1)).repeat(2, axis=0)
    return (128 + textures + rng.normal(0, 8, (2, 8, 36, 30))).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model(people):
    return GaborFaces().fit(people[0], NAMES)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_components": 5, "blocks": (2, 1), "cells": (6, 5)},
        {"cut_first": True, "blocks": (2, 8), "cells": None, "frequencies": [8]},
        {"response": "rectified", "power": 1, "log": False, "whiten": False},
    ],
)
def test_names_new_pictures(people, options):
    assert_array_equal(GaborFaces(**options).fit(people[0], NAMES).predict(people[1]), NAMES)


def test_the_score_threshold_passes_known_faces_and_needs_two_people(people, model):
    assert model.decision_function(people[1]).max(axis=1).min() > model.score_threshold_ > 0.5
    with pytest.raises(ValueError, match="one person"):
        _ = GaborFaces().fit(people[0], ["ann"] * len(NAMES)).score_threshold_


def test_the_papers_pca_keeps_the_distances_between_separately_filtered_blocks(people):
    faces = people[0]
    bank = GaborBank([*np.array([2, 4, 8, 16]) / np.sqrt(36 * 30), 0.5], 4)
    blocks = [faces[:, y : y + 12, x : x + 10] for y in (0, 12, 24) for x in (0, 10, 20)]
    maps = np.hstack([bank.transform(b, response="rectified").reshape(8, -1) for b in blocks])
    features = GaborFaces.paper(ica=None).fit(faces, NAMES).transform(faces)
    assert_allclose(pdist(features), pdist(maps), rtol=1e-4)


@pytest.mark.filterwarnings("ignore::pcacore.ConvergenceWarning")
@pytest.mark.parametrize("ica", ["logcosh", "exp", "cube"])
def test_ica_gives_mixing_coefficients_that_nearly_rotate_the_scores(people, ica):
    scores, mixed = (
        GaborFaces.paper(blocks=1, ica=fun).fit(people[0], NAMES).transform(people[1])
        for fun in (None, ica)
    )
    # Sources have unit variance over the 40 maps' pixels, where axes have unit length.
    mixed *= np.sqrt(40 * 36 * 30)
    assert_allclose(pdist(mixed), pdist(scores), rtol=0.05)
    assert np.abs(np.abs(mixed) - np.abs(scores)).max() > 0.2 * np.abs(scores).max()


def test_mirror_images_are_known_only_when_asked(people, model):
    mirrored = people[1][:, :, ::-1]
    assert model.score(mirrored, NAMES) == 1
    assert GaborFaces(mirror=False).fit(people[0], NAMES).score(mirrored, NAMES) < 0.8


def test_exposure_does_not_change_the_features(people, model):
    assert_allclose(model.transform(people[1] * 0.3), model.transform(people[1]), atol=1e-4)


def test_one_image_no_images_and_batches_agree(people, model, monkeypatch):
    probes = np.tile(people[1], (5, 1, 1))
    outputs = model.decision_function(probes)
    monkeypatch.setattr(_gaborfaces, "_BATCH_FEATURES", 1)
    assert_allclose(model.decision_function(probes), outputs, atol=1e-4)
    assert_allclose(model.decision_function(probes[3]), outputs[3], atol=1e-4)
    assert_array_equal(model.classes_[outputs.argmax(axis=1)], model.predict(probes))
    assert model.predict(probes[2]) == "bob"
    assert model.decision_function(probes[:0]).shape == (0, 4)


def test_pickles_and_ignores_parameters_set_after_the_fit(people, model):
    copy = pickle.loads(pickle.dumps(model)).set_params(blocks=2, log=False)
    assert_array_equal(copy.decision_function(people[1]), model.decision_function(people[1]))


def test_one_picture_each_with_mixed_labels(people):
    labels = [1, "1", 2**70, "di"]
    assert GaborFaces().fit(people[0, ::2], labels).predict(people[1, ::2]).tolist() == labels


def test_a_block_that_is_blank_in_training_has_no_say(people):
    faces = people[0].copy()
    faces[:, :12] = 0
    model = GaborFaces(cut_first=True).fit(faces, NAMES)
    assert model.score(people[1], NAMES) == 1
    assert_array_equal(model.transform(people[1])[:, :3], 0)
    assert np.isfinite(model.decision_function(np.zeros((36, 30)))).all()


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"n_components": 0}, ValueError),
        ({"n_components": 0.9}, TypeError),
        ({"blocks": 10}, ValueError),
        ({"blocks": (1, 2, 3)}, ValueError),
        ({"cells": 0}, ValueError),
        ({"frequencies": [0.25]}, ValueError),
        ({"orientations": 0}, ValueError),
        ({"response": "even"}, ValueError),
        ({"power": 2}, ValueError),
        ({"ica": True}, ValueError),
        ({"mirror": "no"}, TypeError),
    ],
)
def test_bad_options_are_named(people, options, error):
    with pytest.raises(error, match=next(iter(options))):
        GaborFaces(**options).fit(people[0], NAMES)


def test_bad_images_are_named(people, model):
    with pytest.raises(NotFittedError):
        GaborFaces().predict(people[1])
    with pytest.raises(ValueError, match="transposed"):
        model.predict(people[1].swapaxes(1, 2))
    with pytest.raises(ValueError, match="0-1"):
        model.predict(people[1] / 255)
    with pytest.raises(ValueError, match="colour"):
        GaborFaces().fit(np.zeros((8, 30, 3)), NAMES)
    holed = people[1].astype(float)
    holed[5, 2, 3] = np.nan
    with pytest.raises(ValueError, match="NaN at image 5, row 2, column 3"):
        model.predict(holed)


def test_a_fit_too_large_for_memory_is_refused(people):
    with pytest.raises(TooLargeError, match="fewer cells"):
        GaborFaces(cells=None, frequencies=np.linspace(1, 9, 10**4), orientations=10**4).fit(
            people[0], NAMES
        )


def test_orl_from_two_or_three_faces_each(orl_faces):
    labels = np.arange(40).repeat(10).reshape(40, 10)
    train = np.random.default_rng(0).permuted(np.arange(10) < 2 + labels % 2, axis=1)
    model = GaborFaces().fit(orl_faces[train], labels[train])
    assert model.score(orl_faces[~train], labels[~train]) >= 0.94


def test_side_light_unseen_in_training(data_folder):
    faces = np.load(data_folder / "olivetti" / "faces.npy").reshape(40, 10, 64, 64)[:15]
    model = GaborFaces().fit(faces[:, :3].reshape(45, 64, 64), np.arange(15).repeat(3))
    probes = faces[:, 3:].reshape(-1, 64, 64) * np.linspace(0.1, 1, 64)
    assert model.score(probes, np.arange(15).repeat(7)) >= 0.88
