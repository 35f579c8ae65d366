"""The objects that `build_norms` returns. `fitting` computes what the outputs need."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.population import Exclusion
from speechnorms.analysis.dataset.roles import OF_PART
from speechnorms.analysis.feature_group import Concern
from speechnorms.analysis.features.totals import Plan
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.norms import outliers, privacy
from speechnorms.analysis.norms.centiles import Centiles
from speechnorms.analysis.norms.comparisons import MIN_COMPARED, Comparison
from speechnorms.analysis.norms.distribution import Distribution
from speechnorms.analysis.norms.joint import Joint
from speechnorms.analysis.norms.limits import reference_interval
from speechnorms.analysis.norms.limits.interval import (
    Interval,
    Limit,
    NoLimitsError,
    Shortfall,
    cautions,
    min_speakers,
    shortfall,
)
from speechnorms.analysis.norms.options import Options, OutlierRule, Sides
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.reliability import Reliability
from speechnorms.analysis.norms.rounding import without_rounding_error
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.norms.trend import Covariates, Trend
from speechnorms.analysis.pages import summary_html

Row = dict[str, object]
SIMULATED = "simulated data"
_NO_LIMITS = Limit(), Limit()
_NO_TREND = Trend()
_WHO = ["task", "speaker", "path", *OF_PART]
_RULES: dict[OutlierRule, Callable[[Sample], np.ndarray]] = {
    "horn": outliers.horn,
    "tukey": outliers.tukey,
    "reed": outliers.reed,
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    interval: Interval | None
    cautions: tuple[str, ...]  # If there is no interval, these say why.

    @property
    def limits(self) -> tuple[Limit, Limit]:
        return (self.interval.lower, self.interval.upper) if self.interval else _NO_LIMITS


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell:
    """One feature of one task in one partition."""

    partition: Partition
    takes: Sample  # all takes, outliers included
    recommended: bool
    pools: tuple[str, ...]  # columns pooled here, whose groups differ in level or in spread
    is_subtractable: bool  # Whether its exact mean, with others', would tell a small group's.
    simulated: bool
    sides: Sides
    options: Options
    joint: Joint  # This finds the task's outliers by Mahalanobis distance.
    # If this has terms, `takes` are adjusted by it.
    trend: Trend = field(default_factory=lambda: _NO_TREND)

    @property
    def used(self) -> Estimate:
        """The estimate that norms.csv gives."""
        return self.without_outliers if self.options.drop_outliers else self.with_outliers

    @cached_property
    def sample(self) -> Sample:
        """The takes behind that estimate."""
        return self.takes.without(self._outliers) if self.options.drop_outliers else self.takes

    @property
    def median(self) -> float:
        """The median, or NaN for a group so small that it would describe individuals."""
        return self.sample.median if self.sample.n_speakers >= privacy.MIN_SHOWN else np.nan

    @property
    def interval(self) -> Interval | None:
        return self.used.interval

    @cached_property
    def status(self) -> str:
        cautions = [*([SIMULATED] if self.simulated else []), *self.used.cautions]
        if self.interval and self.pools:
            cautions.append(f"pools groups that differ by {' and '.join(self.pools)}")
        return "; ".join(cautions) or "ok"

    @cached_property
    def distribution(self) -> Distribution | None:
        """What reference.json stores of the sample, which is nothing if it has no limits."""
        if not self.interval:
            return None
        return Distribution.of(
            self.sample, self.interval, self.options.method, is_subtractable=self.is_subtractable
        )

    @cached_property
    def shortfall(self) -> Shortfall:
        return shortfall(self.sample, self.interval, self.options.method)

    @cached_property
    def with_outliers(self) -> Estimate:
        return self._estimate(self.takes, cis=not self.options.drop_outliers)

    @cached_property
    def without_outliers(self) -> Estimate:
        drops = self.options.drop_outliers
        if not drops and self.takes.n_speakers < min_speakers(self.options.method):
            return self.with_outliers  # It says that there are too few.
        return self._estimate(
            self.sample if drops else self.takes.without(self._outliers), cis=drops
        )

    @cached_property
    def n_outliers(self) -> int:
        return int(np.count_nonzero(self._outliers))

    @cached_property
    def flags(self) -> dict[OutlierRule, np.ndarray]:
        """A mask of `takes` for each univariate outlier rule."""
        chosen = self.options.outliers
        return {rule: self._outliers if rule == chosen else self._flagged(rule) for rule in _RULES}

    @cached_property
    def _outliers(self) -> np.ndarray:
        return self._flagged(self.options.outliers)

    def _flagged(self, rule: OutlierRule) -> np.ndarray:
        """Return the rule's mask of `takes`. It flags nothing if there are too few speakers."""
        if self.takes.n_speakers < MIN_COMPARED:
            return np.zeros(len(self.takes.values), bool)
        if rule == "mahalanobis":
            return self.joint.outlying_rows[self.takes.rows]
        return _RULES[rule](self.takes)

    def _estimate(self, sample: Sample, *, cis: bool) -> Estimate:
        """Estimate the limits. CIs can be slow, so only those in norms.csv are asked for."""
        fitted = sample
        # These limits tell the mean. Two exact pairs of them would tell the outliers' values too.
        if self.options.method == "parametric" and (
            self.is_subtractable or (not cis and self._outliers.any())
        ):
            fitted = privacy.with_rounded_moments(sample)
        try:
            interval = reference_interval(fitted, self.options, self.sides, cis=cis)
        except NoLimitsError as reason:
            return Estimate(interval=None, cautions=(str(reason),))
        found = tuple(cautions(sample, interval)) if cis else ()
        return Estimate(interval=interval, cautions=found)


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureNorms:
    name: str
    unit: str  # empty if unknown
    definition: str  # empty for a feature that is not in the catalogue
    concern: Concern
    cells: list[Cell]  # everyone first
    comparisons: Mapping[str, Comparison | None]  # by column; None where groups are too small
    splits: tuple[str, ...]  # the columns recommended, the strongest first
    n_missing: int  # takes without a value
    is_count: bool  # Whether every value is a whole number.
    covariates: Covariates  # of the task's takes
    trend_cells: list[Cell]  # one for each group with a trend, flat or not
    centiles: Mapping[Partition, Centiles] = field(default_factory=dict)  # of large enough groups
    reliability: Reliability | None = None  # There is none if no speaker has two values.
    trial_sd: float | None = None  # This is between the trials of a visit, if they are combined.

    @property
    def recommended(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.recommended]

    @property
    def adjusted(self) -> list[Cell]:
        """The cells of adjusted values, by which `score` judges whomever their trends cover."""
        return [cell for cell in self.trend_cells if cell.trend.terms]

    def measured(self, cell: Cell) -> Sample:
        """Give the takes of a cell's partition as they were measured."""
        return next(each.takes for each in self.cells if each.partition == cell.partition)


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskNorms:
    name: str  # empty if the table names no tasks
    takes: pd.DataFrame  # the rows used, without the features that have no value in them
    features: list[FeatureNorms]  # those with any value in this task
    joint: Joint
    cluster_threshold: float
    conditions: dict[str, float]  # the usual recording conditions, as far as they are known
    plan: Plan = field(default_factory=Plan)  # Each of `takes` may stand for several.

    @property
    def n_speakers(self) -> int:
        return self.joint.n_speakers

    @property
    def n_takes(self) -> int:
        return len(self.takes)

    @cached_property
    def clusters(self) -> list[list[int]]:
        """The clusters, as positions in `features`. The first of each is its prototype."""
        return self.joint.clusters(self.cluster_threshold) if self.features else []


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Norms:
    """What `build_norms` found. `notes` and `exclusions` say what the command would print."""

    tasks: list[TaskNorms]
    by: list[str]
    adjust: list[str]  # the covariates that were asked for, besides age
    options: Options
    n_speakers: int
    population: str  # The analyst's own words for who the speakers are.
    is_health_stated: bool
    exclusions: list[Exclusion]
    notes: list[str]
    public_notes: list[str]  # the same without speakers' answers, for the folder
    source: Location | None  # None for a table given in memory
    measurement: Mapping[str, Any]  # the settings of `measure`; empty if they are unknown
    provenance: Provenance

    @property
    def summary(self) -> list[str]:
        """The lines that the command prints."""
        cells = self.cells
        n_limits = sum(cell.interval is not None for cell in cells)
        lines = [f"Speakers: {self.n_speakers}. Rows with limits: {n_limits} of {len(cells)}."]
        if not self.is_health_stated:
            lines.append("No column says who is healthy, so every speaker is taken to be.")
        if n_limits < len(cells):
            least = min_speakers(self.options.method)
            lines.append(f"A row needs {least} speakers for limits; its status says what it lacks.")
        features = [feature for task in self.tasks for feature in task.features]
        for name in ["age", *self.adjust]:
            n = sum(any(name in cell.trend.names for cell in each.adjusted) for each in features)
            if n or name != "age":
                lines.append(f"Features that `score` adjusts for {name}: {n} of {len(features)}.")
        if repeated := [each.reliability for each in features if each.reliability]:
            n_poor = sum(each.is_poor for each in repeated)
            lines.append(
                f"Features with repeats, for reliability.csv: {len(repeated)}. "
                f"Too unreliable to judge one person by: {n_poor}."
            )
        return [*lines, *map(str, self.exclusions), *self.notes]

    def __repr__(self) -> str:
        return f"<Norms of {self.n_speakers} speakers; to_frame() gives {len(self.cells)} rows>"

    def _repr_html_(self) -> str:
        columns = ["task", "feature", "unit", "partition", "n_speakers", "lower", "upper", "status"]
        recommended = self.to_frame().query("recommended")[columns]
        return summary_html("Norms", self.summary, recommended, simulated=self.provenance.simulated)

    @cached_property
    def cells(self) -> list[Cell]:
        return [cell for _, _, cell in self.each_cell()]

    def each_cell(self) -> Iterator[tuple[TaskNorms, FeatureNorms, Cell]]:
        for task in self.tasks:
            for feature in task.features:
                yield from ((task, feature, cell) for cell in feature.cells)

    def to_frame(self) -> pd.DataFrame:
        """Return the rows of norms.csv: one for each task, feature and partition."""
        return tidy_frame(
            {
                "task": task.name,
                "feature": feature.name,
                "unit": feature.unit,
                "partition": str(cell.partition),
                "n_speakers": cell.sample.n_speakers,
                "median": cell.median,
                "lower": lower.value,
                "upper": upper.value,
                "lower_ci_low": lower.ci_low,
                "lower_ci_high": lower.ci_high,
                "upper_ci_low": upper.ci_low,
                "upper_ci_high": upper.ci_high,
                "method": cell.interval.method if cell.interval else "",
                "recommended": cell.recommended,
                "status": cell.status,
            }
            for task, feature, cell in self.each_cell()
            for lower, upper in [cell.used.limits]
        )

    def outliers(self) -> pd.DataFrame:
        """List the flagged values of the recommended partitions, with their speakers.

        This table names people, so it is no part of the folder of norms. A row without a feature
        is a whole take, flagged by its Mahalanobis distance.

        Examples
        --------
        >>> sn.build_norms("features.csv").outliers()[["speaker", "feature", "value", "rules"]]
        """
        found = tidy_frame(row for task in self.tasks for row in _outlier_rows(task))
        who = self.tasks[0].takes.filter(_WHO).columns
        return found.reindex(columns=[*who, "feature", "partition", "value", "rules"])


def _outlier_rows(task: TaskNorms) -> Iterator[Row]:
    who: list[Any] = task.takes.filter(_WHO).to_dict("records")
    for feature in task.features:
        for cell in feature.recommended:
            flags = cell.flags
            for at in np.flatnonzero(np.any(list(flags.values()), axis=0)):
                yield who[cell.takes.rows[at]] | {
                    "feature": feature.name,
                    "partition": str(cell.partition),
                    "value": cell.takes.values[at],
                    "rules": " ".join(rule for rule in flags if flags[rule][at]),
                }
    for row in np.flatnonzero(task.joint.outlying_rows) if task.features else ():
        yield who[row] | {"rules": "mahalanobis"}


def tidy_frame(rows: Iterable[Row]) -> pd.DataFrame:
    return without_rounding_error(pd.DataFrame(list(rows)))
