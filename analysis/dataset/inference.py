"""What the values of an undeclared column show about it."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.roles import Role
from speechnorms.analysis.tables.cells import split_unit
from speechnorms.analysis.tables.columns import folded

MAX_GROUPS = 10
_SAMPLED_CELLS = 400
# A name that ends in one of these labels a row, as `subject_no` and `birth_year` do.
_LABELS = ("id", "no", "nr", "#", "date", "year")
# Programs store a date as one of these numbers.
_DATE_RANGES = {
    "days since 1900, from 2000 to 2036": (36_526, 50_000),
    "YYYYMMDD": (19_000_101, 21_001_231),
    "seconds since 1970": (9e8, 2.2e9),
    "seconds since 1582, in SPSS": (1e10, 1.45e10),
    "milliseconds since 1970": (9e11, 2.2e12),
}
_BIRTH_DAYS = (7_306, 50_000)  # A date of birth since 1920 is a whole number of days.
_UNITS = ("s", "ms", "sec", "hz", "count", "samples")


def inferred_role(table: pd.DataFrame, name: str) -> Role | None:
    """Return the role of a column of measurements or of dates, and None for any other."""
    if tables.holds_dates(table, name):
        return "date"
    words = re.findall(r"[^\W_]+|#", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
    if not words or words[-1] in _LABELS or words[0] in ("id", "unnamed") or words == ["index"]:
        return None
    if "path" in table and folded(name) in ("duration", "duration_s"):
        return "metadata"
    if not _mostly_numbers(table, name):
        return None
    numbers = tables.numbers(table, name).dropna()
    has_unit = words[-1] in _UNITS or tables.unit_of(table, name)
    if not has_unit and _are_dates(numbers, table):
        return "date"
    return None if sorted(numbers.unique()[:3]) in ([0, 1], [1, 2]) else "feature"


def divides_speakers(values: pd.Series, speakers: pd.Series) -> bool:
    """Whether a column puts the speakers into a few groups, as a diagnosis would.

    A column that only tells each speaker's takes apart, such as a trial's number, does not.
    """
    pairs = pd.DataFrame({"value": values, "speaker": speakers}).drop_duplicates()
    sizes, n_speakers = pairs["value"].value_counts(), speakers.nunique()
    filled = sizes.drop("", errors="ignore")
    numbers = pd.to_numeric(pd.Series(filled.index).str.replace(",", "."), errors="coerce")
    is_few = len(filled) <= min(MAX_GROUPS, n_speakers / 2)
    if filled.empty or numbers.notna().all():
        could_be_groups = is_few and all(2 * numbers % 1 == 0)  # Some stages have halves.
    else:  # Diagnoses may be typed freely, while the healthy all have one answer, or none.
        could_be_groups = is_few or sizes.iloc[0] >= max(2, n_speakers / 4)
    # Where most speakers have several values, a few of them simply lack a take.
    allowed = n_speakers / 10 if len(pairs) > 1.5 * n_speakers else 0
    return bool(could_be_groups and n_speakers - sizes.iloc[0] > allowed)


def _are_dates(numbers: pd.Series, table: pd.DataFrame) -> bool:
    values = numbers.to_numpy()

    def lie_within(low: float, high: float) -> bool:
        return bool(((low <= values) & (values <= high)).all())

    if any(lie_within(*each) for each in _DATE_RANGES.values()):
        return True
    if not lie_within(*_BIRTH_DAYS) or (values % 1).any():
        return False
    # Durations in milliseconds lie in that range too, but they do not mirror the ages.
    ages = pd.to_numeric(table["age"], errors="coerce") if "age" in table else pd.Series()
    return ages.nunique() < 2 or numbers.nunique() < 2 or numbers.corr(ages) < -0.9


def _mostly_numbers(table: pd.DataFrame, name: str) -> bool:
    """Most cells suffice, so that a typing slip is an error and does not hide the whole column."""
    if pd.api.types.is_float_dtype(table[name]):
        return bool(2 * np.isfinite(table[name]).sum() >= table[name].count() > 0)
    cells = list(filter(None, tables.labels(table, name).tolist()))
    cells = cells[:: 1 + len(cells) // _SAMPLED_CELLS]
    units = Counter(quantity[1] for cell in cells if (quantity := split_unit(cell)))
    # Words after a number are a unit only if they recur: `12 High Street` is no measurement.
    n_numbers = sum(n for unit, n in units.items() if not unit or 5 * n >= len(cells))
    return 2 * n_numbers >= len(cells) > 0
