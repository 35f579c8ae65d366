"""What keeps a folder of norms from giving away one person's value."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from speechnorms.analysis.dataset.ages import ADULT_YEARS
from speechnorms.analysis.norms.limits.interval import min_speakers
from speechnorms.analysis.norms.options import Options
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.rounding import significant
from speechnorms.analysis.norms.sample import Sample

MIN_SHOWN = 10  # A smaller group of speakers gets its count and no other figure.
_QUARTILES = (0.25, 0.5, 0.75)
_NEIGHBOURS = np.arange(-2, 3)  # A stored quantile is the mean of the speakers at these ranks.
# These shares are denser in the tails, where the limits lie.
_LOWER_SHARES = np.r_[5:50:5, 50:100:25, 100:500:50] / 1000
_BLUR_SDS = 8  # Subtraction leaves one person's value uncertain by about this many SDs in all.
_AGE_STEP_YEARS = 5


def coarse_quantiles(sample: Sample, limits: Mapping[float, float]) -> dict[float, float]:
    """Map shares to their quantiles, in ascending order, without listing the speakers.

    The quartiles and the median are exact, and so are `limits`, which are quantiles that the norms
    give anyway. Every other one is the mean of five neighbours, who count in no second one and
    are not among the two most extreme speakers.
    """
    shares, windows = _windows(sample.n_speakers, (*_QUARTILES, *limits))
    means = sample.quantiles(windows).sum(axis=1) / len(_NEIGHBOURS)
    found = dict(zip(shares, means.tolist(), strict=True)) | dict(limits)
    found.update(zip(_QUARTILES, sample.quantiles(np.array(_QUARTILES)).tolist(), strict=True))
    return {share: significant(found[share]) for share in sorted(found)}


@lru_cache(maxsize=1000)
def _windows(n_speakers: int, exact: tuple[float, ...]) -> tuple[list[float], np.ndarray]:
    """Choose shares whose neighbours overlap neither each other nor an exact quantile.

    Return them, and a row for each with the shares of its neighbours.
    """
    rank, window = 1 / (n_speakers + 1), len(_NEIGHBOURS)
    shares = []
    for side in (_LOWER_SHARES, 1 - _LOWER_SHARES):
        is_clear = np.abs(side[:, None] - exact).min(axis=1) >= (window // 2 + 0.99) * rank
        last = 0.0
        for share, from_end in zip(
            side[is_clear].tolist(), _LOWER_SHARES[is_clear].tolist(), strict=True
        ):
            if from_end - last >= (window - 0.01) * rank:
                shares.append(round(share, 3))
                last = from_end
    return shares, np.add.outer(shares, _NEIGHBOURS / (n_speakers + 1))


def subtractable(samples: Mapping[Partition, Sample], options: Options) -> set[Partition]:
    """Find the partitions from whose exact means a small group's mean could be worked out.

    Sums and differences of partitions can tell apart only those takes that differ in which
    partitions they belong to. So a partition is safe if each such set in it has ten speakers.
    """
    least = min_speakers(options.method)  # Only a partition with limits has its mean stored.
    large = {name: each for name, each in samples.items() if each.n_speakers >= least}
    if len(large) < 2:
        return set()
    if options.drop_outliers:  # One partition may drop a speaker whom another keeps.
        return set(large)
    everyone = samples[Partition()]
    sets = np.zeros(len(everyone.speaker_of_row), int)
    rows = {name: sample.rows.astype(int) for name, sample in large.items()}
    for own in rows.values():
        # The sets that this partition divides are renumbered, so that the numbers stay small.
        sets[own] += sets.max() + 1
        sets = ((np.bincount(sets) > 0).cumsum() - 1)[sets]
    pairs = np.sort(sets[everyone.rows] * everyone.n_speakers + everyone.speakers)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    is_small = np.bincount(pairs // everyone.n_speakers) < MIN_SHOWN
    return {name for name, own in rows.items() if is_small[sets[own]].any()}


def with_rounded_moments(sample: Sample) -> Sample:
    """Shift and stretch a sample to a round mean and SD, within about a standard error."""
    if sample.n_speakers < min_speakers("parametric") or not sample.sd:
        return sample
    # The step is a power of two, since an exact multiple of the SD would give the SD away.
    step = 2.0 ** round(math.log2(_BLUR_SDS * sample.sd / sample.n_speakers))
    mean, sd = (round(each / step) * step for each in (sample.mean, sample.sd))
    return replace(sample, values=mean + (sample.values - sample.mean) * (sd / sample.sd))


def age_span(ages: np.ndarray) -> tuple[float, float] | None:
    """Give a span of years that holds these ages, but does not tell the youngest or the oldest.

    Adults' ages are rounded outwards to five years. Children's are kept to the year, in which
    their speech changes much.
    """
    if not len(ages := ages[~np.isnan(ages)]):
        return None
    youngest, oldest = math.floor(ages.min()), math.ceil(ages.max())
    if youngest >= ADULT_YEARS:
        youngest = max(ADULT_YEARS, youngest - youngest % _AGE_STEP_YEARS)
    if oldest > ADULT_YEARS:
        oldest += -oldest % _AGE_STEP_YEARS
    return youngest, oldest
