"""Whether groups of speakers differ enough to need limits of their own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
from scipy import special

from speechnorms.analysis.norms.limits.interval import CI_TAIL, MIN_SPEAKERS
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.sexes import SEX_COLUMNS

MIN_COMPARED = 10  # A smaller group's mean and SD are mostly chance.
MAX_SD_RATIO = 1.5
_SMALL_SPLIT_SDS = 0.7  # Pooled limits then leave at most about 7% of a group in one tail.
MAX_SDR = 0.3
# At this ratio, pooled limits leave only 1% of the narrower of two Gaussian groups in each tail.
MAX_SPREAD_RATIO = 1.3
SIGNIFICANCE = 0.002  # Groups that are alike pass a test of spread, or one within a sex, so often.
LAHTI_COMBINE, LAHTI_SPLIT = 0.032, 0.041


@dataclass(frozen=True, kw_only=True)
class Moments:
    """A group that has one value for each speaker."""

    n: int
    mean: float
    variance: float  # with n - 1 degrees of freedom

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        n = len(values)
        mean = float(values.sum()) / n
        return cls(n=n, mean=mean, variance=float(((values - mean) ** 2).sum()) / (n - 1))


@dataclass(frozen=True, kw_only=True)
class HarrisBoyd:
    z: float
    z_critical: float
    sd_ratio: float  # the larger SD over the smaller

    @property
    def excess(self) -> float:
        """The larger criterion over its threshold. Above 1, the groups should be split."""
        return max(self.z / self.z_critical, self.sd_ratio / MAX_SD_RATIO)


@dataclass(frozen=True, kw_only=True)
class Lahti:
    shares: list[tuple[float, float]]  # each group's shares below and above the pooled limits
    worst: float  # the largest of `shares`
    worst_ci: tuple[float, float]
    least_ci_high: float  # the upper bound of the smallest share in the tail of `worst`

    @property
    def verdict(self) -> str:
        """Apply Lahti's thresholds. A split also needs the confidence interval to support it."""
        if self.worst <= LAHTI_COMBINE:
            return "combine"
        certain = self.worst >= LAHTI_SPLIT and self.worst_ci[0] > min(
            LAHTI_COMBINE, self.least_ci_high
        )
        return "split" if certain else "marginal"


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """How far two groups differ, in level or in spread."""

    larger: Partition
    smaller: Partition
    size: float  # a difference in SDs, or a ratio of spreads
    p: float  # with Bonferroni's correction for the number of pairs


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    samples: Sequence[Sample]  # the groups that were large enough to take part
    harris_boyd: HarrisBoyd  # for the two groups that differ most
    sdr: float
    log_scale: bool
    level: Contrast
    spread: Contrast | None  # None unless two groups are large enough for limits
    allowing_for: tuple[str, ...] = ()  # columns whose effect was taken out first
    within: Partition = field(default_factory=Partition)  # among whom the groups were compared
    n_strata: int = 1  # the number of such sets of speakers that were tried
    elsewhere: tuple["Comparison", ...] = ()  # the other sets in which the groups differ
    hides: str = ""  # a column whose effect shows only within these groups

    @property
    def levels_differ(self) -> bool:
        # Looking within each sex gives chance more tries, so that also needs a significant result.
        is_sure = not self.within.values or self.level.p * self.n_strata < SIGNIFICANCE
        return self.harris_boyd.excess > 1 and self.sdr >= MAX_SDR and is_sure

    @property
    def spreads_differ(self) -> bool:
        return bool(
            self.spread
            and self.spread.size > MAX_SPREAD_RATIO
            and self.spread.p * self.n_strata < SIGNIFICANCE
        )

    @property
    def strength(self) -> float:
        """The larger of the differences that call for a split, over its threshold, or else 0."""
        ratio = self.spread.size if self.spread and self.spreads_differ else 1
        return max(self.levels_differ * self.sdr / MAX_SDR, math.log(ratio, MAX_SPREAD_RATIO))

    @property
    def split(self) -> bool:
        return bool(self.strength or self.hides)

    @property
    def is_small(self) -> bool:
        """Whether the groups are split, but pooled limits would still serve better than none."""
        is_close = max(each.level.size for each in (self, *self.elsewhere)) < _SMALL_SPLIT_SDS
        return self.levels_differ and is_close and not self.spreads_differ and not self.hides

    @property
    def reason(self) -> str:
        """Why the groups are split or combined, in plain words."""
        if self.hides:
            return f"Values differ by {self.hides} within these groups, which pooling them hides."
        level, spread, found = self.level, self.spread, []
        higher = f"higher in {level.larger.in_words} than in {level.smaller.in_words}"
        if self.levels_differ:
            by = f", by {level.size:.1f} SD" if math.isfinite(level.size) else ""
            found.append(f"Values are {higher}{by}.")
        if spread and self.spreads_differ:
            wide, narrow = spread.larger.in_words, spread.smaller.in_words
            relative = "Relative to their level, values" if self.log_scale else "Values"
            found.append(
                f"{relative} spread {spread.size:.1f} times as widely in {wide} as in {narrow}."
                if math.isfinite(spread.size)
                else f"Values vary in {wide}, but not in {narrow}."
            )
        if found:
            return " ".join([*found, *(each.reason for each in self.elsewhere)])
        if level.size < 0.05:
            return "The groups differ by under 0.1 SD, and not clearly in spread."
        return (
            f"Values are {level.size:.1f} SD {higher}, "
            "which is too small or too uncertain a difference for separate limits."
        )

    @cached_property
    def lahti(self) -> Lahti:
        return lahti(self.samples)

    @cached_property
    def mann_whitney_p(self) -> float:
        """The smallest p-value of any pair of groups, with Bonferroni's correction."""
        pairs = list(combinations([s.means for s in self.samples], 2))
        return min(1.0, len(pairs) * min(mann_whitney_p(*pair) for pair in pairs))


