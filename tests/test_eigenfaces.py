"""Eigenfaces against plain NumPy, and its known and unknown rates on real faces."""

import pickle

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import NotFittedError
from pcacore.faces import Eigenfaces

SHAPE = (16, 12)


@pytest.fixture
def people(rng):
    """(person, shot, y, x) bytes: 24 people who differ in 6 ways, far more than their shots do."""
    traits = rng.normal(size=(24, 1, 6)) + rng.normal(0, 0.03, (24, 5, 6))
    pixels = rng.uniform(80, 170, 192) + traits @ rng.normal(0, 6, (6, 192))
    pixels += rng.normal(0, 2, pixels.shape)
    return pixels.clip(0, 255).astype(np.uint8).reshape(24, 5, *SHAPE)


def labelled(people):
    return people.reshape(-1, *people.shape[2:]), np.arange(len(people)).repeat(people.shape[1])


@pytest.fixture
def model(people):
    return Eigenfaces(6).fit(*labelled(people[:20, :4]))


@pytest.mark.parametrize("match", ["sample", "mean"])
@pytest.mark.parametrize("wavelet", [None, "db2"])
def test_matches_numpy(rng, match, wavelet):
    images, labels = rng.integers(0, 256, (50, *SHAPE), dtype=np.uint8), rng.permutation(30) % 7
    model = Eigenfaces(5, match=match, wavelet=wavelet, level=1).fit(images[:30], labels)
    bands = pywt.dwt2(images, wavelet)[0] if wavelet else images
    centred = (bands - bands[:30].mean(axis=0)).reshape(50, -1)
    axes = np.linalg.svd(centred[:30], full_matrices=False)[2][:5]
    gallery, probes = np.split(centred @ axes.T, [30])
    if match == "mean":
        gallery, labels = np.array([gallery[labels == i].mean(0) for i in range(7)]), np.arange(7)
    distances = np.linalg.norm(probes[:, None] - gallery, axis=2)

    found = model.identify(images[30:])
    assert_array_equal(model.predict(images[30:]), labels[distances.argmin(axis=1)])
    assert_array_equal(found.nearest, labels[distances.argmin(axis=1)])
    assert_allclose(found.distance, distances.min(axis=1), rtol=1e-8)
    assert_allclose(found.face_distance, np.linalg.norm(centred[30:] - probes @ axes, axis=1))
    assert_allclose(abs(model.transform(images[30:])), abs(probes), atol=1e-6)
    assert_allclose(model.mean_face_, bands[:30].mean(axis=0))
    assert model.eigenfaces_.shape == (5, *bands.shape[1:])


def test_the_three_statuses(model, people, rng):
    others = [rng.integers(0, 256, SHAPE), np.zeros(SHAPE), np.full(SHAPE, 128)]
    found = model.identify([people[3, 4], people[21, 0], *others])
    assert found.status.tolist() == ["known", "unknown", *["not_a_face"] * 3]
    assert found.label.tolist() == [3, None, None, None, None]


def test_one_image_gives_scalars_and_none_gives_empty_arrays(model, people):
    found = model.identify(people[3, 4])
    assert (found.status, found.label, type(found.distance)) == ("known", 3, float)
    assert type(model.predict(people[3, 4])) is int
    assert model.transform(people[3, 4]).shape == (6,)
    assert model.score(people[3, 4], 3) == 1
    assert model.score(people[3, :4], [3, 3, 3, "3"]) == 0.75
    none = people[0, :0]
    assert len(model.predict(none)) == len(model.identify(none).status) == 0
    assert len(model.group_unknown(none)) == 0


def test_thresholds_are_inclusive_and_apply_at_once(model, people):
    found = model.identify(people[21, 0])
    model.set_params(match_threshold=found.distance, face_threshold=found.face_distance)
    assert model.identify(people[21, 0]).status == "known"
    assert (model.match_threshold_, model.face_threshold_) == (found.distance, found.face_distance)
    model.set_params(face_threshold=found.face_distance * 0.99)
    assert model.identify(people[21, 0]).status == "not_a_face"


@pytest.mark.parametrize("match", ["sample", "mean"])
@pytest.mark.parametrize(("count", "shots"), [(1, 4), (2, 1), (2, 4), (4, 1), (5, 1), (20, 1)])
def test_small_galleries_know_their_people_and_not_a_wall(people, count, shots, match):
    images, labels = labelled(people[:count, :shots])
    model = Eigenfaces(match=match).fit(images, labels)
    assert_array_equal(model.identify(images).label, labels)
    assert count == 1 or model.identify(people[0, 4]).label == 0
    assert model.identify(np.full(SHAPE, 128)).status == "not_a_face"


def test_identical_images_calibrate(people):
    model = Eigenfaces().fit(people[0, [0] * 6], range(6))
    assert model.identify(people[:2, 0]).status.tolist() == ["known", "not_a_face"]


