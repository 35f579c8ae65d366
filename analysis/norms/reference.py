"""`reference.json`: all that `score` needs of the norms, with no speaker's row in it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ValidationError

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import MAX_AGE, possible_ages
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.feature_group import Concern
from speechnorms.analysis.features.totals import Plan, is_scored
from speechnorms.analysis.norms import privacy
from speechnorms.analysis.norms.distribution import Distribution
from speechnorms.analysis.norms.feature_table import kind_of
from speechnorms.analysis.norms.joint import regularised
from speechnorms.analysis.norms.measurement import transcribers
from speechnorms.analysis.norms.options import Sides
from speechnorms.analysis.norms.outside_counts import (
    OutsideCounts,
    counted_tails,
    healthy_tails,
    outside_counts,
)
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.reliability import Error
from speechnorms.analysis.norms.results import Cell, FeatureNorms, Norms, TaskNorms
from speechnorms.analysis.norms.trend import Trend
from speechnorms.analysis.sexes import SEX_COLUMNS, plain_sex
from speechnorms.analysis.tables.reading import TABLE_SUFFIXES

FILE = "reference.json"
# These columns describe a task's prompt. New takes must match the norms where both state one.
ASKED = (
    *("kind", "task_form", "text", "repeats", "language", "time_limit_s"),
    *("stimulus", "stimulus_material"),
)
_MAX_PROMPTS = 5  # A task with more prompts for each form has a text that varies by design.


class ReferenceCell(BaseModel):
    partition: dict[str, str]
    n_speakers: int
    status: str
    distribution: Distribution | None  # None where there are no limits
    trend: Trend | None = None  # With a trend, the distribution is that of adjusted values.

    @property
    def name(self) -> str:
        return str(Partition(tuple(self.partition.items())))


class ReferenceFeature(BaseModel):
    name: str
    unit: str
    sides: Sides
    concern: Concern = "both"  # Norms of format 1 count both directions of every feature.
    healthy_tails: tuple[float, float] | None = None  # These allow for ties. Format 1 has none.
    splits: list[str]  # the strongest first
    small_splits: list[str] = []  # Pooled limits may stand in for these. Format 1 has none.
    cells: list[ReferenceCell]
    adjusted: list[ReferenceCell] = []  # These have a trend. Format 1 has none.
    error: Error | None = None  # This is known where reference speakers were measured again.
    trial_sd: float | None = None  # This is between the trials of a visit, if they are combined.

    @property
    def counted_tails(self) -> tuple[float, float]:
        return counted_tails(self.concern, self.sides)

    def cell_of(self, speaker: Mapping[str, str], columns: Sequence[str]) -> ReferenceCell | None:
        """Return the cell that has the speaker's values in exactly these columns."""
        return self._cells.get(frozenset((column, speaker[column]) for column in columns))

    @cached_property
    def _cells(self) -> dict[frozenset[tuple[str, str]], ReferenceCell]:
        # Norms of release 0.1.0 may have `w` for `female`. If they have both, the larger counts.
        return {
            frozenset(
                (column, plain_sex(value) if column in SEX_COLUMNS else value.lower())
                for column, value in cell.partition.items()
            ): cell
            for cell in sorted(self.cells, key=lambda cell: cell.n_speakers)
        }


class ReferenceTask(BaseModel):
    name: str
    n_speakers: int
    asked: dict[str, list[str]]
    transcribers: list[str] = []  # recognisers, or "typed"; the most frequent first
    content_units: str = ""  # the manifest's list, if it had one for the task
    ages: tuple[float, float] | None  # a span that holds the youngest and the oldest
    features: list[ReferenceFeature]
    clusters: list[list[int]]  # positions in `features`, the prototype first
    pearson: list[list[float]]  # Both matrices are regularised.
    gaussian_rank: list[list[float]]
    outside_counts: OutsideCounts = []  # Format 1 has none.
    conditions: dict[str, float] = {}  # the medians of some quality features; none in format 1
    plan: Plan = Plan()  # In format 1, each take stands alone.
    recall_delay_s: float | None = None  # This is the median time from a story to its retelling.

    @property
    def has_limits(self) -> bool:
        return any(feature.cells[0].distribution for feature in self.features)

    @cached_property
    def partitions(self) -> set[str]:
        """The names of the cells. A speaker who is scored by a trend has none of these."""
        return {cell.name for feature in self.features for cell in feature.cells}

    @cached_property
    def covariates(self) -> list[str]:
        """The columns that any feature's limits follow."""
        trends = (cell.trend for each in self.features for cell in each.adjusted if cell.trend)
        return list(dict.fromkeys(name for trend in trends for name in trend.names))

    @property
    def kind(self) -> str:
        """The kind of task, or "" if it is unknown."""
        return kind_of(self.name, self.asked.get("kind", []))


