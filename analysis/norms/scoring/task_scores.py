"""Scoring the takes of one task, feature by feature."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import ADULT_YEARS, possible_ages
from speechnorms.analysis.features.missing import reason_for, reasons_by_name
from speechnorms.analysis.norms.limits.interval import width
from speechnorms.analysis.norms.outside_counts import negligible_difference
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.reference import (
    ReferenceCell,
    ReferenceFeature,
    ReferenceTask,
    ages_in_words,
)
from speechnorms.analysis.norms.scoring import matching
from speechnorms.analysis.norms.scoring.cells import cells_of
from speechnorms.analysis.norms.scoring.local_controls import MIN_CONTROLS, LocalControls
from speechnorms.analysis.norms.scoring.published import Alike, PublishedFeature, alike_speakers
from speechnorms.analysis.norms.trend import Covariates, Trend, covariates_of, of_takes

ZERO_SPREAD = "a distance score is empty, as the reference speakers have a spread of zero"
_FACTS = ("value", "normalised", "n_speakers", "median", "lower", "upper")
_SCORES = ("percentile", "ds_mstd", "ds_mstd_no_cap", "ds_q123", "ds_ri", "z")
_TEXTS = ("partition", "compared_with", "position", "unjudged", "note", "norms_status")
REVISED = "the norms measured it by another revision of its method"
_USUAL_SHARE = 0.5  # To lack a value that fewer of the reference have is not a finding.
Columns = dict[str, np.ndarray]
_widths = np.vectorize(width, otypes=[float])
_POSITIONS = np.array(["within", "below", "above"], object)
Marks = np.ndarray | float  # a limit or quantile, for all takes or for each


class Unjudged(StrEnum):
    """Why a feature of a take has no position. Its note has the details."""

    unmeasured = auto()  # The take lacks a value that the reference speakers have.
    not_applicable = auto()  # It lacks one that most of them lack too, or that has no limits.
    no_limits = auto()
    negligible = auto()  # It lies a trifle beyond limits that have no width.
    method = auto()  # The norms measured it in another way.
    age = auto()
    conditions = auto()  # It was recorded otherwise than the reference, which could have moved it.
    microphone = auto()  # It follows the microphone.
    trials = auto()  # It is outside its limits, but so few trials could explain that.
    delay = auto()  # A story was retold much later or sooner than by the reference speakers.


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskScores:
    task: ReferenceTask
    index: pd.Index  # of the takes
    features: dict[str, Columns]  # those that the table has a column for
    notes: np.ndarray  # one for each take

    def matrix(self, column: str, absent: object) -> np.ndarray:
        """Give a row for each take, and a column for each feature of the norms."""
        blank = {column: np.full(len(self.index), absent)}
        found = [self.features.get(feature.name, blank)[column] for feature in self.task.features]
        return np.transpose(found)


def score_task(
    task: ReferenceTask,
    rows: pd.DataFrame,
    labels: pd.DataFrame,
    by: Sequence[str] | None,
    controls: LocalControls | None,
    revised: Collection[str],
) -> TaskScores:
    """Judge each feature that `rows` has a column for. One that is `revised` gets no score."""
    features = [feature for feature in task.features if tables.find_column(rows, feature.name)]
    if not features:
        names = ", ".join(feature.name for feature in task.features[:5])
        raise matching.NormsMismatchError(
            f"{tables.source_of(rows)} has none of the norms' features, such as {names}."
        )
    age_notes, is_child = _age_notes(task, possible_ages(rows))
    members = labels.assign(_=0).reset_index(drop=True).groupby([*labels, "_"]).indices
    groups = [(labels.iloc[at[0]].to_dict(), np.asarray(at)) for at in members.values()]
    reasons, covariates = _reasons(rows), covariates_of(rows, task.covariates)
    unlike = matching.unlike_disfluencies(task, rows)
    alike = cache(partial(alike_speakers, rows, labels))
    judged = {}
    for feature in features:
        judged[feature.name] = columns = _blank_columns(feature, rows)
        if feature.name in revised:
            withhold(columns, np.ones(len(rows), bool), Unjudged.method, REVISED)
            continue
        if isinstance(feature, PublishedFeature):
            _score_published(columns, feature, alike(), by)
        else:
            _score_feature(columns, feature, groups, covariates, by, controls)
        withhold(columns, is_child, Unjudged.age, "the norms are of adults")
        _explain_gaps(columns, feature, task, reasons)
        if feature.name in unlike:
            withhold(columns, unlike[feature.name], Unjudged.method, matching.UNLIKE_TRANSCRIPTS)
            columns["value"] = np.where(unlike[feature.name], np.nan, columns["value"])
    return TaskScores(task=task, index=rows.index, features=judged, notes=age_notes)


def withhold(columns: Columns, at: np.ndarray, why: Unjudged, note: object) -> None:
    """Take back any judgement of these takes. Their values and limits stay."""
    _put(columns, at, position="", counted=False, unjudged=why.value, note=note)
    _put(columns, at, **dict.fromkeys(_SCORES, np.nan))


def supported_percentiles(scores: pd.DataFrame) -> pd.Series:
    """Keep percentiles within what so many speakers can show: 2.5 to 97.5 for 39 of them."""
    least = 100 / (scores["n_speakers"].where(scores["n_speakers"] > 0).to_numpy() + 1)
    return scores["percentile"].clip(np.nan_to_num(least), 100 - np.nan_to_num(least))


def uncovered_speakers(features: Iterable[pd.DataFrame]) -> Iterator[str]:
    """Yield a note that counts the speakers for whom some feature has no row with limits.

    It names nobody, since every patient's page shows it.
    """
    speakers = (rows["speaker"][rows["unjudged"] == Unjudged.no_limits] for rows in features)
    if n := pd.concat(map(pd.Series.drop_duplicates, speakers)).nunique():
        yield f"Speakers whom no row covers, for one feature or more: {n}."


def _put(columns: Columns, at: np.ndarray, **found: object) -> None:
    for name, values in found.items():
        columns[name][at] = values


def _blank_columns(feature: ReferenceFeature, rows: pd.DataFrame) -> Columns:
    columns: Columns = {name: np.full(len(rows), np.nan) for name in _FACTS + _SCORES}
    columns |= {name: np.full(len(rows), "", object) for name in _TEXTS}
    for name, text in (("feature", feature.name), ("unit", feature.unit)):
        columns[name] = np.broadcast_to(np.array(text, object), len(rows))
    column = tables.require_column(rows, feature.name)
    columns["value"] = tables.numbers(rows, column, unit=feature.unit).to_numpy()
    columns["n_speakers"][:], columns["counted"] = 0, np.zeros(len(rows), bool)
    return columns


def _score_feature(
    columns: Columns,
    feature: ReferenceFeature,
    groups: list[tuple[dict, np.ndarray]],
    covariates: Covariates,
    by: Sequence[str] | None,
    controls: LocalControls | None,
) -> None:
    for speaker, members in groups:
        for cell, at, note in cells_of(feature, speaker, members, covariates, by):
            _put(columns, at, n_speakers=cell.n_speakers, norms_status=cell.status, note=note)
            _put(columns, at, **_whom(cell, covariates, at))
            if cell.distribution:
                _score_cell(columns, feature, cell, at, covariates, controls)
            else:
                withhold(columns, at, Unjudged.no_limits, note)
    undefined = np.isnan(columns["ds_q123"] + columns["ds_ri"] + columns["ds_mstd"])
    undefined &= columns["position"] != ""
    notes = [f"{note}; " if note else "" for note in columns["note"][undefined]]
    _put(columns, undefined, note=[note + ZERO_SPREAD for note in notes])
    _count(columns, feature)


def _score_cell(
    columns: Columns,
    feature: ReferenceFeature,
    cell: ReferenceCell,
    at: np.ndarray,
    covariates: Covariates,
    controls: LocalControls | None,
) -> None:
    """Give these takes their limits, and the deviation scores of Botelho et al., appendix D.

    A score whose divisor is zero is NaN, unless the value is inside that score's interval.
    """
    reference, trend = cell.distribution, cell.trend or Trend()
    assert reference is not None
    own = trend.nearest(of_takes(covariates, at))
    marks = [reference.lower, *map(reference.quantile, (0.25, 0.5, 0.75)), reference.upper]
    # A limit is NaN on an open side.
    lower, first, median, third, upper = trend.centiles(np.array(marks, float), own)
    _put(columns, at, median=median, lower=lower, upper=upper)
    values = columns["value"][at]
    adjusted = trend.adjusted(values, own)
    if controls:
        if (normalised := controls.normalised(adjusted, feature, cell)) is None:
            too_few = (
                f"under {MIN_CONTROLS} local controls like this speaker, or all with one value"
            )
            withhold(columns, at[~np.isnan(values)], Unjudged.no_limits, too_few)
            return
        adjusted, values = normalised, trend.restored(normalised, own)
    sd = reference.sd or np.nan
    sds = np.abs(adjusted - reference.mean) / sd
    _put(columns, at, normalised=values, z=(adjusted - reference.quantile(0.5)) / sd)
    _put(columns, at, ds_mstd=1 - 1 / np.maximum(sds, 1), ds_mstd_no_cap=sds)
    _put(columns, at, percentile=reference.percentiles(adjusted))
    _put(columns, at, ds_q123=_beyond(values, first, third, third - first))
    _put(columns, at, **_against_limits(values, lower, upper, median))


def _whom(cell: ReferenceCell, covariates: Covariates, at: np.ndarray) -> dict[str, object]:
    """Name the speakers that each take is compared with, as a partition and in words."""
    nearest = cell.trend.nearest(of_takes(covariates, at)) if cell.trend else {}
    group, names = tuple(cell.partition.items()), tuple(nearest)
    facts = zip(*(each.tolist() for each in nearest.values()), strict=True) if names else [()]
    found = [_names(group, names, own) for own in facts]
    return {"partition": [name for name, _ in found], "compared_with": [who for _, who in found]}


@lru_cache(maxsize=10_000)
def _names(
    group: tuple[tuple[str, str], ...], covariates: tuple[str, ...], own: tuple[float, ...]
) -> tuple[str, str]:
    partition = Partition((*group, *zip(covariates, map("{:g}".format, own), strict=True)))
    return str(partition), partition.in_words


def _score_published(
    columns: Columns, feature: PublishedFeature, alike: Alike, by: Sequence[str] | None
) -> None:
    """Judge by a table of limits, which supports no score but the distance beyond them."""
    has_row = np.zeros(len(columns["value"]), bool)
    for speaker, ages, members in alike:
        row, note = feature.row_for(speaker, ages, by)
        if row is None:
            withhold(columns, members, Unjudged.no_limits, note)
            continue
        _put(columns, members, n_speakers=row.n_speakers, note=note, **_whom(row, {}, members))
        _put(columns, members, lower=row.lower, upper=row.upper, median=row.median)
        _put(columns, members, norms_status=row.status)
        has_row[members] = True
    values, *marks = (columns[name][has_row] for name in ("value", "lower", "upper", "median"))
    _put(columns, has_row, normalised=values, **_against_limits(values, *marks))
    _count(columns, feature)


def _count(columns: Columns, feature: ReferenceFeature) -> None:
    """Decide which of the values outside their limits count."""
    below, above = (columns["position"] == side for side in ("below", "above"))
    low_counts, high_counts = map(bool, feature.counted_tails)
    columns["counted"] = (below & low_counts) | (above & high_counts)

    # Limits without a width give no scale, so only the feature can say what is too little to count.
    lower, upper, median = columns["lower"], columns["upper"], columns["median"]
    median = np.where(lower == upper, lower, median)  # A table of limits may give none.
    has_no_width = np.fmin(lower, median) == np.fmax(upper, median)
    excess = np.abs(columns["normalised"] - median)
    is_trifle = ~(excess > negligible_difference(feature.name, columns["value"], median))
    at = (below | above) & has_no_width & is_trifle
    # A distance in SDs is no judgement, and is what a detection model may have been fitted on.
    distances = {name: columns[name][at] for name in ("ds_mstd", "ds_mstd_no_cap", "ds_q123")}
    note = "nearly all reference speakers have one value, and this difference may mean nothing"
    withhold(columns, at, Unjudged.negligible, note)
    _put(columns, at, **distances)


def _reasons(rows: pd.DataFrame) -> list[dict[str, str]]:
    """Give each take's reasons from `measure`, by the name of a feature, of a group, or `all`."""
    cells = tables.texts_or_blank(rows, "missing")
    parsed = {cell: reasons_by_name(cell) for cell in cells.unique()}
    return [parsed[cell] for cell in cells]


