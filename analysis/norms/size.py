"""How large a set of norms may be. Reading and scoring with norms have no such limits."""

from collections.abc import Sequence

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.norms.fitting import TaskValues

MAX_TASKS = 1000
MAX_FEATURES = 2000  # in one task
MAX_ROWS = 200_000  # of norms.csv
MAX_CORRELATIONS = 10_000_000  # A task stores one for each ordered pair of its features.


def check_tasks(table: str, n_tasks: int) -> None:
    if n_tasks > MAX_TASKS:
        raise TableError(
            f"{table} has {n_tasks:,} different tasks, and norms may have {MAX_TASKS:,}. Check "
            "that the task column names what speakers were asked, and not each recording. If it "
            "does, split the table by task, and make norms of each part."
        )


def check_size(table: str, tasks: Sequence[TaskValues]) -> None:
    n_features = [len(task.features) for task in tasks]
    most, fewer = max(n_features), "Name fewer in `features`"
    split = ", or split the table by task and make norms of each part." if tasks[1:] else "."
    if most > MAX_FEATURES:
        name = tasks[n_features.index(most)].name
        raise TableError(
            f"{table} has {most:,} features{f' in {name}' if name else ''}, and a task's norms "
            f"may have {MAX_FEATURES:,}. {fewer}."
        )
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
