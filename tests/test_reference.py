"""The references and test matrices are right, since every other test leans on them."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pcacore import PCA
from reference import assert_follows_sign_rule, assert_meets_promise, deviations
from strategies import DTYPES, LAYOUTS, make_matrix


@pytest.mark.parametrize("offset", [0.0, 1.0, -1.0])
def test_centring_matches_rational_arithmetic(offset):
    for dtype in DTYPES:
        X = make_matrix((7, 3), dtype=dtype, offset=offset)
        rational = np.array([[Fraction(*x.as_integer_ratio()) for x in row] for row in X.tolist()])
        expected = (rational - rational.sum(axis=0) / len(X)).astype(np.float64)
        assert expected.any(), f"the offset left nothing of the data in {dtype}"
        assert_allclose(deviations(X), expected, rtol=0, atol=1e-15 * np.abs(expected).max())


@pytest.mark.parametrize("layout", list(LAYOUTS))
def test_layouts_keep_the_values_and_the_dtype(layout):
    for dtype in DTYPES:
        X = make_matrix((7, 3), dtype=dtype, layout=layout)
        assert X.dtype == dtype
        assert_array_equal(X, make_matrix((7, 3), dtype=dtype))


@pytest.mark.parametrize(
    ("attribute", "spoil"),
    [
        ("singular_values_", lambda values: values * (1 + 2e-8)),
        ("singular_values_", lambda values: values * np.nan),
        ("components_", lambda axes: axes * (1 + 2e-9)),
        ("components_", lambda axes: np.array([[1, 1e-8], [-1e-8, 1]]) @ axes),
    ],
    ids=["value", "nan", "length", "direction"],
)
def test_a_model_just_outside_the_table_fails(attribute, spoil, monkeypatch):
    X = make_matrix((20, 5))
    model = PCA(2, solver="svd").fit(X)
    assert_meets_promise(model, X)
    monkeypatch.setattr(PCA, attribute, spoil(getattr(model, attribute)))
    with pytest.raises(AssertionError):
        assert_meets_promise(model, X)


@pytest.mark.parametrize("axis", [[0.6, -0.8], [-0.5, 0.5]])
def test_a_wrong_sign_fails(axis):
    with pytest.raises(AssertionError, match="wrong sign"):
        assert_follows_sign_rule(np.array([axis]))
