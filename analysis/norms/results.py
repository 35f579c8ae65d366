"""Norms as objects, and as the rows of norms.csv."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from speechnorms.analysis.norms.comparisons import Comparison
from speechnorms.analysis.norms.limits import Interval, Limit
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.population import Exclusion
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.provenance import Provenance

_NO_LIMIT = Limit(value=math.nan, ci_low=math.nan, ci_high=math.nan)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One feature of one task in one partition."""

    partition: Partition
    sample: Sample
    interval: Interval | None  # None with too few speakers
    recommended: bool
    cautions: tuple[str, ...]

    @property
    def median(self) -> float:
        return self.sample.quantile(0.5) if self.sample.n_speakers else math.nan

    @property
    def status(self) -> str:
        return "; ".join(self.cautions) or "ok"


@dataclass(frozen=True, kw_only=True)
class FeatureNorms:
    name: str
    unit: str  # empty, as is the definition, for a feature that is not in the catalogue
    definition: str
    cells: list[Cell]  # everyone first
    comparisons: Mapping[str, Comparison | None]  # by column; None where groups are too small
    n_missing: int  # takes without a value


@dataclass(frozen=True, kw_only=True)
class TaskNorms:
    name: str  # empty if the table names no tasks
    n_speakers: int
    n_takes: int
    features: list[FeatureNorms]  # those with any value in this task


@dataclass(frozen=True, kw_only=True)
class Norms:
    tasks: list[TaskNorms]
    n_speakers: int
    exclusions: list[Exclusion]
    notes: list[str]
    source: Path | None  # None for a table given in memory
    provenance: Provenance

    @property
    def cells(self) -> list[Cell]:
        return [cell for task in self.tasks for feature in task.features for cell in feature.cells]

    def to_frame(self) -> pd.DataFrame:
        """The rows of norms.csv: one for each task, feature and partition."""
        return pd.DataFrame(
            _row(task, feature, cell)
            for task in self.tasks
            for feature in task.features
            for cell in feature.cells
        )


def _row(task: TaskNorms, feature: FeatureNorms, cell: Cell) -> dict[str, object]:
    interval = cell.interval
    lower, upper = (interval.lower, interval.upper) if interval else (_NO_LIMIT, _NO_LIMIT)
    return {
        "task": task.name,
        "feature": feature.name,
        "unit": feature.unit,
        "partition": str(cell.partition),
        "n_speakers": cell.sample.n_speakers,
        "median": _tidy(cell.median),
        "lower": _tidy(lower.value),
        "upper": _tidy(upper.value),
        "lower_ci_low": _tidy(lower.ci_low),
        "lower_ci_high": _tidy(lower.ci_high),
        "upper_ci_low": _tidy(upper.ci_low),
        "upper_ci_high": _tidy(upper.ci_high),
        "method": interval.method if interval else "",
        "recommended": cell.recommended,
        "status": cell.status,
    }


def _tidy(value: float) -> float:
    """Without the last digits' rounding error, which would write 8.9025 as 8.902500000000002."""
    return float(f"{value:.14g}")
