"""The steps from a table to its norms."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.health import pooled_columns, says_who_is_healthy
from speechnorms.analysis.dataset.population import reference_population
from speechnorms.analysis.dataset.reading import Table
from speechnorms.analysis.dataset.roles import Column, Controls, Roles, Sexes
from speechnorms.analysis.errors import TableError, first_few
from speechnorms.analysis.features import totals
from speechnorms.analysis.features.catalogue import concern_of
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.norms import partitions, size
from speechnorms.analysis.norms.conditions import conditions_of, usual_conditions
from speechnorms.analysis.norms.feature_table import (
    clinical_order,
    read_features,
    with_features,
)
from speechnorms.analysis.norms.fitting import FeatureValues, TaskValues, fit_tasks, start_early
from speechnorms.analysis.norms.limits.interval import CONFIDENCE, COVERAGE
from speechnorms.analysis.norms.measurement import measurement_of
from speechnorms.analysis.norms.options import Options, listed
from speechnorms.analysis.norms.reference_sample import (
    ReferenceSample,
    feature_notes,
    population_notes,
)
from speechnorms.analysis.norms.repeats import plan_notes, with_reliability
from speechnorms.analysis.norms.results import Norms, TaskNorms
from speechnorms.analysis.norms.second_process import SecondProcess
from speechnorms.analysis.progress import working


def build_norms(
    table: Table,
    *,
    by: str | Sequence[str] | None = None,
    adjust: str | Sequence[str] = (),
    features: str | Sequence[str] | None = None,
    best: str | Sequence[str] | None = None,
    options: Options | None = None,
    population: str = "",
    all_takes: bool = False,
    controls: Controls | None = None,
    roles: Roles | None = None,
    sexes: Sexes | None = None,
    speaker: str | None = None,
    speaker_pattern: str | None = None,
    row_per_speaker: bool = False,
) -> Norms:
    """Compute reference intervals for each task, feature and partition of a table.

    Parameters
    ----------
    table
        A file or a DataFrame with a `speaker` column. `task` is optional. Patients, speakers
        with symptoms and unusable takes are left out and counted.
    by
        Columns to partition by, singly and crossed. By default `sex` or else `gender`, and `age`.
        Empty for none.
    adjust
        Numeric columns, such as `education_years`, that the limits of `score` follow where they
        matter. They follow age in any case.
    features
        Columns to make norms for, in this order. By default, every column that measures the
        speaker, with those first that matter most in each kind of task.
    best
        The features whose best trial in a visit counts, where the table has a column `trial`.
        Others get the mean. By default these are the maximal efforts, such as phonation time.
        Empty for none.
    options
        The method, the outlier rule, the age bands and so on.
    population
        Who the speakers are, for each patient's page, as in "US crowdworkers, recorded at home".
    all_takes
        Use accepted retakes and later visits too.
    controls
        Who is healthy: `("arm", "A")`, `"arm=A"`, `{"arm": ["A", "B"]}` or `"all"`. It is needed
        if a column without a role divides the speakers into a few groups.
    roles, sexes
        What columns and codes for sex mean, as in `{"Alter": "age"}` and `{1: "female"}`.
    speaker, speaker_pattern
        The column that identifies people, and a regular expression for the part of it that does.
    row_per_speaker
        Says that each row is another person, so that no `speaker` column is needed.

    Returns
    -------
    The norms, for `write_norms` or `score`. Their `to_frame()` gives the rows of norms.csv.

    Examples
    --------
    >>> norms = sn.build_norms("features.csv", by="sex")
    >>> norms.to_frame()[["feature", "partition", "lower", "upper"]]
    """
    declared: dict[str, Any] = {
        "controls": controls,
        "roles": roles,
        "sexes": sexes,
        "speaker": speaker,
        "speaker_pattern": speaker_pattern,
        "row_per_speaker": row_per_speaker,
    }
    with SecondProcess() as second, working("Making norms"):
        start_early(second, table)
        # Only what this returns stays in memory, and not the table or its copies.
        norms, tasks, values = _prepared(
            table,
            declared,
            by=by,
            adjust=adjust,
            named=listed(() if features is None else features),
            best=best,
            options=options or Options(),
            population=population,
            all_takes=all_takes,
        )
        fitted = zip(tasks, fit_tasks(values, second), strict=True)
        return norms(tasks=[task(features=each, joint=joint) for task, (each, joint) in fitted])


def _prepared(
    table: Table,
    declared: dict[str, Any],
    *,
    by: str | Sequence[str] | None,
    adjust: str | Sequence[str],
    named: list[str],
    best: str | Sequence[str] | None,
    options: Options,
    population: str,
    all_takes: bool,
) -> tuple[partial[Norms], list[partial[TaskNorms]], list[TaskValues]]:
    """Read the table. Give the norms and their tasks, which lack only what the values will give."""
    given = with_features(read_features(table, **declared), named)
    size.check_table(given, named)
    plans = totals.plans_of(given, None if best is None else listed(best))
    measures = list(map(given.column, named)) or given.features
    by_trial = totals.over_items(given, plans, measures)
    dataset = totals.over_trials(by_trial, plans, measures)
    by = partitions.partition_columns(dataset, None if by is None else listed(by))
    adjust = partitions.adjusted_columns(dataset, listed(adjust), by)
    selection = reference_population(dataset, [*by, *adjust], all_takes=all_takes)
    conditions = conditions_of(dataset.table)
    sample = ReferenceSample.of(selection.dataset, named, by, adjust, options, conditions)
    by_task = list(sample.by_task())
    tasks = [_task_values(takes, plans, were_named=bool(named)) for takes in by_task]
    size.check_rows(dataset.name, [len(t.features) for t in tasks], [len(t.members) for t in tasks])
    tasks = with_reliability(tasks, by_trial, dataset, [*by, *adjust])
    if not any(task.features for task in tasks):
        raise TableError(
            f"{dataset.name} has values only for features that say too little of the speaker: "
            f"{first_few(sample.measured)}. To make norms of them, name them in `features`."
        )
    notes = [*population_notes(sample), *plan_notes(tasks)]
    notes += feature_notes(sample, by_task, were_named=bool(named))
    pooled = pooled_columns(sample.dataset, [*by, *adjust], covariates=True)
    norms = partial(
        Norms,
        by=by,
        adjust=adjust,
        options=sample.options,
        n_speakers=sample.rows["speaker"].nunique(),
        population=population.strip(),
        is_health_stated=says_who_is_healthy(dataset),
        exclusions=list(selection.exclusions),
        notes=[*_pooling_note(f"{name}: {values}" for name, values in pooled.items()), *notes],
        public_notes=[*_pooling_note(pooled), *notes],
        source=dataset.path,
        measurement=measurement_of(dataset, sample.values.columns),
        provenance=_provenance(
            sample,
            declared
            | {"all_takes": all_takes, "population": population, "adjust": adjust, "best": best},
        ),
    )
    of_tasks = [
        partial(
            TaskNorms,
            name=task.name,
            takes=takes.rows,
            cluster_threshold=options.cluster_threshold,
            conditions=usual_conditions(takes.conditions),
            plan=task.plan,
        )
        for takes, task in zip(by_task, tasks, strict=True)
    ]
    return norms, of_tasks, tasks


def _task_values(takes: ReferenceSample, plans: totals.Plans, *, were_named: bool) -> TaskValues:
    names = takes.measured
    if not were_named:
        left_out = takes.left_out
        names = clinical_order([name for name in names if name not in left_out], takes.kind)
    covariates = {str(name): each.to_numpy() for name, each in takes.covariates.items()}
    return TaskValues(
        name=takes.task,
        plan=plans.get(takes.task) or totals.Plan(),
        features=list(_feature_values(takes, names)),
        speakers=pd.factorize(takes.rows["speaker"], sort=True)[0],
        by=list(takes.labels.columns),
        members=partitions.partitions_of(takes.labels),
        covariates={name: each for name, each in covariates.items() if not np.isnan(each).all()},
        options=takes.options,
        simulated=takes.simulated,
    )


def _feature_values(takes: ReferenceSample, names: list[str]) -> Iterator[FeatureValues]:
    values = dict(zip(takes.values.columns, takes.values.to_numpy().T, strict=True))
    dtypes = takes.rows.dtypes.to_dict()
    for name in names:
        column = takes.dataset.columns.get(name, Column(role="feature"))
        is_text = dtypes[name].kind != "f"
        yield FeatureValues(
            name=name,
            unit=column.unit or (tables.unit_of(takes.rows, name) if is_text else ""),
            definition=column.definition,
            concern=concern_of(name, takes.kind),
            values=values[name],
        )


def _provenance(sample: ReferenceSample, arguments: dict[str, Any]) -> Provenance:
    columns = sample.dataset.columns.items()
    settings = {
        "by": list(sample.labels.columns),
        "features": list(sample.values.columns),
        # These two may come from the dictionary, which is no input of its own.
        "controls": {name: column.controls for name, column in columns if column.controls} or None,
        "excludes": {name: column.excludes for name, column in columns if column.excludes},
    }
    return Provenance(
        command="norms",
        settings={**asdict(sample.options), **arguments, **settings}
        | {"coverage": COVERAGE, "confidence": CONFIDENCE},
        inputs=sample.dataset.inputs,
        seed=sample.options.seed,
        simulated=sample.simulated,
    )


def _pooling_note(groups: Iterable[str]) -> Iterator[str]:
    if listed_groups := "; ".join(groups):
        yield f"Groups that the norms pool: {listed_groups}."
