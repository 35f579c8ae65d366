"""What the norms learn from the reference speakers' trials and later visits."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from speechnorms.analysis.dataset.population import repeated_takes
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.norms.conditions import conditions_of, without_spoilt
from speechnorms.analysis.norms.feature_table import feature_values
from speechnorms.analysis.norms.fitting import FeatureValues, TaskValues
from speechnorms.analysis.norms.privacy import MIN_SHOWN
from speechnorms.analysis.norms.reliability import Reliability, Repeats
from speechnorms.analysis.norms.results import TaskNorms
from speechnorms.analysis.norms.rounding import significant

_Found = dict[tuple[str, str], tuple[Reliability | None, float]]  # by task and feature


def with_reliability(
    tasks: list[TaskValues], by_trial: Dataset, by_visit: Dataset, by: Sequence[str]
) -> list[TaskValues]:
    """Add each feature's reliability, and the SD between its trials where they are combined.

    Visits are compared by the mean of their trials, or by the best where that counts.
    """
    of_trials = _estimates(tasks, by_trial, by)
    of_visits = _estimates([task for task in tasks if task.plan.best], by_visit, by)

    def completed(task: TaskValues, feature: FeatureValues) -> FeatureValues:
        found, trial_sd = of_trials.get((task.name, feature.name), (None, math.nan))
        if found and found.repeats != "trials" and feature.name in task.plan.best:
            found = of_visits.get((task.name, feature.name), (None,))[0]
        is_known = task.n_speakers >= MIN_SHOWN and not math.isnan(trial_sd)
        rounded = significant(trial_sd, 3) if is_known else None
        return replace(feature, reliability=found, trial_sd=rounded)

    return [replace(task, features=[completed(task, f) for f in task.features]) for task in tasks]


def _estimates(tasks: list[TaskValues], dataset: Dataset, by: Sequence[str]) -> _Found:
    names = list(dict.fromkeys(each.name for task in tasks for each in task.features))
    if not (names and (repeated := repeated_takes(dataset, by))):
        return {}
    rows, times = repeated.table, timeline(repeated.table)
    conditions = conditions_of(dataset.table).loc[rows.index]
    values, _ = without_spoilt(feature_values(repeated, names), conditions, rows["task"])
    found: _Found = {}
    for task in tasks:
        own, repeats = values[at := rows["task"] == task.name], Repeats.of(times[at])
        for name in (each.name for each in task.features):
            column = own[name].to_numpy()
            trial_sd = repeats.trial_sd(column) if task.plan.n_trials > 1 else math.nan
            found[task.name, name] = repeats.reliability(column), trial_sd
    return found


def plan_notes(tasks: Sequence[TaskValues | TaskNorms]) -> Iterator[str]:
    """Say for each task how its items and trials were combined."""
    for task in tasks:
        name, plan = task.name or "the task", task.plan
        if sizes := sorted({len(items) for items in plan.items.values()}):
            yield f"In {name}, each value is over its {' or '.join(map(str, sizes))} items."
        if plan.n_trials > 1:
            best = [label_of(each.name) for each in task.features if each.name in plan.best]
            exception = f", except for the best trial in: {', '.join(best)}" if best else ""
            yield f"In {name}, each value is the mean of {plan.n_trials} trials{exception}."
