"""How many components to keep."""

from math import lgamma, log, pi

import numpy as np

from pcacore._checks import is_integer, is_real
from pcacore._pca.fit import Fit
from pcacore._solvers.problem import TOLERANCES
from pcacore._types import Doubles


def parse_n_components(value: object, n: int, d: int) -> tuple[int, float | None]:
    """Return the most components that `value` can mean, and its fraction if it is one."""
    most = min(n, d)
    if value is None:
        return most, None
    if is_integer(value):
        if not 1 <= int(value) <= most:
            raise ValueError(
                f"n_components={value} must be between 1 and {most} for {n} rows and {d} columns"
            )
        return int(value), None
    if is_real(value):
        fraction = float(value)
        if 0 < fraction < 1:
            return most, fraction
        hint = f" For a count, pass the integer {int(fraction)}." if 1 <= fraction <= most else ""
        raise ValueError(
            f"n_components={value} is a fraction, so it must be strictly between 0 and 1.{hint} "
            "For all components, pass None."
        )
    if isinstance(value, str) and value == "mle":
        if n < d:
            raise ValueError(
                f"n_components='mle' needs at least as many rows as columns, but X is {n} x {d}"
            )
        return most, None
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f"n_components must be None, a count, a fraction or 'mle', not {value!r}")


def most_likely_rank(fit: Fit, centred: bool) -> int:
    """Choose the rank of greatest evidence, by Minka's Laplace approximation (NIPS 2000).

    `fit` has all the components. The approximation has a term for each gap between eigenvalues,
    and says nothing where they tie: such terms are left out, and no rank splits a tie.
    """
    n, rank = fit.n_samples, int(np.count_nonzero(fit.whitening))
    # Constant columns, and the dimension that centring takes, are no evidence of a low rank.
    d = min(
        int((np.abs(fit.axes[:rank]) > 1e-9).any(axis=0).sum()), max(int(n), fit.n_axes) - centred
    )
    if rank < d or rank <= 1:
        return max(rank, 1)  # with no noise at all, the evidence for the rank is infinite
    values = fit.values[:d] / fit.values[0]
    logs = np.log(values)
    tails = np.cumsum(values[::-1])[::-1]
    tie = 10 * TOLERANCES[fit.axes.dtype].absolute

    def log_gaps(gaps: Doubles, larger: Doubles) -> float:
        return float(np.log(np.where(gaps > tie * larger, gaps, larger)).sum())

    best, best_evidence = 1, -np.inf
    prior = curvature = 0.0
    for k in range(1, d):
        last, noise = values[k - 1 : k], tails[k] / (d - k)
        prior += lgamma((d - k + 1) / 2) - (d - k + 1) / 2 * log(pi) - log(2)
        curvature += log_gaps(last - values[k:], last)
        curvature += log_gaps(1 / last - 1 / values[: k - 1], 1 / last)
        if values[k - 1] - values[k] <= tie * values[k - 1]:
            continue
        angles = d * k - k * (k + 1) / 2
        against_noise = (d - k) * float(np.log(1 / noise - 1 / values[:k]).sum())
        evidence = (
            prior
            - n / 2 * (logs[:k].sum() + (d - k) * log(noise))
            + (angles + k) / 2 * log(2 * pi / n)
            - (curvature + against_noise) / 2
        )
        if evidence > best_evidence:
            best, best_evidence = k, evidence
    return best
