"""Batches of Procrustes fits, by the kernel in 2-D and 3-D and by LAPACK otherwise."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcacore import _kernels, _pool
from pcacore._checks import FLOAT32, FLOAT64
from pcacore._machine import require_memory
from pcacore._shapes.checks import explain_misfit, refuse_missing
from pcacore._types import Array, Doubles

# Of shapes that are converted at a time, and that go to LAPACK with several temporaries each.
_BLOCK_ITEMS, _LAPACK_ITEMS = 2**19, 2**16
# Pieces start at a multiple of every vector width, so a shape's lane-mates never change.
_LANES = 8

_Result = TypeVar("_Result")


class Rules(NamedTuple):
    """With `scale`, a `size_ratio` other than 0 sets sizes to that multiple of the reference's."""

    weights: Doubles
    scale: bool = True
    reflect: bool = False
    size_ratio: float = 0.0

    def sized_to(self, mean: Doubles) -> "Rules":
        """Return the rules that give a whole shape unit size when fitted to a centred `mean`."""
        return self.sized(sum((self.weights @ np.square(mean)).tolist()))

    def sized(self, squares: float) -> "Rules":
        """Do as `sized_to` does, given the mean's weighted sum of squares."""
        return Rules(self.weights, self.scale, self.reflect, (squares or 1) ** -0.5)


class Fits(NamedTuple):
    """`figures` has rows of scale, distance, centroid size, and what a mirror would take off d²."""

    aligned: Array
    rotations: Array
    translations: Array  # of shape (n, 1, m)
    figures: Doubles


def fit_all(shapes: Array, references: Array, rules: Rules, dtype: np.dtype[Any]) -> Fits:
    """Fit (n, p, m) shapes to n references, or to one of shape (1, p, m)."""
    n, p, m = shapes.shape
    require_memory(n * m * (p * dtype.itemsize + 8 * m), f"aligning {n} shapes")
    aligned, rotations = np.empty((n, p, m), dtype), np.empty((n, m, m), dtype)
    out = Fits(aligned, rotations, np.empty((n, 1, m), dtype), np.empty((4, n)))

    def fit(start: int, stop: int) -> None:
        block = shapes[start:stop]
        targets = references[start:stop] if len(references) > 1 else references
        if m in (2, 3):
            given, wanted = _as_floats(block), _as_floats(targets)
            refused = _kernels.shapes.superimpose(given, wanted, *rules, *out, start)
        else:
            refused = _fit_by_lapack(block, targets, rules, out, slice(start, stop))
        if refused >= 0:
            target = targets[refused if len(targets) > 1 else 0]
            explain_misfit(block[refused], target, rules.weights, start + refused)

    if m not in (2, 3):
        for piece in _pool.split(0, n, 1 + shapes.size // _LAPACK_ITEMS):
            fit(*piece)
    elif n:
        _in_blocks(fit, shapes)
    return out


def averaging(shapes: Array, rules: Rules, complete: bool) -> Callable[[Doubles], Doubles]:
    """Return a function that fits the shapes to a (p, m) mean, and gives their centred mean.

    If they have to be `complete`, a missing landmark is refused.
    """
    n, p, m = shapes.shape
    if m in (2, 3):
        require_memory(8 * shapes.size, f"aligning {n} shapes")
        kept = _kernels.shapes.Centred(n, p, m, rules.weights, rules.scale, rules.reflect)
        if all(_in_blocks(lambda a, b: kept.keep(_as_floats(shapes[a:b]), a), shapes)):
            job = n, _shape_cost(p, m) / 3, (p, m), _LANES
            return lambda mean: _pool.sum_ranges(partial(kept.add_turned, mean), *job)
    if complete:
        refuse_missing(shapes)
    return _averaging_afresh(shapes, rules)


def _averaging_afresh(shapes: Array, rules: Rules) -> Callable[[Doubles], Doubles]:
    """Fit from the start each time, which allows for missing landmarks and any dimensions."""
    gaps = np.nonzero(np.isnan(shapes).any(axis=2))
    counts = len(shapes) - np.bincount(gaps[1], minlength=shapes.shape[1])
    if not counts.all():
        raise ValueError(f"landmark {counts.argmin()} is missing in every specimen; drop it")
    shares = rules.weights / rules.weights.sum()

    def average(mean: Doubles) -> Doubles:
        aligned = fit_all(shapes, mean[None], rules.sized_to(mean), FLOAT64).aligned
        aligned[gaps] = 0
        moved: Doubles = aligned.sum(axis=0) / counts[:, None]
        moved -= shares @ moved
        return moved

    return average


def _shape_cost(p: int, m: int) -> float:
    return 24 * p * m + (1000 if m > 2 else 300)


def _in_blocks(work: Callable[[int, int], _Result], shapes: Array) -> list[_Result]:
    n, p, m = shapes.shape
    # Shapes that have to be converted are copied, a block at a time.
    longest = None if _is_readable(shapes) else max(_LANES, _BLOCK_ITEMS // (p * m))
    return _pool.map_ranges(work, n, _shape_cost(p, m), _LANES, longest)


def _is_readable(shapes: Array) -> bool:
    return shapes.dtype in (FLOAT64, FLOAT32) and shapes.flags.aligned


def _as_floats(shapes: Array) -> Array:
    if _is_readable(shapes):
        return shapes
    with np.errstate(over="ignore"):  # the kernel refuses infinity
        return shapes.astype(FLOAT64)


@np.errstate(all="ignore")
def _fit_by_lapack(shapes: Array, references: Array, rules: Rules, out: Fits, at: slice) -> int:
    """The kernel's steps for any number of dimensions. Return a refused shape, or -1."""
    absent = np.isnan(shapes).any(axis=2)
    used = ~(absent | np.isnan(references).any(axis=2))
    weights = (used * rules.weights)[:, None]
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
        return int(usable.argmin())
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
    out.aligned[at], out.rotations[at] = moved, rotations
    out.translations[at] = target_centres - centres @ scaled
    out.figures[:, at] = scales, distances, sizes, gains
    return -1