def compare(groups: Mapping[Partition, Sample], *, spreads: bool = True) -> Comparison | None:
    """Compare groups on each speaker's mean, in logarithms where those are less skewed.

    Groups of under 10 speakers are left out. Return None if fewer than two groups remain.
    """
    groups = {name: sample for name, sample in groups.items() if sample.n_speakers >= MIN_COMPARED}
    if len(groups) < 2:
        return None
    means = [sample.means for sample in groups.values()]
    log_scale = False
    if all(sample.values[0] > 0 for sample in groups.values()):
        logs = [np.log(group) for group in means]
        if log_scale := abs_skewness(logs) < abs_skewness(means):
            means = logs
    levels = centred_moments(means)
    pairs = (harris_boyd(first, second) for first, second in combinations(levels, 2))
    scale = np.log if log_scale else np.asarray
    # Each take's distance counts, since the means of speakers with more takes vary less.
    distances = {
        name: Moments.of(sample.speaker_means(np.abs(scale(sample.values) - scale(sample.median))))
        for name, sample in groups.items()
        if spreads and sample.n_speakers >= MIN_SPEAKERS
    }
    return Comparison(
        samples=list(groups.values()),
        harris_boyd=max(pairs, key=lambda pair: pair.excess),
        sdr=ichihara_sdr(levels),
        log_scale=log_scale,
        level=_contrast(dict(zip(groups, levels, strict=True)), as_ratio=False),
        spread=_contrast(distances, as_ratio=True) if len(distances) > 1 else None,
    )


def _contrast(groups: Mapping[Partition, Moments], *, as_ratio: bool) -> Contrast:
    """Find the pair whose means differ most, preferring those that pass Welch's test.

    On distances from each group's median, this is Brown and Forsythe's test of spread.
    """
    pairs = list(combinations(sorted(groups.items(), key=lambda each: -each[1].mean), 2))
    found = []
    for (larger, high), (smaller, low) in pairs:
        m, n, gap = high.n, low.n, high.mean - low.mean
        t = _ratio(gap, math.sqrt(high.variance / m + low.variance / n))
        sd = math.sqrt(((m - 1) * high.variance + (n - 1) * low.variance) / (m + n - 2))
        size = max(1, _ratio(high.mean, low.mean)) if as_ratio else _ratio(gap, sd)
        p = 2 * len(pairs) * float(special.stdtr(min(m, n) - 1, -t))
        found.append(Contrast(larger=larger, smaller=smaller, size=size, p=p))
    return max(found, key=lambda each: (each.p < SIGNIFICANCE, each.size))


