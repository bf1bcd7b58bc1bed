"""Block Lanczos with full reorthogonalisation and thick restarts."""

from collections.abc import Callable
from math import acosh, inf, log
from typing import NamedTuple

import numpy as np

from pcacore._errors import ConvergenceError
from pcacore._linalg.basis import lengths, orthonormalize, random_rows
from pcacore._linalg.eigen import eigenpairs_cost, leading_eigenpairs
from pcacore._linalg.products import READ_COST, combine, inner, subtract_combination
from pcacore._machine import require_memory
from pcacore._solvers.levels import Level, solve_by_levels
from pcacore._solvers.problem import Eigenpairs, Problem
from pcacore._types import Doubles

# A narrow block takes more steps, but fewer products in all.
_WIDTHS, _SINGLE_WIDTHS = (4, 8), (4, 8, 16)
STEP_OVERHEAD, _CHECK_OVERHEAD = 2.5e6, 2e6
# Passes in float32 resolve eigenvalues down to about this share of the largest.
_LEAST_SINGLE_SHARE = 4e-3
_MOST_RESTARTS = 200
# Steps after which the spectrum's shape is estimated, to see whether going on will pay.
_REVIEWS = (4, 12)


class TooSlow(Exception):
    """Going on would cost more than the caller's alternative."""


class Plan(NamedTuple):
    """The likely cost of a run with a block of some width, and that of one step."""

    cost: float
    width: int
    step_cost: float


def _widths(problem: Problem) -> tuple[int, ...]:
    return _SINGLE_WIDTHS if problem.operand.single else _WIDTHS


def _capacity(count: int, width: int) -> int:
    return 4 * count + 32 * width


def likely_count(problem: Problem) -> int:
    if problem.fraction is None:
        return problem.limit
    return max(1, int(problem.limit * problem.fraction**4 / 4))


def memory(problem: Problem, count: int | None = None) -> float:
    rows = min(_capacity(count or likely_count(problem), _widths(problem)[-1]), problem.size)
    return 8.0 * rows * (1.5 * problem.size + 3 * rows)


def _steps(problem: Problem, count: int, width: int, decay: float) -> float:
    """Estimate the steps to convergence if eigenvalues fall as rank to the power -`decay`."""
    gap = (1 + width / count) ** min(decay, 8) - 1
    # Pure noise is the flattest spectrum that occurs, and even its edge has gaps this wide.
    noise_gap = 2.8 * ((count + width) ** (2 / 3) - count ** (2 / 3)) / problem.size ** (2 / 3)
    steps = log(2 / problem.tolerance.residual) / acosh(1 + 2 * max(gap, noise_gap))
    return min(0.75 * steps + count / width + 2, problem.size / width + 1)