def test_enrolling_without_a_refit_keeps_the_basis_and_thresholds(model, people):
    twin = pickle.loads(pickle.dumps(model))
    model.enroll(people[21, :3], "new").enroll(people[22, 0], 2**70)
    assert model.identify(people[[21, 22, 3], 4]).label.tolist() == ["new", 2**70, 3]
    assert model.classes_.tolist() == [*range(20), 2**70, "new"]
    assert_array_equal(model.eigenfaces_, twin.eigenfaces_)
    assert model.match_threshold_ == twin.match_threshold_


@pytest.mark.parametrize("params", [{}, {"match": "mean", "wavelet": "haar", "level": 1}])
def test_a_refit_equals_a_fit_of_everything(people, params):
    images, labels = labelled(people)
    whole, probes = Eigenfaces(**params).fit(images, labels), images[::7, ::-1].copy()
    model = Eigenfaces(**params).fit(images[:12], labels[:12])
    model.enroll(images[12:60], labels[12:60]).set_params(wavelet="db3", n_components=2)
    images[:60] = labels[:60] = 0  # the model has its own copy
    model.enroll(images[60:], labels[60:], refit=True)
    assert model.n_components_ == min(50, model.mean_face_.size)
    assert model.match_threshold_ == whole.match_threshold_
    assert_array_equal(model.identify(probes).distance, whole.identify(probes).distance)
    assert_array_equal(model.predict(probes), whole.predict(probes))


def test_a_refused_enrolment_changes_nothing(model, people):
    with pytest.raises(ValueError, match="one label for each"):
        model.enroll(people[21], ["a", "b"])
    assert model.classes_.tolist() == list(range(20))


def test_recurring_strangers_are_grouped(model, people):
    probes = [*people[[22, 3, 21, 22, 23, 21, 22], [0, 4, 0, 1, 0, 1, 2]], *np.zeros((2, *SHAPE))]
    assert model.group_unknown(probes).tolist() == [0, -1, 1, 0, -1, 1, 0, -1, -1]
    assert model.group_unknown(probes, min_size=3).tolist() == [0, -1, -1, 0, -1, -1, 0, -1, -1]
    with pytest.raises(ValueError, match="min_size"):
        model.group_unknown(probes, min_size=0)


@pytest.mark.parametrize("method", ["predict", "transform", "identify", "group_unknown"])
def test_every_call_checks_the_model_and_the_probes(model, people, method):
    with pytest.raises(NotFittedError):
        getattr(Eigenfaces(), method)(people[0])
    spoilt = {"transposed": people[0, 0].T, "colour": np.dstack(people[0, :3])}
    for cause, probes in {**spoilt, "0-1": people[0] / 255}.items():
        with pytest.raises(ValueError, match=cause):
            getattr(model, method)(probes)


@pytest.mark.parametrize(
    "params",
    [
        {"match": "median"},
        {"n_components": 11},
        {"n_components": "mle"},
        {"match_threshold": -1},
        {"face_threshold": np.nan},
        {"face_threshold": "high"},
        {"wavelet": "nope"},
    ],
    ids=repr,
)
def test_bad_parameters_are_named(people, params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        Eigenfaces(**params).fit(*labelled(people[:2]))


def test_orl_recognition_by_components(orl_faces):
    images, labels = labelled(orl_faces[:, :9])
    names = [Eigenfaces(k).fit(images, labels).predict(orl_faces[:, 9]) for k in (1, 2, 3, 5, 9)]
    assert (names == np.arange(40)).sum(axis=1).tolist() == [4, 23, 30, 33, 38]


@pytest.mark.parametrize("data_set", ["orl", "olivetti"])
@pytest.mark.parametrize(("shots", "least_known"), [(7, 0.7), (1, 0.2)])
def test_known_and_unknown_rates(orl_faces, data_folder, rng, data_set, shots, least_known):
    faces = orl_faces
    if data_set == "olivetti":
        faces = np.load(data_folder / "olivetti" / "faces.npy").reshape(40, 10, 64, 64)
    y, x = np.indices(faces.shape[2:])
    walls = [grey + slope * x for grey in range(40, 200, 20) for slope in (-0.3, 0, 0.5)]
    pages = [np.where((y % 10 < 5) & (rng.random(x.shape) < 0.5), 30, grey) for grey in (170, 240)]
    known, strangers = [], []
    for _ in range(5):
        shuffled = np.array([rng.permutation(person) for person in rng.permutation(faces)])
        model = Eigenfaces().fit(*labelled(shuffled[:30, :shots]))
        probes, labels = labelled(shuffled[:30, shots:])
        known.append(model.identify(probes).label == labels)
        strangers.append(model.identify(labelled(shuffled[30:])[0]).status)
        assert "known" not in model.identify(walls + pages).status
    assert np.mean(known) >= least_known
    assert np.mean(np.array(strangers) == "known") <= 0.1
    assert np.mean(np.array(strangers) == "not_a_face") <= 0.01
