"""Limits from a table, such as a paper's, and which of its rows holds for a speaker.

Such limits come without a distribution, so they give a position and little more.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import ADULT_YEARS, age_range, possible_ages
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import first_few
from speechnorms.analysis.features.catalogue import is_used_by_default
from speechnorms.analysis.norms.comparisons import MIN_COMPARED
from speechnorms.analysis.norms.reference import (
    Reference,
    ReferenceCell,
    ReferenceFeature,
    ReferenceTask,
)
from speechnorms.analysis.norms.scoring.matching import NormsMismatchError, find_task
from speechnorms.analysis.sexes import SEXES
from speechnorms.analysis.tables.cells import same_unit

NO_ROW = "no limits: the table has no row for"
_NO_CHILDREN = "no limits: the table does not say that its limits hold for children"


class PublishedCell(ReferenceCell):
    """One row of the table. A figure that it does not give is NaN, and an unknown n is 0."""

    row: int
    lower: float
    upper: float
    median: float

    @property
    def has_limits(self) -> bool:
        return not (np.isnan(self.lower) and np.isnan(self.upper))

    def covers(self, speaker: Mapping[str, str], ages: Sequence[float]) -> bool:
        """Whether the row holds for a speaker, given their youngest and oldest possible age."""
        return all(
            value.lower() == speaker[column] or (column == "age" and _holds(value, ages))
            for column, value in self.partition.items()
        )


class PublishedFeature(ReferenceFeature):
    rows: list[PublishedCell]  # These are also its `cells`.

    def row_for(
        self, speaker: Mapping[str, str], ages: Sequence[float], by: Sequence[str] | None
    ) -> tuple[PublishedCell | None, str]:
        """Return the narrowest row with limits that holds for a speaker, and a note on it."""
        wanted = self.splits if by is None else list(by)
        theirs = [row for row in self.rows if row.covers(speaker, ages)]
        if by is None and (refusal := _too_few_of_their_sex(self.rows, speaker.get("sex", ""))):
            return None, refusal
        theirs = [row for row in theirs if {*row.partition} <= {*wanted}]
        # A sex whose row is there but empty is not judged by limits that are mostly the other's.
        theirs = [row for row in theirs if "sex" in row.partition] or theirs
        facts = {column: speaker[column] or "not given" for column in wanted}
        if not (usable := [row for row in theirs if row.has_limits]):
            who = ", ".join(map(" ".join, facts.items())) or "everyone"
            return None, f"{NO_ROW} {who}" + (" that has limits" if theirs else "")
        row = max(usable, key=lambda row: len(row.partition))
        if ages[1] < ADULT_YEARS and "age" not in row.partition:
            return None, _NO_CHILDREN
        return row, "; ".join(
            f"pooled over {column}: {'no narrower row has limits' if speaker[column] else fact}"
            for column, fact in facts.items()
            if column not in row.partition
        )


class PublishedReference(Reference):
    source: str  # The table's name, for messages.
    remarks: list[str]  # These say what of the table was left unused.

    def in_words(self, tasks: Sequence[ReferenceTask]) -> str:
        return f"the table of limits “{self.source}”"

    def notes_on(self, dataset: Dataset) -> Iterator[str]:
        """Refuse takes that the table cannot judge, and say what could not be compared."""
        names = dataset.table["task"].unique().tolist()
        if len(names) > 1 and not self.tasks[0].name:
            raise NormsMismatchError(
                f"{self.source} names no task, and these takes are of {first_few(names)}. Limits "
                "hold for one task, so add a column `task` to it."
            )
        self._check_units(dataset)
        unknown = ["how the values were measured", "the recording conditions"]
        if not any(task.asked.keys() & {"text", "stimulus"} for task in self.tasks):
            unknown.insert(0, "the prompt")
        yield (
            f"The limits come from a table ({self.source}). These could not be compared with the "
            f"takes': {', '.join(unknown)}. A difference in any can move a value across a limit."
        )
        yield (
            "A table of limits gives no percentile, no distance in SDs or quartiles, no "
            "Mahalanobis distance, and no count of values that would lie outside by chance."
        )
        yield from self.remarks
        if unlimited := self._without_limits(dataset):
            yield f"Features of the takes that have no limits there: {first_few(unlimited)}."

    def _check_units(self, dataset: Dataset) -> None:
        for feature in (feature for task in self.tasks for feature in task.features):
            column = dataset.columns.get(tables.find_column(dataset.table, feature.name) or "")
            if column and column.unit and feature.unit and not same_unit(column.unit, feature.unit):
                raise NormsMismatchError(
                    f"{self.source} has {feature.name} in {feature.unit}, and the takes have it "
                    f"in {column.unit}. Convert the limits to {column.unit}."
                )

    def _without_limits(self, dataset: Dataset) -> list[str]:
        found: list[str] = []
        for name, rows in dataset.table.groupby("task", sort=False):
            if task := find_task(self, str(name)):
                limited = {tables.find_column(rows, feature.name) for feature in task.features}
                found += (
                    column
                    for column in dataset.features
                    if column not in limited
                    and is_used_by_default(column)
                    and any(tables.labels(rows, column))
                )
        return list(dict.fromkeys(found))


Alike = list[tuple[dict[str, str], Sequence[float], np.ndarray]]


def alike_speakers(rows: pd.DataFrame, labels: pd.DataFrame) -> Alike:
    """Group the takes by their labels and ages, and give each group's positions.

    Features may have different age bands, so each take keeps its own age.
    """
    ages = possible_ages(rows)
    given = tables.labels_or_blank(rows, "age")
    # Bands hold whole years, so speakers of one year are alike.
    facts = labels.assign(age=given.str.replace(r"(?<=\d)[.,]\d+$", "", regex=True), _=0)
    members = facts.reset_index(drop=True).groupby(list(facts)).indices.values()
    return [(dict(facts.iloc[at[0]]), ages[at[0]], np.asarray(at)) for at in members]


def _holds(band: str, ages: Sequence[float]) -> bool:
    first, last = age_range(band.lower())
    return ages[0] >= first and ages[1] < last + 1


def _too_few_of_their_sex(rows: Sequence[PublishedCell], sex: str) -> str:
    """Say so if the table's counts show that its rows for everyone are of the other sex."""
    counts = {tuple(row.partition.items()): row.n_speakers for row in rows}
    if sex not in SEXES:
        return ""
    everyone, own = counts.get((), 0), counts.get((("sex", sex),), 0)
    other = counts.get((("sex", SEXES[sex == SEXES[0]]),), 0)
    has_own = any(row.partition.get("sex") == sex and row.has_limits for row in rows)
    if has_own or not (everyone and other) or (own or everyone - other) >= MIN_COMPARED:
        return ""
    return f"no limits: the table counts under {MIN_COMPARED} {sex} speakers"
