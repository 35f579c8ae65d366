"""The takes that norms are made from, and what the analyst is told about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError, first_few
from speechnorms.analysis.norms import partitions
from speechnorms.analysis.norms.conditions import without_spoilt
from speechnorms.analysis.norms.feature_table import (
    feature_values,
    kind_of,
    passed_over,
    without_norms,
)
from speechnorms.analysis.norms.measurement import transcribers
from speechnorms.analysis.norms.options import Options, listed
from speechnorms.analysis.norms.trend import covariates_of
from speechnorms.analysis.sexes import is_understood


@dataclass(frozen=True, kw_only=True, eq=False)
class ReferenceSample:
    """The takes that norms are made from. The tables all have the dataset's index."""

    dataset: Dataset
    features: list[str]  # those of the whole table
    values: pd.DataFrame
    labels: pd.DataFrame  # Each partition column has a column here.
    covariates: pd.DataFrame  # age in years, and the columns to adjust for
    conditions: pd.DataFrame
    spoilt_notes: list[str]  # These count the values that their conditions cost.
    options: Options
    simulated: bool

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        named: list[str],
        by: list[str],
        adjust: list[str],
        options: Options,
        conditions: pd.DataFrame,
    ) -> Self:
        if dataset.sex_column in by:
            dataset.check_sexes(codes=True)
        values = feature_values(dataset, named, but=[*by, *adjust])
        if values.isna().all(axis=None):
            raise TableError(f"{dataset.name} has no value for any feature in its rows.")
        conditions = conditions.loc[values.index]
        values, spoilt_notes = without_spoilt(values, conditions, dataset.table["task"])
        return cls(
            dataset=dataset,
            features=list(values.columns),
            values=values,
            conditions=conditions,
            spoilt_notes=spoilt_notes,
            labels=partitions.partition_labels(dataset.table, by, options.age_bands),
            covariates=pd.DataFrame(covariates_of(dataset.table, ["age", *adjust]), values.index),
            options=_with_table_names(options, values),
            simulated=dataset.simulated,
        )

    @property
    def rows(self) -> pd.DataFrame:
        return self.dataset.table

    @cached_property
    def task(self) -> str:
        """The name of one task's takes."""
        return str(self.rows["task"].iloc[0])

    @cached_property
    def kind(self) -> str:
        """The kind of one task's takes, or "" if it is unknown."""
        stated = tables.labels(self.rows, "kind") if "kind" in self.rows else ()
        return kind_of(self.task, stated)

    @cached_property
    def measured(self) -> list[str]:
        return list(self.values.columns[np.count_nonzero(self.values.notna(), axis=0) > 0])

    @cached_property
    def left_out(self) -> list[str]:
        """The features that say too little in this kind. To measure no others is to name them."""
        names = without_norms(self.features, self.kind)
        is_all = len(names) == len(self.features)
        return [] if is_all else [name for name in self.measured if name in names]

    def by_task(self) -> Iterator[Self]:
        """Divide the takes by task. Each task keeps only the features that it has values of."""
        tasks, has_value = self.rows["task"], self.values.notna().to_numpy()
        columns = [column.to_numpy() for _, column in self.values.items()]
        for at in sorted(tasks.groupby(tasks).indices.values(), key=lambda at: at[0]):
            is_measured = np.count_nonzero(has_value[at], axis=0) > 0
            is_kept = ~self.rows.columns.isin(self.values.columns[~is_measured])
            # In one array, the columns are many times quicker for pandas to search.
            own = np.array([column[at] for column in compress(columns, is_measured)])
            values = own.reshape(-1, len(at)).T, tasks.index[at], self.values.columns[is_measured]
            yield replace(
                self,
                dataset=replace(self.dataset, table=self.rows.iloc[at, is_kept]),
                values=pd.DataFrame(*values, copy=False),
                labels=self.labels.iloc[at],
                covariates=self.covariates.iloc[at],
                conditions=self.conditions.iloc[at],
            )


def population_notes(sample: ReferenceSample) -> Iterator[str]:
    speakers = sample.rows["speaker"]
    if "visit" in sample.rows and "visit_number" not in sample.rows:
        visits = tables.labels(sample.rows, "visit").groupby([sample.rows["task"], speakers])
        if (visits.nunique() > 1).any():
            yield "Later visits were used too, since the table has no visit_number."
    for column, numbers in sample.covariates.drop(columns="age").items():
        if unknown := speakers[numbers.isna()].nunique():
            yield f"Speakers with no {column}, who are left out where limits follow it: {unknown}."
    for column, values in sample.labels.drop(columns="task_form", errors="ignore").items():
        if unknown := speakers[values == ""].nunique():
            yield f"Speakers with no {column}, who are in no partition by it: {unknown}."
        known = values != ""
        if several := (values[known].groupby(speakers[known]).nunique() > 1).sum():
            yield f"Speakers with more than one {column}, who count in each: {several}."
        unclear = [each for each in values.unique() if not is_understood(each)]
        if column == sample.dataset.sex_column and unclear:
            yield f"Values of {column} that count as neither female nor male: {first_few(unclear)}."


def feature_notes(
    sample: ReferenceSample, tasks: Sequence[ReferenceSample], *, were_named: bool
) -> Iterator[str]:
    values = sample.values
    yield from sample.spoilt_notes
    if (empty := values.isna().all()).any():
        yield f"Features with no value in any take: {first_few(list(values.columns[empty]))}."
    if len(mixed := transcribers(sample.rows.filter([*values, "transcript_source"]))) > 1:
        yield (
            f"Transcripts come from {' and '.join(mixed)}, which differ in fillers, repeated words "
            "and errors. That widens the limits of language features."
        )
    of_kinds = {} if were_named else {each.kind: each.left_out for each in tasks}
    for kind, names in of_kinds.items():
        if names:
            yield (
                f"Features that say too little of the speaker in a {kind} take, and get no norms "
                f"unless named: {', '.join(names)}."
            )
    if not were_named and (
        others := passed_over(sample.dataset, {*values, *sample.labels, *sample.covariates})
    ):
        yield f"Not taken for features, unless named: {', '.join(others)}."


def _with_table_names(options: Options, values: pd.DataFrame) -> Options:
    def spelt(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(n if n == "all" else tables.require_column(values, n) for n in listed(names))

    return replace(
        options, upper_only=spelt(options.upper_only), lower_only=spelt(options.lower_only)
    )
