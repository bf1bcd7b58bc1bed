"""Batches of Procrustes fits, by the kernel in 2-D and 3-D and by LAPACK otherwise."""

from typing import Any, NamedTuple

import numpy as np

from pcacore import _kernels, _pool
from pcacore._machine import require_memory
from pcacore._shapes.checks import explain_misfit
from pcacore._types import Array, Doubles

_BLOCK_ITEMS, _MOST_KEPT_ITEMS = 2**19, 2**21
# Pieces start at a multiple of every vector width, so a shape's lane-mates never change.
_LANES = 8


class Rules(NamedTuple):
    """With `scale`, a `size_ratio` other than 0 sets sizes to that multiple of the reference's.

    `kept` is the kernel's store for shapes that it will fit again; see `keeping`.
    """

    weights: Doubles | None
    scale: bool
    reflect: bool
    size_ratio: float = 0.0
    kept: Doubles | None = None
    kept_is_ready: bool = False

    def keeping(self, shapes: Array) -> "Rules":
        """Have the next fit keep these whole shapes centred, if they would stay in cache."""
        n, p, m = shapes.shape
        if m not in (2, 3) or shapes.size > _MOST_KEPT_ITEMS:
            return self
        return self._replace(kept=np.empty((n + -n % _LANES, p * m + 4)))


class Fits(NamedTuple):
    """`figures` has rows of scale, distance, centroid size, and what a mirror would take off d²."""

    aligned: Array
    rotations: Doubles
    translations: Doubles
    figures: Doubles


def fit_all(shapes: Array, references: Array, rules: Rules, dtype: np.dtype[Any]) -> Fits:
    """Fit (n, p, m) shapes to n references, or to one of shape (1, p, m)."""
    n, p, m = shapes.shape
    require_memory(n * m * (p * dtype.itemsize + 8 * m), f"aligning {n} shapes")
    aligned = np.empty((n, p * m), dtype)
    outputs = np.empty((n, m * m)), np.empty((n, m)), np.empty((4, n))

    def work(start: int, stop: int) -> None:
        _fit_range(shapes, references, rules, start, stop, aligned, *outputs)

    if m in (2, 3):
        # Only a layout that cannot be flattened in place is copied, a block at a time.
        longest = None if shapes.flags.c_contiguous else max(_LANES, _BLOCK_ITEMS // (p * m))
        _pool.map_ranges(work, n, _shape_cost(p, m), _LANES, longest)
    else:
        for start, stop in _blocks(0, n, p * m):
            work(start, stop)
    return Fits(aligned.reshape(n, p, m), outputs[0].reshape(n, m, m), *outputs[1:])


def sum_fitted(shapes: Array, reference: Doubles, rules: Rules) -> Doubles:
    """Return the sum of the shapes once fitted to a (p, m) reference; missing points count 0."""
    n, p, m = shapes.shape

    def add(start: int, stop: int, total: Doubles) -> None:
        for first, last in _blocks(start, stop, p * m):
            _fit_range(shapes, reference[None], rules, first, last, total)

    return _pool.sum_ranges(add, n, _shape_cost(p, m), (1, p * m), _LANES).reshape(p, m)


def _shape_cost(p: int, m: int) -> float:
    return 24 * p * m + (2500 if m > 2 else 300)


def _blocks(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    return _pool.split(start, stop, 1 + (stop - start) * size // _BLOCK_ITEMS, _LANES)


def _fit_range(
    shapes: Array,
    references: Array,
    rules: Rules,
    start: int,
    stop: int,
    aligned: Array,
    rotations: Doubles | None = None,
    translations: Doubles | None = None,
    figures: Doubles | None = None,
) -> None:
    _, p, m = shapes.shape
    block = shapes[start:stop]
    targets = references[start:stop] if len(references) > 1 else references
    if m in (2, 3):
        refused = _kernels.shapes.superimpose(
            block.reshape(-1, p * m),
            targets.reshape(-1, p * m),
            m,
            *rules,
            aligned,
            rotations,
            translations,
            figures,
            start,
        )
    else:
        refused, fits = _fit_by_lapack(block, targets, rules)
        if fits and rotations is not None and translations is not None and figures is not None:
            aligned[start:stop] = fits.aligned.reshape(-1, p * m)
            rotations[start:stop] = fits.rotations.reshape(-1, m * m)
            translations[start:stop], figures[:, start:stop] = fits.translations, fits.figures
        elif fits:
            aligned += np.nansum(fits.aligned, axis=0).ravel()
    if refused >= 0:
        target = targets[refused if len(targets) > 1 else 0]
        explain_misfit(block[refused], target, rules.weights, start + refused)


@np.errstate(all="ignore")
def _fit_by_lapack(shapes: Array, references: Array, rules: Rules) -> tuple[int, Fits | None]:
    """The kernel's steps for any number of dimensions. Return a refused row and None, or -1."""
    absent = np.isnan(shapes).any(axis=2)
    used = ~(absent | np.isnan(references).any(axis=2))
    weights = (used if rules.weights is None else used * rules.weights).astype(float)[:, None]
    mass = weights.sum(axis=2, keepdims=True)

    def centred(given: Array) -> tuple[Doubles, Doubles, Doubles]:
        points = np.where(np.isnan(given), 0.0, given).astype(float, copy=False)
        # Measuring from a point in use leaves exact zeros where they all coincide.
        rows = np.arange(len(shapes)) if len(given) > 1 else np.zeros(len(shapes), int)
        origin = points[rows, weights[:, 0].argmax(axis=1)][:, None]
        points = points - origin
        shift = weights @ points / mass
        points -= shift
        return points, origin + shift, np.sqrt((weights @ np.square(points)).sum(axis=(1, 2)))

    points, centres, sizes = centred(shapes)
    targets, target_centres, target_sizes = centred(references)
    usable = (np.minimum(sizes, target_sizes) > 1e-150) & (np.maximum(sizes, target_sizes) < 1e150)
    if not usable.all():
        return int(usable.argmin()), None
    product = sizes * target_sizes
    cross = (points.transpose(0, 2, 1) * weights) @ targets / product[:, None, None]
    left, singular, right = np.linalg.svd(cross)
    flip = np.linalg.det(left @ right) < 0
    if rules.reflect:
        flip &= singular[:, -1] < 5e-15  # a mirror image has to win by more than rounding error
    left[flip, :, -1] *= -1
    singular[flip, -1] *= -1
    rotations, scales = left @ right, np.ones(len(shapes))
    if rules.scale:
        scales = target_sizes / sizes * (rules.size_ratio or np.maximum(singular.sum(axis=1), 0))
    scaled = rotations * scales[:, None, None]
    moved = points @ scaled
    distances = np.sqrt((weights @ np.square(moved - targets)).sum(axis=(1, 2)))
    moved += target_centres
    moved[absent] = np.nan
    gains = 4 * scales * product * np.maximum(-singular[:, -1], 0)
    translations = (target_centres - centres @ scaled)[:, 0]
    return -1, Fits(moved, rotations, translations, np.array([scales, distances, sizes, gains]))
