"""Measures of predictions, with 95% intervals that claim no more than the speakers allow.

A bootstrap over speakers assumes nothing of the scores, but is too sure of a small sample, and has
no width when every prediction is right. So each interval is a score interval, extended to the
bootstrap's where that reaches further. `scipy.stats.bootstrap` would make a run on thousands of
speakers three times slower, since it sorts the scores again for every resample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special, stats

_RESAMPLES = 1000
_Z = float(special.ndtri(0.975))
# Folds share training speakers, so their errors are correlated, which no interval can see.
# With the variance doubled, about 95% of the intervals of AUC for random labels contain 0.5.
_FOLDS_VARIANCE = 2
# This is the variance of a Gaussian error's size to each power, over its mean squared.
_RELATIVE_VARIANCES = {2: 2, 1: np.pi / 2 - 1}


def auc(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Compute an AUC for each row at once, which `roc_auc_score` does 100 times more slowly."""
    positives = truth.sum(axis=-1)
    ranks = (stats.rankdata(scores, axis=-1) * truth).sum(axis=-1)
    return (ranks - positives * (positives + 1) / 2) / (positives * (truth.shape[-1] - positives))


def auc_interval(value: float, m: int, n: int, *, cross_validated: bool) -> np.ndarray:
    """Give Newcombe's (2006) score interval, his method 5, for groups of `m` and `n` speakers."""

    def variance(true: float) -> float:
        shared = ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return true * (1 - true) * (1 + shared) / (m * n)

    return _score_interval(value, variance, cross_validated)


def _score_interval(
    value: float, variance: Callable[[float], float], cross_validated: bool
) -> np.ndarray:
    """Find the true shares from which `value` lies within 1.96 standard errors."""
    reach = _Z**2 * (_FOLDS_VARIANCE if cross_validated else 1)
    inside = np.clip(value, 1e-12, 1 - 1e-12)

    def excess(true: float) -> float:
        return (value - true) ** 2 - reach * variance(true)

    return np.array(
        [end if abs(value - end) < 1e-9 else optimize.brentq(excess, end, inside) for end in (0, 1)]
    )


def _margins_of_sum(first: np.ndarray, second: np.ndarray, correlation: float) -> np.ndarray:
    """Combine two measures' distances to their intervals' ends, by Zou and Donner's method."""
    return np.sqrt(np.maximum(first**2 + second**2 + 2 * correlation * first * second, 0))


