"""Deciding which covariates a feature follows, and fitting its trend.

As in Altman (1993), the level is a regression on the covariates, and the spread a regression of the
absolute residuals. Each is a penalised linear spline. No distribution is assumed for the residuals.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from speechnorms.analysis.norms.comparisons import SIGNIFICANCE
from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.rounding import significant
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.norms.trend import (
    LEAST_SPREAD,
    SCALES,
    Covariates,
    Scale,
    Term,
    Trend,
    from_scale,
    is_defined,
    of_takes,
    to_scale,
)
from speechnorms.analysis.sexes import SEX_COLUMNS, SEXES

MIN_SPEAKERS = ADVISED_SPEAKERS
_MIN_FITTED = 100  # This many must be left once those beyond the ranges are set aside.
_EDGE_SPEAKERS = 3  # A trend stops where fewer speakers than this are younger, or older.
_MIN_SPAN_YEARS = 10
_MAX_GAP_YEARS = 10  # A trend does not bridge a longer stretch without speakers.
_N_KNOTS = 9
_PENALTIES = np.logspace(0, 4, 5)
_SLOPE_WEIGHT = 10  # A straight line is penalised less than a bend.
_CLIP = 3  # A residual counts for at most this many times the mean absolute residual.
_TAILS = np.array([0.025, 0.1, 0.9, 0.975])
# A level and a spread cannot describe values that pile up, least of all at a floor or ceiling.
_MOST_TIED, _MOST_TIED_AT_AN_END = 0.25, 0.05

Ranges = dict[str, tuple[float, float]]


def trends(
    samples: Mapping[Partition, Sample], splits: Sequence[str], covariates: Covariates
) -> dict[Partition, Trend]:
    """Fit a trend to each recommended group that can have one, with its age bands pooled.

    A group that follows no covariate gets a trend without terms. Women and men get a trend each if
    they differ, since a difference too small to split the limits is larger at some ages.
    """
    columns = {name for name in splits if name not in covariates}
    found = {}
    for group, sample in samples.items():
        if set(group.columns) != columns or not (ranges := _ranges(sample, covariates)):
            continue
        if any(name in covariates and name not in ranges for name in splits):
            continue  # The trend could not stand in for the age bands.
        sexes = _sexes_within(group, samples)
        followed, sexes_differ = _followed(sample, covariates, ranges, list(sexes.values()))
        # Age goes with any other covariate, which might otherwise stand in for it.
        names = [n for n in ranges if n in followed or n in splits or (followed and n == "age")]
        if not names:
            found[group] = Trend()
            continue
        needed = {name: covariates[name] for name in names}
        by_sex = {name: _fit(each, needed) for name, each in sexes.items() if sexes_differ}
        fitted = by_sex if by_sex and all(by_sex.values()) else {group: _fit(sample, needed)}
        found |= {name: trend for name, trend in fitted.items() if trend}
    return found


def range_of(sample: Sample, name: str, covariate: np.ndarray) -> tuple[float, float] | None:
    """Return round bounds between which enough speakers lie, or None if there are none."""
    by_speaker = sample.speaker_means(covariate[sample.rows]).round(9)
    known = np.sort(by_speaker[~np.isnan(by_speaker)])
    if len(known) < MIN_SPEAKERS:
        return None
    low, high = known[_EDGE_SPEAKERS - 1], known[-_EDGE_SPEAKERS]
    if high == low or (name == "age" and high - low < _MIN_SPAN_YEARS):
        return None
    per_unit = 10 ** max(0, 1 - math.floor(math.log10(high - low)))
    low, high = np.round([low * per_unit, high * per_unit], 6)
    return math.ceil(low) / per_unit, math.floor(high) / per_unit


def _ranges(sample: Sample, covariates: Covariates) -> Ranges:
    """Give the range of each covariate that can be used, or none if the values are too tied."""
    if sample.n_speakers < MIN_SPEAKERS:
        return {}
    starts = np.flatnonzero(np.diff(sample.values, prepend=-np.inf))
    tied = np.add.reduceat(sample.weights, starts) / sample.n_speakers
    if tied.max() > _MOST_TIED or max(tied[0], tied[-1]) > _MOST_TIED_AT_AN_END:
        return {}
    ranges = {name: range_of(sample, name, values) for name, values in covariates.items()}
    return {name: bounds for name, bounds in ranges.items() if bounds}


def _sexes_within(group: Partition, samples: Mapping[Partition, Sample]) -> dict[Partition, Sample]:
    """Give the group's women and men, if it pools them and each could have a trend."""
    if any(name in SEX_COLUMNS for name in group.columns):
        return {}
    found = {
        name: sample
        for name, sample in samples.items()
        for column, value in name.values
        if column in SEX_COLUMNS and value in SEXES and name.without(column) == group
        if sample.n_speakers >= MIN_SPEAKERS
    }
    return found if len(found) == len(SEXES) else {}


