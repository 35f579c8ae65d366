"""Whether a speaker has changed between visits by more than healthy speakers do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import for_python
from speechnorms.analysis.dataset.visits import timeline, visits_of
from speechnorms.analysis.errors import first_few
from speechnorms.analysis.feature_group import STURDY, Tolerance
from speechnorms.analysis.features.catalogue import tolerance_of
from speechnorms.analysis.features.conditions import CONDITIONS
from speechnorms.analysis.features.totals import FEWER_TRIALS, TRIALS, forms_of, trials_behind
from speechnorms.analysis.norms.conditions import conditions_of
from speechnorms.analysis.norms.outside_counts import negligible_difference
from speechnorms.analysis.norms.reference import ReferenceFeature
from speechnorms.analysis.norms.rounding import without_rounding_error
from speechnorms.analysis.norms.scoring.task_scores import Columns, TaskScores, Unjudged

_COLUMNS = (
    *("speaker", "task", "feature", "unit", "from_visit", "to_visit", "days", "from_value"),
    *("to_value", "change", "mdc95", "stable_lower", "stable_upper", "changed", "note"),
)
_OF_DEVICE = ("browser", "sample_rate_hz", "processing")
_NO_ERROR = "the norms have too few repeated visits to show how much healthy speakers vary"
_TRIALS_ONLY = "the norms show only how trials of one sitting vary, and visits vary more"
_MICROPHONE = "the measure changes with the microphone, and the visits may have used different ones"
_DEVICE = "the visits were recorded on different devices, which could explain a change"
_FEW_TRIALS = "a visit had fewer trials than the norms', which could explain a change"
_OTHER_FORM = "the visits had different forms, and the norms show that those differ in difficulty"
_NEGLIGIBLE = "no reference speaker varied at all, and so small a change may mean nothing"


@dataclass(frozen=True, kw_only=True, eq=False)
class Changes:
    table: pd.DataFrame | None  # These are the rows of change.csv, if anyone has several visits.
    notes: list[str]


def changes(
    judged: Iterable[TaskScores], table: pd.DataFrame, *, is_one_microphone: bool
) -> Changes:
    """Compare each visit with the speaker's previous one, and with their first."""
    came_again = visits_of(table).groupby(table["speaker"]).transform("nunique") > 1
    if not came_again.any():
        return Changes(table=None, notes=[])
    times = timeline(table)[came_again]
    unordered = times["speaker"][times["order"].isna()].unique().tolist()
    notes = [
        "No change is given for speakers whose visits have no clear order: "
        f"{first_few(unordered)}. Give each visit a visit_number or a day."
    ]
    devices = (tables.labels(table, name) + "|" for name in _OF_DEVICE if name in table)
    takes = times.dropna(subset="order").join(conditions_of(table).drop(columns="speaker"))
    takes = takes.assign(task=table["task"], device=sum(devices, pd.Series("", table.index)))
    takes = takes.assign(form=forms_of(table)).join(table.filter([TRIALS, FEWER_TRIALS]))
    found = [part for each in judged for part in _of_task(each, takes, is_one_microphone)]
    rows = None
    if found:
        rows = pd.concat(found).sort_values(["speaker", "_to", "_from"], kind="stable")
        rows = rows[list(_COLUMNS)].reset_index(drop=True)
        rows["changed"] = rows["changed"].astype("boolean").mask(rows["note"] != "")
        rows = rows.assign(**for_python(rows[["from_visit", "to_visit"]]))
        rows = without_rounding_error(rows)
    return Changes(table=rows, notes=notes * bool(unordered))


def _of_task(
    scores: TaskScores, takes: pd.DataFrame, is_one_microphone: bool
) -> Iterator[pd.DataFrame]:
    is_used = scores.index.isin(takes.index)
    grouped = takes.loc[scores.index[is_used]].groupby(["speaker", "order"])
    medians = grouped[[each.column for each in CONDITIONS]].median()
    names_of_facts = ["task", "name", "day", "device", "form", TRIALS, FEWER_TRIALS]
    facts = grouped[[name for name in names_of_facts if name in takes]].first()
    visits = facts.join(medians).reset_index()
    firsts = np.flatnonzero(~visits["speaker"].duplicated())
    later = np.flatnonzero(visits["speaker"].duplicated())
    first = firsts[np.searchsorted(firsts, later) - 1]
    pairs = np.unique(np.r_[np.c_[later - 1, later], np.c_[first, later]], axis=0)
    if not len(pairs):
        return
    before, after = (visits.take(at).reset_index(drop=True) for at in pairs.T)
    of_pairs = pd.DataFrame(
        {
            "speaker": after["speaker"],
            "task": after["task"],
            "from_visit": before["name"],
            "to_visit": after["name"],
            "days": after["day"] - before["day"],
            "_from": before["order"],
            "_to": after["order"],
        }
    )
    doubts = cache(partial(_doubts, before, after, is_one_microphone))
    plan, is_other_form = scores.task.plan, (before["form"] != after["form"]).to_numpy()
    numbers, found = grouped.ngroup().to_numpy(), []
    for feature in scores.task.features:
        if columns := scores.features.get(feature.name):
            own = _Visits.of(columns, is_used, numbers)
            n_trials = np.nan_to_num(trials_behind(visits, feature.name), nan=1)
            own = replace(own, n_takes=own.n_takes * n_trials)
            called = _called(
                feature,
                _compared(feature, own, *pairs.T),
                doubts(tolerance_of(feature.name)),
                is_other_form=is_other_form & ("task_form" in feature.splits),
                is_best_of_few=(n_trials[pairs] < plan.n_trials).any(axis=1)
                & (feature.name in plan.best),
            )
            names = {"feature": feature.name, "unit": feature.unit}
            called |= {key: np.full(len(pairs), name, object) for key, name in names.items()}
            found.append(called | {"_is_wanted": own.is_wanted[pairs].any(axis=1)})
    stacked = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
    rows = of_pairs.take(np.tile(np.arange(len(pairs)), len(found))).assign(**stacked)
    yield rows[rows["_is_wanted"]]


