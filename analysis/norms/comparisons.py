"""Whether groups of speakers differ enough to need limits of their own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from speechnorms.analysis.norms.sample import Sample

MIN_COMPARED = 10  # a smaller group's mean and SD are mostly chance
MAX_SD_RATIO = 1.5
MAX_SDR = 0.3


@dataclass(frozen=True, kw_only=True)
class HarrisBoyd:
    z: float
    z_critical: float
    sd_ratio: float  # the larger SD over the smaller

    @property
    def excess(self) -> float:
        """Above 1 where the means or the spreads differ enough to split."""
        return max(self.z / self.z_critical, self.sd_ratio / MAX_SD_RATIO)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    harris_boyd: HarrisBoyd  # of the two groups that differ most
    sdr: float
    log_scale: bool

    @property
    def split(self) -> bool:
        return self.harris_boyd.excess > 1 and self.sdr >= MAX_SDR


def compare(samples: Sequence[Sample]) -> Comparison | None:
    """Compare groups on each speaker's mean, in logarithms where those are less skewed.

    Groups under 10 speakers take no part. None unless two groups do.
    """
    groups = [s.speaker_means(s.values) for s in samples if s.n_speakers >= MIN_COMPARED]
    if len(groups) < 2:
        return None
    log_scale = False
    if all(group.min() > 0 for group in groups):
        logs = [np.log(group) for group in groups]
        if log_scale := _skew(logs) < _skew(groups):
            groups = logs
    pairs = (harris_boyd(first, second) for first, second in combinations(groups, 2))
    return Comparison(
        harris_boyd=max(pairs, key=lambda pair: pair.excess),
        sdr=ichihara_sdr(groups),
        log_scale=log_scale,
    )


def harris_boyd(first: np.ndarray, second: np.ndarray) -> HarrisBoyd:
    """Harris and Boyd's (1990) statistics for two groups, given one value for each speaker."""
    first, second = _centred([first, second])
    error = math.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    smaller, larger = sorted([first.std(ddof=1), second.std(ddof=1)])
    return HarrisBoyd(
        z=_ratio(abs(first.mean() - second.mean()), error),
        z_critical=3 * math.sqrt((len(first) + len(second)) / 240),
        sd_ratio=max(1.0, _ratio(larger, smaller)),
    )


def ichihara_sdr(groups: Sequence[np.ndarray]) -> float:
    """The SD between groups over the SD between the speakers within them, from one-way ANOVA."""
    groups = _centred(groups)
    sizes = np.array([len(group) for group in groups])
    means = np.array([group.mean() for group in groups])
    total, freedom = sizes.sum(), len(groups) - 1
    between = sizes @ (means - sizes @ means / total) ** 2 / freedom
    within = sum(group.var() * len(group) for group in groups) / (total - len(groups))
    typical_size = (total - sizes @ sizes / total) / freedom
    return math.sqrt(_ratio(max(0, between - within) / typical_size, within))


def _centred(groups: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Scaled to about 1, shifted and rounded, lest rounding error in a constant pass for spread."""
    scale = max(np.abs(group).max() for group in groups) or 1.0
    return [np.round((group - groups[0][0]) / scale, 13) for group in groups]


def _skew(groups: Sequence[np.ndarray]) -> float:
    residuals = np.concatenate([group - group.mean() for group in groups])
    return _ratio(abs(np.mean(residuals**3)), residuals.std() ** 3)


def _ratio(top: float, bottom: float) -> float:
    if bottom == 0:
        return math.inf if top else 0.0
    return float(top / bottom)