def harris_boyd(first: Moments, second: Moments) -> HarrisBoyd:
    """Harris and Boyd's (1990) statistics for two groups."""
    error = math.sqrt(first.variance / first.n + second.variance / second.n)
    smaller, larger = sorted([math.sqrt(first.variance), math.sqrt(second.variance)])
    return HarrisBoyd(
        z=_ratio(abs(first.mean - second.mean), error),
        z_critical=3 * math.sqrt((first.n + second.n) / 240),
        sd_ratio=max(1.0, _ratio(larger, smaller)),
    )


def ichihara_sdr(groups: Sequence[Moments]) -> float:
    """The SD between groups over the SD between the speakers within them, from one-way ANOVA."""
    total, freedom = sum(group.n for group in groups), len(groups) - 1
    mean = sum(group.n * group.mean for group in groups) / total
    between = sum(group.n * (group.mean - mean) ** 2 for group in groups) / freedom
    within = sum((group.n - 1) * group.variance for group in groups) / (total - len(groups))
    typical_size = (total - sum(group.n**2 for group in groups) / total) / freedom
    return math.sqrt(_ratio(max(0, between - within) / typical_size, within))


def lahti(samples: Sequence[Sample]) -> Lahti:
    """Each group's share strictly beyond the limits of all the groups pooled."""
    firsts = np.cumsum([0, *(sample.n_speakers for sample in samples[:-1])])
    pooled = Sample.of(
        np.concatenate([sample.values for sample in samples]),
        np.concatenate([s.speakers + first for s, first in zip(samples, firsts, strict=True)]),
    )
    lower, upper = pooled.quantiles(np.array([0.025, 0.975]))
    beyond = [(s.weights @ (s.values < lower), s.weights @ (s.values > upper)) for s in samples]
    sizes = [sample.n_speakers for sample in samples]
    shares = [(float(a / n), float(b / n)) for (a, b), n in zip(beyond, sizes, strict=True)]
    table = np.array(shares)
    group, tail = np.unravel_index(table.argmax(), table.shape)
    least = table[:, tail].argmin()
    return Lahti(
        shares=shares,
        worst=float(table[group, tail]),
        worst_ci=_clopper_pearson(table[group, tail], sizes[group]),
        least_ci_high=_clopper_pearson(table[least, tail], sizes[least])[1],
    )


def _clopper_pearson(share: float, n: int) -> tuple[float, float]:
    count = share * n
    low = special.betaincinv(count, n - count + 1, CI_TAIL) if count else 0
    return float(low), float(special.betaincinv(count + 1, n - count, 1 - CI_TAIL))


