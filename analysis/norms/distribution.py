"""A cell's values as reference.json stores them: limits, moments and coarse quantiles."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from speechnorms.analysis.norms import privacy
from speechnorms.analysis.norms.limits.interval import Interval
from speechnorms.analysis.norms.options import Method
from speechnorms.analysis.norms.rounding import significant
from speechnorms.analysis.norms.sample import Sample

_FORMAT_1_SHARES = (np.r_[0:50:5, 50:950:25, 950:1001:5] / 1000).tolist()


class Distribution(BaseModel):
    lower: float | None
    upper: float | None
    mean: float
    sd: float
    shares: list[float] = Field(default_factory=lambda: _FORMAT_1_SHARES)
    quantiles: list[float]  # at `shares`

    @classmethod
    def of(
        cls, sample: Sample, interval: Interval, method: Method, *, is_subtractable: bool
    ) -> Self:
        # Limits are rounded as in norms.csv, so that a value copied from there is on its limit.
        limits = {side: significant(each.value) for side, each in interval.limits.items()}
        tail = 0.05 / len(limits)
        at_shares = {tail if side == "lower" else 1 - tail: each for side, each in limits.items()}
        are_quantiles = method in ("percentile", "rounded-rank")
        quantiles = privacy.coarse_quantiles(sample, at_shares if are_quantiles else {})
        moments = privacy.with_rounded_moments(sample) if is_subtractable else sample
        return cls(
            lower=limits.get("lower"),
            upper=limits.get("upper"),
            mean=significant(moments.mean),
            sd=significant(moments.sd),
            shares=list(quantiles),
            quantiles=list(quantiles.values()),
        )

    def quantile(self, share: float) -> float:
        return float(np.interp(share, self.shares, self.quantiles))

    def percentiles(self, values: np.ndarray) -> np.ndarray:
        """Return each value's percentile, which is the middle one for ties."""
        shares, quantiles = np.array(self.shares), np.array(self.quantiles)
        from_below = np.interp(values, quantiles, shares)
        from_above = np.interp(-values, -quantiles[::-1], shares[::-1])
        found = (from_below + from_above) / 2
        if shares[0]:  # Format 1 reaches the extremes, and so has no tails to continue.
            below, above = values < quantiles[0], values > quantiles[-1]
            found[below] = _tail(quantiles[0] - values[below], shares, quantiles - quantiles[0])
            found[above] = 1 - _tail(
                values[above] - quantiles[-1], 1 - shares[::-1], quantiles[-1] - quantiles[::-1]
            )
        return 100 * found


def _tail(beyond: np.ndarray, shares: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Give the share that lies this far beyond the outermost quantile, in an exponential tail.

    `shares` and `depths` say where the stored quantiles lie, counting inwards from that one.
    """
    if not len(beyond):
        return beyond
    inner = min(4 * shares[0], 0.5)
    scale = np.interp(inner, shares, depths) / np.log(inner / shares[0])
    return shares[0] * np.exp(-beyond / scale) if scale else np.zeros(len(beyond))
