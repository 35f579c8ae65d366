"""What the page of one visit says: what is missing, what stands out, and each measure's place."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import pandas as pd

from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.norms.feature_table import main_measures
from speechnorms.analysis.norms.limits.interval import COVERAGE, width
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.reliability import POOR_ICC
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.norms.scoring.task_scores import Unjudged, supported_percentiles
from speechnorms.analysis.pages import figure

MAX_TAKES = 500  # Speakers get pages until this many takes have been shown.
MAX_FOLDED = 5000  # Pages list all their values only until the report holds this many.
N_MAIN = 12
_BAND_PCT = (25, 75)  # The limits lie this far along a measure's scale.
_END_PCT = 2  # A value beyond the scale stops this far from its end.
_FAR = 1  # A value is far outside from this many half widths of its interval on.
_SLACK_PCT = 0.5  # A percentile is rounded by up to this much.
_MOST_NAMED = 4
_UNITS = {"1/s": "/s", "1/min": "/min", "count": "", "ratio": "", "index": ""}
# These remarks concern the analyst's tables, and nothing that the page shows.
_UNSHOWN = re.compile(
    r"ok$|simulated data|some scores divide|too few to close|wide confidence|zero width"
    r"|pools groups"
)

Record = dict[Any, Any]
_Item = TypeVar("_Item")


class _Named(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def take(self) -> str: ...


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
        if not agrees[self.row["position"]]:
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
        notes = [
            self.percentile,
            f"compared with {self.row['compared_with']}" + f" ({count})" * bool(n),
        ]
        if "normalised" in self.row:
            notes.append(f"local controls scale it to {self.text('normalised')}, which is judged")
        if self.icc is not None and self.icc < POOR_ICC:
            notes.append(f"too unreliable to judge by one recording (ICC {max(self.icc, 0):.2f})")
        if self.state == "harmless":
            notes.append("a value in this direction is not counted as outside")
        status = re.sub(r"provisional: \d+ of[^;]*", "provisional limits", self.row["norms_status"])
        remarks = f"{self.row['note']}; {status}".split("; ")
        return [each for each in notes + remarks if each and not _UNSHOWN.match(each)]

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


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    row: Record  # This is its row of summary.csv.
    name: str
    task: ReferenceTask
    measures: list[Measure]

    @property
    def leading(self) -> list[Measure]:
        """Give the kind's main measures, and then one judged feature of each other cluster.

        Without main measures, the other judged features follow.
        """
        main = [each for each in self.measures if each.is_main]
        firsts: dict[int, Measure] = {each.cluster: each for each in main}
        for each in self.measures:
            if each.state != "unjudged":
                firsts.setdefault(each.cluster, each)
        rest = [] if main else [each for each in self.measures if each.state != "unjudged"]
        return list(dict.fromkeys([*main, *firsts.values(), *rest]))


@dataclass(frozen=True, kw_only=True, eq=False)
class VisitPage:
    takes: list[Take]
    name: str  # This is empty if the table names no visits, and the speaker has only one.
    day: float  # This counts from the speaker's earliest page, and is NaN if unknown.
    lists_all: bool

    @property
    def is_first(self) -> bool:
        """Whether it is surely the speaker's first visit. The table may lack an earlier one."""
        return self.name == "1" and not self.row["speaker_unusable_visits"]

    @property
    def row(self) -> Record:
        """The first take's row of summary.csv, which also has the figures of the visit."""
        return self.takes[0].row

    @property
    def is_complete(self) -> bool:
        is_partial = any(take.row["incomplete"] for take in self.takes)
        return not (is_partial or self.row["visit_unusable_tasks"])

    @cached_property
    def shown(self) -> list[Measure]:
        """The dozen main measures, and any other that the opening sentence names."""
        chosen = {*self.dozen, *self._named}
        return [each for each in self.measures if each in chosen]

    @property
    def folded(self) -> tuple[list[Measure], list[Measure]]:
        """The other values outside their limits, and all the rest."""
        shown = set(self.shown)
        rest = [each for each in self.measures if each not in shown]
        return [m for m in rest if m.state == "outside"], [m for m in rest if m.state != "outside"]

    @cached_property
    def outside(self) -> list[Measure]:
        return [each for each in self.measures if each.state == "outside"]

    @property
    def standing_out(self) -> dict[str, list[Measure]]:
        return grouped(self._named, "result")

    @cached_property
    def unmeasured(self) -> dict[str, list[Measure]]:
        return grouped((each for each in self.measures if each.state == "unmeasured"), "reason")

    @property
    def main_unjudged(self) -> list[Measure]:
        """The main measures that have a value, but no judgement."""
        return [each for each in self.measures if each.is_main and each.result == "not judged"]

    @property
    def why_unjudged(self) -> str:
        """The reason that holds for most of those."""
        return Counter(each.reason for each in self.main_unjudged).most_common(1)[0][0]

    @property
    def is_mostly_unjudged(self) -> bool:
        n_judged = sum(each.is_main and bool(each.row["position"]) for each in self.measures)
        return len(self.main_unjudged) >= max(n_judged, 1)

    @property
    def notes(self) -> dict[str, list[str]]:
        """Give each note with the names of its takes, or with none if it holds for all."""
        found: dict[str, list[str]] = {}
        for take in self.takes:
            found.setdefault(take.row["note"], []).append(take.name)
        return {note: names * (len(found) > 1) for note, names in found.items() if note}

    @property
    def tasks(self) -> list[ReferenceTask]:
        return list({take.task.name: take.task for take in self.takes}.values())

    @cached_property
    def measures(self) -> list[Measure]:
        return [each for take in self.takes for each in take.measures]

    @cached_property
    def dozen(self) -> set[Measure]:
        """Choose measures without regard to their values, with the kinds of task taking turns."""
        ranks, n_of_kind = {}, Counter[str]()
        for take in self.takes:
            kind = take.task.kind or take.task.name
            for rank, each in enumerate(take.leading):
                ranks[each] = bool(take.task.kind) and not each.is_main, n_of_kind[kind], rank
            n_of_kind[kind] += 1
        # A feature is shown for a second take only once every other has been shown for one.
        turns, n_shown = {}, Counter[str]()
        for each in sorted(ranks, key=ranks.__getitem__):
            turns[each] = ranks[each][0], n_shown[each.row["feature"]]
            n_shown[each.row["feature"]] += 1
        return set(sorted(turns, key=turns.__getitem__)[:N_MAIN])

    @cached_property
    def _named(self) -> list[Measure]:
        """Choose the values outside that are worth naming, with one at most from each cluster.

        A long visit has many outside by chance. Only main and far ones are then named.
        """
        firsts: dict[tuple[str, int], Measure] = {}
        for each in sorted(self.outside, key=lambda m: (m not in self.dozen, not m.is_main)):
            firsts.setdefault((each.take, each.cluster), each)
        named = list(firsts.values())
        if len(named) > _MOST_NAMED:
            named = [m for m in named if m.is_far or m.is_main or m in self.dozen] or named
        return sorted(named, key=lambda each: not each.is_far)[:_MOST_NAMED]


