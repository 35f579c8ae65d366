"""The steps from a table to its norms."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import CATALOGUE
from speechnorms.analysis.files import sha256_of
from speechnorms.analysis.norms import limits, partitions
from speechnorms.analysis.norms.comparisons import compare
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.population import population_notes, reference_rows
from speechnorms.analysis.norms.results import Cell, FeatureNorms, Norms, TaskNorms
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.norms.statuses import cautions
from speechnorms.analysis.norms.variables import feature_values
from speechnorms.analysis.provenance import Provenance
from speechnorms.analysis.tables.reading import with_our_spelling


def build_norms(
    table: Path | str | pd.DataFrame,
    *,
    by: Sequence[str] | None = None,
    features: Sequence[str] | None = None,
    row_per_speaker: bool = False,
    progress: bool = False,
) -> Norms:
    """Reference intervals for each task, feature and partition of a table.

    Parameters
    ----------
    table
        A file or a DataFrame with a `speaker` column. `task` is optional. Patients, speakers
        with symptoms and refused takes are left out and counted.
    by
        Columns to partition by, singly and crossed. By default `sex`, or else `gender`.
        Empty for none.
    features
        Columns to make norms for. By default, every column that holds a measurement.
    row_per_speaker
        Says that each row is another person, so that no `speaker` column is needed.
    progress
        Shows a bar on a terminal when the work is long.
    """
    if isinstance(table, pd.DataFrame):
        source, frame = None, with_our_spelling(table.reset_index(drop=True))
        inputs = {"DataFrame": hashlib.sha256(table.to_csv(index=False).encode()).hexdigest()}
    else:
        source, frame = Path(table), tables.read_table(table)
        inputs = {source.name: sha256_of(source)}
    columns = partitions.partition_columns(frame, by)
    rows, exclusions = reference_rows(_with_speaker_and_task(frame, row_per_speaker), columns)
    values, passed_over = feature_values(rows, features, columns)
    labels = partitions.partition_labels(rows, columns)
    simulated = "simulated" in rows and bool(tables.booleans(rows, "simulated").any())

    measured = values.notna().any()
    if not measured.any():
        raise TableError(f"{tables.source_of(frame)} has no value for any feature in its rows.")
    notes = list(population_notes(rows, labels))
    if not measured.all():
        notes.append(f"Features with no value in any take: {', '.join(values.columns[~measured])}.")
    if passed_over:
        notes.append(f"Not taken for features, unless named: {', '.join(passed_over)}.")

    by_task = rows.groupby("task", sort=False).groups.items()
    bar = tqdm(by_task, "Norms", unit="task", delay=1, disable=None if progress else True)
    return Norms(
        tasks=[
            _task_norms(str(task), rows["speaker"][at], values.loc[at], labels.loc[at], simulated)
            for task, at in bar
        ],
        n_speakers=rows["speaker"].nunique(),
        exclusions=exclusions,
        notes=notes,
        source=source,
        provenance=Provenance(
            command="norms",
            settings={
                "by": columns,
                "features": list(values.columns),
                "row_per_speaker": row_per_speaker,
                "coverage": limits.COVERAGE,
                "confidence": limits.CONFIDENCE,
            },
            inputs=inputs,
            simulated=simulated,
        ),
    )


def _with_speaker_and_task(table: pd.DataFrame, row_per_speaker: bool) -> pd.DataFrame:
    if row_per_speaker and "speaker" not in table:
        table = table.assign(speaker=table.index)
    tables.require_column(
        table,
        "speaker",
        "Give that name to the column that identifies people or, "
        "if each row is another person, use --row-per-speaker.",
    )
    task = tables.categories(table, "task") if "task" in table else ""
    return table.assign(speaker=tables.texts(table, "speaker"), task=task)


def _task_norms(
    name: str, speakers: pd.Series, values: pd.DataFrame, labels: pd.DataFrame, simulated: bool
) -> TaskNorms:
    numbers, distinct = pd.factorize(speakers)
    rows = partitions.partitions_of(labels)
    features = []
    for feature in values.columns[values.notna().any()]:
        column = values[feature].to_numpy()
        samples = {partition: Sample.of(column[at], numbers[at]) for partition, at in rows.items()}
        n_missing = int(np.isnan(column).sum())
        features.append(
            _feature_norms(feature, samples, list(labels.columns), n_missing, simulated)
        )
    return TaskNorms(name=name, n_speakers=len(distinct), n_takes=len(speakers), features=features)


def _feature_norms(
    name: str,
    samples: Mapping[Partition, Sample],
    by: Sequence[str],
    n_missing: int,
    simulated: bool,
) -> FeatureNorms:
    comparisons = {
        column: compare([s for partition, s in samples.items() if partition.columns == (column,)])
        for column in by
    }
    splits = tuple(column for column, found in comparisons.items() if found and found.split)
    cells = []
    for partition, sample in samples.items():
        interval = limits.percentile_interval(sample)
        doubts = ["simulated data"] if simulated else []
        doubts += cautions(sample, interval)
        if interval and (pooled := [c for c in splits if c not in partition.columns]):
            doubts.append(f"pools groups that differ by {' and '.join(pooled)}")
        cells.append(
            Cell(
                partition=partition,
                sample=sample,
                interval=interval,
                recommended=partition.columns == splits,
                cautions=tuple(doubts),
            )
        )
    known = CATALOGUE.get(name)
    return FeatureNorms(
        name=name,
        unit=known.unit if known else "",
        definition=known.definition if known else "",
        cells=cells,
        comparisons=comparisons,
        n_missing=n_missing,
    )
