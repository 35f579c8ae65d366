"""A table made ready: each speaker's features, target, age and sex."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.detection.inputs import columns, deviations, speakers
from speechnorms.analysis.detection.inputs.labels import read_labels
from speechnorms.analysis.detection.options import Options
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.norms.source import Source

MIN_GROUP = 5
MAX_GROUPS = 30
MAX_SPEAKERS = 10_000
MAX_FEATURES = 3000


@dataclass(frozen=True, kw_only=True, eq=False)
class Cohort:
    source: Source
    values: pd.DataFrame  # this and the next two are indexed by speaker
    target: pd.Series  # groups, or scores
    covariates: pd.DataFrame
    groups: list[str]  # the negative one first; none for a score
    columns: list[str]  # of the table, behind `values`
    by_task: bool
    norms_sha256: str | None
    left_out: dict[str, str]
    notes: list[str]


def read_cohort(table: speakers.Table, target: str, options: Options, norms: Path | None) -> Cohort:
    source, notes = speakers.usable_takes(
        speakers.read(table), options.speaker, options.speaker_pattern, options.row_per_speaker
    )
    rows = source.table
    target = tables.require_column(rows, target)
    truth, groups = _target(rows, target, options.negative, notes)
    if unlabelled := rows["speaker"].nunique() - len(truth):
        notes.append(f"Speakers with no {target}, who were left out: {unlabelled}.")
    takes, left_out = columns.candidates(rows, target, options)
    if doubtful := columns.no_measures(takes.columns):
        notes.append(f"Named in --features, but no measure of speech: {', '.join(doubtful)}.")
    by_task = rows["task"].nunique() > 1
    values = speakers.by_speaker(takes, rows, by_task=by_task).loc[sorted(truth.index)]
    if len(values) > MAX_SPEAKERS or values.shape[1] > MAX_FEATURES:
        raise TableError(
            f"{tables.source_of(rows)} has {len(values)} speakers and {values.shape[1]} features. "
            f"The limits are {MAX_SPEAKERS} and {MAX_FEATURES}. Name fewer with --features."
        )
    values, norms_sha256 = _without_copies(values, notes), None
    if norms:
        deviations.refuse_shared_speakers(source, takes, norms)
        scores, remarks, norms_sha256 = deviations.deviation_scores(
            source, norms, options.deviation
        )
        left_out |= {column: "has no norms" for column in takes.columns if column not in scores}
        takes = scores[[column for column in takes.columns if column in scores]]
        values = speakers.by_speaker(takes, rows, by_task=by_task).loc[values.index]
        notes += remarks
    if len(takes.columns) and (blank := values.isna().all(axis=1)).any():
        notes.append(f"Speakers with no measured value, who were left out: {blank.sum()}.")
        values = values[~blank]
    truth = truth[values.index]
    sides = (truth != groups[0]).astype(float) if groups else truth
    if not enough(sides, regression=not groups):
        raise TableError(
            f"{tables.source_of(rows)} has too few speakers with {target} and features. It takes "
            f"{MIN_GROUP} on each side of a comparison, or {2 * MIN_GROUP} for a score."
        )
    left_out |= (unfit := _unfit(values, sides, options, regression=not groups))
    if (values := values.drop(columns=list(unfit))).empty:
        why = "".join(
            f"\nLeft out ({reason}): {', '.join(names[:12])}{', ...' if names[12:] else ''}"
            for reason, names in columns.by_reason(left_out).items()
        )
        raise TableError(
            f"{tables.source_of(rows)} has no usable feature. If it is a manifest, run "
            f"`speechnorms measure` on it first. Otherwise name measures with --features.{why}"
        )
    used = {name.rpartition(": ")[2] for name in values.columns}
    covariates = speakers.age_and_sex(rows).drop(columns=target, errors="ignore")
    return Cohort(
        source=source,
        values=values,
        target=truth.rename(target),
        covariates=covariates.reindex(values.index),
        groups=groups,
        columns=[c for c in takes.columns if c.rpartition(": ")[2] in used],
        by_task=by_task,
        norms_sha256=norms_sha256,
        left_out=left_out,
        notes=notes,
    )


def enough(truth: pd.Series, *, regression: bool) -> bool:
    if regression:
        return len(truth) >= 2 * MIN_GROUP and truth.nunique() > 1
    return min((truth == 0).sum(), (truth == 1).sum()) >= MIN_GROUP


def _without_copies(values: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """One person under two IDs would stand on both sides of a split."""
    # Only several unrounded values cannot agree by chance.
    telling = (values.round(3) != values).where(values.notna(), False).sum(axis=1) >= 3
    if (copies := values.duplicated() & telling).any():
        notes.append(f"Speakers with exactly another's values, who were left out: {copies.sum()}.")
    return values[~copies]


def _unfit(
    values: pd.DataFrame, sides: pd.Series, options: Options, *, regression: bool
) -> dict[str, str]:
    unfit = columns.unfit(values, sides, regression=regression, named=bool(options.features))
    leaks = [column for column, reason in unfit.items() if reason == columns.GIVES_AWAY]
    if leaks and options.features:
        raise TableError(f"{leaks[0]} {columns.GIVES_AWAY}. Take it out of --features.")
    return unfit


def _target(
    rows: pd.DataFrame, column: str, negative: str | None, notes: list[str]
) -> tuple[pd.Series, list[str]]:
    cells = pd.Series(tables.labels(rows, column).unique())
    is_number = cells[cells != ""].str.fullmatch(r"[+\-−]?[\d.,]+(e[+-]?\d+)?")
    if negative is None and is_number.mean() > 0.5 and tables.numbers(rows, column).nunique() > 2:
        scores = tables.numbers(rows, column).groupby(rows["speaker"])
        if scores.nunique().max() > 1:
            notes.append(f"{column} varies within speakers. Each speaker's median is predicted.")
        if scores.median().nunique() <= 5:
            notes.append(f"{column} is taken as a score. If it codes groups, use --negative.")
        return scores.median().dropna(), []
    labels = read_labels(rows, column, negative=negative)
    if len(labels.groups) > MAX_GROUPS:
        raise TableError(f"{column} has {len(labels.groups)} groups. The limit is {MAX_GROUPS}.")
    return labels.of_speaker, labels.groups
