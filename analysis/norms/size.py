"""How large a set of norms may be. Reading and scoring with norms have no such limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import is_used_by_default
from speechnorms.analysis.norms.fitting import TaskValues

MAX_TASKS = 1000
MAX_FEATURES = 2000  # in one task
_PLAINLY_TOO_MANY = 2200  # Some columns turn out not to be features.
MAX_ROWS = 200_000  # of norms.csv
MAX_CORRELATIONS = 10_000_000  # A task stores one for each ordered pair of its features.


def check_table(dataset: Dataset, named: Sequence[str]) -> None:
    """Refuse a table that is plainly too large, before the slow work of finding its features."""
    table, rows = dataset.name, dataset.table
    if (n_tasks := rows["task"].nunique()) > MAX_TASKS:
        raise TableError(
            f"{table} has {n_tasks:,} different tasks, and norms may have {MAX_TASKS:,}. Check "
            "that the task column names what speakers were asked, and not each recording. If it "
            "does, split the table by task, and make norms of each part."
        )
    if not named and len(rows.columns) > _PLAINLY_TOO_MANY:
        others = {name for name, column in dataset.columns.items() if column.role != "feature"}
        codes, tasks = pd.factorize(rows["task"])
        counts = np.zeros(len(tasks), int)
        for name in rows.columns:
            if name not in others and is_used_by_default(name):
                cells = rows[name].to_numpy()
                counts[np.unique(codes[pd.notna(cells) & (cells != "")])] += 1
        if counts.max(initial=0) > _PLAINLY_TOO_MANY:
            _refuse_features(
                table, tasks[int(counts.argmax())], f"{counts.max():,} columns with values"
            )


def check_size(table: str, tasks: Sequence[TaskValues]) -> None:
    n_features = [len(task.features) for task in tasks]
    most, fewer = max(n_features), "Name fewer in `features`"
    split = ", or split the table by task and make norms of each part." if tasks[1:] else "."
    if most > MAX_FEATURES:
        _refuse_features(table, tasks[n_features.index(most)].name, f"{most:,} features")
    if (n_correlations := sum(n**2 for n in n_features)) > MAX_CORRELATIONS:
        raise TableError(
            f"{table} has {len(tasks):,} tasks of up to {most:,} features, which have "
            f"{n_correlations:,} correlations, and norms may have {MAX_CORRELATIONS:,}. "
            f"{fewer}{split}"
        )
    if (n_rows := sum(task.n_cells for task in tasks)) > MAX_ROWS:
        raise TableError(
            f"{table} would give {n_rows:,} rows of norms, one for each task, feature and "
            f"partition, and norms may have {MAX_ROWS:,}. A task has up to {most:,} features and "
            f"{max(len(task.members) for task in tasks):,} partitions. Name fewer in `features` "
            f"or `by`{split}"
        )


def _refuse_features(table: str, task: str, found: str) -> None:
    raise TableError(
        f"{table} has {found}{f' in {task}' if task else ''}, and a task's norms may have "
        f"{MAX_FEATURES:,} features. Name fewer in `features`."
    )
