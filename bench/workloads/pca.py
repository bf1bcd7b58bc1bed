"""Fits, and what a fitted PCA does with rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import pcacore
from data import Array
from harness import Call, Contest, Contestant, Verdict
from pca_checks import FitReference, check_array, peer_tolerance
from pca_fits import fit_peers, prepare_pcacore
from pca_kinds import sparse_contest, sparse_matrix
from pca_projections import as_sklearn, inverse_transform_contest, transform_contest
from pcacore import _kernels
from pcacore._pca import solution
from pcacore._solvers import decompose, direct, levels

from .draw import Draw

REFINES = "refines"
Drawn = tuple[str, Callable[[], Contest]]


def judged_fit(fit: Call, check: Callable[[Any], Verdict], calls: int = 1) -> Contestant:
    """Enter a fit of pcacore's, noting whether it takes another pass for small components."""

    def noting(answer: Any) -> Verdict:
        fit_small, passes = _kernels.products.fit_small, []

        def in_one_call(*arguments: Any) -> Any:
            found = fit_small(*arguments)
            passes.append(found[-1] if found else 0)
            return found

        with (
            _spy(direct, "rayleigh_ritz") as refining,
            _spy(levels, "rayleigh_ritz") as deflating,
            _spy(solution, "squared_residuals") as measuring,
            _spy(decompose, "_solve") as solving,
            _spy(decompose, "orthonormalize") as mending,
            mock.patch.object(_kernels.products, "fit_small", in_one_call),
        ):
            fit()
        mended = any(len(rows) - start > 1 for (rows, start), _ in mending.call_args_list)
        again = refining.called or deflating.called or measuring.called or solving.call_count > 1
        refines = again or mended or any(passes)
        verdict = check(answer)
        notes = [verdict.note] + [REFINES] * refines + [f"{calls} calls"] * (calls > 1)
        return replace(verdict, note=" ".join(notes).strip())

    return Contestant("pcacore", lambda: fit, noting)


def _spy(module: Any, name: str) -> Any:
    return mock.patch.object(module, name, wraps=getattr(module, name))


def fit(draw: Draw) -> Drawn:
    """A plain fit, against every peer."""
    recipe = draw.matrix()
    k = draw.count(recipe)

    def contest() -> Contest:
        matrix = recipe.make()
        reference = FitReference(matrix, k)
        ours = judged_fit(prepare_pcacore(matrix, k), reference.check_model)
        return Contest(ours, fit_peers(matrix, k, reference))

    return f"fit {recipe}, k={k}", contest


def fit_with_options(draw: Draw) -> Drawn:
    """A standardised, uncentred or weighted fit, or one to a share of variance, against NumPy."""
    recipe = draw.matrix()
    k, option = draw.count(recipe), draw.one_of(["standardize", "uncentred", "weights", "share"])
    weights = draw.rng.integers(1, 3, recipe.n)

    def contest() -> Contest:
        matrix = recipe.make()

        def framed(rows: Array) -> Array:
            if option == "uncentred":
                return rows if rows.dtype.kind == "f" else rows.astype(float)
            if option == "weights":
                shares = weights.astype(rows.dtype if rows.dtype.kind == "f" else float)
                centred = rows - shares @ rows / shares.sum()
                centred *= np.sqrt(shares)[:, None]
                return centred
            centred = rows - rows.mean(axis=0)
            if option == "standardize":
                spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (len(rows) - 1))
                centred /= np.where(spread > 0, spread, 1)
            return centred

        def by_hand(rows: Array) -> Array:
            C = framed(rows)
            squares, vectors = np.linalg.eigh(C @ C.T if len(C) < C.shape[1] else C.T @ C)
            if len(C) < C.shape[1]:
                vectors.T[-count:] @ C
            return squares[::-1][:count]

        options = {"standardize": option == "standardize", "center": option != "uncentred"}
        model = pcacore.PCA(0.9 if option == "share" else k, **options)
        ours = partial(model.fit, matrix, sample_weight=weights if option == "weights" else None)
        count = ours().n_components_
        check = partial(FitReference.compare, by_hand(matrix.astype(float)), matrix)
        return Contest(
            judged_fit(ours, lambda fitted: check(fitted.singular_values_**2)),
            [Contestant("NumPy", lambda: partial(by_hand, matrix), check)],
        )

    return f"fit, {option}, {recipe}, k={k}", contest


