"""RBFNetwork against the formulas that define it, and on bad input."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import NotFittedError, TooLargeError
from pcacore.faces import RBFNetwork, _rbf_training


def spirals(rng, count):
    turn, arm = rng.uniform(1, 10, count), rng.integers(0, 3, count)
    points = turn * np.exp(1j * (turn + arm * 2 * np.pi / 3))
    return np.c_[points.real, points.imag] + rng.normal(0, 0.1, (count, 2)), arm


def gaussians(rows, centers, width):
    return np.exp(-np.square(rows[:, None] - centers).sum(axis=2) / (2 * width**2))


@pytest.mark.parametrize("max_centers", [1000, 150, 25])
def test_outputs_solve_the_penalised_least_squares(rng, monkeypatch, max_centers):
    monkeypatch.setattr(_rbf_training, "_BLOCK_ITEMS", 1)
    X, y, probes = rng.normal(size=(150, 5)), rng.integers(0, 3, 150), rng.normal(size=(70, 5))
    network = RBFNetwork(width=0.9, ridge=0.1, max_centers=max_centers).fit(X, y)
    centers = network.centers_
    assert len(centers) == min(max_centers, 150)
    hidden = gaussians(X, centers, 0.9)
    normal = hidden.T @ hidden + 0.1 * gaussians(centers, centers, 0.9)
    weights = np.linalg.solve(normal, hidden.T @ np.eye(3)[y])
    expected = gaussians(probes, centers, 0.9) @ weights
    assert_allclose(network.weights_, weights.T, atol=1e-9)
    assert_allclose(network.decision_function(probes), expected, atol=1e-9)
    assert_array_equal(network.predict(probes), expected.argmax(axis=1))


def test_the_ridge_is_the_one_that_refitting_without_each_sample_picks(rng):
    X = rng.normal(size=(40, 2))
    y = (X[:, 0] + rng.normal(0, 0.4, 40) > 0).astype(int)

    def error(ridge):
        network = RBFNetwork(width=2.0, ridge=ridge)
        outputs = [
            network.fit(np.delete(X, i, 0), np.delete(y, i)).decision_function(X[[i]])[0]
            for i in range(40)
        ]
        return np.square(outputs - np.eye(2)[y]).sum()

    assert RBFNetwork(width=2.0).fit(X, y).ridge_ == min(_rbf_training._RIDGES, key=error)


@pytest.mark.parametrize("count", [200, 2000])
def test_finds_a_width_narrow_enough_for_spirals(rng, count):
    network = RBFNetwork(max_centers=200).fit(*spirals(rng, count))
    assert network.score(*spirals(rng, 500)) > 0.97


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e8)])
def test_units_and_origin_do_not_matter(rng, scale, offset):
    X, y = spirals(rng, 100)
    plain, moved = RBFNetwork().fit(X, y), RBFNetwork().fit(X * scale + offset, y)
    assert moved.width_ / scale == pytest.approx(plain.width_)
    assert_allclose(
        moved.decision_function(X * scale + offset), plain.decision_function(X), atol=1e-5
    )


def test_a_rare_class_gets_a_centre_and_fits_repeat(rng):
    X, y = np.r_[rng.normal(size=(500, 2)), [[9, 9]]], [0] * 500 + [1]
    network = RBFNetwork(max_centers=20).fit(X, y)
    assert network.predict([[9, 9], [0, 0]]).tolist() == [1, 0]
    assert_array_equal(RBFNetwork(max_centers=20).fit(X, y).weights_, network.weights_)


def test_memory_does_not_grow_with_samples_times_centres(rng, monkeypatch):
    monkeypatch.setattr(_rbf_training, "_BLOCK_ITEMS", 2**15)
    X, y = spirals(rng, 30_000)
    tracemalloc.start()
    RBFNetwork(max_centers=100).fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 100 / 4


@pytest.mark.parametrize("labels", [["b", "a", "c"], [7, -1, 2**70], [1, "1", "ann"]])
def test_one_sample_a_class_with_any_labels(labels):
    X = np.array([[0, 0], [200, 0], [0, 255]], np.uint8)
    network = pickle.loads(pickle.dumps(RBFNetwork().fit(X, labels)))
    assert network.predict(X).tolist() == labels
    assert network.predict([[1e6, 0], [0, 1e6]]).tolist() == labels[1:]


def test_identical_rows_go_to_their_commonest_label():
    network = RBFNetwork().fit(np.ones((5, 2)), [0, 1, 1, 1, 0])
    assert network.predict([[1, 1]]).tolist() == [1]


def test_float32_and_empty_probes(rng):
    X, y = spirals(rng, 30)
    network = RBFNetwork().fit(X, y)
    assert network.decision_function(X.astype(np.float32)).dtype == np.float32
    assert network.decision_function(X[:0]).shape == (0, 3)
    assert network.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"width": 0}, ValueError),
        ({"width": "auto"}, TypeError),
        ({"ridge": np.nan}, ValueError),
        ({"max_centers": 0}, ValueError),
        ({"max_centers": 2.5}, TypeError),
    ],
)
def test_bad_options_are_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        RBFNetwork(**options).fit(np.eye(2), [0, 1])


def test_bad_data_is_named():
    with pytest.raises(NotFittedError):
        RBFNetwork().predict([[0]])
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        RBFNetwork().fit([[0], [np.nan]], [0, 1])
    with pytest.raises(ValueError, match="each of the 2 samples"):
        RBFNetwork().fit(np.eye(2), [0])
    with pytest.raises(ValueError, match="empty"):
        RBFNetwork().fit(np.empty((0, 2)), [])
    with pytest.raises(TooLargeError, match="max_centers"):
        RBFNetwork(max_centers=10**6).fit(np.zeros((10**6, 1)), np.zeros(10**6, int))
    network = RBFNetwork().fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="3 columns"):
        network.predict(np.eye(3))
    with pytest.raises(ValueError, match="infinity at row 0, column 1"):
        network.predict([[0, np.inf]])
    with pytest.raises(ValueError, match="row 1 of X is too far"):
        network.predict([[0, 0], [0, 1e300]])
