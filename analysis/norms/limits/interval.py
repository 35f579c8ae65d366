"""A reference interval, the cautions that go with it, and the speakers that it still needs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from speechnorms.analysis.norms.options import Method
from speechnorms.analysis.norms.sample import Sample

COVERAGE = 0.95
CONFIDENCE = 0.90
CI_TAIL = 0.05  # A confidence interval may miss this often on each side.
MIN_SPEAKERS = 39  # With fewer speakers, the 2.5th percentile lies outside the sample.
_MIN_SPEAKERS_BY_MODEL = 20  # The robust and parametric methods assume the tails' shape.
ADVISED_SPEAKERS = 120
WIDE_CI = 0.2  # A wide confidence interval spans more than this share of the interval.
_HOPELESS_CI = 100


class NoLimitsError(Exception):
    """The method cannot give limits for this sample. The message becomes the cell's status."""


@dataclass(frozen=True)
class Limit:
    value: float = math.nan  # NaN on the open side of a one-sided interval
    ci_low: float = math.nan  # Either end is NaN if the sample is too small to bound it.
    ci_high: float = math.nan

    @property
    def exists(self) -> bool:
        return not math.isnan(self.value)


@dataclass(frozen=True, kw_only=True)
class Interval:
    lower: Limit
    upper: Limit
    method: str
    cautions: tuple[str, ...] = ()  # the method's assumptions that the sample does not meet

    @property
    def limits(self) -> dict[str, Limit]:
        both = {"lower": self.lower, "upper": self.upper}
        return {side: limit for side, limit in both.items() if limit.exists}


def min_speakers(method: Method) -> int:
    return _MIN_SPEAKERS_BY_MODEL if method in ("robust", "parametric") else MIN_SPEAKERS


def small_sample(n_speakers: int) -> str:
    """Give the caution on limits from too few speakers to show a tail, or else an empty text."""
    if n_speakers >= MIN_SPEAKERS:
        return ""
    return f"small sample: limits from only {n_speakers} speakers rest on an assumed shape"


def width(lower: float, upper: float, median: float) -> float:
    """Return an interval's width. A one-sided one counts twice its median-to-limit distance."""
    if math.isnan(lower) or math.isnan(upper):
        return 2 * abs((upper if math.isnan(lower) else lower) - median)
    return upper - lower


@dataclass(frozen=True, kw_only=True)
class Shortfall:
    """How many more speakers a cell needs."""

    for_limits: int
    for_advised: int
    for_narrow_cis: int | None  # This estimate is None for an open or hopelessly wide CI.


def cautions(sample: Sample, interval: Interval) -> Iterator[str]:
    """Yield every reason to doubt an interval, in plain words."""
    n = sample.n_speakers
    yield from interval.cautions
    yield from filter(None, [small_sample(n)])
    if n < ADVISED_SPEAKERS:
        yield f"provisional: {n} of the {ADVISED_SPEAKERS} speakers advised"
    if not all(math.isfinite(each.ci_high - each.ci_low) for each in interval.limits.values()):
        yield "too few to close the confidence intervals"
    if _width(sample, interval) == 0:
        tied = sample.weights[sample.values == sample.median].sum() / n
        yield f"zero width: {tied:.0%} of speakers have the same value"
    elif wide := [side for side, share in _ci_shares(sample, interval).items() if share > WIDE_CI]:
        which = "both limits" if len(wide) == 2 else f"the {wide[0]} limit"
        yield f"wide confidence interval on {which}"


def shortfall(sample: Sample, interval: Interval | None, method: Method) -> Shortfall:
    n, for_narrow_cis = sample.n_speakers, None
    if interval and _width(sample, interval):
        shares = _ci_shares(sample, interval).values()
        # A CI narrows with the square root of n, unless it is open or a gross error has set it.
        if all(share < _HOPELESS_CI for share in shares):
            for_narrow_cis = max(0, math.ceil(n * (max(shares) / WIDE_CI) ** 2) - n)
    return Shortfall(
        for_limits=max(0, min_speakers(method) - n),
        for_advised=max(0, ADVISED_SPEAKERS - n),
        for_narrow_cis=for_narrow_cis,
    )


def _width(sample: Sample, interval: Interval) -> float:
    return width(interval.lower.value, interval.upper.value, sample.median)


def _ci_shares(sample: Sample, interval: Interval) -> dict[str, float]:
    whole = _width(sample, interval)
    return {side: (each.ci_high - each.ci_low) / whole for side, each in interval.limits.items()}
