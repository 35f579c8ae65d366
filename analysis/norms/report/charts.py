"""The geometry of the histograms, centile charts and correlation maps.

Templates draw them as SVG. A report holds a thousand, which would take a plotting library a minute.
"""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from speechnorms.analysis.norms.centiles import Centiles
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.sample import Sample

_NEGATIVE, _POSITIVE = np.array([180, 71, 27]), np.array([11, 100, 112])


@dataclass(frozen=True, kw_only=True)
class Axis:
    """The scale that the partitions of one feature share."""

    low: float
    high: float
    bins: int

    @classmethod
    def around(cls, sample: Sample, marks: Sequence[float]) -> Self:
        """Make an axis that spans the marks and the sample, except for far outliers."""
        first, last = float(sample.values[0]), float(sample.values[-1])
        low = min(sample.quantile(0.05), *marks)
        high = max(sample.quantile(0.95), *marks)
        reach = (high - low) / 2 or last - first
        low, high = max(first, low - reach), min(last, high + reach)
        bins = int(np.clip(3 * math.sqrt(sample.n_speakers), 20, 48))
        are_counts = np.all(sample.values % 1 == 0)
        if are_counts and high - low < 48 and abs(high) < 1e6:  # Each whole number gets a bar.
            low, high = math.floor(low) - 1.5, math.ceil(high) + 1.5
            return cls(low=low, high=high, bins=max(1, round(high - low)))
        margin = max((high - low) * 0.04, abs(high) * 1e-6) if high > low else abs(high) * 0.1
        return cls(low=low - margin, high=high + margin, bins=bins)

    def percent(self, value: float) -> float:
        """Return a value's position in percent, clipped to the axis."""
        along = 100 * (value - self.low) / (self.high - self.low)
        return 0 if along < 0 else 100 if along > 100 else round(along, 2)

    def ticks(self) -> list[tuple[float, str]]:
        """Return the position and the label of a few round values."""
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * size for size in (1, 2, 5, 10) if power * size >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(self.percent(n * step), f"{n * step:.8g}".replace("-", "−")) for n in steps]

    def histogram(self, sample: Sample) -> str:
        """The SVG path of a speaker-weighted histogram in a box 100 wide and 100 high."""
        along = (sample.values - self.low) / (self.high - self.low)
        bins = (along * self.bins).clip(0, self.bins - 1).astype(int)
        return self.outline(np.bincount(bins, sample.weights, self.bins))

    def outline(self, heights: np.ndarray) -> str:
        """The SVG path of a bar for each bin, in the same box."""
        tops = 100 - np.round(heights * 88 / (heights.max() or 1))
        return f"M0 100{f'V%dh{100 / self.bins:.4g}' * self.bins}V100Z" % tuple(tops.tolist())


@dataclass(frozen=True, kw_only=True)
class CentileChart:
    """SVG paths in a box 100 wide and 100 high."""

    ages: Axis
    values: Axis
    curves: list[str]
    caption: str


def centile_chart(centiles: Centiles, group: Partition) -> CentileChart:
    """Draw the curves alone. A dot for each speaker would give away their age and value."""
    low, high = float(centiles.values.min()), float(centiles.values.max())
    margin = max(0.08 * (high - low), 1e-6 * abs(high)) or 1
    steps = np.unique(np.linspace(0, len(centiles.ages) - 1, 13).round().astype(int))
    ages = Axis(low=float(centiles.ages[0]), high=float(centiles.ages[-1]), bins=1)
    values = Axis(low=low - margin, high=high + margin, bins=1)
    across = np.interp(centiles.ages[steps], [ages.low, ages.high], [0, 100]).tolist()
    down = np.interp(centiles.values[:, steps], [values.low, values.high], [100, 0]).tolist()
    held = "".join(f", at {name} {value:g}" for name, value in centiles.held_at.items())
    checks = ", ".join(
        f"{check.below:.0%} / {check.above:.0%} at {check.youngest:.0f}–{check.oldest:.0f}"
        for check in centiles.checks
    )
    return CentileChart(
        ages=ages,
        values=values,
        curves=["M" + "L".join(map("{:.0f} {:.3g}".format, across, row)) for row in down],
        caption=f"By age, for {group.in_words}{held}. Shares below / above the curves: {checks}.",
    )


def correlation_image(correlations: np.ndarray) -> str:
    """Return the data URL of a PNG with a pixel for each pair. As SVG it would take megabytes."""
    colours = np.where(correlations[..., None] < 0, _NEGATIVE, _POSITIVE)
    pixels = 255 + np.abs(correlations)[..., None] * (colours - 255)
    png = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
