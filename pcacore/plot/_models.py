"""What the pictures need of each kind of model."""

from typing import Any

import numpy as np

from pcacore import PCA
from pcacore._types import Array
from pcacore.faces import Eigenfaces


def linear_part(model: Any) -> Any:
    """Return the fitted model that has the `components_`: itself, or an Eigenfaces' PCA."""
    if isinstance(model, Eigenfaces):
        return model.pca_
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"model must be a fitted model such as PCA, not {type(model).__name__}")
    try:
        model.components_  # noqa: B018
    except AttributeError as error:
        if isinstance(error, ValueError):
            raise  # the model's own NotFittedError
        raise TypeError(f"this {type(model).__name__} has no components to draw") from None
    return model


def is_ica(model: Any) -> bool:
    return hasattr(model, "mixing_")


def ranked_part(model: Any) -> Any:
    """Return `linear_part`, for a picture that takes the components in order of variance."""
    linear = linear_part(model)
    if is_ica(linear):
        raise TypeError("independent components have no order or shares of variance; pass a PCA")
    return linear


def component_name(linear: Any, index: int) -> str:
    """Name a component as papers do, counting from 1."""
    if is_ica(linear):
        return f"IC{index + 1}"
    if linear is None:
        return f"PC{index + 1}"
    return f"PC{index + 1} ({linear.explained_variance_ratio_[index]:.1%})"


def core_of(linear: Any) -> Any:
    """Return the core PCA inside a scikit-learn adapter, or any other model as it is."""
    core = getattr(linear, "_model", None)
    return core if isinstance(core, PCA) else linear


def face_features(model: Eigenfaces, images: Any) -> Array:
    """Return the stack that the model's PCA sees: the images, or their low bands."""
    recipe = model._fit.recipe
    return recipe.features(recipe.format.probes(images)[0])


def errors_of(model: Any, data: Any) -> Array:
    """Return the mean squared error of `data` with 0, 1, 2, ... components."""
    linear = ranked_part(model)
    if isinstance(model, Eigenfaces):
        data = face_features(model, data)
    elif (core := core_of(model)) is not model:
        # The adapter checks the column names.
        linear, data = core, model._matching(_flattened(data))
    if not hasattr(linear, "error_curve"):
        raise TypeError(f"{type(model).__name__} has no error curve; pass one of pcacore's PCAs")
    return np.asarray(linear.error_curve(_flattened(data) if isinstance(linear, PCA) else data))


def _flattened(data: Any) -> Any:
    """Make a row of each image in a stack."""
    if getattr(data, "ndim", 0) <= 2:
        return data
    return data.reshape(len(data), int(np.prod(data.shape[1:])))
