"""What is saved comes back the same, and what cannot be saved is refused with nothing written."""

import enum
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
import pywt
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA as ForeignPCA

import pcacore
from pcacore import PCA, ExactIndex, FastICA, NotFittedError, ShapeModel, load, save
from pcacore import sklearn as estimators
from pcacore._saving import archive
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.image import ColorKLT
from saved.examples import EXAMPLES, FACES, NAMES, ROWS, SHAPES, answers, ask


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def reloaded(path):
    def through_a_file(model):
        save(path, model)
        return load(path)

    return through_a_file


def assert_identical(found, expected):
    assert found.keys() == expected.keys()
    for name, array in expected.items():
        assert found[name].dtype == array.dtype, name
        assert_array_equal(found[name], array, name, strict=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_loaded_model_gives_the_same_bits_and_the_same_file(name, path, reloaded):
    model = EXAMPLES[name][0]()
    twin = reloaded(model)
    written = path.read_bytes()
    assert type(twin) is type(model)
    save(path, twin)
    assert path.read_bytes() == written
    assert_identical(ask(name, twin), ask(name, model))


@pytest.mark.parametrize("name", EXAMPLES)
def test_numpy_opens_the_file_without_pickle(name, path):
    save(path, EXAMPLES[name][0]())
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("pcacore").item(), parse_constant=pytest.fail)
    assert (header["version"], header["arrays"]) == (1, list(arrays))
    assert all(array.dtype.str[0] in "<|" for array in arrays.values())


@pytest.mark.parametrize(
    "labels",
    [
        NAMES[:4],
        [3, -1, 2**40, 0],
        np.array([3, 1, 2, 0], np.uint8),
        np.array([True, False, True, False]),
        np.array([1.0, 2.0, 3.0, 4.0]),
        np.array([b"a", b"\xff", b"c", b"d"]),
        np.array(NAMES[:4], object),
        np.array([1, "1", b"1", 2**80], object),
        ["nul\0", "\ud800", "", "😀"],
        np.array([np.int64(1), np.str_("a"), 2.0, False], object),
    ],
    ids=ascii,
)
@pytest.mark.parametrize("cls", [Eigenfaces, RBFNetwork])
def test_labels_keep_their_type(cls, labels, reloaded):
    data = FACES[:4] if cls is Eigenfaces else ROWS[:4]
    model = cls().fit(data, labels)
    twin = reloaded(model)
    assert_array_equal(twin.classes_, model.classes_, strict=True)
    assert_array_equal(twin.predict(data), model.predict(data), strict=True)
    assert set(twin.classes_) == set(labels)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", ">i4", "u8", "f2", "f4", ">f8"])
@pytest.mark.parametrize("rows", [0, 9])
def test_an_index_keeps_its_dtype_and_goes_on_growing(dtype, rows, reloaded):
    gallery = np.abs(ROWS).astype(dtype)
    index = ExactIndex(gallery[:rows], metric="dot")
    twin = reloaded(index)
    for one in (index, twin):
        one.add(gallery[rows:])
    assert_identical(answers(twin, ROWS), answers(index, ROWS))


def test_an_index_is_rebuilt_for_the_instruction_set_in_use(path, isa):
    with pcacore._kernels.using("portable"):
        index = ExactIndex(ROWS)
        expected = answers(index, ROWS)
        save(path, index)
    assert_identical(answers(load(path), ROWS), expected)


def test_an_array_of_many_pieces_comes_back(rng, reloaded):
    rows = rng.standard_normal((10_001, 7))
    assert_array_equal(reloaded(ExactIndex(rows)).gallery, rows)


@pytest.mark.parametrize("dtypes", [["f8"], ["f4"], ["u1"], ["f4", "f4", "f8", "u1"]])
def test_a_stream_that_is_reloaded_after_every_batch_never_notices(dtypes, rng, reloaded):
    model, twin = PCA(2), PCA(2)
    for step, size in enumerate([0, 5, 1, 1, 300, 300, 2, 40_000, 600, 7]):
        batch = rng.uniform(0, [200, 90, 30], (size, 3)).astype(dtypes[step % len(dtypes)])
        weights = rng.uniform(1, 2, size) if step % 4 == 2 else None
        model.partial_fit(batch, sample_weight=weights)
        twin = reloaded(twin.partial_fit(batch, sample_weight=weights))
        if step:
            assert_identical(answers(twin, batch), answers(model, batch))


def test_enrolments_in_several_dtypes_refit_alike(reloaded):
    model = Eigenfaces(3).fit(FACES[:6].astype(">u2"), NAMES[:6])
    model.enroll(FACES[6].astype("f4") + 0.5, "cy").enroll(FACES[7:9], 5)
    assert_identical(answers(reloaded(model), FACES), answers(model, FACES))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("pca", {"whiten": False, "standardize": False, "n_components": "mle"}),
        ("klt_fixed", {"basis": "klt"}),
        ("eigenfaces_enrolled", {"wavelet": None, "match": "sample", "match_threshold": 9.5}),
        ("gaborfaces", {"log": False, "blocks": [1, 2], "frequencies": np.array([2.0, 3.0])}),
    ],
)
def test_parameters_changed_since_the_fit_are_kept_apart_from_it(name, changes, reloaded):
    model = EXAMPLES[name][0]().set_params(**changes)
    twin = reloaded(model)
    assert repr(twin) == repr(model)
    assert_identical(ask(name, twin), ask(name, model))


