"""``pcacore demo``: PCA, search and alignment, each beside the same job in NumPy."""

import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TypeVar

import numpy as np
import pywt.data
from numpy.lib.stride_tricks import sliding_window_view

import pcacore
from pcacore._types import Array
from pcacore.cli._report import Report

_PATCH_SIDE, _PATCH_STEP = 24, 8
_COMPONENTS = 50
_QUERY_STEP, _NEIGHBOURS = 16, 5
_SHAPES, _LANDMARKS = 10_000, 30
_TOLERANCE = 1e-8
_REPEATS = 3
# Idle BLAS threads spin for this long, on the cores that the next contestant needs.
_PAUSE_SECONDS = 0.1

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Trial:
    """One job: `difference` is the largest between the two answers, over the largest value."""

    job: str
    result: str
    numpy_method: str
    difference: float
    pcacore_seconds: float
    numpy_seconds: float

    def __str__(self) -> str:
        return (
            f"{self.job}\n"
            f"  result   {self.result}\n"
            f"  check    differs from NumPy by {self.difference:.1e} at most\n"
            f"  pcacore  {1e3 * self.pcacore_seconds:6.1f} ms\n"
            f"  NumPy    {1e3 * self.numpy_seconds:6.1f} ms, "
            f"{self.numpy_seconds / self.pcacore_seconds:.1f} times as long ({self.numpy_method})"
        )


def run(arguments: Namespace) -> Report:
    patches = _patches(offset=0)
    model, fitting = _try_pca(patches)
    queries = _patches(offset=_PATCH_STEP // 2)[::_QUERY_STEP]
    trials = {
        "pca": fitting,
        "search": _try_search(model.transform(patches), model.transform(queries)),
        "alignment": _try_alignment(),
    }
    for name, trial in trials.items():
        if not trial.difference <= _TOLERANCE:
            raise ValueError(f"{name} differs from NumPy's answer by {trial.difference:.1e}")
    info = pcacore.info()
    footer = f"Times are the best of {_REPEATS}, with {info.isa} kernels; threads: {info.threads}"
    data = {name: asdict(trial) for name, trial in trials.items()} | {"info": asdict(info)}
    return Report(data, "\n\n".join([*map(str, trials.values()), footer]))


def _patches(offset: int) -> Array:
    """Cut overlapping squares from three photographs, one to a row."""
    photographs = np.stack([pywt.data.camera(), pywt.data.ascent(), pywt.data.aero()])
    windows = sliding_window_view(photographs, (_PATCH_SIDE, _PATCH_SIDE), axis=(1, 2))
    chosen: Array = windows[:, offset::_PATCH_STEP, offset::_PATCH_STEP]
    return chosen.reshape(-1, _PATCH_SIDE**2).astype(np.uint8)


def _try_pca(patches: Array) -> tuple[pcacore.PCA, _Trial]:
    def with_numpy() -> tuple[Array, Array]:
        centred = patches - patches.mean(axis=0)
        values, vectors = np.linalg.eigh(centred.T @ centred / (len(patches) - 1))
        return values[::-1][:_COMPONENTS], vectors.T[::-1][:_COMPONENTS]

    model, seconds = _timed(lambda: pcacore.PCA(_COMPONENTS).fit(patches))
    (variances, axes), numpy_seconds = _timed(with_numpy)
    # NumPy leaves the sign of each axis open.
    axes = axes * np.sign((model.components_ * axes).sum(axis=1, keepdims=True))
    return model, _Trial(
        f"PCA: {_COMPONENTS} components of {len(patches):,} patches, {_PATCH_SIDE} x {_PATCH_SIDE} "
        "pixels each, from three photographs",
        f"{model.explained_variance_ratio_.sum():.2%} of the variance kept",
        "eigh of the covariance",
        _difference((model.explained_variance_, variances), (model.components_, axes)),
        seconds,
        numpy_seconds,
    )


def _try_search(gallery: Array, queries: Array) -> _Trial:
    def with_numpy() -> tuple[Array, Array]:
        ranks = np.square(gallery).sum(axis=1) - 2 * queries @ gallery.T
        nearest = np.argpartition(ranks, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        distances = np.linalg.norm(gallery[nearest] - queries[:, None], axis=2)
        return np.sort(distances), np.take_along_axis(nearest, distances.argsort(), axis=1)

    ours, seconds = _timed(lambda: pcacore.ExactIndex(gallery).search(queries, _NEIGHBOURS))
    theirs, numpy_seconds = _timed(with_numpy)
    return _Trial(
        f"Search: the {_NEIGHBOURS} nearest of those patches, by their scores, to each of "
        f"{len(queries):,} new ones",
        f"{(ours[1] == theirs[1]).sum():,} of {ours[1].size:,} neighbours are the same as NumPy's",
        "a matrix product and argpartition",
        _difference(*zip(ours, theirs, strict=True)),
        seconds,
        numpy_seconds,
    )


def _try_alignment() -> _Trial:
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(_LANDMARKS, 3))
    reference -= reference.mean(axis=0)
    turns = np.linalg.qr(rng.normal(size=(_SHAPES, 3, 3)))[0]
    turns *= np.linalg.det(turns)[:, None, None] * rng.uniform(0.5, 2, (_SHAPES, 1, 1))
    noisy = reference + rng.normal(0, 0.05, (_SHAPES, _LANDMARKS, 3))
    shapes = noisy @ turns + rng.normal(size=(_SHAPES, 1, 3))

    def with_numpy() -> Array:
        centred = shapes - shapes.mean(axis=1, keepdims=True)
        left, values, right = np.linalg.svd(centred.swapaxes(1, 2) @ reference)
        # None of these shapes is mirrored, so the best orthogonal map is a rotation.
        scales = values.sum(axis=1) / np.einsum("ijk,ijk->i", centred, centred)
        aligned: Array = centred @ (scales[:, None, None] * left @ right)
        return aligned

    fits, seconds = _timed(lambda: pcacore.procrustes(shapes, reference))
    aligned, numpy_seconds = _timed(with_numpy)
    before = np.linalg.norm(shapes - reference, axis=(1, 2)).mean()
    return _Trial(
        f"Alignment: {_SHAPES:,} noisy copies of {_LANDMARKS} random points in 3-D, "
        "moved, turned and scaled",
        f"the mean distance to the original falls from {before:.2f} to {fits.distance.mean():.2f}",
        "batched SVD",
        _difference((fits.aligned, aligned)),
        seconds,
        numpy_seconds,
    )


def _difference(*pairs: tuple[Array, Array]) -> float:
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs]))


def _timed(job: Callable[[], _Result]) -> tuple[_Result, float]:
    """Return the result and the least time of a few calls: the first pays for lazy imports."""
    time.sleep(_PAUSE_SECONDS)
    times = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times)
