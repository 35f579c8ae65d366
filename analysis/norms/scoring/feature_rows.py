"""The rows of scores.csv, held in a quarter of a DataFrame's memory and made a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from speechnorms.analysis.features.totals import TRIALS
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.scoring.published import PublishedReference
from speechnorms.analysis.norms.scoring.task_scores import TaskScores, supported_percentiles

_COLUMNS = (
    *("feature", "unit", "value", "normalised", "partition", "n_speakers", "median", "lower"),
    *("upper", "percentile", "position", "ds_mstd", "ds_mstd_no_cap", "ds_q123", "ds_ri"),
    *("ds_mahalanobis", "counted", "unjudged", "note", "norms_status", "compared_with"),
)
_NEVER_REPEATED = ("value", "normalised", "ds_mstd_no_cap")
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class _Matrix:
    """One column of scores, with a row for each take and a column for each feature."""

    cells: np.ndarray
    distinct: np.ndarray | None = None  # If there are these, the cells are positions among them.

    @classmethod
    def of(cls, cells: np.ndarray) -> "_Matrix":
        codes, distinct = pd.factorize(cells.ravel(), use_na_sentinel=False)
        codes = codes.astype(np.min_scalar_type(len(distinct)))
        is_smaller = codes.nbytes + distinct.nbytes < cells.nbytes or cells.dtype == object
        return cls(codes.reshape(cells.shape), distinct) if is_smaller else cls(cells)

    def __getitem__(self, takes: np.ndarray | slice) -> np.ndarray:
        return self.cells[takes] if self.distinct is None else self.distinct[self.cells[takes]]


@dataclass(frozen=True, kw_only=True, eq=False)
class PackedScores:
    """A task's finished scores. Texts and limits repeat from take to take, and are held once."""

    task: ReferenceTask
    index: pd.Index
    features: list[str]
    columns: dict[str, _Matrix]
    notes: np.ndarray

    @classmethod
    def of(cls, scores: TaskScores, *, with_normalised: bool) -> "PackedScores":
        scored = list(scores.features.values())
        kept = {*_COLUMNS, TRIALS} - (set() if with_normalised else {"normalised"})
        columns = {}
        for name in kept.intersection(scored[0]):
            cells = np.column_stack([each[name] for each in scored])
            columns[name] = _Matrix(cells) if name in _NEVER_REPEATED else _Matrix.of(cells)
        return cls(
            task=scores.task,
            index=scores.index,
            features=list(scores.features),
            columns=columns,
            notes=scores.notes,
        )

    def unpacked(self) -> TaskScores:
        whole = {name: matrix[:].T for name, matrix in self.columns.items()}
        features = {
            feature: {name: cells[n] for name, cells in whole.items()}
            for n, feature in enumerate(self.features)
        }
        return TaskScores(task=self.task, index=self.index, features=features, notes=self.notes)


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureRows:
    """A row for each take and feature. Iterating gives them in order, as DataFrames."""

    tasks: Sequence[PackedScores]
    who: pd.DataFrame  # These columns of each scored take start its rows.
    ds_mahalanobis: pd.Series
    reference: Reference

    def __len__(self) -> int:
        return sum(len(each.index) * len(each.features) for each in self.tasks)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        takes = self.who.index
        step = 1 + _ROWS_AT_ONCE * len(takes) // len(self)
        return (self.of(takes[start : start + step]) for start in range(0, len(takes), step))

    def of(self, takes: pd.Index) -> pd.DataFrame:
        """Give the rows of these takes, in the order of the table that was scored."""
        chosen = [(each, np.flatnonzero(each.index.isin(takes))) for each in self.tasks]
        owners = np.concatenate([each.index[at].repeat(len(each.features)) for each, at in chosen])
        order = np.argsort(owners, kind="stable")
        stacked = {
            name: np.concatenate([each.columns[name][at].ravel() for each, at in chosen])[order]
            for name in self.tasks[0].columns
        }
        whose = self.who.loc[owners[order]]
        rows = pd.DataFrame(stacked, whose.index, copy=False)
        if TRIALS in rows:  # A value may be missing in some of its take's trials.
            whose[TRIALS] = rows[TRIALS].astype(whose[TRIALS].dtype).array
        rows["ds_mahalanobis"] = self.ds_mahalanobis.loc[rows.index].to_numpy()
        rows["n_speakers"] = rows["n_speakers"].astype(int)
        if isinstance(self.reference, PublishedReference):
            rows["n_speakers"] = rows["n_speakers"].astype("Int64").mask(lambda n: n == 0)
        elif self.reference.format > 1:  # Norms of format 1 give the scores that they always gave.
            rows["percentile"] = supported_percentiles(rows)
        return pd.concat([whose, rows.filter(_COLUMNS)], axis=1)

    def note_counts(self) -> pd.Series:
        """Count the rows with each note, as `value_counts` would."""
        found = []
        for each in self.tasks:
            notes = each.columns["note"]
            codes, firsts, counts = np.unique(notes.cells, return_index=True, return_counts=True)
            assert notes.distinct is not None  # Texts are always held once.
            takes = each.index[firsts // len(each.features)]
            found.append(pd.DataFrame({"note": notes.distinct[codes], "n": counts}, takes))
        totals = pd.concat(found).sort_index(kind="stable").groupby("note", sort=False)["n"].sum()
        return totals.sort_values(ascending=False, kind="stable")
