"""One scored value as a page shows it: its figures, its place on its interval, and its notes."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.features.totals import ITEMS, TRIALS
from speechnorms.analysis.norms.limits.interval import COVERAGE, width
from speechnorms.analysis.norms.reliability import POOR_ICC
from speechnorms.analysis.norms.scoring.task_scores import ZERO_SPREAD, Unjudged
from speechnorms.analysis.pages import figure

_BAND_PCT = (25, 75)  # The limits lie this far along a measure's scale.
_END_PCT = 2  # A value beyond the scale stops this far from its end.
_FAR = 1  # A value is far outside from this many half widths of its interval on.
_SLACK_PCT = 0.5  # A percentile is rounded by up to this much.
_UNITS = {"1/s": "/s", "1/min": "/min", "count": "", "ratio": "", "index": ""}
# These cautions of a stored status concern the analyst's tables, and nothing that the page shows.
_UNSHOWN = re.compile(r"ok$|simulated data|too few to close|wide confidence|zero width|pools ")

Record = dict[Any, Any]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """Where a measure's interval, median and value lie, in percent of the scale's length."""

    start: float
    end: float
    median: float | None
    value: float
    is_beyond: bool  # The value lies past the end of the scale.

    @classmethod
    def of(cls, value: float, lower: float, median: float, upper: float) -> "Scale":
        span = width(lower, upper, median)
        if not span > 0:  # A table may give one limit and no median, or limits may be equal.
            span = 0 if lower == upper else abs(_first_known(lower, upper)) or 1
        start, end = _BAND_PCT if span else (49, 51)
        origin = upper - span if math.isnan(lower) else lower

        def along(number: float) -> float:
            if not span:
                return 50 if number == origin else 50 + math.copysign(25, number - origin)
            return start + (end - start) * (number - origin) / span

        return cls(
            start=0 if math.isnan(lower) else start,
            end=100 if math.isnan(upper) else end,
            median=None if math.isnan(median) else round(min(max(along(median), 0), 100), 1),
            value=round(min(max(along(value), _END_PCT), 100 - _END_PCT), 1),
            is_beyond=not _END_PCT <= along(value) <= 100 - _END_PCT,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Measure:
    """One row of scores.csv, in words."""

    row: Record
    take: str  # This names the take within its visit. It is empty if there is only one.
    cluster: int  # Closely related features of a task share this number.
    icc: float | None
    is_main: bool  # The kind of its task names it as a main measure.
    is_adjusted: bool  # Its limits come from a trend, whose speakers are not all like this one.
    is_best: bool  # Where trials are combined, the best counts and not the mean.

    @property
    def label(self) -> str:
        return label_of(self.row["feature"])

    @property
    def unit(self) -> str:
        unit: str = self.row["unit"]
        return _UNITS.get(unit, unit)

    @cached_property
    def state(self) -> str:
        """One of `outside`, `harmless`, `within`, `unmeasured` and `unjudged`."""
        if self.row["position"] in ("below", "above"):
            return "outside" if self.row["counted"] else "harmless"
        if self.row["unjudged"] == Unjudged.unmeasured:
            return "unmeasured"
        return "within" if self.row["position"] else "unjudged"

    @property
    def is_far(self) -> bool:
        return abs(self.row["ds_ri"]) >= _FAR

    @property
    def result(self) -> str:
        """Say in a word or two what became of the value."""
        position = self.row["position"]
        return {
            "outside": f"far {position}" if self.is_far else position,
            "harmless": f"{position}, harmless",
            "within": "within",
            "unmeasured": "not measurable",
            "unjudged": "no value" if math.isnan(self.row["value"]) else "not judged",
        }[self.state]

    @cached_property
    def scale(self) -> Scale | None:
        limits = (self.row[name] for name in ("lower", "median", "upper"))
        return Scale.of(self._judged, *limits) if self.row["position"] else None

    @property
    def percentile(self) -> str:
        """Give the percentile as an ordinal, unless it would contradict the position.

        It can where the limits come from a fitted curve, and the percentile from the speakers.
        A value that nearly everyone shares has no rank either.
        """
        exact, limits = self.row["percentile"], (self.row["lower"], self.row["upper"])
        tail = 100 * (1 - COVERAGE) / sum(not math.isnan(limit) for limit in limits)
        is_low, is_high = exact < tail + _SLACK_PCT, exact > 100 - tail - _SLACK_PCT
        agrees = {
            "below": is_low,
            "above": is_high,
            "within": (exact > tail - _SLACK_PCT or math.isnan(limits[0]))
            and (exact < 100 - tail + _SLACK_PCT or math.isnan(limits[1])),
        }
        if not agrees[self.row["position"]] or limits[0] == self._judged == limits[1]:
            return ""
        least = max(1, 100 / (self.row["n_speakers"] + 1))
        whole = min(max(round(exact), math.ceil(least)), 100 - math.ceil(least))
        ending = "th" if 11 <= whole <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(whole % 10, "th")
        is_at_end = min(exact, 100 - exact) <= least + 1e-9
        beyond = (" or higher" if exact > 50 else " or lower") if is_at_end else ""
        return f"{whole}{ending} percentile{beyond}"

    @cached_property
    def reason(self) -> str:
        """Say why there is no judgement."""
        if self.row["note"].startswith("no limits for") and self.row["norms_status"]:
            status = self.row["norms_status"].removeprefix("simulated data; ")
            return f"there are no limits for {self.row['compared_with']}: {status}"
        return self.row["note"]

    @property
    def notes(self) -> list[str]:
        """List what must be known to read this row."""
        if not self.row["position"]:
            return [self.reason]
        n = self.row["n_speakers"]
        count = f"by a trend over {n}\xa0speakers" if self.is_adjusted else f"n\xa0=\xa0{n}"
        n_items, n_trials = (float(self.row.get(name) or "nan") for name in (ITEMS, TRIALS))
        notes = [
            f"over {n_items:g} items" * (n_items > 1),
            f"{'best' if self.is_best else 'mean'} of {n_trials:g} trials" * (n_trials > 1),
            self.percentile,
            f"compared with {self.row['compared_with']}" + f" ({count})" * bool(n),
        ]
        if "normalised" in self.row:
            notes.append(f"local controls scale it to {self.text('normalised')}, which is judged")
        if self.icc is not None and self.icc < POOR_ICC:
            icc = f"(ICC {max(self.icc, 0):.2f})"
            # Limits come from single recordings, so they already span a speaker's own variation.
            notes.append(
                f"varies between recordings {icc}, but rarely this far"
                if self.state == "outside" and self.is_far
                else f"too unreliable to judge by one recording {icc}"
            )
        if self.state == "harmless":
            notes.append("a value in this direction is not counted as outside")
        status = re.sub(r"provisional: \d+ of[^;]*", "provisional limits", self.row["norms_status"])
        notes += [each for each in self.row["note"].split("; ") if each != ZERO_SPREAD]
        notes += [each for each in status.split("; ") if not _UNSHOWN.match(each)]
        return list(filter(None, notes))

    def text(self, column: str) -> str:
        """Round the value or a limit. It is empty where there is none."""
        number = self.row[column]
        is_count = self.row["unit"] == "count" or self.row["value"] % 1 == 0
        return "" if math.isnan(number) else figure(number, self._precision, is_count)

    @property
    def _judged(self) -> float:
        return self.row["normalised" if "normalised" in self.row else "value"]

    @cached_property
    def _precision(self) -> float:
        """Give the size whose first three digits are shown."""
        limits = self.row["lower"], self.row["upper"]
        size = width(*limits, self.row["median"])
        size = 0 if math.isnan(size) else size
        # A wide interval must not round a small value to one digit.
        size = min(size, 10 * abs(self.row["value"]) or size)
        if self.state in ("outside", "harmless"):
            # More digits are shown where rounding would put a value on the limit that it exceeds.
            gap = min(abs(self._judged - limit) for limit in limits if not math.isnan(limit))
            size = min(size or math.inf, 50 * gap)
        return size


def _first_known(*numbers: float) -> float:
    return next(number for number in numbers if not math.isnan(number))