def _placed(
    sample: Sample, covariates: Covariates, ranges: Ranges
) -> tuple[Sample, dict[str, np.ndarray]]:
    """Keep the takes within all ranges, and give their covariates on a scale from 0 to 1."""
    places = {name: (covariates[name] - low) / (high - low) for name, (low, high) in ranges.items()}
    inside = np.all([(each >= 0) & (each <= 1) for each in places.values()], axis=0)
    sample = sample.without(~inside[sample.rows])
    return sample, of_takes(places, sample.rows)


def _followed(
    sample: Sample, covariates: Covariates, ranges: Ranges, sexes: Sequence[Sample]
) -> tuple[set[str], bool]:
    """Test which covariates change the level or the spread, and whether the sexes differ.

    These are sequential F tests of cubics, on normal scores and on their absolute residuals.
    """
    sample, places = _placed(sample, covariates, ranges)
    if sample.n_speakers < _MIN_FITTED:
        return set(), False
    blocks = {(name, False): _cubic(2 * each - 1) for name, each in places.items()}
    if sexes:
        is_first = sample.is_in(sexes[0])[:, None]
        by_sex = {(name, True): is_first * block[:, :2] for (name, _), block in blocks.items()}
        blocks = {("", True): is_first, **blocks, **by_sex}
    root = np.sqrt(sample.weights)
    basis = np.linalg.qr(np.column_stack([np.ones(len(root)), *blocks.values()]) * root[:, None])[0]
    sizes = np.array([block.shape[1] for block in blocks.values()])
    freedom = sample.n_speakers - basis.shape[1]
    scores, differs = special.ndtri(sample.percentile_ranks()) * root, np.zeros(len(sizes), bool)
    for _ in ("level", "spread"):
        effects = basis.T @ scores
        residuals = scores - basis @ effects
        explained = np.diff(np.cumsum(effects**2)[[0, *sizes.cumsum()]])
        ratios = explained * freedom / (sizes * (residuals @ residuals) + 1e-12)
        differs |= special.fdtrc(sizes, freedom, ratios) < SIGNIFICANCE
        scores = np.abs(residuals)
    found = [key for key, is_found in zip(blocks, differs, strict=True) if is_found]
    return {name for name, _ in found if name}, any(by_sex for _, by_sex in found)


def _cubic(places: np.ndarray) -> np.ndarray:
    """Give the first three powers as columns, or fewer if there are too few different places."""
    n_steps = np.count_nonzero(np.diff(np.sort(places)))
    return np.array([places, places * places, places * places * places])[:n_steps].T


def _fit(sample: Sample, covariates: Covariates) -> Trend | None:
    """Fit a trend in all of `covariates`. Return None if too few speakers have them."""
    ranges = _ranges(sample, covariates)
    if len(ranges) < len(covariates):
        return None
    sample, places = _placed(sample, covariates, ranges)
    if sample.n_speakers < _MIN_FITTED:
        return None
    design = np.hstack([_spline(each) for each in places.values()])
    scale, level, spread = _first_fit(sample, design)

    # The second fit weights each take by its precision, and limits the pull of outliers.
    residuals = np.clip(to_scale(scale, sample.values) - level, -_CLIP * spread, _CLIP * spread)
    targets = np.column_stack([level + residuals, np.abs(residuals)])
    intercepts, slopes = _ridge(design, targets, sample.weights * (spread.mean() / spread) ** 2)

    knots, terms = np.linspace(0, 1, _N_KNOTS), {}
    for (name, (low, high)), own in zip(ranges.items(), np.split(slopes, len(ranges)), strict=True):
        typical = sample.with_values(covariates[name][sample.rows]).median
        typical = float(np.clip(round(typical, 0 if high - low >= 10 else 2), low, high))
        at_typical = _spline(np.array([(typical - low) / (high - low)])) @ own
        intercepts = intercepts + at_typical[0]
        terms[name] = typical, np.linspace(low, high, _N_KNOTS), _spline(knots) @ own - at_typical
    typical_spread = max(intercepts[1], LEAST_SPREAD * spread.mean())
    return Trend(
        scale=scale,
        level=intercepts[0],
        terms=[
            Term(
                covariate=name,
                typical=typical,
                knots=at.tolist(),
                empty=_empty_stretches(covariates[name][sample.rows]) if name == "age" else [],
                level=_short(effects[:, 0]),
                spread=_short(effects[:, 1] / typical_spread),
            )
            for name, (typical, at, effects) in terms.items()
        ],
        decimals=_decimals(sample),
        is_signed=sample.values[0] < 0,
    )


