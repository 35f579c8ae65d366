"""What the page of one visit says: what is missing, what stands out, and each measure's place."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import pandas as pd

from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.features.totals import ITEMS, TRIALS
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.norms.feature_table import main_measures
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.norms.scoring.measure_row import Measure, Record
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.norms.scoring.task_scores import supported_percentiles

MAX_TAKES = 500  # Speakers get pages until this many takes have been shown.
MAX_FOLDED = 5000  # Pages list all their values only until the report holds this many.
N_MAIN = 12
_MOST_NAMED = 4
_Item = TypeVar("_Item")


class _Named(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def take(self) -> str: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    row: Record  # This is its row of summary.csv.
    name: str
    task: ReferenceTask
    measures: list[Measure]

    @property
    def is_scored(self) -> bool:
        return self.task.kind in TASK_KINDS and TASK_KINDS[self.task.kind].is_scored

    @property
    def leading(self) -> list[Measure]:
        """Give the kind's main measures, and then one judged feature of each other cluster.

        Without main measures, the other judged features follow.
        """
        main = [each for each in self.measures if each.is_main]
        firsts: dict[int, Measure] = {each.cluster: each for each in main}
        for each in self.measures:
            if each.state != "unjudged":
                firsts.setdefault(each.cluster, each)
        rest = [] if main else [each for each in self.measures if each.state != "unjudged"]
        return list(dict.fromkeys([*main, *firsts.values(), *rest]))


@dataclass(frozen=True, kw_only=True, eq=False)
class VisitPage:
    takes: list[Take]
    name: str  # This is empty if the table names no visits, and the speaker has only one.
    day: float  # This counts from the speaker's earliest page, and is NaN if unknown.
    lists_all: bool

    @property
    def is_first(self) -> bool:
        """Whether it is surely the speaker's first visit. The table may lack an earlier one."""
        return self.name == "1" and not self.row["speaker_unusable_visits"]

    @property
    def row(self) -> Record:
        """The first take's row of summary.csv, which also has the figures of the visit."""
        return self.takes[0].row

    @property
    def n_recordings(self) -> int:
        """A row of scores may stand for several items and trials."""
        counts = [[take.row.get(name, 1) for name in (ITEMS, TRIALS)] for take in self.takes]
        return int(pd.DataFrame(counts).apply(pd.to_numeric).prod(axis=1).sum())

    @property
    def is_complete(self) -> bool:
        is_partial = any(take.row["incomplete"] for take in self.takes)
        return not (is_partial or self.row["visit_unusable_tasks"])

    @cached_property
    def shown(self) -> list[Measure]:
        """The dozen main measures, and any other that the opening sentence names."""
        chosen = {*self.dozen, *self._named}
        return [each for each in self.measures if each in chosen]

    @property
    def folded(self) -> tuple[list[Measure], list[Measure]]:
        """The other values outside their limits, and all the rest."""
        shown = set(self.shown)
        rest = [each for each in self.measures if each not in shown]
        return [m for m in rest if m.state == "outside"], [m for m in rest if m.state != "outside"]

    @cached_property
    def outside(self) -> list[Measure]:
        return [each for each in self.measures if each.state == "outside"]

    @property
    def standing_out(self) -> dict[str, list[Measure]]:
        return grouped(self._named, "result")

    @cached_property
    def unmeasured(self) -> dict[str, list[Measure]]:
        return grouped((each for each in self.measures if each.state == "unmeasured"), "reason")

    @property
    def main_unjudged(self) -> list[Measure]:
        """The main measures that have a value, but no judgement."""
        return [each for each in self.measures if each.is_main and each.result == "not judged"]

    @property
    def why_unjudged(self) -> str:
        """The reason that holds for most of those."""
        return Counter(each.reason for each in self.main_unjudged).most_common(1)[0][0]

    @property
    def is_mostly_unjudged(self) -> bool:
        n_judged = sum(each.is_main and bool(each.row["position"]) for each in self.measures)
        return len(self.main_unjudged) >= max(n_judged, 1)

    @property
    def notes(self) -> dict[str, list[str]]:
        """Give each note with the names of its takes, or with none if it holds for all."""
        found: dict[str, list[str]] = {}
        for take in self.takes:
            found.setdefault(take.row["note"], []).append(take.name)
        return {note: names * (len(found) > 1) for note, names in found.items() if note}

    @property
    def tasks(self) -> list[ReferenceTask]:
        return list({take.task.name: take.task for take in self.takes}.values())

    @cached_property
    def measures(self) -> list[Measure]:
        return [each for take in self.takes for each in take.measures]

    @cached_property
    def dozen(self) -> set[Measure]:
        """Choose measures without regard to their values, with the tasks taking turns."""
        ranks = {
            each: (bool(take.task.kind) and not each.is_main, rank)
            for take in self.takes
            for rank, each in enumerate(take.leading)
        }
        # Two scored tasks of one kind are two tests, as immediate and delayed recall are.
        scores = {each for take in self.takes if take.is_scored for each in take.leading[:1]}
        # A feature is shown for a second take only once every other has been shown for one.
        turns, n_shown = {}, Counter[str]()
        for each in sorted(ranks, key=ranks.__getitem__):
            turns[each] = ranks[each][0], 0 if each in scores else n_shown[each.row["feature"]]
            n_shown[each.row["feature"]] += 1
        return set(sorted(turns, key=turns.__getitem__)[:N_MAIN])

    @cached_property
    def _named(self) -> list[Measure]:
        """Choose the values outside that are worth naming, with one at most from each cluster.

        A long visit has many outside by chance. Then only main and far ones are named.
        """
        firsts: dict[tuple[str, int], Measure] = {}
        for each in sorted(self.outside, key=lambda m: (m not in self.dozen, not m.is_main)):
            firsts.setdefault((each.take, each.cluster), each)
        named = list(firsts.values())
        if len(named) > _MOST_NAMED:
            named = [m for m in named if m.is_far or m.is_main or m in self.dozen] or named
        return sorted(named, key=lambda m: (not m.is_main, not m.is_far))[:_MOST_NAMED]


