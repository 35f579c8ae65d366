"""How many of their values the reference speakers themselves have outside the limits.

Some healthy people are unusual on everything at once, which no correlation matrix shows.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from speechnorms.analysis.feature_group import Concern
from speechnorms.analysis.features.catalogue import negligible_of
from speechnorms.analysis.norms.limits.interval import COVERAGE, width
from speechnorms.analysis.norms.options import Sides
from speechnorms.analysis.norms.results import Cell, FeatureNorms, TaskNorms
from speechnorms.analysis.norms.trend import of_takes

# Each entry is a number of values judged, a number of those outside, and how many speakers had it.
OutsideCounts = list[tuple[int, int, float]]
_TIED_SPEAKERS = 3  # Two speakers may share a value by accident.


def counted_tails(concern: Concern, sides: Sides) -> tuple[float, float]:
    """Give the shares of healthy values that count as outside: those below, and those above."""
    tail = (1 - COVERAGE) / (2 if sides == "both" else 1)
    # Whoever asks for one limit has said which direction matters.
    below = sides == "lower" or (sides == "both" and concern != "high")
    above = sides == "upper" or (sides == "both" and concern != "low")
    return tail * below, tail * above


def healthy_tails(feature: FeatureNorms) -> tuple[float, float]:
    """Give the shares of new healthy values that will count as outside, allowing for ties.

    A value on a limit is within, so nobody is below a rate that is 0 in many speakers. Where the
    outermost value within a limit is tied, the reference's own share beyond that limit is used.
    """
    cell = feature.cells[0]
    nominal = counted_tails(feature.concern, cell.sides)
    values, weights, (lower, upper) = cell.takes.values, cell.takes.weights, cell.used.limits
    beyond = np.array([values < lower.value, values > upper.value])
    within = values[~beyond.any(axis=0)]
    if not cell.interval or not len(within):
        return nominal
    is_tied = (values == within[[0, -1], None]) @ weights >= _TIED_SPEAKERS
    if not is_tied.any():
        return nominal
    judged = weights * _is_judged(feature, cell)
    observed = beyond @ judged / judged.sum()
    # Limits that assume a shape fit tied values badly, so more may lie beyond the other one.
    shares = np.where(is_tied, observed, np.maximum(observed, nominal)) * np.sign(nominal)
    return round(float(shares[0]), 4), round(float(shares[1]), 4)


def negligible_difference(name: str, values: np.ndarray, median: np.ndarray | float) -> np.ndarray:
    """Give the largest difference that means nothing: one step of a count, or else any at all."""
    if (declared := negligible_of(name)) is not None:
        return np.full(len(values), declared)
    return np.where((values % 1 == 0) & (median % 1 == 0), 1, np.inf)


def outside_counts(tasks: Sequence[TaskNorms]) -> tuple[list[OutsideCounts], OutsideCounts]:
    """Tally the takes of each task, and whole visits, which have one take of each task."""
    speakers = np.concatenate([task.takes["speaker"].to_numpy() for task in tasks])
    numbers, everyone = pd.factorize(speakers, sort=True)
    draws = np.random.default_rng(0).random(len(everyone))
    sizes = [task.n_takes for task in tasks]
    of_tasks = np.split(numbers, np.cumsum(sizes)[:-1])
    counts = [_counts(task, draws[own]) for task, own in zip(tasks, of_tasks, strict=True)]
    takes = pd.DataFrame(np.hstack(counts).T).groupby(
        [numbers, np.arange(len(tasks)).repeat(sizes)]
    )
    # The middle one of repeated takes stands for them, whatever the order of the rows.
    visits = takes.quantile(0.5, interpolation="higher").groupby(level=0).sum()
    return list(map(_tally, counts, of_tasks)), _tally(visits.to_numpy().T, visits.index.to_numpy())


def _counts(task: TaskNorms, draws: np.ndarray) -> np.ndarray:
    """Give two rows: how many values of each take were judged, and how many were outside."""
    n_scored, n_outside = np.zeros((2, task.n_takes), int)
    for feature in task.features:
        is_scored, is_outside = np.zeros((2, task.n_takes), bool)
        # An adjusted cell overrides a take's partition, as it does in `score`.
        for cell in feature.recommended + feature.adjusted:
            if cell.interval:
                is_scored[cell.takes.rows] = is_judged = _is_judged(feature, cell)
                is_outside[cell.takes.rows] = _is_outside(feature, cell, draws) & is_judged
        n_scored += is_scored
        n_outside += is_outside
    return np.array([n_scored, n_outside])


def _is_judged(feature: FeatureNorms, cell: Cell) -> np.ndarray:
    """Mark the takes that `score` would judge: all but those a trifle beyond limits of no width."""
    values, median, (lower, upper) = cell.takes.values, cell.sample.median, cell.used.limits
    if width(lower.value, upper.value, median):
        return np.ones(len(values), bool)
    is_beyond = (values < lower.value) | (values > upper.value)
    return ~is_beyond | (abs(values - median) > negligible_difference(feature.name, values, median))


def _is_outside(feature: FeatureNorms, cell: Cell, draws: np.ndarray) -> np.ndarray:
    """Mark the takes that count as outside, as often as a new speaker's would.

    Limits fit the speakers that they came from too well. So a take also counts if its rank lies in
    the tail, and its speaker's draw from 0 to 1 decides for the rank that straddles the limit.
    """
    sample, (lower, upper) = cell.takes, cell.used.limits
    total = np.concatenate([[0], sample.weights.cumsum()])
    # Each run of equal values begins at one of these positions, and ends at the next.
    edges = np.concatenate([[True], sample.values[1:] > sample.values[:-1], [True]]).nonzero()[0]
    n_tied = edges[1:] - edges[:-1]
    own = draws[sample.rows] * sample.weights
    as_low = total[edges[1:]].repeat(n_tied) - own
    as_high = total[-1] - total[edges[:-1]].repeat(n_tied) - own
    below, above = np.multiply(counted_tails(feature.concern, cell.sides), sample.n_speakers)
    is_low = (as_low < below) | (sample.values < lower.value)
    is_high = (as_high < above) | (sample.values > upper.value)
    is_outside = (is_low & (below > 0)) | (is_high & (above > 0))
    if cell.trend.terms and feature.is_count:
        # Adjusting breaks the ties of counts, but a count that is on its own limit is within.
        covariates = of_takes(feature.covariates, sample.rows)
        measured = cell.trend.restored(sample.values, covariates).round(cell.trend.decimals)
        limits = cell.trend.centiles(np.array([lower.value, upper.value]), covariates)
        is_outside &= (measured != limits).all(axis=0)
    return is_outside


def _tally(counts: np.ndarray, speakers: np.ndarray) -> OutsideCounts:
    # A take with few values says little of how a whole one would have fared.
    is_whole = counts[0] > np.median(counts[0]) / 2
    weights = 1 / np.bincount(speakers[is_whole])[speakers[is_whole]]
    tally: Counter[tuple[int, int]] = Counter()
    for n_scored, n_outside, weight in zip(
        *counts[:, is_whole].tolist(), weights.tolist(), strict=True
    ):
        tally[n_scored, n_outside] += weight
    return [(*pair, round(weight, 3)) for pair, weight in sorted(tally.items())]
