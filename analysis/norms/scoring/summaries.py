"""What a take and a visit come to as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.visits import visits_of
from speechnorms.analysis.norms.feature_table import main_measures
from speechnorms.analysis.norms.joint import mahalanobis
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.scoring.chance import Chance, NullDistribution, SimulatedTakes
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.norms.scoring.task_scores import TaskScores, Unjudged

_MOST_UNMEASURED_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class _Take:
    simulated: SimulatedTakes
    scored: np.ndarray  # a mask of the task's features
    n_outside: int
    is_whole: bool  # This is False if too much of it could not be measured.
    chance: Chance = field(default_factory=Chance)  # This is of the take alone.


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskCounts:
    table: pd.DataFrame  # a row for each take
    takes: dict[object, _Take]


def summaries(
    reference: Reference, counted: Sequence[TaskCounts], table: pd.DataFrame
) -> pd.DataFrame:
    """Give a row for each scored take of `table`, with its own counts and its visit's.

    `table` also has the takes that could not be used.
    """
    takes = {row: take for each in counted for row, take in each.takes.items()}
    found = pd.concat(each.table for each in counted).sort_index()
    numbers = visits_of(table)
    visits = found.groupby(numbers)
    unusable = _unusable_tasks(reference, table["task"], numbers, found.index)
    null_distribution = NullDistribution(reference.outside_counts)
    chances: dict[object, dict[str, float]] = {}
    for places in visits.indices.values():
        visit = [takes[row] for row in found.index[places]]
        if unusable.iloc[places[0]]:
            chance = Chance()
        elif len(visit) == 1:  # Its task's own counts fit it better than those of whole visits.
            chance = visit[0].chance
        else:
            # Without the reference's own visits, nothing says how far a speaker's takes agree.
            chance = _chance(null_distribution, visit) if reference.outside_counts else Chance()
        chances |= dict.fromkeys(found.index[places], vars(chance))
    of_visits = visits[["n_scored", "n_outside", "n_unmeasured"]].transform("sum")
    of_visits = of_visits.join(pd.DataFrame(list(chances.values()), list(chances)))
    is_lost = _is_tried(reference, table["task"]) & ~numbers.isin(numbers[found.index])
    n_lost = numbers.where(is_lost).groupby(table["speaker"]).transform("nunique")
    found = found.join(of_visits.assign(unusable_tasks=unusable).add_prefix("visit_"))
    return found.assign(speaker_unusable_visits=n_lost)


def _is_tried(reference: Reference, tasks: pd.Series) -> pd.Series:
    """Mark the takes of tasks that have norms."""
    names = [name for name in tasks.unique() if name or not any(tasks)]
    return tasks.isin([name for name in names if find_task(reference, name)])


def _unusable_tasks(
    reference: Reference, tasks: pd.Series, visits: pd.Series, scored: pd.Index
) -> pd.Series:
    """Name for each scored take the tasks with norms that its visit tried, but has no take of."""
    tried = pd.DataFrame({"visit": visits, "task": tasks, "is_scored": tasks.index.isin(scored)})
    tried = tried[_is_tried(reference, tasks) & (tasks != "")]
    lost = tried[~tried.groupby(["visit", "task"])["is_scored"].transform("any")]
    names = lost.drop_duplicates().groupby("visit")["task"].agg(", ".join).to_dict()
    return visits[scored].map(lambda visit: names.get(visit, ""))


def task_counts(scores: TaskScores) -> TaskCounts:
    """Summarise each take of a task on its own."""
    takes: dict[object, _Take] = {}
    task, position = scores.task, scores.matrix("position", "")
    scored, counted = position != "", scores.matrix("counted", False)
    unjudged = scores.matrix("unjudged", "")
    unmeasured = unjudged == Unjudged.unmeasured
    is_whole = _is_whole(task, scored, unmeasured)
    simulated, null_distribution = SimulatedTakes(task), NullDistribution(task.outside_counts)
    for row, mask, n, whole in zip(scores.index, scored, counted.sum(1), is_whole, strict=True):
        take = _Take(simulated=simulated, scored=mask, n_outside=int(n), is_whole=whole)
        takes[row] = replace(take, chance=_chance(null_distribution, [take]))
    chances = [vars(takes[row].chance) for row in scores.index]
    counts = {
        "n_scored": scored,
        "n_outside": counted,
        "n_harmless": scored & (position != "within") & ~counted,
        "n_unmeasured": unmeasured,
        "n_unjudged": (unjudged != "") & ~unmeasured,
    }
    distances = mahalanobis(scores.matrix("z", np.nan), np.array(task.pearson))
    table = (
        pd.DataFrame({name: mask.sum(axis=1) for name, mask in counts.items()}, scores.index)
        .join(pd.DataFrame(chances, scores.index))
        .assign(
            ds_mahalanobis=np.where(is_whole, distances, np.nan),
            incomplete=~is_whole,
            note=scores.notes,
        )
    )
    return TaskCounts(table=table, takes=takes)


def _is_whole(task: ReferenceTask, scored: np.ndarray, unmeasured: np.ndarray) -> np.ndarray:
    """Whether each take has all its main measures, and nearly all the others."""
    main = main_measures([feature.name for feature in task.features], task.kind)
    is_main = np.array([feature.name in main for feature in task.features])
    n_unmeasured = unmeasured.sum(axis=1)
    are_few = n_unmeasured <= _MOST_UNMEASURED_SHARE * (n_unmeasured + scored.sum(axis=1))
    return are_few & ~unmeasured[:, is_main].any(axis=1)


def _chance(null_distribution: NullDistribution, takes: Sequence[_Take]) -> Chance:
    if not all(take.simulated.is_possible for take in takes):
        return Chance()
    if not all(take.is_whole for take in takes) or not any(take.scored.any() for take in takes):
        return Chance()
    masks = [(take.simulated, take.scored) for take in takes]
    return null_distribution.chance(masks, sum(take.n_outside for take in takes))
