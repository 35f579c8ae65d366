"""Confidence intervals and tests from one value for each speaker."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

_TAILS = (0.025, 0.975)


class Estimate(NamedTuple):
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan

    def columns(self, name: str) -> dict[str, float]:
        return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), self, strict=True))


def mean_share(shares: np.ndarray, n_values: float) -> Estimate:
    """Estimate the mean of speakers' shares, which come from `n_values` values in all.

    This is Clopper and Pearson's interval at an effective sample size, after Korn and Graubard.
    That size lies between the number of speakers, whose values may all agree, and `n_values`.
    """
    if not (n := len(shares := shares[~np.isnan(shares)])):
        return Estimate()
    share, size = float(shares.mean()), float(n)
    if n > 1 and 0 < share < 1:
        # A small group may lack its rare extreme speakers, so the variance gets one such speaker.
        variance = ((n - 1) * shares.var(ddof=1) + share * (1 - share)) / n**2
        widening = scipy.special.stdtrit(n - 1, _TAILS[1]) / scipy.special.ndtri(_TAILS[1])
        size = np.clip(share * (1 - share) / variance / widening**2, n, n_values)
    hits, misses = share * size, (1 - share) * size
    low = scipy.special.betaincinv(hits, misses + 1, _TAILS[0]) if hits else 0
    high = scipy.special.betaincinv(hits + 1, misses, _TAILS[1]) if misses else 1
    return Estimate(share, float(low), float(high))


def mean_distance(distances: np.ndarray) -> Estimate:
    """Estimate a mean by Student's t. Distances that are all alike support no interval."""
    if not (n := len(distances := distances[~np.isnan(distances)])):
        return Estimate()
    mean = float(distances.mean())
    if not np.ptp(distances):
        return Estimate(mean)
    margin = float(scipy.special.stdtrit(n - 1, _TAILS[1]) * distances.std(ddof=1) / np.sqrt(n))
    return Estimate(mean, max(0, mean - margin), mean + margin)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Subtract one independent estimate from another, with Newcombe's square-and-add interval."""
    value = first.value - second.value
    below = np.hypot(first.value - first.ci_low, second.ci_high - second.value)
    above = np.hypot(first.ci_high - first.value, second.value - second.ci_low)
    return Estimate(value, value - below, value + above)


def holm(p_values: pd.Series) -> pd.Series:
    """Correct p-values for their number by Holm's method. A missing one stays missing."""
    ranked = p_values.dropna().sort_values()
    corrected = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(p_values.index)