def mann_whitney_p(first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value, by the normal approximation with the usual corrections.

    SciPy gives the same, but importing `scipy.stats` would add a fifth to a small run's CPU time.
    """
    both = np.sort(np.concatenate([first, second]))
    ends = np.append((both[1:] > both[:-1]).nonzero()[0] + 1, len(both))
    ties = np.diff(ends, prepend=0)
    ranks = (ends - (ties - 1) / 2)[both[ends - 1].searchsorted(np.sort(first))]
    n, product = len(both), len(first) * len(second)
    distance = abs(ranks.sum() - len(first) * (n + 1) / 2)
    variance = product / 12 * (n + 1 - ties @ (ties**2 - 1.0) / (n * (n - 1)))
    return float(2 * special.ndtr(-_ratio(max(0, distance - 0.5), math.sqrt(max(0, variance)))))


def centred_moments(groups: Sequence[np.ndarray]) -> list[Moments]:
    """Scale, shift and round the values, so that rounding error is not mistaken for spread."""
    scale = max(np.abs(group).max() for group in groups) or 1.0
    return [Moments.of(((group - groups[0][0]) / scale).round(13)) for group in groups]


def abs_skewness(groups: Sequence[np.ndarray]) -> float:
    """Return the absolute skewness of the values about their own group's mean.

    `scipy.stats.skew` is not used, for the import time that `mann_whitney_p` avoids.
    """
    residuals = np.concatenate([group - group.sum() / len(group) for group in groups])
    n = len(residuals)
    sd = np.sqrt(((residuals - residuals.sum() / n) ** 2).sum() / n)
    return _ratio(abs((residuals**2 * residuals).sum() / n), sd**3)


def _ratio(top: float, bottom: float) -> float:
    if bottom == 0:
        return math.inf if top else 0.0
    return float(top / bottom)


def recommend(
    samples: Mapping[Partition, Sample], by: Sequence[str]
) -> tuple[dict[str, Comparison | None], tuple[str, ...]]:
    """Return each column's comparison, and the columns to split by, the strongest first.

    Once a column is chosen, the others are judged with its effect taken out. Otherwise, if the
    older speakers happened to be mostly men, pitch would seem to fall with age. A column that
    makes no split in this way is judged again within each sex and each group already chosen,
    since opposite trends cancel.
    """
    comparisons: dict[str, Comparison | None] = dict.fromkeys(by)
    splits: tuple[str, ...] = ()
    if samples[Partition()].n_speakers < MIN_COMPARED:
        return comparisons, splits
    while candidates := [column for column in by if column not in splits]:
        comparisons |= {column: _overall(samples, column, splits) for column in candidates}
        differing = {c: found for c in candidates if (found := comparisons[c]) and found.split}
        differing = differing or {
            column: found for column in candidates if (found := _within(samples, column, splits))
        }
        if not differing:
            break
        column, chosen = max(differing.items(), key=lambda each: each[1].strength)
        for sex in [name for name in chosen.within.columns if name not in splits]:
            if found := comparisons[sex]:
                comparisons[sex] = replace(found, hides=column)
            splits += (sex,)
        comparisons[column] = chosen
        splits += (column,)
    return comparisons, splits


def _overall(
    samples: Mapping[Partition, Sample], column: str, splits: tuple[str, ...]
) -> Comparison | None:
    groups = {name: sample for name, sample in samples.items() if name.columns == (column,)}
    if not splits:
        return compare(groups)
    adjusted = _adjusted(samples, splits)
    groups = {name: each.with_values(adjusted[each.rows]) for name, each in groups.items()}
    # The spreads of the chosen groups are still mixed in these, so only `_within` judges spread.
    found = compare(groups, spreads=False)
    return found and replace(found, allowing_for=splits)


def _within(
    samples: Mapping[Partition, Sample], column: str, splits: tuple[str, ...]
) -> Comparison | None:
    """Return the strongest split within a group of `splits`, or else within one sex of such."""
    # Sex is added only if that leaves every sex that was compared with limits of its own.
    sexes = [
        name
        for name in SEX_COLUMNS
        if name not in (column, *splits)
        and not any(
            MIN_COMPARED <= sample.n_speakers < MIN_SPEAKERS
            for partition, sample in samples.items()
            if partition.columns == (name,)
        )
    ]
    for outer in filter(None, [splits, *((*splits, sex) for sex in sexes)]):
        strata: dict[Partition, dict[Partition, Sample]] = {}
        for name, sample in samples.items():
            if set(name.columns) == {*outer, column}:
                strata.setdefault(name.without(column), {})[name] = sample
        tried = {name: found for name, groups in strata.items() if (found := compare(groups))}
        each = [replace(found, within=name, n_strata=len(tried)) for name, found in tried.items()]
        differing = sorted((found for found in each if found.split), key=lambda c: -c.strength)
        if differing and (outer == splits or len(tried) > 1):
            return replace(differing[0], elsewhere=tuple(differing[1:]))
    return None


def _adjusted(samples: Mapping[Partition, Sample], columns: tuple[str, ...]) -> np.ndarray:
    """Return each row's value with its group moved to the overall median, or NaN if it has none."""
    everyone = samples[Partition()]
    values = np.full(len(everyone.speaker_of_row), np.nan)
    is_multiplicative = _is_multiplicative(samples, columns)
    for partition, sample in samples.items():
        if set(partition.columns) == set(columns) and sample.n_speakers:
            if is_multiplicative:
                values[sample.rows] = sample.values * (everyone.median / sample.median)
            else:
                values[sample.rows] = sample.values + (everyone.median - sample.median)
    return values


def _is_multiplicative(samples: Mapping[Partition, Sample], columns: tuple[str, ...]) -> bool:
    """Whether the groups' spread grows with their level, as it does for pitch."""
    if samples[Partition()].values[0] <= 0:
        return False
    groups = [s for p, s in samples.items() if set(p.columns) == set(columns) and s.n_speakers > 1]
    shares = np.array([sample.n_speakers for sample in groups]) / sum(s.n_speakers for s in groups)

    def relative_variance(spreads: list[float]) -> float:
        return float(shares @ (np.array(spreads) / (shares @ spreads) - 1) ** 2)

    if not any(sample.sd for sample in groups):
        return False
    return relative_variance([s.sd / s.median for s in groups]) < relative_variance(
        [s.sd for s in groups]
    )
