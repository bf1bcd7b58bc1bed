"""scikit-learn's own checks of an estimator's conventions."""

import inspect

import pytest
from sklearn import decomposition, neighbors
from sklearn.utils import estimator_checks

from pcacore import sklearn as adapters

ESTIMATORS = [getattr(adapters, name)() for name in adapters.__all__]

# The checks fit Gaussian noise, in which there are no sources to converge to.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@estimator_checks.parametrize_with_checks([*ESTIMATORS, adapters.FastICA(fun_args={"alpha": 2})])
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
# The set_output checks fit with names and transform without, and the other way round.
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_feature_name_check(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize("name", adapters.__all__)
def test_signatures_are_scikit_learns(name):
    def outline(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    ours = getattr(adapters, name)
    theirs = getattr(neighbors if name == "KNeighborsTransformer" else decomposition, name)
    assert outline(ours) == outline(theirs)
    for method in ("fit", "partial_fit", "transform", "inverse_transform", "kneighbors", "score"):
        if hasattr(theirs, method):
            assert outline(getattr(ours, method)) == outline(getattr(theirs, method))
