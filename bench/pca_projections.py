"""Contests for ``transform`` and ``inverse_transform``, all with the same fitted axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import pcacore
from data import Array
from harness import Call, Contest, Contestant
from pca_checks import check_array, own_tolerance, peer_tolerance
from pca_fits import SKLEARN_DEFAULT, prepare_sklearn
from pca_problems import Problem


def transform_contest(model: Any, rows: Array) -> Contest:
    """Project some rows."""
    mean, basis = model.mean_, np.ascontiguousarray(model.components_.T)
    projected_mean = mean @ basis

    def centre_scores() -> Array:
        scores: Array = rows.astype(basis.dtype, copy=False) @ basis
        scores -= projected_mean
        return scores

    by_hand: dict[str, Call] = {
        "NumPy": lambda: (rows - mean) @ basis,
        "NumPy centring last": centre_scores,
    }
    expected = (rows - mean.astype(np.float64)) @ basis
    return _contest(model, "transform", rows, expected, by_hand)


def inverse_transform_contest(model: Any, rows: Array) -> Contest:
    """Rebuild some rows from their scores."""
    scores, mean, axes = model.transform(rows), model.mean_, model.components_

    def rebuild() -> Array:
        rebuilt: Array = scores @ axes
        rebuilt += mean
        return rebuilt

    expected = scores.astype(np.float64) @ axes + mean
    return _contest(model, "inverse_transform", scores, expected, {"NumPy": rebuild})


def on_first_rows(
    contest: Callable[[Any, Array], Contest], problem: Problem, count: int
) -> Contest:
    """Fit the problem's matrix, and hold a contest on its first rows."""
    matrix = problem.matrix()
    return contest(pcacore.PCA(problem.k).fit(matrix), matrix[:count])


def _contest(
    model: Any, method: str, argument: Array, expected: Array, by_hand: dict[str, Call]
) -> Contest:
    def call_on(fitted: Any) -> Call:
        return partial(getattr(fitted, method), argument)

    check_ours = partial(check_array, expected, own_tolerance(argument))
    check_peer = partial(check_array, expected, peer_tolerance(argument))

    def numpy_peer(name: str) -> Contestant:
        return Contestant(name, lambda: by_hand[name], check_peer)

    ours = Contestant("pcacore", lambda: call_on(model), check_ours)
    sklearn = Contestant(SKLEARN_DEFAULT, lambda: call_on(as_sklearn(model)), check_peer)
    return Contest(ours, [*map(numpy_peer, by_hand), sklearn])


def as_sklearn(model: Any) -> Any:
    """Return a scikit-learn model with the same axes, so that one reference serves both."""
    # Any data of the right width and dtype will mark it as fitted.
    twin = prepare_sklearn(np.tile(model.components_, (2, 1)), len(model.components_))()
    twin.components_, twin.mean_ = model.components_.copy(), model.mean_.copy()
    twin.explained_variance_, twin.noise_variance_ = (
        model.explained_variance_,
        model.noise_variance_,
    )
    return twin
