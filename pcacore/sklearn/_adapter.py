"""What every estimator shares: scikit-learn's input rules, around one model of the core."""

from numbers import Integral
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data


def fitted_attribute(path: str) -> Any:
    """Expose part of the fitted state. It has no setter, since `transform` would not follow."""
    read = attrgetter(path)

    def get(self: "Adapter") -> Any:
        self._check_fitted()
        return read(self)

    return property(get)


def check_choice(value: object, name: str, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, not {value!r}")


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def check_count(value: Any, name: str) -> int:
    if not is_count(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return int(value)


class Adapter(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator whose work is done by the core model in `_model`."""

    _takes_sparse: ClassVar[bool] = False
    _takes_dask: ClassVar[bool] = False
    _model: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_fitted(self) -> None:
        if "_model" not in vars(self):  # check_is_fitted alone takes longer than a small transform
            check_is_fitted(self, "_model")

    def _as_array(self, X: Any, least_rows: int = 1) -> Any:
        """Return `X` itself if the core can read it, and otherwise convert or refuse it.

        The core finds NaN and masked entries in its own pass, and names their place.
        """
        if isinstance(X, (list, tuple)) and X and np.ma.isMaskedArray(X[0]):
            X = np.ma.array(X)  # check_array would drop the rows' masks
        readable = (
            isinstance(X, np.ndarray)
            or (self._takes_sparse and issparse(X))
            or (self._takes_dask and hasattr(X, "__dask_graph__") and hasattr(X, "chunks"))
        )
        if readable and X.ndim == 2 and X.dtype.kind in "buif":
            rows, columns = X.shape
            if not (rows < least_rows or columns < 1):  # Dask's unknown sizes are NaN
                return X
        return check_array(
            X,
            accept_sparse=self._takes_sparse and ("csr", "csc"),
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
            estimator=self,
            input_name="X",
        )

    def _adopt(self, model: Any, X: Any) -> None:
        """Keep a model and the columns it was fitted to. Done last, so a failed fit leaves none."""
        validate_data(self, X, skip_check_array=True)
        self._model = model

    def _matching(self, X: Any) -> Any:
        """Return `X` as an array, if it has the columns that were fitted."""
        self._check_fitted()
        array = self._as_array(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return array
