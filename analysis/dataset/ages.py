"""Ages, which a table gives in years or in bands such as `<30`, `30-49` and `50+`."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError

ADULT_YEARS = 18
MAX_AGE = 125  # An open band, such as 60+, runs to this age.
_CLOSED = re.compile(r"(\d+)\s*(?:[-–—]|to)\s*(\d+)\D*")
_DECADE = re.compile(r"(\d0)'?s")
_UNDER = re.compile(r"(?:under|below|(?:less|younger) than|<)\s*(\d+)\D*")
_UP_TO = re.compile(r"(?:<=|≤|up to)\s*(\d+)\D*|(\d+)\D*(?:and|or) (?:under|below|younger|less)")
_OVER = re.compile(r"(?:over|above|(?:more|older) than|>)\s*(\d+)\D*")
_FROM = re.compile(r"(?:>=|≥)\s*(\d+)\D*|(\d+)\D*(?:\+|(?:and|or) (?:over|above|older|more))\D*")
_NOT_YEARS = re.compile(r"month|\d\s*(m|mos?|mths?|wks?)\b|week|day")
_WORDS = re.compile(r"[a-z][a-z -]*")


def age_range(label: str) -> tuple[float, float]:
    """Return the youngest and oldest years of a band, given in lower case, or NaN if it is none.

    `<30` is taken to start at 18, so that a child is never scored against norms of adults.
    """
    if _NOT_YEARS.search(label):
        return math.nan, math.nan
    if found := _CLOSED.fullmatch(label):
        return int(found[1]), int(found[2])
    if found := _DECADE.fullmatch(label):
        return int(found[1]), int(found[1]) + 9
    if found := _UNDER.fullmatch(label) or _UP_TO.fullmatch(label):
        last = int(found[1] or found[2]) - (found.re is _UNDER)
        return (ADULT_YEARS if last > ADULT_YEARS else 0), last
    if found := _OVER.fullmatch(label) or _FROM.fullmatch(label):
        return int(found[1] or found[2]) + (found.re is _OVER), MAX_AGE
    return math.nan, math.nan


def ages_of(table: pd.DataFrame) -> pd.Series:
    """Return ages in years, or all NaN if the table has no ages or has bands such as `20-29`."""
    cells = tables.labels_or_blank(table, "age")
    counts = cells[cells != ""].value_counts()
    # Open bands such as `90+` occur among both years and bands, so only the other cells decide.
    closed = counts[[age_range(label)[1] != MAX_AGE for label in counts.index]]
    bands = closed[list(map(_is_band, closed.index))].sum()
    if counts.empty or (bands and 2 * bands >= closed.sum()):
        return pd.Series(np.nan, table.index)
    return _years(table)


def possible_ages(table: pd.DataFrame) -> np.ndarray:
    """Return each take's youngest and oldest possible age, reading each cell on its own."""
    cells = tables.labels_or_blank(table, "age")
    codes, labels = pd.factorize(cells.to_numpy())
    bands = list(filter(_is_band, labels))
    ranges = np.array(list(map(age_range, labels)), float).reshape(-1, 2)[codes]
    if (in_years := ~cells.isin(["", *bands]).to_numpy()).any():
        ranges[in_years] = _years(table[["age"]][in_years]).to_numpy()[:, None]
    return ranges


def age_ranges(table: pd.DataFrame) -> np.ndarray:
    """Return `possible_ages`, except that `90+` in a column of years is 90."""
    ages = ages_of(table)
    return possible_ages(table) if ages.isna().all() else np.column_stack([ages, ages])


def banded(table: pd.DataFrame, starts: Sequence[int]) -> pd.Series:
    """Return each take's band, such as `0-49`, or "" if its age is unknown or spans several."""
    closed = [f"{start}-{stop - 1}" for start, stop in pairwise([0, *starts])]
    names = np.array([*closed, f"{starts[-1]}+"])
    ages = possible_ages(table)
    first, last = np.searchsorted(starts, ages, "right").T
    return pd.Series(names[first], table.index).where(~np.isnan(ages[:, 0]) & (first == last), "")


def _is_band(label: str) -> bool:
    return bool(_WORDS.fullmatch(label)) or not math.isnan(age_range(label)[0])


def _years(table: pd.DataFrame) -> pd.Series:
    ages = tables.numbers(table, "age")
    if (impossible := (ages < 0) | (ages > MAX_AGE)).any():
        raise TableError(
            f"{tables.where(table, impossible.idxmax())}: age is '{ages[impossible].iloc[0]:g}', "
            "expected years such as 67. Correct it, or leave the cell empty if it is unknown."
        )
    return ages
