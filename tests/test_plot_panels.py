"""Pictures of many panels: images and shapes."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pcacore
from pcacore import PCA, FastICA, ShapeModel, plot
from pcacore.faces import Eigenfaces
from pcacore.image import wavelet_lowpass

SHADE = {"atol": 1e-6}  # shades are float32


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


@pytest.fixture(params=[(8, 6), (8, 6, 3)], ids=["grey", "colour"])
def images(request, rng):
    return rng.integers(0, 256, (10, *request.param), np.uint8)


def specimens(rng, dimensions):
    return 10 * rng.standard_normal((7, dimensions)) + rng.standard_normal((9, 7, dimensions))


def pictures(ax):
    return [np.asarray(image.get_array()) for image in ax.images]


def captions(ax):
    return [text.get_text() for text in ax.texts]


def points(ax):
    dots = (one for one in ax.collections if isinstance(one, PathCollection))
    return [np.ma.filled(one.get_offsets(), np.nan) for one in dots]


def strokes(ax):
    lines = (one for one in ax.collections if isinstance(one, LineCollection))
    return [np.array([path.vertices for path in one.get_paths()]) for one in lines]


def about_grey(component):
    return 0.5 + component / np.abs(component).max() / 2


def test_components_as_images(images, ax):
    model = PCA(6).fit(images.reshape(10, -1))
    assert plot.components(model, images.shape[1:], count=4, ax=ax) is ax
    mean, *drawn = pictures(ax)
    assert np.corrcoef(mean.ravel(), model.mean_)[0, 1] == pytest.approx(1)
    expected = [about_grey(row).reshape(images.shape[1:]) for row in model.components_[:4]]
    assert_allclose(drawn, expected, **SHADE)
    assert [words.split()[0] for words in captions(ax)] == ["mean", "PC1", "PC2", "PC3", "PC4"]


def test_independent_components_are_their_mixing_patterns(rng, ax):
    model = FastICA(2).fit(rng.laplace(size=(500, 2)) @ rng.standard_normal((2, 30)))
    plot.components(model, (5, 6), ax=ax)
    assert captions(ax) == ["mean", "IC1", "IC2"]
    assert_allclose(pictures(ax)[2].ravel(), about_grey(model.mixing_[:, 1]), **SHADE)


def test_heat_map_names_the_columns(rng, ax):
    frame = pd.DataFrame(rng.standard_normal((9, 3)), columns=["$a^$", "_b", "ç"])
    model = pcacore.sklearn.PCA().fit(frame)
    plot.components(model, ax=ax).figure.draw_without_rendering()
    assert_allclose(pictures(ax)[0], model.components_)
    assert [text.get_text() for text in ax.get_xticklabels()] == list(frame)


def test_a_wide_heat_map_keeps_a_lone_loading(ax):
    X = np.zeros((2, 4000))
    X[0, [7, 1234]] = 4, -3
    (row,) = pictures(plot.components(PCA(1).fit(X), ax=ax))[0]
    assert_allclose(row[[0, 123]], [0.8, -0.6])


@pytest.mark.parametrize("flat", [False, True])
def test_reconstructions(images, flat, ax):
    rows = images.reshape(10, -1)
    model = PCA(9, whiten=True).fit(rows)
    given, shape = (rows[:2], images.shape[1:]) if flat else (images[:2], None)
    assert plot.reconstructions(model, given, [0, 2, 9], image_shape=shape, ax=ax) is ax
    axes = model.components_[:2]
    partly = model.mean_ + (rows[1] - model.mean_) @ axes.T @ axes
    expected = np.clip([model.mean_, partly, rows[1], rows[1]], 0, 255) / 255
    assert_allclose(np.reshape(pictures(ax)[4:], (4, -1)), expected, **SHADE)
    assert captions(ax)[:4] == ["m = 0", "m = 2", "m = 9", "original"]


def test_eigenfaces_rebuild_their_low_band(rng, ax):
    faces = rng.random((5, 16, 12))
    model = Eigenfaces(wavelet="haar", level=1).fit(faces, range(5))
    plot.reconstructions(model, faces[0], ax=ax)
    band = wavelet_lowpass(faces[0], "haar", 1)
    assert_allclose(pictures(ax)[-2:], [(band - band.min()) / np.ptp(band)] * 2, **SHADE)
    ax.clear()
    assert_allclose(
        pictures(plot.components(model, ax=ax))[1], about_grey(model.eigenfaces_[0]), **SHADE
    )


def test_matches_stand_right_of_their_probes(images, ax):
    nearest = np.array([[5, 6], [7, 8]])
    right, distances = [[True, False], [True, True]], [[0.5, 1], [2, 3]]
    options = {"match_labels": nearest, "distances": distances, "correct": right}
    assert (
        plot.matches(images[:2], images[nearest], probe_labels=["$\\x$", None], **options, ax=ax)
        is ax
    )
    assert_allclose(pictures(ax), images[[0, 5, 6, 1, 7, 8]] / 255, **SHADE)
    assert captions(ax)[:4] == ["$\\x$", "5\nd = 0.5", "✗ 6\nd = 1", "(missing)"]
    probe, match = (image.get_extent() for image in ax.images[:2])
    assert probe[1] < match[0]
    assert probe[2:] == match[2:]


def test_a_probe_may_have_no_match(images, ax):
    plot.matches(images[:2], [None, images[3]], ax=ax)
    assert captions(ax) == ["probe", "no match", "probe", "match"]
    assert_allclose(pictures(ax), images[[0, 1, 3]] / 255, **SHADE)


def test_nothing_overlaps_on_a_small_axes(images):
    ax = Figure((3, 2), dpi=200).add_subplot()
    plot.matches(images[:4], images[4:8], probe_labels=["a long file name.png"] * 4, ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [artist.get_window_extent() for artist in [*ax.images, *ax.texts]]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_shapes_and_their_mean(rng, ax):
    alignment = pcacore.generalized_procrustes(specimens(rng, 2))
    assert plot.shapes(alignment, outline="closed", ax=ax) is ax
    every, mean = points(ax)
    assert_allclose(every, alignment.aligned.reshape(-1, 2), atol=1e-15)
    assert_allclose(mean, alignment.aligned.mean(axis=0), atol=1e-15)
    assert_allclose(strokes(ax)[0], alignment.aligned[:, [*range(7), 0]], atol=1e-15)
    assert ax.get_aspect() == 1


def test_a_fit_and_its_reference(rng, ax):
    first, second = specimens(rng, 2)[:2]
    fit = pcacore.procrustes(first, second)
    plot.shapes(fit, reference=second, outline="open", ax=ax)
    assert_allclose(strokes(ax), [[fit.aligned], [second]])


def test_missing_landmarks_and_an_edge_list(rng, ax):
    shapes = specimens(rng, 2)
    shapes[0, 1, 0] = shapes[:, 6] = np.nan
    plot.shapes(shapes, outline=[(0, 1), (4, 2)], ax=ax).figure.draw_without_rendering()
    assert_allclose(points(ax)[1][[1, 6]], [shapes[1:, 1].mean(axis=0), [np.nan] * 2])
    lift = [np.nan, np.nan]
    assert_allclose(strokes(ax)[0][0], [shapes[0, 0], lift, lift, *shapes[0, [4, 2]], lift])


def test_three_views_of_a_solid(rng, ax):
    shape = specimens(rng, 3)[0]
    views = points(plot.shapes(shape, ax=ax))
    assert captions(ax) == ["x–y", "x–z", "z–y"]
    for drawn, axes, frame in zip(views, ([0, 1], [0, 2], [2, 1]), ax.patches, strict=True):
        assert_allclose(drawn - drawn[0], (shape - shape[0])[:, axes])
        assert frame.get_bbox().count_contains(drawn) == 7


@pytest.mark.parametrize(("dimensions", "panels"), [(2, 2), (3, 6)])
def test_modes_move_the_mean_both_ways(dimensions, panels, rng, ax):
    model = ShapeModel(2).fit(specimens(rng, dimensions))
    assert plot.modes(model, sd=3, ax=ax) is ax
    assert len(captions(ax)) == panels
    mean, less, more = points(ax)[3 * panels // 2 :][:3]
    step = 3 * np.sqrt(model.explained_variance_[1]) * model.components_[1].reshape(7, -1)[:, :2]
    assert_allclose([less - mean, more - mean], [-step, step])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["−3 sd", "mean", "+3 sd"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, X: plot.components(m, (5, 5)), "25 values, but the model has 30"),
        (lambda m, X: plot.components(m, (3, 2, 5)), r"\(h, w\) or"),
        (lambda m, X: plot.reconstructions(m, X[:1]), "pass image_shape"),
        (lambda m, X: plot.reconstructions(m, X.reshape(-1, 5, 6), [3]), "from 0 to 2"),
        (lambda m, X: plot.reconstructions(m, np.ones((400, 5, 6))), "1000 panels"),
        (lambda m, X: plot.matches([X, X], [X]), "each of the 2 probes"),
        (lambda m, X: plot.matches([X, X], [X, X * np.nan]), r"matches\[1\] has NaN"),
        (lambda m, X: plot.matches([X, X], [X, X], match_labels=[1]), r"shape \(2,\)"),
        (lambda m, X: plot.shapes(X), "not 30-D"),
        (lambda m, X: plot.shapes(X[:, :2] * np.inf), "infinity at landmark 0"),
        (lambda m, X: plot.shapes(X[:, :2] * np.nan), "all are missing"),
        (lambda m, X: plot.shapes(X[:, :2], outline="loop"), "pairs of landmarks"),
        (lambda m, X: plot.shapes(X[:, :2], outline=[(0, 1), (1, 9)]), "edge 1 .* 0 to 8"),
        (lambda m, X: plot.shapes(X[:, :2], reference=X[:3, :2]), r"shape \(9, 2\)"),
    ],
)
def test_refusals(call, words, rng):
    X = rng.random((9, 30))
    with pytest.raises(ValueError, match=words):
        call(PCA(2).fit(X), X)
