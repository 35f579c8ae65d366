"""What a reader must know about an interval, in plain words."""

import math
from collections.abc import Iterator

from speechnorms.analysis.norms.limits import MIN_SPEAKERS, Interval
from speechnorms.analysis.norms.sample import Sample

ADVISED_SPEAKERS = 120
WIDE_CI = 0.2  # as a share of the interval's width


def cautions(sample: Sample, interval: Interval | None) -> Iterator[str]:
    """Every reason to doubt an interval, or why there is none."""
    n = sample.n_speakers
    if interval is None:
        yield f"too few speakers for limits ({n} of the {MIN_SPEAKERS} needed)"
        return
    limits = {"lower": interval.lower, "upper": interval.upper}
    if n < ADVISED_SPEAKERS:
        yield f"provisional: {n} of the {ADVISED_SPEAKERS} speakers advised"
    if any(math.isnan(limit.ci_high - limit.ci_low) for limit in limits.values()):
        yield "too few to close the confidence intervals"
    if interval.width == 0:
        tied = sample.weights[sample.values == interval.lower.value].sum() / n
        yield f"zero width: {tied:.0%} of speakers have the same value"
        return
    wide = [
        side
        for side, limit in limits.items()
        if limit.ci_high - limit.ci_low > WIDE_CI * interval.width
    ]
    if wide:
        which = "both limits" if len(wide) == 2 else f"the {wide[0]} limit"
        yield f"wide confidence interval on {which}"