def names_of(measures: Iterable[_Named], most: int = 6) -> str:
    """List measures, as in "Jitter, Shimmer in vowel_a; Mean pitch in 3 recordings"."""
    by_label = grouped(measures, "label")
    places: dict[str, list[str]] = {}
    for label, own in list(by_label.items())[:most]:
        places.setdefault(f"{len(own)} recordings" if own[1:] else own[0].take, []).append(label)
    parts = [", ".join(labels) + f" in {place}" * bool(place) for place, labels in places.items()]
    return "; ".join(parts) + f", and {len(by_label) - most} more" * (len(by_label) > most)


def visit_pages(scores: Scores) -> list[VisitPage]:
    """Give a page for each visit of the first speakers, with each speaker's visits in order."""
    times = timeline(scores.takes)
    speakers = times.groupby("speaker", sort=False).ngroup()
    sizes = speakers.value_counts().sort_index()
    is_shown = speakers.isin(sizes.index[sizes.cumsum() - sizes < MAX_TAKES])
    places = times.assign(speaker=speakers)[is_shown].sort_values(
        ["speaker", "order"], kind="stable"
    )
    takes = scores.takes.loc[places.index]
    features = scores.rows.of(takes.index)
    features = features.assign(n_speakers=features["n_speakers"].fillna(0).astype(int))
    features["percentile"] = supported_percentiles(features)
    rows: dict[object, list[Record]] = {}
    for index, row in zip(features.index, features.to_dict("records"), strict=True):
        rows.setdefault(index, []).append(row)
    pages, n_values = [], 0
    for _, visit in takes.groupby(places["visit"], sort=False):
        own = list(_takes(visit, rows, scores.reference))
        name, day = places["name"][visit.index[0]], places["day"][visit.index[0]]
        pages.append(VisitPage(takes=own, name=name, day=day, lists_all=n_values < MAX_FOLDED))
        n_values += sum(len(take.measures) for take in own)
    return pages


def _takes(
    visit: pd.DataFrame, rows: dict[object, list[Record]], reference: Reference
) -> Iterator[Take]:
    records = visit.to_dict("records")
    for index, record, name in zip(visit.index, records, _take_names(records), strict=True):
        task = find_task(reference, record["task"])
        assert task is not None  # Only takes with norms were scored.
        names = [feature.name for feature in task.features]
        iccs = {each.name: each.error.icc for each in task.features if each.error}
        main = main_measures(names, task.kind)
        clusters = {names[at]: n for n, members in enumerate(task.clusters) for at in members}
        measures = [
            Measure(
                row=row,
                take=name,
                cluster=clusters[row["feature"]],
                icc=iccs.get(row["feature"]),
                is_main=row["feature"] in main,
                is_adjusted=row["partition"] not in task.partitions,
                is_best=row["feature"] in task.plan.best,
            )
            for row in rows[index]
        ]
        yield Take(row=record, name=name, task=task, measures=measures)


def _take_names(takes: Sequence[Record]) -> Iterator[str]:
    totals, seen = Counter(take["task"] for take in takes), Counter[str]()
    for take in takes:
        seen[task := take["task"]] += 1
        number = f"recording {seen[task]}" if totals[task] > 1 else ""
        yield ", ".join(filter(None, [task, number])) if len(takes) > 1 else ""


def grouped(measures: Iterable[_Item], by: str) -> dict[str, list[_Item]]:
    found: dict[str, list[_Item]] = {}
    for measure in measures:
        found.setdefault(getattr(measure, by), []).append(measure)
    return found
