"""Percentile limits after CLSI EP28, and the confidence interval of each."""

import math
from functools import cache

import numpy as np
from scipy import special

from speechnorms.analysis.norms.limits.interval import CI_TAIL
from speechnorms.analysis.norms.limits.resampling import TOLERANCE, Draws
from speechnorms.analysis.norms.sample import Sample


def percentile_limits(sample: Sample, tail: float, *, rounded: bool) -> list[float]:
    share = _rounded_share(sample.kish_size, tail) if rounded else tail
    return sample.quantiles(np.array([share, 1 - share])).tolist()


def resampled_percentiles(
    sample: Sample, draws: Draws, tail: float, *, rounded: bool
) -> np.ndarray:
    """Compute `percentile_limits` for each draw."""
    share = _rounded_share(draws.kish_sizes, tail) if rounded else tail
    return np.array([_resampled_quantile(sample, draws, each) for each in (share, 1 - share)])


def percentile_cis(sample: Sample, tail: float) -> tuple[list[float], list[float]]:
    """Use EP28's ranks or, where speakers gave several takes, each tail's effective sample size."""
    if not sample.has_repeats:
        outer, inner = ci_ranks(sample.n_speakers, tail)
        ranked = np.concatenate([[math.nan], sample.values, [math.nan]])  # Rank 0 means no bound.
        return ranked[[outer, inner]].tolist(), ranked[[-1 - inner, -1 - outer]].tolist()
    lower, upper = percentile_limits(sample, tail, rounded=False)
    below = _ci_shares(_effective_n(sample, sample.values <= lower), tail)
    above = _ci_shares(_effective_n(sample, sample.values >= upper), tail)
    return [sample.quantile(s) for s in below], [sample.quantile(1 - s) for s in above[::-1]]


@cache
def ci_ranks(n: int, tail: float = 0.025) -> tuple[int, int]:
    """Return the ranks, from 1, that enclose the lower limit. The first is 0 under 119 speakers."""
    cumulative = special.bdtr(np.arange(n + 1), n, tail)
    outer, inner = np.searchsorted(cumulative, [CI_TAIL, 1 - CI_TAIL])
    return int(outer), int(inner) + 1


def is_unbounded(n: float, tail: float) -> bool:
    """Whether `n` takes are too few to give the outer end of a limit's confidence interval."""
    return (1 - tail) ** n > CI_TAIL


def _rounded_share(n: np.ndarray | float, tail: float) -> np.ndarray:
    return np.floor(tail * (n + 1) + 0.5) / (n + 1)


def _resampled_quantile(sample: Sample, draws: Draws, share: np.ndarray | float) -> np.ndarray:
    """Compute `Sample.quantile` for each draw, in which a take may have several copies."""
    n, sizes = sample.n_speakers, draws.kish_sizes
    target = np.clip((share * (sizes + 1) - 0.5) * n / sizes, 2 * TOLERANCE, n - 2 * TOLERANCE)
    at = draws.reaching(target - TOLERANCE)
    start, end, half = draws.below(at), draws.below(at + 1), sample.weights[at] / 2
    # The quantile is flat across a take's copies, and interpolated towards the next take.
    early = target < start + half
    other = draws.reaching(
        np.clip(np.where(early, start - TOLERANCE, end + TOLERANCE), TOLERANCE, n - TOLERANCE)
    )
    overhang = np.maximum(0, np.where(early, start + half - target, target - end + half))
    lean = overhang / (half + sample.weights[other] / 2)
    return sample.values[at] + lean * (sample.values[other] - sample.values[at])


def _effective_n(sample: Sample, in_tail: np.ndarray) -> float:
    """Estimate a tail's effective sample size, between the number of speakers and Kish's size."""
    shares = sample.speaker_means(in_tail)
    mean, variance = shares.mean(), shares.var(ddof=1)
    if variance < 1e-12:
        return sample.n_speakers
    effective = mean * (1 - mean) / (variance / sample.n_speakers)
    return float(min(max(effective, sample.n_speakers), sample.kish_size))


def _ci_shares(n: float, tail: float) -> tuple[float, float]:
    """Return Korn and Graubard's outer and inner bounds on the tail's share."""
    beyond, within = n * tail, n * (1 - tail)
    inner = float(special.betaincinv(beyond + 1, within, 1 - CI_TAIL))
    if is_unbounded(n, tail):
        return math.nan, inner
    return float(special.betaincinv(beyond, within + 1, CI_TAIL)), inner
