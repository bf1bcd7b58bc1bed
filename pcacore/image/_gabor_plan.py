"""A Gabor bank as the 1-D passes that the kernel runs on images of one size."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pcacore._types import Array, Doubles

# Directions this close differ only by the rounding of their angles.
_SAME_DIRECTION = 8 * np.finfo(float).eps
# Costs a pixel: a tap of one pass, and forming and storing one channel.
_TAP_COST, _CHANNEL_COST = 3, 40


@dataclass(frozen=True)
class Plan:
    """The tables that ``src/gabor.pyx`` reads, and what each group costs a pixel."""

    taps: Doubles
    groups: Array
    members: Array
    costs: Doubles
    gain: float
    """No response exceeds the largest pixel by more than this factor."""


def _mirror_groups(angles: tuple[float, ...]) -> dict[tuple[float, float], list[list[int]]]:
    """Map each (|sin|, |cos|) to the index, sign across and sign down of the angles with it."""
    groups: dict[tuple[float, float], list[list[int]]] = {}
    for index, angle in enumerate(angles):
        sine, cosine = math.sin(angle), math.cos(angle)
        down, across = (abs(x) if abs(x) > _SAME_DIRECTION else 0.0 for x in (sine, cosine))
        alike = (key for key in groups if math.dist(key, (down, across)) <= _SAME_DIRECTION)
        member = [index, -1 if cosine < 0 else 1, -1 if sine < 0 else 1]
        groups.setdefault(next(alike, (down, across)), []).append(member)
    return groups


def _taps(frequency: float, sigma: float, radius: int, size: int) -> Doubles:
    """Return a cosine and a sine tap for each distance, to weigh the pixels on both sides.

    A mirrored line repeats every 2 * size pixels, so taps beyond `size` fold onto nearer ones.
    """
    distance = np.arange(radius + 1)
    envelope = np.exp(-0.5 * (distance / sigma) ** 2) / (math.sqrt(2 * math.pi) * sigma)
    envelope[0] /= 2  # the centre is on both sides
    phase = 2 * np.pi * frequency * distance
    wrapped = distance % (2 * size)
    folded = np.minimum(wrapped, 2 * size - wrapped)
    cosine = np.bincount(folded, envelope * np.cos(phase))
    sine = np.bincount(folded, envelope * np.sin(phase) * np.sign(size - wrapped))
    return np.column_stack([cosine, sine])


@lru_cache(maxsize=16)
def plan(
    frequencies: tuple[float, ...],
    sigmas: tuple[float, ...],
    angles: tuple[float, ...],
    reach: float,
    shape: tuple[int, int],
) -> Plan:
    taps: list[Doubles] = []
    groups, costs = [], []
    members: list[list[int]] = []
    start = 0
    directions = _mirror_groups(angles)
    for scale, (frequency, sigma) in enumerate(zip(frequencies, sigmas, strict=True)):
        for direction, alike in directions.items():
            filters = []
            for share, size in zip(direction, shape, strict=True):
                taps.append(_taps(frequency * share, sigma, math.ceil(reach * sigma), size))
                filters += [start, len(taps[-1]) - 1, share > 0]
                start += taps[-1].size
            groups.append([*filters, len(members), len(members) + len(alike)])
            members += [[scale * len(angles) + index, *signs] for index, *signs in alike]
            passes = len(taps[-2]) + len(taps[-1]) * (2 if direction[0] else 1)
            costs.append(_TAP_COST * passes + _CHANNEL_COST * len(alike))
    return Plan(
        np.concatenate(taps),
        np.array(groups, np.intp),
        np.array(members, np.intp),
        np.array(costs, float),
        gain=max(2 * float(np.abs(part).sum()) for part in taps) ** 2,
    )