def _first_fit(sample: Sample, design: np.ndarray) -> tuple[Scale, np.ndarray, np.ndarray]:
    """Fit each take's level and spread on every scale, and keep the one with the best centiles."""
    values, weights = sample.values, sample.weights
    scales = [each for each in SCALES if is_defined(each, values[[0, -1]]).all()]
    scales = scales if values[0] >= 0 else scales[:1]
    scaled = np.column_stack([to_scale(each, values) for each in scales])
    n_clipped = math.ceil(0.01 * len(values))
    bulk = scaled.clip(scaled[n_clipped], scaled[-1 - n_clipped])

    def fitted(targets: np.ndarray) -> np.ndarray:
        intercepts, slopes = _ridge(design, targets, weights)
        return intercepts + design @ slopes

    levels = fitted(bulk)
    distances = np.abs(bulk - levels)
    spreads = np.maximum(fitted(distances), LEAST_SPREAD * distances.mean(axis=0))
    quantiles = np.quantile((scaled - levels) / spreads, _TAILS, axis=0)
    losses = []
    for n, scale in enumerate(scales):
        errors = values - from_scale(scale, levels[:, n] + quantiles[:, [n]] * spreads[:, n])
        pinball = (errors * (_TAILS[:, None] - (errors < 0))) @ weights
        # In logarithms, the short tail of skewed values counts as much as the long one.
        losses.append(np.log(pinball + 1e-300).sum())
    best = int(np.argmin(losses))
    return scales[best], levels[:, best], spreads[:, best]


def _spline(places: np.ndarray) -> np.ndarray:
    """Give the basis of a linear spline on 0 to 1: a line, and a bend at each inner knot."""
    bends = np.abs(places[:, None] - np.linspace(0, 1, _N_KNOTS)[1:-1]) / 2
    return np.column_stack([_SLOPE_WEIGHT * places, bends])


def _ridge(
    design: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each target's intercept and column of slopes, with the penalty that predicts it best.

    scikit-learn's `RidgeCV` gives the same, but takes several times as long and a second to import.
    """
    root, shares = np.sqrt(weights), weights / weights.sum()
    design_mean, target_mean = shares @ design, shares @ targets
    design, targets = (design - design_mean).T * root, (targets - target_mean).T * root
    sizes, axes = np.linalg.eigh(design @ design.T)
    turned = axes.T @ design
    shrinkage = 1 / (sizes + _PENALTIES[:, None])
    slopes = shrinkage[:, None] * (targets @ turned.T)  # by penalty, target and axis
    # A residual over one minus its leverage is the error that leaving its take out would give.
    leverages = shares + shrinkage @ turned**2
    errors = (targets - slopes @ turned) ** 2 @ (1 / (1 - leverages[..., None]) ** 2)
    best = axes @ slopes[errors[..., 0].argmin(axis=0), np.arange(len(targets))].T
    return target_mean - design_mean @ best, best


def _empty_stretches(ages: np.ndarray) -> list[tuple[int, int]]:
    pairs = pairwise(np.unique(ages).tolist())
    return [(math.ceil(a), math.floor(b)) for a, b in pairs if b - a > _MAX_GAP_YEARS]


def _decimals(sample: Sample) -> int:
    """Give the number of decimals that the values have, up to a millionth of their spread."""
    most = 6 - math.floor(math.log10(sample.quantile(0.9) - sample.quantile(0.1)))
    return next((n for n in range(most) if (sample.values.round(n) == sample.values).all()), most)


def _short(values: np.ndarray) -> list[float]:
    return [significant(value, 6) for value in values.tolist()]
