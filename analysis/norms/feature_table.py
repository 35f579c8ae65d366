"""A feature table as a dataset, which of its columns get norms, and in what order."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.reading import Table, read_dataset
from speechnorms.analysis.dataset.roles import Column, plain_column
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import (
    CATALOGUE,
    group_of,
    is_used_by_default,
    vector_of,
)
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.prompts import BUILT_IN
from speechnorms.analysis.tables.columns import folded


def read_features(table: Table, **declared: Any) -> Dataset:
    """Call `read_dataset`, and give each column that is named as a feature of ours that role."""
    dataset = read_dataset(table, floats=True, **declared)
    absent = {*CATALOGUE, "date"} - set(dataset.table.columns)
    # `F0 Mean (Hz)` is `f0_mean_hz`, and gets its unit and definition. `Date` is `date`.
    ours = {name: folded(name) for name in dataset.table.columns if folded(name) in absent}
    rows = dataset.table.rename(columns=ours)
    columns = {ours.get(name, name): column for name, column in dataset.columns.items()}
    for name in filter(group_of, rows.columns):
        column = columns.setdefault(name, Column(role="feature"))
        if feature := CATALOGUE.get(name):
            columns[name] = replace(column, unit=feature.unit, definition=feature.definition)
    return replace(dataset, table=rows, columns=columns)


def with_features(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Declare that the columns which a user names as features are features."""
    named = [name for name in map(dataset.column, names) if name not in dataset.columns]
    return replace(
        dataset, columns={**dataset.columns, **dict.fromkeys(named, Column(role="feature"))}
    )


def feature_values(
    dataset: Dataset, names: Sequence[str] | None, but: Collection[str] = ()
) -> pd.DataFrame:
    """Return the named columns as numbers, or else all features of the speaker `but` some."""
    columns = list(map(dataset.column, names or ()))
    if "transcript" in columns:
        raise TableError("transcript holds words, and is no feature. Name other columns.")
    columns = columns or [
        name for name in dataset.features if name not in but and is_used_by_default(name)
    ]
    if columns:
        return pd.DataFrame({name: dataset.numbers(name) for name in columns}, copy=False)
    if vector := next(filter(None, map(vector_of, dataset.table.columns)), None):
        raise TableError(
            f"{dataset.name} has only {vector} columns, which are used only if they are named. "
            "Name some in `features`, or measure other groups."
        )
    raise TableError(
        f"{dataset.name} has no features. If it is a manifest, run `speechnorms measure` on it "
        "first. Otherwise name the columns in `features`."
    )


def passed_over(dataset: Dataset, used: Collection[str]) -> list[str]:
    """List the unused columns that hold numbers, in case one of them is a feature after all."""
    unused = [name for name in dataset.table.columns if name not in used]
    vectors: dict[str, list[str]] = {}
    for name in unused:
        if vector := vector_of(name):
            vectors.setdefault(vector, []).append(name)
    with_digits = [
        name
        for name in unused
        if not vector_of(name)
        and not plain_column(name)
        and (group_of(name) or tables.labels(dataset.table, name).str.contains(r"\d").any())
    ]
    return with_digits + [" to ".join(names[:1] + names[1:][-1:]) for names in vectors.values()]


def kind_of(task: str, stated: Iterable[str]) -> str:
    """Give a task's kind: the one that is stated, or else a built-in task's, or else ""."""
    built_in = BUILT_IN.get(task.lower())
    return next(filter(None, stated), built_in.kind if built_in else "")


def without_norms(features: Iterable[str], kind: str) -> list[str]:
    """Pick the features that say too little of the speaker in this kind of task."""
    names = set(TASK_KINDS[kind].without_norms if kind in TASK_KINDS else ())
    return [name for name in features if names & {name, group_of(name)}]


def main_measures(features: Iterable[str], kind: str) -> list[str]:
    """Pick the features that the kind names one by one as its main measures, in its order."""
    present = set(features)
    return (
        [name for name in TASK_KINDS[kind].main_measures if name in present]
        if kind in TASK_KINDS
        else []
    )


def clinical_order(features: Iterable[str], kind: str) -> list[str]:
    """Put the kind's main measures first, then its other features by group, then any others."""
    if kind not in TASK_KINDS:
        return list(features)
    main = TASK_KINDS[kind].main_measures
    groups = [group_of(name) or name for name in TASK_KINDS[kind].features]
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([*main, *groups]))}
    return sorted(
        features,
        key=lambda name: ranks.get(name, ranks.get(group_of(name) or "", len(ranks))),
    )
