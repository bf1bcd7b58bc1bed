"""Tangent-space PCA, against NumPy and published figures."""

import pickle

import numpy as np
import pytest

from pcacore import NotFittedError, ShapeModel
from shape_reference import (
    assert_close,
    fit,
    generalized,
    mirrored,
    norms,
    population,
    scattered,
    tangent,
)


@pytest.fixture(params=[2, 3])
def shapes(request, rng):
    return population(rng, 40, 8, request.param)


def test_plethodon_heads_give_the_figures_of_geomorph(data_folder):
    """The data and figures are from geomorph's course (Adams, Collyer and others)."""
    from pcacore.io import read_landmarks

    model = ShapeModel().fit(read_landmarks(data_folder / "landmarks" / "plethland.tps").coords)
    shares = [0.367433295, 0.310233333, 0.0820053761, 0.0451200584]
    assert_close(model.explained_variance_ratio_[:4], shares, 1e-6)
    assert model.explained_variance_[0] == pytest.approx(0.001855441, rel=1e-6)


def test_three_modes_describe_the_hands(data_folder):
    """The outlines are by Stegmann and Delgado Gomez (IMM, DTU, 2002)."""
    hands = np.loadtxt(data_folder / "hands" / "shapes.txt").reshape(2, 56, 40).T
    shares = ShapeModel(3).fit(hands).explained_variance_ratio_
    assert_close(shares, [0.660792, 0.175281, 0.079658], 1e-6)


def test_numpy_agrees(isa, shapes):
    model = ShapeModel(5).fit(shapes)
    aligned = generalized(shapes)
    aligned = aligned @ fit(aligned.mean(axis=0), model.mean_shape_).rotation
    projected = tangent(aligned, aligned.mean(axis=0))
    residuals = (projected - projected.mean(axis=0)).reshape(40, -1)
    _, values, axes = np.linalg.svd(residuals, full_matrices=False)
    assert_close(model.alignment_.aligned, aligned, 1e-9)
    assert_close(model.mean_shape_, projected.mean(axis=0), 1e-9)
    np.testing.assert_allclose(model.explained_variance_, values[:5] ** 2 / 39, rtol=1e-7)
    assert_close(np.abs(model.components_ @ axes[:5].T), np.eye(5), 1e-6)
    assert_close(model.transform(shapes), residuals @ model.components_.T, 1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("n", "m", "rank"), [(40, 2, 12), (40, 3, 17), (6, 2, 5), (6, 3, 5)])
def test_the_default_keeps_the_rank(rng, n, m, rank, dtype):
    shapes = population(rng, n, 8, m).astype(dtype)
    model = ShapeModel().fit(shapes)
    assert model.components_.shape == (rank, 8 * m)
    assert model.components_.dtype == model.transform(shapes).dtype == dtype
    assert model.explained_variance_ratio_.sum() == pytest.approx(1, abs=1e-4)


def test_new_shapes_are_aligned_scored_and_rebuilt(shapes, rng):
    model, new = ShapeModel().fit(shapes[:30]), shapes[30:]
    turned = np.array([fit(shape, model.mean_shape_).aligned for shape in new])
    expected = tangent(turned / norms(turned)[:, None, None], model.mean_shape_)
    scores = model.transform(new)
    assert_close(model.inverse_transform(scores), expected, 1e-8)
    assert_close(model.transform(scattered(rng, new)), scores, 1e-11)
    assert_close(model.transform(new[2]), scores[2], 1e-12)
    assert_close(model.inverse_transform(scores[2]), expected[2], 1e-8)


def test_scores_do_not_depend_on_order_or_placement(shapes, rng):
    order = rng.permutation(len(shapes))
    scores = ShapeModel(4).fit_transform(scattered(rng, shapes[order]))
    assert_close(scores, ShapeModel(4).fit(shapes).transform(shapes)[order], 1e-7)


def test_a_mode_is_measured_in_standard_deviations(shapes):
    model = ShapeModel(3).fit(shapes)
    step = np.sqrt(model.explained_variance_[1]) * model.components_[1].reshape(8, -1)
    expected = np.array([model.mean_shape_ + sd * step for sd in (-2, 0, 1.5)])
    assert_close(model.mode(1, [-2, 0, 1.5]), expected, 1e-12)
    assert_close(model.mode(1, -2), expected[0], 1e-12)
    with pytest.raises((ValueError, IndexError)):
        model.mode(3, 1)


def test_the_error_curve_is_the_mean_square_left_by_each_count(shapes):
    model = ShapeModel().fit(shapes[:30])
    squares = (model.transform(shapes[30:]) ** 2).mean(axis=0) / shapes[0].size
    expected = [squares[k:].sum() for k in range(len(squares) + 1)]
    assert_close(model.error_curve(shapes[30:]), expected, 1e-7 * expected[0])


def test_a_model_pickles(shapes):
    model = ShapeModel(3).fit(shapes)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.get_params() == {"n_components": 3}
    np.testing.assert_array_equal(copy.transform(shapes), model.transform(shapes))


def test_bad_shapes_are_refused(shapes):
    model = ShapeModel(3).fit(shapes)
    with pytest.raises(ValueError, match="landmark"):
        model.transform(shapes[:, :-1])
    for place, value in [(np.s_[17, 2, 1], np.nan), (np.s_[17], 0.1)]:
        shapes[place] = value
        for method in (ShapeModel().fit, model.transform, model.error_curve):
            with pytest.raises(ValueError, match=r"specimen 17\b"):
                method(shapes)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("transform", [np.eye(3)]),
        ("inverse_transform", [np.ones(2)]),
        ("mode", [0, 1]),
        ("error_curve", [np.eye(3)[None]]),
    ],
)
def test_an_unfitted_model_says_so(method, arguments):
    with pytest.raises(NotFittedError):
        getattr(ShapeModel(), method)(*arguments)


def test_copies_of_one_shape_have_no_variance(shapes, rng):
    model = ShapeModel().fit(scattered(rng, shapes[[0] * 6]))
    assert model.explained_variance_.tolist() == model.explained_variance_ratio_.tolist() == [0]


def test_scoring_a_mirror_image_warns_once(shapes):
    model = ShapeModel(3).fit(shapes)
    shapes[7] = mirrored(shapes[7])
    for method in (model.transform, model.error_curve, ShapeModel(3).fit_transform):
        with pytest.warns(UserWarning, match="^specimen 7 would") as caught:
            method(shapes)
        assert len(caught) == 1
