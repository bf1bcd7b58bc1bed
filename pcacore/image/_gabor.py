"""A bank of Gabor filters for stacks of images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pcacore import _kernels
from pcacore._checks import (
    FLOAT32,
    FLOAT64,
    as_real,
    check_choice,
    is_integer,
    is_real,
    refuse_non_finite,
    result_type,
)
from pcacore._machine import require_memory
from pcacore._pool import map_ranges, steps
from pcacore._types import Array
from pcacore.image._gabor_plan import Plan, plan
from pcacore.image._stack import as_channel_stacks, refuse_non_finite_channel

Response = Literal["magnitude", "even", "odd", "rectified"]
_RESPONSES = get_args(Response)  # in the kernel's order

# A sigma of this many wavelengths passes about one octave.
_SIGMA_IN_WAVELENGTHS = 0.56
_SMALLEST_SIGMA = 0.1
_LONGEST_RADIUS = 10**6
# Bounds a thread's working copy of a large image.
_BAND_PIXELS = 2**19


@dataclass(frozen=True, init=False)
class GaborBank:
    """Gabor filters at every pairing of some frequencies and orientations.

    A channel is the round Gaussian ``exp(-(x² + y²) / 2σ²) / 2πσ²`` times the cosine (even) and
    sine (odd) of ``2πf (x cos θ + y sin θ)``, where x is the column and y the row. Channels are
    ordered by frequency, then angle.

    Parameters
    ----------
    frequencies : float or sequence of float
        In cycles a pixel: above 0 and at most 0.5.
    orientations : int or sequence of float, default 4
        A number of angles spread evenly over half a turn from 0, or the angles in radians.
    sigma : float or sequence of float, optional
        The Gaussian's width in pixels, for all frequencies or for each. The default is 0.56 / f.
    reach : float, default 3
        A filter extends ``ceil(reach * sigma)`` pixels to each side.

    Attributes
    ----------
    frequencies, orientations, sigma : tuple of float
        With the angles in radians, and a sigma for each frequency.
    reach : float

    Examples
    --------
    >>> bank = GaborBank([0.25, 0.125], orientations=4)
    >>> bank.transform(np.zeros((10, 64, 48), np.uint8), pool=8).shape
    (10, 8, 8, 6)
    """

    frequencies: tuple[float, ...]
    orientations: tuple[float, ...]
    sigma: tuple[float, ...]
    reach: float

    def __init__(
        self,
        frequencies: ArrayLike,
        orientations: ArrayLike = 4,
        *,
        sigma: ArrayLike | None = None,
        reach: float = 3.0,
    ) -> None:
        cycles = _frequencies(frequencies)
        sigmas = _sigmas(sigma, cycles)
        if not is_real(reach) or not 0 < reach < math.inf:
            raise ValueError(f"reach must be a positive number of sigmas, not {reach!r}")
        if reach * max(sigmas) > _LONGEST_RADIUS:
            raise ValueError(
                f"the widest filter would reach {reach * max(sigmas):.3g} pixels, and the limit is "
                f"{_LONGEST_RADIUS:,}; raise the lowest frequency, or lower sigma or reach"
            )
        vars(self).update(
            frequencies=cycles, orientations=_angles(orientations), sigma=sigmas, reach=float(reach)
        )

    @property
    def n_channels(self) -> int:
        """The number of frequencies times the number of orientations."""
        return len(self.frequencies) * len(self.orientations)

    def transform(
        self,
        images: ArrayLike,
        *,
        response: Response = "magnitude",
        pool: int | Sequence[int] | None = None,
        power: float = 1.0,
        channel_axis: int | None = None,
        dtype: DTypeLike | None = None,
    ) -> Array:
        """Convolve images with every channel, mirroring borders with the edge pixel repeated.

        Parameters
        ----------
        images : array of shape (n, h, w) or (h, w)
            Of any real dtype and layout.
        response : {"magnitude", "even", "odd", "rectified"}, default "magnitude"
            The magnitude of the even and odd pair, or one of the two with its sign. "rectified"
            gives two maps a channel: the absolute even response, then the absolute odd one.
        pool : int or (int, int), optional
            Average over cells of this height and width, without ever holding the full maps.
            Partial cells at the bottom and right are averaged over the pixels that they have.
        power : {1, 0.5}, default 1
            0.5 takes the square root of a magnitude or rectified response, before pooling.
        channel_axis : int, optional
            The axis of `images` that holds colours. Each colour is filtered by itself.
        dtype : {float32, float64}, optional
            Of the arithmetic and the result. The default is float32 for float32 and float16
            images, and float64 for all others.

        Returns
        -------
        array of shape (n, maps, h, w)
            Without n for one image, with an axis of colours before the maps if `channel_axis` is
            given, and with h and w counted in cells if `pool` is.
        """
        _check_response(response, power)
        stacks, single = as_channel_stacks(images, channel_axis)
        count, colours, height, width = stacks.shape
        cell = _cell(pool, height, width)
        kind = _working_type(dtype, stacks)
        maps = self.n_channels * (2 if response == "rectified" else 1)
        shape = (count, colours, maps, -(-height // cell[0]), -(-width // cell[1]))
        require_memory(
            math.prod(shape) * kind.itemsize,
            f"a result of {count * colours * maps:,} Gabor maps",
            "Pass pool=, or fewer images at a time.",
        )
        out = np.empty(shape, kind)
        passes = plan(self.frequencies, self.sigma, self.orientations, self.reach, (height, width))
        for colour in range(colours if count else 0):
            peak = _filter(stacks[:, colour], out[:, colour], passes, response, power, cell)
            if peak * passes.gain >= float(np.finfo(kind).max):
                refuse_non_finite_channel(stacks, single, colour)
                if peak == math.inf or not np.isfinite(out[:, colour]).all():
                    raise ValueError(f"images has values whose responses overflow {kind}")
        result = out[:, 0] if channel_axis is None else out
        return result[0] if single else result


def _filter(
    stack: Array, out: Array, passes: Plan, response: str, power: float, cell: tuple[int, int]
) -> float:
    """Fill `out`, and return the largest magnitude in `stack`: infinity if it has NaN."""
    taps = passes.taps.astype(out.dtype, copy=False)
    pixels = cell[0] * stack.shape[2]
    options = (passes.members, _RESPONSES.index(response), power != 1, *cell)

    def filter_groups(first: int, last: int) -> float:
        def filter_rows(start: int, stop: int) -> float:
            groups = passes.groups[first:last]
            return _kernels.gabor.filter_cells(stack, out, taps, groups, *options, start, stop)

        cost = pixels * passes.costs[first:last].sum()
        longest = max(1, _BAND_PIXELS // pixels)
        return max(map_ranges(filter_rows, len(out) * out.shape[2], cost, longest=longest))

    count, cost = len(passes.groups), pixels * float(passes.costs.mean())
    if len(steps(0, count, cost)) == 1:
        return filter_groups(0, count)
    # One row of cells is already too long for a step, so share out its filters.
    return max(map_ranges(filter_groups, count, cost * len(out) * out.shape[2]))


def _numbers(values: ArrayLike, name: str) -> tuple[float, ...]:
    array = np.atleast_1d(as_real(values, name))
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be one or more numbers, but has shape {array.shape}")
    refuse_non_finite(array, name)
    return tuple(map(float, array))


def _frequencies(frequencies: ArrayLike) -> tuple[float, ...]:
    cycles = _numbers(frequencies, "frequencies")
    for frequency in cycles:
        if not 0 < frequency <= 0.5:
            raise ValueError(
                f"frequencies are in cycles a pixel, above 0 and at most 0.5, not {frequency:g}. "
                "Divide cycles an image by the image's size."
            )
    return cycles


def _angles(orientations: Any) -> tuple[float, ...]:
    if np.ndim(orientations):
        return _numbers(orientations, "orientations")
    if not _is_count(orientations):
        raise ValueError(
            "orientations must be a count of at least 1 or a sequence of angles in radians, "
            f"not {orientations!r}"
        )
    require_memory(32 * int(orientations), f"a bank of {orientations} orientations")
    return tuple(math.pi * i / int(orientations) for i in range(orientations))


def _sigmas(sigma: ArrayLike | None, frequencies: tuple[float, ...]) -> tuple[float, ...]:
    if sigma is None:
        return tuple(_SIGMA_IN_WAVELENGTHS / frequency for frequency in frequencies)
    sigmas = _numbers(sigma, "sigma")
    if len(sigmas) not in (1, len(frequencies)):
        raise ValueError(f"sigma has {len(sigmas)} values for {len(frequencies)} frequencies")
    if min(sigmas) < _SMALLEST_SIGMA:
        raise ValueError(f"sigma must be at least {_SMALLEST_SIGMA} pixels, not {min(sigmas):g}")
    return sigmas * (len(frequencies) // len(sigmas))


def _is_count(value: Any) -> bool:
    return is_integer(value) and value >= 1


def _check_response(response: str, power: float) -> None:
    check_choice(response, "response", _RESPONSES)
    if power not in (1, 0.5):
        raise ValueError(f"power must be 1 or 0.5, not {power!r}")
    if power != 1 and response in ("even", "odd"):
        raise ValueError(
            f"the {response} response has a sign, so it has no square root; "
            "use response='rectified' or power=1"
        )


def _cell(pool: Any, height: int, width: int) -> tuple[int, int]:
    if pool is None:
        return 1, 1
    sides = tuple(pool) if np.iterable(pool) else (pool, pool)
    if len(sides) != 2 or not all(map(_is_count, sides)):
        raise ValueError(f"pool must be a positive integer or a pair of them, not {pool!r}")
    return min(int(sides[0]), height), min(int(sides[1]), width)


def _working_type(dtype: DTypeLike | None, array: Array) -> np.dtype[Any]:
    kind = result_type(array) if dtype is None else np.dtype(dtype)
    if kind not in (FLOAT32, FLOAT64):
        raise ValueError(f"dtype must be float32 or float64, not {kind}")
    return kind
