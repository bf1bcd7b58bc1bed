"""PCA follows scikit-learn's conventions."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pcacore import PCA
from reference import assert_same_bits
from strategies import make_matrix

DEFAULTS = {
    "n_components": None,
    "solver": "auto",
    "center": True,
    "standardize": False,
    "whiten": False,
}


@pytest.fixture
def X():
    return make_matrix((40, 9), offset=0.5)


def test_fit_returns_the_model_and_ignores_labels(X):
    model = PCA(3)
    assert model.fit(X, np.arange(len(X))) is model
    assert_same_bits(model, PCA(3).fit(X))


def test_fitted_attributes_appear_only_with_fit(X):
    assert not hasattr(PCA(), "components_")
    assert hasattr(PCA().fit(X), "components_")


def test_fit_leaves_the_parameters_alone(X):
    assert PCA().get_params() == PCA().fit(X).get_params(deep=False) == DEFAULTS
    assert PCA(0.9).fit(X).get_params() == DEFAULTS | {"n_components": 0.9}


def test_set_params_takes_effect_at_the_next_fit(X):
    model = PCA(2, standardize=True).fit(X[:20, :5])
    assert model.set_params(n_components=4, standardize=False) is model
    assert_same_bits(model.fit(X), PCA(4).fit(X))
    assert model.scale_ is None


def test_set_params_refuses_an_unknown_name():
    with pytest.raises(ValueError, match="svd_solver"):
        PCA().set_params(svd_solver="full")


@pytest.mark.parametrize(("value", "plain"), [(np.int64(3), 3), (np.float32(0.75), 0.75)])
def test_numpy_scalars_count_as_numbers(X, value, plain):
    assert_same_bits(PCA(value).fit(X), PCA(plain).fit(X))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_gives_the_same_bits(X, duplicate):
    model = PCA(3, standardize=True, whiten=True)
    assert duplicate(model).get_params() == model.get_params()
    twin = duplicate(model.fit(X))
    assert_same_bits(twin, model)
    assert_array_equal(twin.transform(X), model.transform(X))


def test_a_pickle_holds_no_training_data(solver):
    X = make_matrix((300, 40))
    assert len(pickle.dumps(PCA(1, solver=solver).fit(X))) < X.nbytes / 10


def test_repr_shows_what_differs_from_the_defaults():
    assert repr(PCA()) == "PCA()"
    assert repr(PCA(3, solver="gram")) == "PCA(n_components=3, solver='gram')"