class Reference(BaseModel):
    format: Literal[1, 2] = 2
    simulated: bool
    population: str = ""
    by: list[str]
    adjust: list[str] = []
    measurement: dict[str, Any]
    tasks: list[ReferenceTask]
    outside_counts: OutsideCounts = []  # These are of whole visits.
    _sha256: str = ""
    _folder: str = ""

    @property
    def sha256(self) -> str:
        """The hash of the file that this was read from."""
        return self._sha256

    def in_words(self, tasks: Sequence[ReferenceTask]) -> str:
        """Describe the speakers behind the norms of these tasks."""
        largest = max(tasks, key=lambda task: task.n_speakers)
        is_even = all(task.n_speakers == largest.n_speakers for task in tasks)
        words = f"{'' if is_even else 'up to '}{largest.n_speakers:,} speakers"
        words += f" {ages_in_words(largest.ages)}" if largest.ages else ""
        words = f"{self.population}; {words}" if self.population else words
        return f"{words}, in the norms “{self._folder}”" if self._folder else words

    @cached_property
    def features(self) -> list[str]:
        return list(dict.fromkeys(each.name for task in self.tasks for each in task.features))

    @classmethod
    def of(cls, norms: Norms) -> Self:
        tasks = [task for task in norms.tasks if task.features]
        of_takes, of_visits = outside_counts(tasks)
        return cls(
            simulated=norms.provenance.simulated,
            population=norms.population,
            by=norms.by,
            adjust=norms.adjust,
            measurement=dict(norms.measurement),
            tasks=list(map(_task, tasks, of_takes)),
            outside_counts=of_visits,
        )

    @classmethod
    def read(cls, norms: Path | str | Norms) -> Self:
        """Read a folder of norms, one of its files, or what `build_norms` returned."""
        if is_limits_table(norms):
            raise SpeechnormsError(
                "A table of limits is not enough. Give the norms or their folder."
            )
        if not isinstance(norms, Path | str):
            return cls._parse(cls.of(norms).model_dump_json().encode())
        folder = Path(norms)
        path = (folder.parent if folder.is_file() else folder) / FILE
        if not path.is_file():
            raise SpeechnormsError(f"{folder} has no {FILE}. Name a folder that `norms` wrote.")
        try:
            return cls._parse(path.read_bytes(), path.resolve().parent.name)
        except ValidationError:
            raise SpeechnormsError(
                f"{path} is damaged, or from a later version of speechnorms. Run `norms` again."
            ) from None

    @classmethod
    def _parse(cls, content: bytes, folder: str = "") -> Self:
        reference = cls.model_validate_json(content)
        reference._sha256 = hashlib.sha256(content).hexdigest()
        reference._folder = folder
        return reference


def ages_in_words(ages: tuple[float, float]) -> str:
    """Say what a span of ages shows. Its ends may be rounded outwards, or those of an open band."""
    youngest, oldest = ages
    if oldest >= MAX_AGE:
        return f"aged {youngest:g} or more"
    return f"aged between {youngest:g} and {oldest:g}"


def is_limits_table(norms: object) -> bool:
    """Whether this is a table in its own right, and not a file that stands for its folder."""
    if not isinstance(norms, Path | str):
        return isinstance(norms, pd.DataFrame)
    path = Path(norms)
    if not path.is_file() or path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    try:
        ours = json.loads(path.with_name("norms.provenance.json").read_bytes())["outputs"]
    except (OSError, ValueError, KeyError, TypeError):
        ours = ["norms.csv", "norms.xlsx"]
    return not (path.name in ours and path.with_name(FILE).is_file())


def _task(task: TaskNorms, counts: OutsideCounts) -> ReferenceTask:
    # The units of a story decide its score, as the accepted names of a picture do.
    asked = [*ASKED, "content_units"] if is_scored(task.takes).any() else ASKED
    stated = {
        name: set(tables.labels(task.takes, name)) - {""} for name in asked if name in task.takes
    }
    most = _MAX_PROMPTS * max(1, len(stated.get("task_form", ())))
    is_shown = task.n_speakers >= privacy.MIN_SHOWN
    return ReferenceTask(
        name=task.name,
        n_speakers=task.n_speakers,
        asked={name: sorted(values) for name, values in stated.items() if 0 < len(values) <= most},
        transcribers=transcribers(task.takes),
        content_units=_content_units(task.takes),
        ages=privacy.age_span(possible_ages(task.takes)) if is_shown else None,
        features=[_feature(feature) for feature in task.features],
        clusters=task.clusters,
        pearson=regularised(task.joint.pearson, task.n_speakers).round(5).tolist(),
        gaussian_rank=regularised(task.joint.gaussian_rank, task.n_speakers).round(5).tolist(),
        outside_counts=counts,
        conditions=task.conditions if is_shown else {},
        plan=task.plan,
        recall_delay_s=_usual_delay_s(task.takes) if is_shown else None,
    )


def _usual_delay_s(takes: pd.DataFrame) -> float | None:
    delays_s = tables.numbers(takes.reindex(columns=["recall_delay_s"]), "recall_delay_s").dropna()
    return round(delays_s.median(), -1) if len(delays_s) else None


def _content_units(takes: pd.DataFrame) -> str:
    listed = tables.texts(takes, "content_units") if "content_units" in takes else ()
    return next(filter(None, listed), "")


def _feature(feature: FeatureNorms) -> ReferenceFeature:
    return ReferenceFeature(
        name=feature.name,
        unit=feature.unit,
        sides=feature.cells[0].sides,
        concern=feature.concern,
        healthy_tails=healthy_tails(feature),
        splits=list(feature.splits),
        small_splits=[
            name for name, found in feature.comparisons.items() if found and found.is_small
        ],
        cells=[_cell(cell) for cell in feature.cells],
        adjusted=[_cell(cell) for cell in feature.adjusted if cell.interval],
        error=feature.reliability.error if feature.reliability else None,
        trial_sd=feature.trial_sd,
    )


def _cell(cell: Cell) -> ReferenceCell:
    return ReferenceCell(
        partition=dict(cell.partition.values),
        n_speakers=cell.sample.n_speakers,
        status=cell.status,
        distribution=cell.distribution,
        trend=cell.trend if cell.trend.terms else None,
    )