def _explain_gaps(
    columns: Columns, feature: ReferenceFeature, task: ReferenceTask, reasons: list[dict[str, str]]
) -> None:
    at = np.flatnonzero(np.isnan(columns["value"]))
    notes = [reason_for(feature.name, reasons[row]) or "no value" for row in at]
    everyone = feature.cells[0]
    is_usual = everyone.distribution and everyone.n_speakers >= _USUAL_SHARE * task.n_speakers
    if isinstance(feature, PublishedFeature):
        is_usual = any(row.has_limits for row in feature.rows)
    withhold(columns, at, Unjudged.unmeasured if is_usual else Unjudged.not_applicable, notes)


def _age_notes(task: ReferenceTask, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a note for each take, and a mask of children, whom adults' norms cannot score."""
    youngest, oldest = task.ages or (np.nan, np.nan)
    span = ages_in_words((youngest, oldest))
    note = f"The speaker's age lies outside that of the reference speakers, who are {span}."
    outside = (ages[:, 1] < youngest) | (ages[:, 0] > oldest)
    is_child = (ages[:, 1] < ADULT_YEARS) & (youngest >= ADULT_YEARS)
    return np.where(outside, note, "").astype(object), is_child


def _against_limits(values: np.ndarray, lower: Marks, upper: Marks, median: Marks) -> Columns:
    sides = np.select([values < lower, values > upper], [1, 2])
    at, widths = sides > 0, np.ones(len(values))  # Only a value outside needs its limits' width.
    widths[at] = _widths(*(np.broadcast_to(each, at.shape)[at] for each in (lower, upper, median)))
    return {"position": _POSITIONS[sides], "ds_ri": _beyond(values, lower, upper, widths)}


def _beyond(values: np.ndarray, lower: Marks, upper: Marks, span: Marks) -> np.ndarray:
    """Return the distance outside the interval in half-spans, negative below it."""
    excess = np.select([values < lower, values > upper], [values - lower, values - upper])
    return np.where(excess == 0, 0, 2 * excess / np.where(span == 0, np.nan, span))
