"""The groups of speakers that get limits: everyone, each value of a column, and crossings."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError

MAX_PARTITIONS = 500
_MAX_VALUES = 40  # more than any list of sites or dialects, fewer than the ages in a study
_MAX_AGE = 125
_BAND = re.compile(r"\d+\s*(?:[-–]|to)\s*\d+.*|\d0s|[a-z][a-z -]*|(?:under|below|<=?|≤)\s*\d+.*")
_OPEN_BAND = re.compile(r"(?:over|above|>=?|≥)\s*\d+\D*|\d+\s*(?:\+|(?:and|or) (?:over|older))\D*")
SEX_COLUMNS = ("sex", "gender")  # which stand in for each other


@dataclass(frozen=True)
class Partition:
    values: tuple[tuple[str, str], ...] = ()  # (column, value) pairs; none for everyone

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column for column, _ in self.values)

    def __str__(self) -> str:
        return ";".join(f"{column}={value}" for column, value in self.values) or "all"


def partition_columns(table: pd.DataFrame, by: Sequence[str] | None) -> list[str]:
    """The table's names for the columns asked for. `sex` and `gender` stand in for each other."""
    filled = [name for name in SEX_COLUMNS if name in table and any(tables.labels(table, name))]
    if by is None:
        return filled[:1] + (["age"] if "age" in table and any(tables.labels(table, "age")) else [])
    columns = [
        filled[0]
        if name.lower() in SEX_COLUMNS and len(filled) == 1
        else tables.require_column(table, name)
        for name in by
    ]
    if "transcript" in columns:
        raise TableError("transcript holds words, and cannot partition speakers. Choose another.")
    return list(dict.fromkeys(columns))


def partition_labels(
    table: pd.DataFrame, columns: Sequence[str], age_bands: Sequence[int]
) -> pd.DataFrame:
    """Each row's value in each column, empty where unknown. Case does not tell values apart."""
    labels = pd.DataFrame(index=table.index)
    for column in columns:
        if column == "age" and (ages := ages_of(table)).notna().any():
            labels[column] = _banded(ages, age_bands)
        else:
            labels[column] = tables.categories(table, column)
        if (count := labels[column].nunique()) > _MAX_VALUES:
            raise TableError(
                f"{tables.source_of(table)}: {column} has {count} different values, and "
                f"a partition column may have {_MAX_VALUES}. Add a column that puts them in bands."
            )
    return labels


def ages_of(table: pd.DataFrame) -> pd.Series:
    """Years; all NaN if the table has no ages, or has bands of its own such as `20-29`."""
    given = [label for label in tables.labels(table, "age") if label] if "age" in table else []
    # `50+` ends a list of bands as `90+` ends a list of years, so the other cells decide.
    telling = [label for label in given if not _OPEN_BAND.fullmatch(label)]
    bands = sum(bool(_BAND.fullmatch(label)) for label in telling)
    if not given or (bands and 2 * bands >= len(telling)):
        return pd.Series(np.nan, table.index)
    ages = tables.numbers(table, "age")
    if (impossible := (ages < 0) | (ages > _MAX_AGE)).any():
        row = impossible.idxmax()
        raise TableError(
            f"{tables.where(table, row)}: age is '{ages[impossible].iloc[0]:g}', expected years "
            "such as 67. Correct it, or leave the cell empty if it is unknown."
        )
    return ages


def age_range(label: str) -> tuple[float, float]:
    """The youngest and oldest years of a band such as `20-29`, `50+` or `60s`; NaN if unclear."""
    years = [float(each) for each in re.findall(r"\d+", label)]
    if len(years) == 2:
        return years[0], years[1]
    if _OPEN_BAND.fullmatch(label):
        return years[0] + bool(re.match(r"over|above|>(?!=)", label)), _MAX_AGE
    if len(years) == 1 and label.endswith("0s"):
        return years[0], years[0] + 9
    return math.nan, math.nan


def age_ranges(table: pd.DataFrame) -> np.ndarray:
    """Each take's youngest and oldest possible age, from years or from bands."""
    ages = ages_of(table)
    if "age" in table and ages.isna().all():
        return np.array([age_range(label) for label in tables.labels(table, "age")]).reshape(-1, 2)
    return np.column_stack([ages, ages])


def _banded(ages: pd.Series, starts: Sequence[int]) -> pd.Series:
    closed = [f"{start}-{stop - 1}" for start, stop in pairwise([0, *starts])]
    names = np.array([*closed, f"{starts[-1]}+"])
    bands = pd.Series(names[np.searchsorted(starts, ages, "right")], ages.index)
    return bands.where(ages.notna(), "")


def partitions_of(labels: pd.DataFrame) -> dict[Partition, np.ndarray]:
    """Every partition that has rows, with their positions. An unknown value joins no group."""
    found = {Partition(): np.arange(len(labels))}
    for size in range(1, labels.shape[1] + 1):
        for columns in combinations(labels.columns, size):
            for key, rows in labels.reset_index(drop=True).groupby(list(columns)):
                if all(key):
                    pairs = tuple(zip(columns, map(str, key), strict=True))
                    found[Partition(pairs)] = rows.index.to_numpy()
                if len(found) > MAX_PARTITIONS:
                    raise TableError(
                        f"{', '.join(labels.columns)} cross into more than {MAX_PARTITIONS} "
                        "partitions. Partition by fewer columns."
                    )
    return found
