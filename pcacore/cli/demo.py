"""Fit patches of three photographs, and compare the answer and the time with NumPy's SVD."""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import pcacore

_PATCH_SIDE = 24
_PATCH_STEP = 8
_N_COMPONENTS = 50

_Result = TypeVar("_Result")


def run(arguments: argparse.Namespace) -> int:
    """Print the comparison and return the exit status."""
    patches = _photograph_patches()
    model, pcacore_seconds = _timed(_fit_pcacore, patches)
    (values, axes), numpy_seconds = _timed(_fit_numpy, patches)

    kept = model.explained_variance_ratio_.sum()
    error = np.sqrt(model.reconstruction_error(patches).mean())
    value_difference = np.abs(model.singular_values_ / values - 1).max()
    # The SVD leaves the sign of each axis open.
    signs = np.sign((model.components_ * axes).sum(axis=1, keepdims=True))
    axis_difference = np.linalg.norm(model.components_ - signs * axes, axis=1).max()
    info = pcacore.info()

    print(f"""\
{_N_COMPONENTS} components of {len(patches):,} patches, {_PATCH_SIDE} x {_PATCH_SIDE} pixels each, \
from three photographs that PyWavelets ships
  variance kept              {kept:.2%}
  reconstruction error       {error:.2f} grey levels of 255 (root mean square)
Agreement with NumPy's SVD
  singular values differ by  {value_difference:.1e} at most (relative)
  axes differ by             {axis_difference:.1e} at most
Time to fit
  pcacore.PCA                {1e3 * pcacore_seconds:.1f} ms \
({model.solver_} solver, {info.isa} kernels, threads: {info.threads})
  numpy.linalg.svd           {1e3 * numpy_seconds:.1f} ms \
({numpy_seconds / pcacore_seconds:.1f} times as long)""")
    return 0


def _photograph_patches() -> NDArray[np.uint8]:
    """Cut overlapping squares from the photographs, one to a row."""
    import pywt.data  # Here, so that the other commands start without it.

    photographs = np.stack([pywt.data.camera(), pywt.data.ascent(), pywt.data.aero()])
    windows = sliding_window_view(photographs, (_PATCH_SIDE, _PATCH_SIDE), axis=(1, 2))
    return windows[:, ::_PATCH_STEP, ::_PATCH_STEP].reshape(-1, _PATCH_SIDE**2).astype(np.uint8)


def _fit_pcacore(patches: NDArray[np.uint8]) -> pcacore.PCA:
    return pcacore.PCA(_N_COMPONENTS).fit(patches)


def _fit_numpy(patches: NDArray[np.uint8]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    _, values, axes = np.linalg.svd(patches - patches.mean(axis=0), full_matrices=False)
    return values[:_N_COMPONENTS], axes[:_N_COMPONENTS]


def _timed(
    fit: Callable[[NDArray[np.uint8]], _Result], patches: NDArray[np.uint8]
) -> tuple[_Result, float]:
    """Return the result and the seconds of a second call: the first pays for lazy imports."""
    fit(patches)
    start = time.perf_counter()
    result = fit(patches)
    return result, time.perf_counter() - start