@dataclass(frozen=True, kw_only=True, eq=False)
class _Visits:
    """One feature in each visit of a task."""

    means: np.ndarray
    n_takes: np.ndarray
    is_wanted: np.ndarray  # It has a value, or ought to have had one.
    obstacles: np.ndarray  # These say why a value cannot be compared.

    @classmethod
    def of(cls, columns: Columns, is_used: np.ndarray, visits: np.ndarray) -> "_Visits":
        values, why, notes = (columns[name][is_used] for name in ("value", "unjudged", "note"))
        n_takes = np.bincount(visits, ~np.isnan(values))
        obstacles = np.full(len(n_takes), "", object)
        is_lacking = np.isnan(values) & (n_takes[visits] == 0)
        obstacles[visits[is_lacking]] = "one visit has no value: " + notes[is_lacking]
        is_unfit = np.isin(why, [Unjudged.method, Unjudged.age, Unjudged.delay])
        obstacles[visits[is_unfit]] = notes[is_unfit]
        return cls(
            means=np.bincount(visits, np.nan_to_num(values)) / np.where(n_takes, n_takes, np.nan),
            n_takes=np.maximum(n_takes, 1),
            is_wanted=n_takes + np.bincount(visits, why == Unjudged.unmeasured) > 0,
            obstacles=obstacles,
        )


def _compared(
    feature: ReferenceFeature, visits: _Visits, before: np.ndarray, after: np.ndarray
) -> Columns:
    start, end = visits.means[before], visits.means[after]
    lower = upper = np.full(len(start), np.nan)
    if feature.error:
        lower, upper = feature.error.stable_range(start, *visits.n_takes[[before, after]])
    obstacles = visits.obstacles[before], visits.obstacles[after]
    return {
        "from_value": start,
        "to_value": end,
        "change": end - start,
        "mdc95": np.where(end < start, start - lower, upper - start),
        "stable_lower": lower,
        "stable_upper": upper,
        "note": np.where(obstacles[1] == "", *obstacles),
    }


def _doubts(
    before: pd.DataFrame, after: pd.DataFrame, is_one_microphone: bool, tolerance: Tolerance
) -> np.ndarray:
    """Say for each pair of visits how the recording could explain a change, if it could."""
    doubts = np.full(len(before), "", object)
    if not (tolerance.any_microphone or is_one_microphone):
        doubts[:] = _MICROPHONE
    # A device has its own noise and processing, which move all but the sturdiest features.
    if tolerance.snr_db > STURDY.snr_db or not tolerance.any_microphone:
        doubts[before["device"] != after["device"]] = _DEVICE
    for each in CONDITIONS:
        ours, theirs = before[each.column].to_numpy(), after[each.column].to_numpy()
        for which, pair in {"earlier": (ours, theirs), "later": (theirs, ours)}.items():
            doubts[each.spoils(tolerance, *pair)] = (
                f"the {which} recording has {each.worse}, which could explain a change"
            )
    return doubts


def _called(
    feature: ReferenceFeature,
    found: Columns,
    doubts: np.ndarray,
    *,
    is_other_form: np.ndarray,
    is_best_of_few: np.ndarray,
) -> Columns:
    """Call each change, or leave it open with the first reason that applies."""
    size, error = np.abs(found["change"]), feature.error
    # Rounding error must not make a change of two equal means.
    is_beyond = size > found["mdc95"] + 1e-9 * np.abs(found["from_value"])
    negligible = negligible_difference(feature.name, found["to_value"], found["from_value"])
    is_trifle = ~(size > negligible)
    reasons = [
        (found["note"] != "", found["note"]),
        (error is None, _NO_ERROR),
        (doubts != "", doubts),
        (is_beyond & (found["stable_lower"] == found["stable_upper"]) & is_trifle, _NEGLIGIBLE),
        (is_beyond & bool(error and not error.is_across_days), _TRIALS_ONLY),
        (is_other_form, _OTHER_FORM),
        (is_beyond & is_best_of_few, _FEW_TRIALS),
    ]
    notes = np.full(len(size), "", object)
    for holds, why in reversed(reasons):
        notes = np.where(holds, why, notes)
    return found | {"changed": is_beyond, "note": notes}
