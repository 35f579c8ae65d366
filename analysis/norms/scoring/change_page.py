"""What the page of a speaker's several visits says and draws."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from speechnorms.analysis.norms.scoring.measure_row import Measure, Record
from speechnorms.analysis.norms.scoring.visit_page import VisitPage, grouped
from speechnorms.analysis.pages import figure

_MOST_ADDED = 3  # Besides the main measures, this many that changed are drawn.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 212, 6, 80  # These are the plot's edges in its SVG.
_MIN_LABEL_GAP = 11


@dataclass(frozen=True, kw_only=True, eq=False)
class Course:
    """One measure over time, and its plot."""

    measure: Measure  # This is of the latest visit that has the task.
    rows: list[Record]  # These are the rows of change.csv from the first visit to each later one.
    last_step: Record  # This row is from the previous visit to the latest.
    take: str  # This names the task. It is empty if the page has only one.
    # A task may be missing from a visit, so the course need not span all of the speaker's.
    is_from_first: bool
    is_to_latest: bool

    @property
    def label(self) -> str:
        return self.measure.label

    @property
    def period(self) -> str:
        if self.is_from_first and self.is_to_latest:
            return "since the first visit"
        return self._period(self.rows[-1])

    @property
    def visits(self) -> tuple[str, str]:
        """Name the two visits that the course runs between."""
        last = self.rows[-1]
        return (
            "first" if self.is_from_first else f"visit {last['from_visit']}",
            "the latest visit" if self.is_to_latest else f"visit {last['to_visit']}",
        )

    @property
    def is_lost(self) -> bool:
        """Whether it had a value at its first visit, and no take of its last could be measured."""
        last = self.rows[-1]
        has_gone = math.isnan(last["to_value"]) and not math.isnan(last["from_value"])
        return has_gone and self.measure.state == "unmeasured"

    @property
    def notes(self) -> list[str]:
        if not self.points:
            return [f"no visit has a value: {self.measure.reason}".removesuffix(": no value")]
        last, step = self.rows[-1], self.last_step
        notes = [f"not judged: {last['note']}" if last["note"] else self._verdict(last)]
        return [*notes, self._verdict(step)] if self.rows[1:] and _is_changed(step) else notes

    @property
    def points(self) -> list[tuple[float, float, str]]:
        """Give each value's place, and whether it is `changed`, `stable` or `unjudged`."""
        states = ["stable", *map(_state, self.rows)]
        found = zip(self._xs, self._values, states, strict=True)
        return [(x, self._y(value), state) for x, value, state in found if not math.isnan(value)]

    @property
    def reference_band(self) -> tuple[float, float] | None:
        """Give the top and the height of the reference interval."""
        if self._limits is None:
            return None
        lower, upper = self._limits
        top = _TOP if math.isnan(upper) else self._y(upper)
        return top, max((_BOTTOM if math.isnan(lower) else self._y(lower)) - top, 1)

    @property
    def stable_band(self) -> str:
        """Give the SVG path round the values that are no real change from the first."""
        known = [(x, row) for x, row in zip(self._xs[1:], self.rows, strict=True) if _has_band(row)]
        if not known:
            return ""
        known = [(_LEFT, known[0][1]), *known, (_RIGHT, known[-1][1])]
        ends = [(x, row["stable_upper"]) for x, row in known]
        ends += [(x, row["stable_lower"]) for x, row in reversed(known)]
        return "M" + "L".join(f"{x} {self._y(value)}" for x, value in ends) + "Z"

    @property
    def heights(self) -> Iterator[tuple[float, str, bool]]:
        """Label the latest and the first value, and the limits where there is room.

        Each label comes with its height, and with whether it is a limit.
        """
        taken: list[float] = []
        for at, value in enumerate((self._values[-1], self._values[0], *(self._limits or ()))):
            y = self._y(value)
            if not math.isnan(value) and all(abs(y - other) >= _MIN_LABEL_GAP for other in taken):
                taken.append(y)
                yield y, self._text(value), at > 1

    @property
    def ends(self) -> tuple[str, str]:
        last = self.rows[-1]
        if self._is_dated and self.is_from_first:
            return "day 0", f"day {last['days']:.0f}"
        return f"visit {last['from_visit']}", f"visit {last['to_visit']}"

    def _verdict(self, row: Record) -> str:
        ends = f"from {self._text(row['from_value'])} to {self._text(row['to_value'])}"
        words = f"{'rose' if row['change'] > 0 else 'fell'} {ends} {self.measure.unit}".strip()
        return f"{words if _is_changed(row) else 'no clear change'} {self._period(row)}"

    def _period(self, row: Record) -> str:
        if self.is_to_latest:
            return f"since visit {row['from_visit']}"
        return f"from visit {row['from_visit']} to visit {row['to_visit']}"

    def _text(self, value: float) -> str:
        return figure(value, self._span[1] - self._span[0], self.measure.row["unit"] == "count")

    @cached_property
    def _limits(self) -> tuple[float, float] | None:
        row = self.measure.row
        # With local controls, the limits are not on the scale of the measured values.
        return (row["lower"], row["upper"]) if row["position"] and "normalised" not in row else None

    @cached_property
    def _values(self) -> list[float]:
        return [self.rows[0]["from_value"], *(row["to_value"] for row in self.rows)]

    @cached_property
    def _is_dated(self) -> bool:
        return bool(np.all(np.diff([0, *(row["days"] for row in self.rows)]) > 0))

    @cached_property
    def _xs(self) -> list[float]:
        days = [0, *(row["days"] for row in self.rows)]
        times = np.array(days if self._is_dated else range(len(days)))
        return np.interp(times, times[[0, -1]], [_LEFT + 8, _RIGHT - 8]).round(1).tolist()

    @cached_property
    def _span(self) -> tuple[float, float]:
        sides = ("stable_lower", "stable_upper")
        bands = [row[side] for row in self.rows if _has_band(row) for side in sides]
        marks = [each for each in (*self._values, *bands, *(self._limits or ())) if each == each]
        low, high = min(marks, default=0), max(marks, default=0)
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1
        return low - margin, high + margin

    def _y(self, value: float) -> float:
        return round(float(np.interp(value, self._span, [_BOTTOM, _TOP])), 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class ChangePage:
    latest: VisitPage
    n_visits: int
    courses: list[Course]  # There is one for every task and feature that has a change.
    main: set[tuple[str, str]]  # These tasks and features are drawn whatever their values.

    @property
    def only_task(self) -> str:
        """The task's name, if the page has only one, so that its plots do not name it."""
        return next((each.rows[0]["task"] for each in self.courses if not each.take), "")

    @cached_property
    def changed(self) -> list[Course]:
        """Those that differ from the first visit: main measures first, and then the clearest."""

        def rank(course: Course) -> tuple[bool, float]:
            row = course.rows[-1]
            return not course.measure.is_main, row["mdc95"] / abs(row["change"])

        return sorted((each for each in self.courses if _is_changed(each.rows[-1])), key=rank)

    @cached_property
    def shown(self) -> list[Course]:
        """The main measures, and a few others that changed, with one at most from each cluster."""
        firsts = {_cluster(each): each for each in self.changed if _key(each) in self.main}
        for each in self.changed:
            firsts.setdefault(_cluster(each), each)
        added = [each for each in firsts.values() if _key(each) not in self.main][:_MOST_ADDED]
        return [each for each in self.courses if _key(each) in self.main or each in added]

    def named(self, sign: int) -> dict[str, list[Course]]:
        """List the drawn changes by period, upwards for a `sign` of 1 and downwards for -1."""
        drawn = (each for each in self.changed if each in self.shown)
        return grouped((each for each in drawn if sign * each.rows[-1]["change"] > 0), "period")

    @property
    def period(self) -> str:
        """The period that all the judged courses cover, if they share one."""
        periods = {each.period for each in self._judged}
        return periods.pop() if len(periods) == 1 else "between visits"

    @property
    def has_bands_of_trials(self) -> bool:
        errors = (each.error for task in self.latest.tasks for each in task.features)
        return any(error and not error.is_across_days for error in errors)

    @property
    def n_judged(self) -> int:
        return len(self._judged)

    @property
    def _judged(self) -> list[Course]:
        return [each for each in self.courses if _state(each.rows[-1]) != "unjudged"]

    @property
    def lost(self) -> dict[Any, list[Course]]:
        """Those that could no longer be measured, by the visits that they run between."""
        return grouped((each for each in self.courses if each.is_lost), "visits")

    @property
    def commonest_doubt(self) -> str:
        return str(pd.Series([each.rows[-1]["note"] for each in self.courses]).mode()[0])


def change_pages(
    changes: pd.DataFrame | None, visits: Sequence[VisitPage]
) -> dict[str, ChangePage]:
    """Give a page for each speaker of `visits` who has changes. Their visits must be in order."""
    if changes is None:
        return {}
    theirs: dict[str, list[VisitPage]] = {}
    for visit in visits:
        theirs.setdefault(visit.row["speaker"], []).append(visit)
    shown = changes[changes["speaker"].isin(theirs)].groupby("speaker")
    return {str(speaker): _page(rows, theirs[str(speaker)]) for speaker, rows in shown}


def _page(changes: pd.DataFrame, visits: list[VisitPage]) -> ChangePage:
    rows: dict[tuple[str, str], list[Record]] = {}
    for row in changes.to_dict("records"):
        rows.setdefault((row["task"], row["feature"]), []).append(row)
    # Each task and feature keeps its place in the first visit, and its measure of the latest.
    measures = {_key_of(each): each for visit in visits for each in visit.measures}
    firsts = set(map(_key_of, visits[0].measures)) if visits[0].is_first else set()
    latest = set(map(_key_of, visits[-1].measures))
    has_several_tasks = len({task for task, _ in measures}) > 1
    courses = [
        Course(
            measure=measure,
            rows=[row for row in own if row["from_visit"] == own[0]["from_visit"]],
            last_step=own[-1],
            take=key[0] if has_several_tasks else "",
            is_from_first=key in firsts,
            is_to_latest=key in latest,
        )
        for key, measure in measures.items()
        if (own := rows.get(key))
    ]
    return ChangePage(
        latest=visits[-1],
        n_visits=len({*changes["from_visit"], *changes["to_visit"]}),
        courses=courses,
        main=set(map(_key_of, visits[-1].dozen)),
    )


def _key(course: Course) -> tuple[str, str]:
    return _key_of(course.measure)


def _cluster(course: Course) -> tuple[str, int]:
    return course.measure.row["task"], course.measure.cluster


def _key_of(measure: Measure) -> tuple[str, str]:
    return measure.row["task"], measure.row["feature"]


def _is_changed(row: Record) -> bool:
    return row["changed"] is True


def _state(row: Record) -> str:
    return "unjudged" if row["note"] else "changed" if _is_changed(row) else "stable"


def _has_band(row: Record) -> bool:
    return _state(row) != "unjudged"
