"""scikit-learn's conventions for models, without importing it."""

import inspect
from typing import Any, Generic, Self, TypeVar

from pcacore._errors import NotFittedError

_Result = TypeVar("_Result")


class Model:
    """A model whose parameters are the arguments of ``__init__``, stored under their own names."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: p.default for name, p in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the model's parameters.

        Parameters
        ----------
        deep : bool, default True
            Accepted for scikit-learn. No parameter is itself a model.

        Returns
        -------
        dict
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. They take effect at the next fit.

        Parameters
        ----------
        **params
            New values, by name.

        Returns
        -------
        self
        """
        known = self._defaults()
        for name in params:
            if name not in known:
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}"
                )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is loaded already.
        from sklearn.utils import ClassifierTags, Tags, TargetTags, TransformerTags

        classifies = hasattr(self, "predict")
        return Tags(
            estimator_type="classifier" if classifies else None,
            target_tags=TargetTags(required=classifies),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            classifier_tags=ClassifierTags() if classifies else None,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_" if hasattr(self, "predict") else "components_")

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")


class Fitting(Model, Generic[_Result]):
    """A model that keeps all it has learnt in one `_result`, so a failed fit changes nothing."""

    _result: _Result

    @property
    def _fit(self) -> _Result:
        try:
            return self._result
        except AttributeError:
            raise self._not_fitted() from None