def names_of(measures: Iterable[_Named], most: int = 6) -> str:
    """List measures, as in "Jitter, Shimmer in vowel_a; Mean pitch in 3 recordings"."""
    by_label = grouped(measures, "label")
    places: dict[str, list[str]] = {}
    for label, own in list(by_label.items())[:most]:
        places.setdefault(f"{len(own)} recordings" if own[1:] else own[0].take, []).append(label)
    parts = [", ".join(labels) + f" in {place}" * bool(place) for place, labels in places.items()]
    return "; ".join(parts) + f", and {len(by_label) - most} more" * (len(by_label) > most)


def visit_pages(scores: Scores) -> list[VisitPage]:
    """Give a page for each visit of the first speakers, with each speaker's visits in order."""
    times = timeline(scores.takes)
    speakers = times.groupby("speaker", sort=False).ngroup()
    sizes = speakers.value_counts().sort_index()
    is_shown = speakers.isin(sizes.index[sizes.cumsum() - sizes < MAX_TAKES])
    places = times.assign(speaker=speakers)[is_shown].sort_values(
        ["speaker", "order"], kind="stable"
    )
    takes = scores.takes.loc[places.index]
    features = scores.features[scores.features.index.isin(takes.index)]
    features = features.assign(n_speakers=features["n_speakers"].fillna(0).astype(int))
    features["percentile"] = supported_percentiles(features)
    rows: dict[object, list[Record]] = {}
    for index, row in zip(features.index, features.to_dict("records"), strict=True):
        rows.setdefault(index, []).append(row)
    pages, n_values = [], 0
    for _, visit in takes.groupby(places["visit"], sort=False):
        own = list(_takes(visit, rows, scores.reference))
        name, day = places["name"][visit.index[0]], places["day"][visit.index[0]]
        pages.append(VisitPage(takes=own, name=name, day=day, lists_all=n_values < MAX_FOLDED))
        n_values += sum(len(take.measures) for take in own)
    return pages


def _takes(
    visit: pd.DataFrame, rows: dict[object, list[Record]], reference: Reference
) -> Iterator[Take]:
    records = visit.to_dict("records")
    for index, record, name in zip(visit.index, records, _take_names(records), strict=True):
        task = find_task(reference, record["task"])
        assert task is not None  # Only takes with norms were scored.
        names = [feature.name for feature in task.features]
        iccs = {each.name: each.error.icc for each in task.features if each.error}
        main = main_measures(names, task.kind)
        clusters = {names[at]: n for n, members in enumerate(task.clusters) for at in members}
        measures = [
            Measure(
                row=row,
                take=name,
                cluster=clusters[row["feature"]],
                icc=iccs.get(row["feature"]),
                is_main=row["feature"] in main,
                is_adjusted=row["partition"] not in task.partitions,
            )
            for row in rows[index]
        ]
        yield Take(row=record, name=name, task=task, measures=measures)


def _take_names(takes: Sequence[Record]) -> Iterator[str]:
    totals, seen = Counter(take["task"] for take in takes), Counter[str]()
    for take in takes:
        seen[task := take["task"]] += 1
        number = f"recording {seen[task]}" if totals[task] > 1 else ""
        yield ", ".join(filter(None, [task, number])) if len(takes) > 1 else ""


def grouped(measures: Iterable[_Item], by: str) -> dict[str, list[_Item]]:
    found: dict[str, list[_Item]] = {}
    for measure in measures:
        found.setdefault(getattr(measure, by), []).append(measure)
    return found


def _first_known(*numbers: float) -> float:
    return next(number for number in numbers if not math.isnan(number))
