"""Percentile limits after CLSI EP28, and the confidence interval of each."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from speechnorms.analysis.norms.sample import Sample

COVERAGE = 0.95
CONFIDENCE = 0.90
MIN_SPEAKERS = 39  # with fewer, the 2.5th percentile lies outside the sample
_TAIL = 0.025
_MISS = 0.05  # how often a confidence interval may miss on each side


@dataclass(frozen=True, kw_only=True)
class Limit:
    value: float
    ci_low: float  # NaN, as is `ci_high`, where the sample is too small to bound that side
    ci_high: float


@dataclass(frozen=True, kw_only=True)
class Interval:
    lower: Limit
    upper: Limit
    method: str

    @property
    def width(self) -> float:
        return self.upper.value - self.lower.value


def percentile_interval(sample: Sample) -> Interval | None:
    """The 2.5th to 97.5th percentiles with 90% confidence intervals; None under 39 speakers.

    With one take each, the confidence intervals are EP28's ranks. With repeats, they come from
    the number of independent takes that the sample is worth in each tail.
    """
    if sample.n_speakers < MIN_SPEAKERS:
        return None
    lower, upper = sample.quantile(_TAIL), sample.quantile(1 - _TAIL)
    if sample.has_repeats:
        method = "speaker-weighted percentile, effective-n CI"
        outer, inner = _ci_shares(_effective_n(sample, sample.values <= lower))
        lower_ci = sample.quantile(outer), sample.quantile(inner)
        outer, inner = _ci_shares(_effective_n(sample, sample.values >= upper))
        upper_ci = sample.quantile(1 - inner), sample.quantile(1 - outer)
    else:
        method = "percentile, rank CI"
        outer, inner = ci_ranks(sample.n_speakers)
        ranked = [math.nan, *sample.values.tolist(), math.nan]  # rank 0 is unbounded
        lower_ci = ranked[outer], ranked[inner]
        upper_ci = ranked[-1 - inner], ranked[-1 - outer]
    return Interval(
        lower=Limit(value=lower, ci_low=lower_ci[0], ci_high=lower_ci[1]),
        upper=Limit(value=upper, ci_low=upper_ci[0], ci_high=upper_ci[1]),
        method=method,
    )


@cache
def ci_ranks(n: int) -> tuple[int, int]:
    """The ranks, from 1, that enclose the lower limit. The first is 0 under 119 speakers."""
    cumulative = special.bdtr(np.arange(n + 1), n, _TAIL)
    outer, inner = np.searchsorted(cumulative, [_MISS, 1 - _MISS])
    return int(outer), int(inner) + 1


def _effective_n(sample: Sample, in_tail: np.ndarray) -> float:
    """From the speakers (their takes agree wholly) up to the Kish size (they are unrelated)."""
    shares = sample.speaker_means(in_tail)
    mean, variance = shares.mean(), shares.var(ddof=1)
    if variance < 1e-12:
        return sample.n_speakers
    effective = mean * (1 - mean) / (variance / sample.n_speakers)
    return float(min(max(effective, sample.n_speakers), sample.kish_size))


def _ci_shares(n: float) -> tuple[float, float]:
    """Korn and Graubard's bounds on the tail's share: the outer one, then the inner one."""
    beyond, within = n * _TAIL, n * (1 - _TAIL)
    inner = float(special.betaincinv(beyond + 1, within, 1 - _MISS))
    if (1 - _TAIL) ** n > _MISS:  # too often, even the most extreme take is inside the true limit
        return math.nan, inner
    return float(special.betaincinv(beyond, within + 1, _MISS)), inner
