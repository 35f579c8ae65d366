"""The groups of speakers that get limits: everyone, each value of a column, and crossings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import ages_of, banded
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.totals import forms_of
from speechnorms.analysis.sexes import SEX_COLUMNS, plain_sex

MAX_PARTITIONS = 500
_MIN_SINGLE = 5  # Fewer groups of one than this may be due to a small sample.
_PEOPLE = {"female": "women", "male": "men"}
_MAX_VALUES = 40  # This is more than a study has sites or dialects, and fewer than it has ages.


@dataclass(frozen=True)
class Partition:
    values: tuple[tuple[str, str], ...] = ()  # (column, value) pairs; none for everyone

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for column, _ in self.values)

    def without(self, column: str) -> "Partition":
        return Partition(tuple(pair for pair in self.values if pair[0] != column))

    @cached_property
    def in_words(self) -> str:
        """Name these speakers, as in `women aged under 50` or `speakers with site Oslo`."""
        who, aged, others = "speakers", "", []
        for column, value in self.values:
            if column in SEX_COLUMNS and plain_sex(value) in _PEOPLE and who == "speakers":
                who = _PEOPLE[plain_sex(value)]
            elif column == "age":
                band = re.fullmatch(r"0-(\d+)", value)
                aged = f" aged under {int(band[1]) + 1}" if band else f" aged {value}"
            else:
                others.append(f"{column.removeprefix('task_')} {value}")
        having = f" with {' and '.join(others)}" if others else ""
        return f"{who}{aged}{having}" if self.values else "all speakers"

    def __str__(self) -> str:
        return self._name

    @cached_property
    def _name(self) -> str:
        return ";".join(f"{column}={value}" for column, value in self.values) or "all"


def partition_columns(dataset: Dataset, by: Sequence[str] | None) -> list[str]:
    """Return the dataset's names for the columns asked for, or by default its sex and its age.

    Alternate forms may differ in difficulty, so they join any partitions that there are.
    """
    table, sex = dataset.table, dataset.sex_column
    forms = ["task_form"] if (forms_of(table).groupby(table["task"]).nunique() > 1).any() else []
    if by is None:
        has_ages = "age" in table and any(tables.labels(table, "age"))
        return [name for name in (sex, has_ages and "age", *forms) if name]
    # `sex` and `gender` stand in for each other, unless both have answers.
    stands_in = sex and not all(any(table.get(name, ())) for name in SEX_COLUMNS)
    columns = [
        sex if sex and stands_in and name.lower() in SEX_COLUMNS else dataset.column(name)
        for name in by
    ]
    if "transcript" in columns:
        raise TableError("transcript holds words, and cannot partition speakers. Choose another.")
    for column in columns:
        values, speakers = tables.labels(table, column), tables.labels(table, "speaker")
        # Names and initials need not equal the ID, but most of them belong to one speaker.
        n_own = (speakers.groupby(values).nunique() == 1).sum()
        is_personal = column != "age" and n_own >= max(_MIN_SINGLE, speakers.nunique() / 2)
        if column in ("path", "visit") or is_personal or (values == speakers).all():
            raise TableError(
                f"{column} tells speakers apart, and norms must name nobody. "
                "Partition by a column that puts speakers in groups."
            )
    return list(dict.fromkeys([*columns, *forms])) if columns else []


def adjusted_columns(dataset: Dataset, adjust: Sequence[str], by: Sequence[str]) -> list[str]:
    """Return the dataset's names for the covariates asked for. Age needs no asking."""
    columns = [name for name in dict.fromkeys(map(dataset.column, adjust)) if name != "age"]
    for name in columns:
        if name in by:
            raise TableError(f"{name} is in both `by` and `adjust`. Keep it in one of them.")
        try:
            is_empty = dataset.numbers(name).isna().all()
        except TableError as error:
            raise TableError(f"{error} `adjust` takes numbers; for groups, use `by`.") from None
        if is_empty:
            raise TableError(f"{dataset.name} has no value of {name}. Take it out of `adjust`.")
    return columns


def partition_labels(
    table: pd.DataFrame, columns: Sequence[str], age_bands: Sequence[int]
) -> pd.DataFrame:
    """Return each row's value in each column, empty where unknown. Case is ignored."""
    labels = pd.DataFrame(index=table.index)
    for column in columns:
        if column == "age" and ages_of(table).notna().any():
            labels[column] = banded(table, age_bands)
        else:
            labels[column] = tables.categories(table, column)
        if (count := labels[column].nunique()) > _MAX_VALUES:
            raise TableError(
                f"{tables.source_of(table)}: {column} has {count} different values, and "
                f"a partition column may have {_MAX_VALUES}. Add a column that puts them in bands."
            )
    return labels


def partitions_of(labels: pd.DataFrame) -> dict[Partition, np.ndarray]:
    """Map each partition that has rows to their positions. An unknown value joins no group."""
    found = {Partition(): np.arange(len(labels))}
    cells = {column: labels[column].tolist() for column in labels.columns}
    for size in range(1, labels.shape[1] + 1):
        for columns in combinations(labels.columns, size):
            groups: dict[tuple[str, ...], list[int]] = {}
            for row, key in enumerate(zip(*(cells[name] for name in columns), strict=True)):
                groups.setdefault(key, []).append(row)
            for key in sorted(filter(all, groups)):
                found[Partition(tuple(zip(columns, key, strict=True)))] = np.array(groups[key])
                if len(found) > MAX_PARTITIONS:
                    raise TableError(
                        f"{', '.join(labels.columns)} cross into more than {MAX_PARTITIONS} "
                        "partitions. Partition by fewer columns."
                    )
    return found