def test_numpy_scalars_become_plain_parameters(reloaded):
    twin = reloaded(PCA(np.int64(2), whiten=np.True_).fit(ROWS))
    assert repr(twin) == "PCA(n_components=2, whiten=True)"


def test_a_wavelet_object_is_kept_as_its_filters(reloaded):
    wavelet = pywt.Wavelet("mine", filter_bank=pywt.Wavelet("db2").filter_bank)
    model = Eigenfaces(2, wavelet=wavelet, level=1).fit(FACES, NAMES)
    assert_array_equal(reloaded(model).transform(FACES), model.transform(FACES))


@pytest.mark.parametrize("scale", [0, 1e-140, 1e140])
def test_extreme_data_comes_back(scale, reloaded):
    model = PCA(2, whiten=True).fit(ROWS * scale)
    assert_array_equal(reloaded(model).transform(ROWS * scale), model.transform(ROWS * scale))


def test_fastica_can_still_be_pickled_once_it_has_transformed():
    model = FastICA(2).fit(ROWS)
    sources = model.transform(ROWS)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(ROWS), sources)


@pytest.mark.parametrize(
    "cls",
    [
        *(PCA, FastICA, ShapeModel, ColorKLT, Eigenfaces, GaborFaces, RBFNetwork),
        *(getattr(estimators, name) for name in estimators.__all__),
    ],
)
def test_an_unfitted_model_is_refused(cls, path):
    with pytest.raises(NotFittedError, match=cls.__name__):
        save(path, cls())
    assert not list(path.parent.iterdir())


class Subclass(PCA):
    pass


class Person(enum.IntEnum):
    ANN = 1
    BO = 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ROWS, "numpy.ndarray"),
        (lambda: PCA, "builtins.type"),
        (lambda: Subclass().fit(ROWS), "subclass"),
        (lambda: ForeignPCA().fit(ROWS), "sklearn.decomposition"),
        (lambda: RBFNetwork().fit(ROWS[:2], list(Person)), "classes.*Person"),
        (lambda: EXAMPLES["sklearn_ica"][0]().set_params(fun=abs), "parameters/fun"),
        (lambda: PCA().fit(ROWS).set_params(solver=np.array([None])), "parameters/solver"),
    ],
)
def test_what_would_need_a_pickle_is_refused(make, message, path):
    with pytest.raises(TypeError, match=message):
        save(path, make())
    assert not list(path.parent.iterdir())


@pytest.mark.skipif(np.longdouble().itemsize == 8, reason="long double is only a double here")
def test_long_double_is_refused_since_platforms_differ(path):
    for model in (ExactIndex(ROWS.astype("g")), Eigenfaces(2).fit(FACES.astype("g"), NAMES)):
        with pytest.raises(TypeError, match="float64"):
            save(path, model)


def test_a_model_that_would_not_load_leaves_the_old_file(path):
    path.write_text("old")
    model = ShapeModel().fit(SHAPES)
    model.alignment_.mean[0, 1] = np.nan
    with pytest.raises(ValueError, match=r"cannot save.*alignment/mean has NaN at row 0"):
        save(path, model)
    assert path.read_text() == "old"


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_halfway_leaves_the_old_file(failure, path, monkeypatch):
    def fail(array):
        yield memoryview(b"a start")
        raise failure

    path.write_text("old")
    monkeypatch.setattr(archive, "_pieces", fail)
    with pytest.raises(type(failure)):
        save(path, ExactIndex(ROWS))
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_the_path_is_used_as_given(path):
    save(os.fspath(path), ExactIndex(ROWS))
    assert list(path.parent.iterdir()) == [path]
    assert zipfile.is_zipfile(path)


def test_swapped_arguments_are_explained(path):
    with pytest.raises(TypeError, match=r"save\(path, model\)"):
        save(ExactIndex(ROWS), path)


def test_a_missing_file_or_folder_is_an_os_error(path):
    with pytest.raises(FileNotFoundError, match="model"):
        load(path)
    with pytest.raises(FileNotFoundError, match="inner"):
        save(path / "inner", ExactIndex(ROWS))


def test_only_an_estimator_needs_scikit_learn(path, run_python):
    save(path, estimators.PCA().fit(ROWS))
    result = run_python(f"""
        import sys
        sys.modules["sklearn"] = None
        import pcacore
        assert "pcacore._saving.archive" not in sys.modules
        pcacore.save({f"{path}.core"!r}, pcacore.ExactIndex([[1]]))
        print(pcacore.load({f"{path}.core"!r}))
        try:
            pcacore.load({str(path)!r})
        except ImportError as error:
            print(error)
    """)
    assert "ExactIndex" in result.stdout
    assert 'pip install "pcacore[sklearn]"' in result.stdout