def _cost_of(problem: Problem, count: int, width: int, step_cost: float, steps: float) -> float:
    rows = int(min(steps * width, _capacity(count, width)))
    upkeep = problem.size * (rows + 8 * width) * (width + READ_COST / 2) + STEP_OVERHEAD
    return steps * (step_cost + upkeep) + 3 * eigenpairs_cost(rows, min(count, rows // 2))


def plan(
    problem: Problem, step_cost: Callable[[int], float], widths: tuple[int, ...] = _WIDTHS
) -> Plan:
    """Choose the cheapest width for `lanczos`, from a guess at the spectrum."""
    count, plans = likely_count(problem), []
    if 3 * count + 4 * widths[-1] > problem.size:
        return Plan(inf, widths[-1], step_cost(widths[-1]))
    for width in widths:
        steps, each = _steps(problem, count, width, problem.operand.decay()), step_cost(width)
        plans.append(Plan(_cost_of(problem, count, width, each, steps), width, each))
    return min(plans)


def _outruns_float32(problem: Problem) -> bool:
    return problem.operand.may_outrun_single(likely_count(problem), _LEAST_SINGLE_SHARE)


def cost(problem: Problem) -> float:
    passes = plan(problem, problem.operand.normal_cost, _widths(problem))
    return passes.cost * (2 if _outruns_float32(problem) else 1)


def solve(problem: Problem, alternative: float = inf) -> Eigenpairs:
    """Solve by passes over the data, or raise `TooSlow` once the cost `alternative` looks less."""
    if _outruns_float32(problem):
        problem.operand.take_care()
    problem.operand.columns  # noqa: B018 (it may switch the operand to float64)
    passes = plan(problem, problem.operand.normal_cost, _widths(problem))
    return solve_by_levels(Level(problem), lambda level: lanczos(level, passes, alternative))


def lanczos(level: Level, start: Plan, alternative: float) -> Eigenpairs:
    """Return the eigenpairs that `level` asks for."""
    _, width, step_cost = start
    while True:
        pairs = _Lanczos(level, min(width, level.room), step_cost, alternative).run()
        if width >= level.room or not _may_hide_copies(level, pairs.values, width):
            return pairs
        width, step_cost = 2 * width, 2 * step_cost


def _may_hide_copies(level: Level, values: Doubles, width: int) -> bool:
    """A block finds at most `width` copies of an eigenvalue, so nearly that many may not be all.

    A close neighbour can take a copy's place, if the block happens to line up with it. Four at
    once would be too much of a chance to matter.
    """
    copies = max(2, width - 3)
    if len(values) <= copies:
        return False
    allowed = level.allowed_residuals(values)[: len(values) - copies]
    starts = values[: len(allowed)]
    tied = starts - values[copies - 1 :][: len(starts)] <= 30 * allowed
    return bool((tied & (starts - values[-1] > allowed)).any())


class _Lanczos:
    """One run. `projected` is AᵀA in the basis; rows before `done` have been multiplied."""

    def __init__(self, level: Level, width: int, step_cost: float, alternative: float) -> None:
        self.level, self.width = level, width
        self.step_cost, self.alternative = step_cost, alternative
        self.locked = len(level.found.values)
        self.count = min(level.count(np.empty(0)), level.room)
        self.storage, self.projected = level.found.vectors, np.empty((0, 0))
        self._reserve()
        self.basis[:width] = random_rows(width, level.problem.size, 0)
        orthonormalize(self.storage[: self.locked + width], self.locked)
        # The next block's image touches only the rows from `recent` on.
        self.recent, self.done, self.filled = 0, 0, width
        self.steps = self.restarts = 0

    def _reserve(self) -> None:
        """Make room for a basis that suits `count`, which grows while a fraction is unmet."""
        rows = min(_capacity(self.count, self.width), self.level.room)
        old = len(self.projected)
        if rows <= old:
            return
        require_memory(memory(self.level.problem, self.count), "the Krylov basis")
        storage = np.empty((self.locked + rows, self.level.problem.size))
        storage[: len(self.storage)] = self.storage
        projected = np.zeros((rows, rows))
        projected[:old, :old] = self.projected
        self.storage, self.basis, self.projected = storage, storage[self.locked :], projected

    def run(self) -> Eigenpairs:
        problem = self.level.problem
        next_check = 0.0
        while True:
            self._step()
            exhausted = self.done == self.filled
            full = len(self.basis) < min(self.filled + self.width, self.level.room)
            if self.alternative < inf and self.steps in _REVIEWS and not self.restarts:
                self._review()
            ready = self.done >= self.count + 2 * self.width and self.steps >= next_check
            if not (exhausted or full or ready):
                continue
            values, weights = self._ritz_pairs(full)
            excess = inf
            if self.count <= len(values):
                allowed = self.level.allowed_residuals(values[: self.count])
                residuals = self._residuals(weights[: len(allowed)])
                if (residuals <= allowed).all():
                    vectors = combine(weights[: len(allowed)], self.basis[: self.done])
                    return Eigenpairs(values[: len(allowed)], vectors)
                excess = float((residuals / np.maximum(allowed, 1e-300)).max())
            if _cost_of(problem, self.count, self.width, self.step_cost, self.steps) > (
                1.5 * self.alternative
            ):
                raise TooSlow
            next_check = self.steps + self._steps_to_skip(values, excess)
            if full:
                self._restart(values, weights)

    def _step(self) -> None:
        basis, recent, done, filled = self.basis, self.recent, self.done, self.filled
        image = self.level.apply(basis[done:filled])
        overlaps = inner(image, basis[recent:filled])
        self.projected[done:filled, recent:filled] = overlaps
        self.projected[recent:filled, done:filled] = overlaps.T
        end = min(filled + self.width, self.level.room)
        if end > filled:
            subtract_combination(image, overlaps, basis[recent:filled])
            basis[filled:end] = image[: end - filled]
            orthonormalize(self.storage[: self.locked + end], self.locked + filled)
            self.projected[filled:end, done:filled] = inner(basis[filled:end], image)
        self.recent, self.done, self.filled = done, filled, end
        self.steps += 1

    def _ritz_pairs(self, for_restart: bool) -> tuple[Doubles, Doubles]:
        def how_many(values: Doubles) -> int:
            self.count = min(self.level.count(values), self.level.room)
            spare = self.count // 2 + 8 * self.width if for_restart else self.width
            return min(self.count + spare, self.done)

        known = self.level.problem.fraction is None
        matrix = self.projected[: self.done, : self.done]
        values, weights = leading_eigenpairs(matrix, how_many(np.empty(0)) if known else how_many)
        wanted = how_many(values)
        return values[:wanted], weights[:wanted]

    def _residuals(self, weights: Doubles) -> Doubles:
        if self.filled == self.done:
            return np.zeros(len(weights))
        last = slice(self.recent, self.done)
        return lengths(inner(weights[:, last], self.projected[self.done : self.filled, last]))

    def _steps_to_skip(self, values: Doubles, excess: float) -> float:
        """Checks cost too, so wait for most of the steps that the present gap calls for."""
        if eigenpairs_cost(self.done, self.count) + _CHECK_OVERHEAD < self.step_cost / 8:
            return 1
        last, beyond = values[min(self.count, len(values)) - 1], values[-1]
        if not last > beyond > 0:
            return max(1, self.steps // 4)
        return min(0.8 * log(excess) / acosh(2 * last / beyond - 1), self.steps / 2)

    def _restart(self, values: Doubles, weights: Doubles) -> None:
        before = len(self.basis)
        self._reserve()
        if len(self.basis) > before:
            return
        self.restarts += 1
        if self.restarts > _MOST_RESTARTS:
            raise ConvergenceError("the Krylov solver stalled; use solver='auto' or 'svd'")
        kept, pending = len(values), self.filled - self.done
        self.basis[:kept] = combine(weights, self.basis[: self.done])
        self.basis[kept : kept + pending] = self.basis[self.done : self.filled]
        self.projected[:] = 0
        np.fill_diagonal(self.projected[:kept, :kept], values)
        self.recent, self.done, self.filled = 0, kept, kept + pending

    def _review(self) -> None:
        """Give up early if the spectrum is so flat that the alternative is cheaper.

        The weight of a Ritz vector on the random first block tells how many eigenvalues it
        stands for, so a few steps sketch the whole spectrum.
        """
        problem, done = self.level.problem, self.done
        values, weights = leading_eigenpairs(self.projected[:done, :done], done)
        if not values[0] > 0:
            return
        shares = np.square(weights[:, : self.width]).mean(axis=1) * self.level.room
        ranks = np.log(np.maximum(np.cumsum(shares) - shares / 2, 1e-3))
        logs = np.log(np.maximum(values, 1e-16 * values[0]))
        count = self.count
        if problem.fraction is not None:
            count = max(count, self._sketched_count(np.exp(logs), shares))
        near, far = log(count), log(2 * count + self.width)
        decay = float(np.interp(near, ranks, logs) - np.interp(far, ranks, logs)) / (far - near)
        steps = _steps(problem, count, self.width, decay)
        total, spent = (
            _cost_of(problem, count, self.width, self.step_cost, s) for s in (steps, self.steps)
        )
        if total - spent > self.alternative:
            raise TooSlow

    def _sketched_count(self, values: Doubles, shares: Doubles) -> int:
        reached = np.cumsum(values * shares)
        wanted = (self.level.problem.fraction or 0) * reached[-1]
        return int(np.interp(wanted, reached, np.cumsum(shares)))
