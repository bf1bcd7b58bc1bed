"""The core's own models work in scikit-learn's tools, without importing it themselves."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from pcacore import PCA, FastICA, ShapeModel
from pcacore.faces import Eigenfaces, GaborFaces, RBFNetwork
from pcacore.image import ColorKLT

# In order, so that three folds that are not stratified would each miss a whole class.
LABELS = np.repeat(["a", "b", "c"], 6)
# A model, the shape of a sample, and two values of one parameter.
CASES = [
    (PCA(2), (5,), {"n_components": [2, 3]}),
    (FastICA(2), (5,), {"fun": ["logcosh", "cube"]}),
    (ShapeModel(2), (6, 2), {"n_components": [2, 3]}),
    (ColorKLT(2), (5,), {"n_components": [2, 3]}),
    (Eigenfaces(2), (12, 12), {"match": ["sample", "mean"]}),
    (GaborFaces(2, blocks=1, orientations=2), (18, 18), {"mirror": [False, True]}),
    (RBFNetwork(), (5,), {"ridge": [0.01, 0.1]}),
]
each_model = pytest.mark.parametrize(
    ("model", "shape", "grid"), CASES, ids=[type(case[0]).__name__ for case in CASES]
)


def three_classes(rng, shape):
    centres = rng.random(shape) + 0.3 * rng.random((3, *shape))
    return centres.repeat(6, axis=0) + 0.002 * rng.random((18, *shape))


@each_model
def test_a_clone_has_the_parameters_but_not_the_fit(rng, model, shape, grid):
    fitted = clone(model).fit(three_classes(rng, shape), LABELS)
    check_is_fitted(fitted)
    twin = clone(fitted)
    assert twin.get_params() == model.get_params()
    assert is_classifier(twin) == isinstance(model, (Eigenfaces, GaborFaces, RBFNetwork))
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)


@each_model
def test_grid_search_is_stratified(rng, model, shape, grid):
    if not is_classifier(model):
        grid = {f"{type(model).__name__.lower()}__{name}": grid[name] for name in grid}
        model = make_pipeline(model, RBFNetwork())
    X = three_classes(rng, shape)
    search = GridSearchCV(model, grid, cv=3, scoring="accuracy", error_score="raise").fit(X, LABELS)
    assert search.best_score_ == 1
    assert_array_equal(search.predict(X), LABELS)


@each_model
def test_a_model_can_end_a_pipeline(rng, model, shape, grid):
    X, method = three_classes(rng, shape), "predict" if is_classifier(model) else "transform"
    pipeline = make_pipeline(FunctionTransformer(), clone(model)).fit(X, LABELS)
    assert_array_equal(
        getattr(pipeline, method)(X), getattr(clone(model).fit(X, LABELS), method)(X)
    )
    assert type(model).__name__ in pipeline._repr_html_()


def test_pca_is_cross_validated_by_its_likelihood(rng):
    X = rng.standard_normal((300, 2)) @ rng.standard_normal((2, 8)) + rng.normal(0, 0.1, (300, 8))
    assert cross_val_score(PCA(2), X).mean() > cross_val_score(PCA(1), X).mean() + 1


def test_the_core_does_not_import_scikit_learn(run_python):
    script = """
        import sys
        import pcacore, pcacore.faces, pcacore.image
        pcacore.PCA(1).fit([[0, 1], [2, 5]]).__sklearn_is_fitted__()
        print("sklearn" in sys.modules)
    """
    assert run_python(script).stdout.strip() == "False"


def test_a_missing_extra_is_named(run_python):
    script = "import sys; sys.modules['sklearn'] = None; import pcacore.sklearn"
    assert 'pip install "pcacore[sklearn]"' in run_python(script, succeeds=False).stderr
