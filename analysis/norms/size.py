"""How large a set of norms may be. Reading and scoring with norms have no such limits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import is_used_by_default
from speechnorms.analysis.tables.cells import split_unit

MAX_TASKS = 1000
MAX_FEATURES = 2000  # in one task
MAX_ROWS = 200_000  # of norms.csv
MAX_CORRELATIONS = 10_000_000  # A task stores one for each ordered pair of its features.
_SPLIT = ", or split the table by task and make norms of each part"


def check_table(dataset: Dataset, named: Sequence[str]) -> None:
    """Refuse too large a table as it was read, before the slow work of finding its features.

    Unless features are `named`, every column with numbers counts that has no other role.
    """
    table, rows = dataset.name, dataset.table
    codes, tasks = pd.factorize(rows["task"])
    if len(tasks) > MAX_TASKS:
        raise TableError(
            f"{table} has {len(tasks):,} different tasks, and norms may have {MAX_TASKS:,}. Check "
            "that the task column names what speakers were asked, and not each recording. If it "
            "does, split the table by task, and make norms of each part."
        )
    others = {name for name, column in dataset.columns.items() if column.role != "feature"}
    names = (
        set(map(dataset.column, named)) or set(filter(is_used_by_default, rows.columns)) - others
    )
    counts = np.zeros(len(tasks), int)
    for name in names:
        counts[codes[_has_number(rows[name])]] += 1  # A task that is listed twice counts once.
    if (most := counts.max(initial=0)) > MAX_FEATURES:
        task = tasks[int(counts.argmax())]
        raise TableError(
            f"{table} has {most:,} columns of numbers{f' in {task}' if task else ''}, and a "
            f"task's norms may have {MAX_FEATURES:,} features. Name fewer in `features`."
        )
    if (n_correlations := counts @ counts) > MAX_CORRELATIONS:
        raise TableError(
            f"{table} has {len(tasks):,} tasks with up to {most:,} columns of numbers, which have "
            f"{n_correlations:,} correlations, and norms may have {MAX_CORRELATIONS:,}. "
            f"Name fewer in `features`{_SPLIT}."
        )


def check_rows(table: str, n_features: Sequence[int], n_partitions: Sequence[int]) -> None:
    """Refuse too many rows of norms, given each task's numbers of features and of partitions."""
    if (n_rows := np.dot(n_features, n_partitions)) > MAX_ROWS:
        raise TableError(
            f"{table} would give {n_rows:,} rows of norms, one for each task, feature and "
            f"partition, and norms may have {MAX_ROWS:,}. A task has up to {max(n_features):,} "
            f"features and {max(n_partitions):,} partitions. Name fewer in `features` or "
            f"`by`{_SPLIT if n_features[1:] else ''}."
        )


def _has_number(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return pd.notna(column.array)
    codes, cells = pd.factorize(np.asarray(column))  # A missing value has code -1.
    return np.array([*(bool(split_unit(str(cell).strip())) for cell in cells), False])[codes]