def method(draw: Draw) -> Drawn:
    """One of a fitted model's methods, on one row or many."""
    recipe = draw.matrix()
    name = draw.one_of(
        ["transform"] * 3
        + ["inverse_transform"] * 2
        + ["reconstruction_error", "error_curve", "mahalanobis", "score_samples"]
    )
    k, count = draw.count(recipe), draw.one_of([recipe.n, draw.size(1, recipe.n)])
    if "transform" not in name:  # these need variance along the axes, and some left over
        recipe, k = replace(recipe, spectrum="natural"), min(k, min(recipe.n - 1, recipe.d) // 2)

    def contest() -> Contest:
        matrix = recipe.make()
        model, rows = pcacore.PCA(k).fit(matrix), matrix[:count]
        if name == "transform":
            return transform_contest(model, rows)
        if name == "inverse_transform":
            return inverse_transform_contest(model, rows)
        return _error_contest(model, name, rows)

    return f"{name} {count} rows of {recipe}, k={k}", contest


def _error_contest(model: Any, name: str, rows: Array) -> Contest:
    variances, noise = model.explained_variance_, model.noise_variance_
    k, d = model.components_.shape
    constant = np.log(variances).sum() + (d - k) * np.log(noise) + d * np.log(2 * np.pi)

    def by_hand(X: Array, mean: Array, axes: Array) -> Array:
        centred = X - mean
        scores = centred @ axes.T
        if name == "mahalanobis":
            return np.sqrt(np.square(scores) @ (1 / variances))
        # Subtracting squares is quicker than forming residuals, and counts where it is accurate.
        lengths = np.einsum("ij,ij->i", centred, centred)
        scores *= scores
        if name == "error_curve":
            return (lengths.sum() - np.append(0, scores.sum(axis=0).cumsum())) / X.size
        left = lengths - scores.sum(axis=1)
        if name == "reconstruction_error":
            return left / d
        return -(constant + scores @ (1 / variances) + left / noise) / 2

    expected = by_hand(rows.astype(float), model.mean_, model.components_.astype(float))
    check = partial(check_array, expected, peer_tolerance(rows))
    peers = [
        Contestant("NumPy", lambda: partial(by_hand, rows, model.mean_, model.components_), check)
    ]
    if name == "score_samples" and d <= 1000:
        peers.append(
            Contestant(
                "scikit-learn", lambda: partial(as_sklearn(model).score_samples, rows), check
            )
        )
    return Contest(Contestant("pcacore", lambda: partial(getattr(model, name), rows), check), peers)


def sparse_fit(draw: Draw) -> Drawn:
    """A sparse fit."""
    recipe = draw.matrix(least_rows=100)
    n, d = recipe.n, max(recipe.d, 20)
    n = min(n, 2 * 10**7 // d)
    k, fill = draw.size(1, min(100, min(n, d) // 2)), max(draw.size(1, 200) / 1000, 3 / d)
    dtype, layout = draw.one_of(["float32", "float64"]), draw.one_of(["csr", "csr", "csc"])
    make = partial(sparse_matrix, n, d, dtype, fill, draw.one_of([False, True]))
    name = f"sparse fit {n}x{d} {dtype} {layout} {fill:.1%}, k={k}"
    return name, partial(sparse_contest, make, k, layout)


def stream(draw: Draw) -> Drawn:
    """Batches through ``partial_fit``, against summing shifted products in NumPy."""
    recipe = draw.matrix(least_rows=100)
    recipe = replace(recipe, d=min(recipe.d, 700))
    k, size = draw.count(recipe), draw.size(max(1, recipe.n // 3000), recipe.n)

    def contest() -> Contest:
        matrix = recipe.make()
        batches = [matrix[start : start + size] for start in range(0, recipe.n, size)]
        reference = FitReference(matrix, k)

        def ours() -> Array:
            model = pcacore.PCA(k)
            for batch in batches:
                model.partial_fit(batch)
            return model.explained_variance_

        def by_hand() -> Array:
            origin = batches[0].mean(axis=0)
            sums, products = np.zeros(recipe.d), np.zeros((recipe.d, recipe.d))
            for batch in batches:
                shifted = batch - origin
                sums += shifted.sum(axis=0)
                products += shifted.T @ shifted
            squares = np.linalg.eigh(products - np.outer(sums, sums / recipe.n))[0]
            return squares[::-1][:k] / (recipe.n - 1)

        return Contest(
            judged_fit(ours, reference.check_variances, len(batches)),
            [Contestant("NumPy", lambda: by_hand, reference.check_variances)],
        )

    return f"partial_fit {recipe}, k={k}, batches of {size}", contest
