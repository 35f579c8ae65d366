"""From the values of each task to its cells, trends and limits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
from threadpoolctl import threadpool_limits

from speechnorms.analysis.dataset.reading import Table
from speechnorms.analysis.feature_group import Concern
from speechnorms.analysis.features.totals import Plan
from speechnorms.analysis.norms import privacy
from speechnorms.analysis.norms.centiles import age_centiles
from speechnorms.analysis.norms.comparisons import recommend
from speechnorms.analysis.norms.joint import Joint
from speechnorms.analysis.norms.limits.interval import MIN_SPEAKERS
from speechnorms.analysis.norms.options import Options
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.regression import trends
from speechnorms.analysis.norms.reliability import Reliability
from speechnorms.analysis.norms.results import Cell, FeatureNorms
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.norms.second_process import SecondProcess
from speechnorms.analysis.norms.trend import Covariates, of_takes
from speechnorms.analysis.progress import working

_LARGE_CELLS = 2000  # So many cells with limits take longer than starting a process does.
_LARGE_FILE_BYTES = 4_000_000
_N_BATCHES = 16  # Small tasks go together, in at least this many batches.


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureValues:
    name: str
    unit: str
    definition: str
    concern: Concern
    values: np.ndarray  # one for each take of the task, or NaN
    reliability: Reliability | None = None
    trial_sd: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskValues:
    """All that a task's norms are computed from."""

    name: str
    plan: Plan
    features: list[FeatureValues]
    speakers: np.ndarray  # each take's speaker, numbered from 0
    by: list[str]
    members: dict[Partition, np.ndarray]  # the positions of each partition's takes
    covariates: Covariates  # those that any take has
    options: Options
    simulated: bool

    @property
    def n_speakers(self) -> int:
        return int(self.speakers.max()) + 1

    @property
    def n_cells(self) -> int:
        return len(self.features) * len(self.members)

    @property
    def n_large_cells(self) -> int:
        return len(self.features) * sum(len(at) >= MIN_SPEAKERS for at in self.members.values())


Fitted = tuple[list[FeatureNorms], Joint]


def start_early(second: SecondProcess, table: Table) -> None:
    """Start the second process before a large file is read, so that it is ready in time."""
    with suppress(OSError, ValueError):  # Reading the table will say what is wrong with it.
        if isinstance(table, Path | str) and Path(table).stat().st_size >= _LARGE_FILE_BYTES:
            second.start(__name__)


def fit_tasks(tasks: Sequence[TaskValues], second: SecondProcess) -> list[Fitted]:
    """Compute each task's features, with everything that takes a pass over their values."""
    is_large = sum(task.n_large_cells for task in tasks) >= _LARGE_CELLS
    size = max(1, len(tasks) // _N_BATCHES) if is_large else len(tasks)
    batches = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    if batches[1:]:
        second.start(__name__)
    # On matrices this small, more threads only add overhead.
    with threadpool_limits(1), working("Limits", total=_n_cells(tasks), unit="cell") as add:
        lock = Lock()

        def count(n: int) -> None:
            with lock:
                add(n)

        fitted = second.share(
            [partial(_fit_batch, batch) for batch in batches],
            here=lambda job: job(count),
            on_return=lambda position: count(_n_cells(batches[position])),
        )
    return [task for batch in fitted for task in batch]


def _n_cells(tasks: Sequence[TaskValues]) -> int:
    return sum(task.n_cells for task in tasks)


def _fit_batch(
    tasks: Sequence[TaskValues], count: Callable[[int], object] = lambda _n: None
) -> list[Fitted]:
    compared = list(map(_compared, tasks))
    features = [feature for each, _ in compared for feature in each]
    cells = [cell for feature in features for cell in feature.cells + feature.adjusted]
    # Reading a cached property computes it in this process, and it is sent back with its object.
    # Cells with as many speakers share the bootstrap's draws, so they go in order of size.
    for cell in sorted(cells, key=lambda cell: cell.takes.n_speakers):
        _ = cell.used, cell.distribution, cell.status
        if not cell.trend.terms:
            _ = cell.with_outliers, cell.without_outliers, cell.n_outliers, cell.shortfall
            count(1)
    for _features, joint in compared:
        _ = joint.pearson, joint.gaussian_rank
    return [(list(map(_with_centiles, each)), joint) for each, joint in compared]


def _compared(task: TaskValues) -> Fitted:
    rows = np.arange(len(task.speakers))
    is_outside = {partition: ~np.isin(rows, at) for partition, at in task.members.items()}
    # The cells and `joint` need each other, so `joint` gets its samples once the cells are made.
    samples: list[list[Sample]] = []
    joint = Joint(samples=samples, speakers=task.speakers)
    subtractable: dict[bytes, set[Partition]] = {}  # by which of the takes lack a value
    features = [
        _feature_norms(task, each, is_outside, subtractable, joint) for each in task.features
    ]
    samples += [[cell.takes for cell in each.recommended + each.adjusted] for each in features]
    return features, joint


def _feature_norms(
    task: TaskValues,
    feature: FeatureValues,
    is_outside: dict[Partition, np.ndarray],
    subtractable: dict[bytes, set[Partition]],
    joint: Joint,
) -> FeatureNorms:
    everyone = Sample.of(feature.values, task.speakers)
    rows = everyone.rows.astype(int)
    samples = {partition: everyone.without(mask[rows]) for partition, mask in is_outside.items()}
    comparisons, splits = recommend(samples, task.by)
    for found in filter(None, comparisons.values()):
        _ = found.lahti, found.mann_whitney_p
    if (missing := np.isnan(feature.values).tobytes()) not in subtractable:
        subtractable[missing] = privacy.subtractable(samples, task.options)
    sides = task.options.sides_of(feature.name)
    cells = {
        partition: Cell(
            partition=partition,
            takes=sample,
            recommended=set(partition.columns) == set(splits),
            pools=tuple(c for c in splits if c not in partition.columns),
            is_subtractable=partition in subtractable[missing],
            simulated=task.simulated,
            sides=sides,
            options=task.options,
            joint=joint,
        )
        for partition, sample in samples.items()
    }
    covariates = {name: each for name, each in task.covariates.items() if name != feature.name}
    trend_cells = []
    for partition, trend in trends(samples, splits, covariates).items():
        cell = cells[partition]
        if trend.terms:
            takes = cell.takes
            takes = takes.with_values(
                trend.adjusted(takes.values, of_takes(covariates, takes.rows))
            )
            cell = replace(cell, takes=takes, trend=trend, pools=(), is_subtractable=True)
        trend_cells.append(cell)
    return FeatureNorms(
        name=feature.name,
        unit=feature.unit,
        definition=feature.definition,
        concern=feature.concern,
        cells=list(cells.values()),
        comparisons=comparisons,
        splits=splits,
        n_missing=len(feature.values) - len(everyone.values),
        is_count=bool((everyone.values == everyone.values.round()).all()),
        covariates=covariates,
        trend_cells=trend_cells,
        reliability=feature.reliability,
        trial_sd=feature.trial_sd,
    )


def _with_centiles(feature: FeatureNorms) -> FeatureNorms:
    fitted = {
        cell.partition: age_centiles(
            feature.measured(cell), cell.sample, cell.interval, cell.trend, feature.covariates
        )
        for cell in feature.trend_cells
        if cell.interval
    }
    return replace(feature, centiles={name: curves for name, curves in fitted.items() if curves})
