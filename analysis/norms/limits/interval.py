"""A reference interval."""

import math
from dataclasses import dataclass

COVERAGE = 0.95
CONFIDENCE = 0.90
MISS = 0.05  # how often a confidence interval may miss on each side
MIN_SPEAKERS = 39  # with fewer, the 2.5th percentile lies outside the sample


class Unsuitable(Exception):
    """The method cannot give limits for this sample. The message is a status, in plain words."""


@dataclass(frozen=True)
class Limit:
    value: float = math.nan  # NaN on the open side of a one-sided interval
    ci_low: float = math.nan  # NaN, as is `ci_high`, where the sample is too small to bound it
    ci_high: float = math.nan

    @property
    def exists(self) -> bool:
        return not math.isnan(self.value)


@dataclass(frozen=True, kw_only=True)
class Interval:
    lower: Limit
    upper: Limit
    method: str
    cautions: tuple[str, ...] = ()  # where the sample does not meet the method's assumptions

    @property
    def limits(self) -> dict[str, Limit]:
        both = {"lower": self.lower, "upper": self.upper}
        return {side: limit for side, limit in both.items() if limit.exists}


def width(lower: float, upper: float, median: float) -> float:
    """Of an interval. A one-sided one counts twice the way from the median to its limit."""
    if math.isnan(lower) or math.isnan(upper):
        return 2 * abs((upper if math.isnan(lower) else lower) - median)
    return upper - lower