def rmse(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.sqrt(((scores - truth) ** 2).mean(axis=-1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """Measures any predictions of one truth, all on the same resamples of its speakers."""

    truth: np.ndarray  # 0 and 1, or scores
    regression: bool
    cross_validated: bool
    seed: int

    def summary(self, scores: np.ndarray) -> dict[str, Any]:
        """Return each measure, and its interval under `NAME_ci`."""
        found: dict[str, Any] = {"n_speakers": len(self.truth)}
        measures = self._measures(scores)
        for name, ends in self._intervals(scores, measures).items():
            found |= {name: float(measures[name][0]), f"{name}_ci": ends.tolist()}
        return found

    def difference(self, scores: np.ndarray, baseline: np.ndarray) -> dict[str, Any]:
        """Subtract the baseline's AUC or RMSE from that of `scores`."""
        name = "rmse" if self.regression else "auc"
        ours, theirs = self._measures(scores)[name], self._measures(baseline)[name]
        gap, ends = ours[0] - theirs[0], self._bootstrap_interval(ours - theirs)
        if not self.regression:
            own = self._auc_interval(ours) - ours[0]
            # A baseline that gives everyone one score has an AUC of 0.5 in any sample.
            other = (self._auc_interval(theirs) - theirs[0]) * (np.ptp(baseline) > 0)
            correlation = np.corrcoef(ours, theirs)[0, 1] if np.ptp(ours) * np.ptp(theirs) else 0
            margins = _margins_of_sum(np.abs(own), np.abs(other[::-1]), -correlation)
            ends = (gap + margins * [-1, 1]).clip(-1, 1)
        return {"difference": float(gap), "difference_ci": ends.tolist()}

    def _intervals(
        self, scores: np.ndarray, measures: dict[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        if self.regression:
            sizes = np.abs(scores - self.truth)
            return {
                name: self._extended(self._error_interval(sizes, power), measures[name])
                for name, power in (("rmse", 2), ("mae", 1))
            }
        shares = {name: measures[name][0] for name in ("sensitivity", "specificity")}
        wilson = {
            name: self._wilson(share, n)
            for (name, share), n in zip(shares.items(), self._group_sizes, strict=True)
        }
        first, second = (wilson[name] - share for name, share in shares.items())
        margins = _margins_of_sum(first, second, 0) / 2
        return {
            "auc": self._auc_interval(measures["auc"]),
            "balanced_accuracy": measures["balanced_accuracy"][0] + margins * [-1, 1],
            **wilson,
        }

    @property
    def _group_sizes(self) -> tuple[int, int]:
        return int(self.truth.sum()), int((1 - self.truth).sum())

    @property
    def _variance_factor(self) -> int:
        return _FOLDS_VARIANCE if self.cross_validated else 1

    def _wilson(self, share: float, n: int) -> np.ndarray:
        return _score_interval(share, lambda true: true * (1 - true) / n, self.cross_validated)

    def _auc_interval(self, resampled: np.ndarray) -> np.ndarray:
        ends = auc_interval(resampled[0], *self._group_sizes, cross_validated=self.cross_validated)
        return self._extended(ends, resampled).clip(max=1)

    def _error_interval(self, sizes: np.ndarray, power: int) -> np.ndarray:
        """Give the chi-squared interval, with Satterthwaite's degrees of freedom for long tails."""
        losses = sizes**power
        relative = max(_RELATIVE_VARIANCES[power], losses.var() / (losses.mean() ** 2 or 1))
        freedom = 2 * len(losses) / (relative * self._variance_factor)
        return (losses.mean() * freedom / special.chdtri(freedom, [0.025, 0.975])) ** (1 / power)

    def _bootstrap_interval(self, resampled: np.ndarray) -> np.ndarray:
        margins = np.percentile(resampled[1:], [2.5, 97.5]) - resampled[0]
        return resampled[0] + margins * self._variance_factor**0.5

    def _extended(self, ends: np.ndarray, resampled: np.ndarray) -> np.ndarray:
        low, high = self._bootstrap_interval(resampled)
        return np.array([max(0, min(ends[0], low)), max(ends[1], high)])

    @cached_property
    def _counts(self) -> np.ndarray:
        """Count each speaker (column) in each resample. Row 0 has everyone once."""
        rng, n = np.random.default_rng(self.seed), len(self.truth)
        groups = [np.flatnonzero(self.truth == group) for group in (0, 1)]
        pools = [np.arange(n)] if self.regression else groups
        drawn = np.hstack([rng.choice(pool, (_RESAMPLES, len(pool))) for pool in pools])
        return np.vstack([np.ones(n), *(np.bincount(row, minlength=n) for row in drawn)])

    def _measures(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        """Compute each measure on each row of `_counts`."""
        counts, truth = self._counts, self.truth
        if self.regression:
            squared, absolute = (counts @ abs(scores - truth) ** p / len(truth) for p in (2, 1))
            return {"rmse": np.sqrt(squared), "mae": absolute}
        sensitivity = counts @ (truth * (scores > 0.5)) / truth.sum()
        specificity = counts @ ((1 - truth) * (scores <= 0.5)) / (1 - truth).sum()
        return {
            "auc": self._resampled_auc(scores),
            "balanced_accuracy": (sensitivity + specificity) / 2,
            "sensitivity": sensitivity,
            "specificity": specificity,
        }

    def _resampled_auc(self, scores: np.ndarray) -> np.ndarray:
        """Count the negatives that score below each positive, sorting the scores only once."""
        positives, negatives = (np.flatnonzero(self.truth == group) for group in (1, 0))
        negatives = negatives[scores[negatives].argsort()]
        under = np.pad(self._counts.take(negatives, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
        twice_beaten = sum(
            under.take(np.searchsorted(scores[negatives], scores[positives], side), axis=1)
            for side in ("left", "right")
        )
        wins = (self._counts.take(positives, axis=1) * twice_beaten).sum(axis=1) / 2
        return wins / (len(positives) * len(negatives))
