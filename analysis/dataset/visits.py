"""The order of a speaker's visits and takes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import Dataset, Rule, as_code
from speechnorms.analysis.errors import TableError

_EXPORTED = {"visit", "take", "accepted", "flags"}
_TIME_OF_DAY = r"[ t]\d{1,2}:\d\d.*"


def is_exported(rows: pd.DataFrame) -> bool:
    """Whether a table has the columns that `export` writes."""
    return set(rows.columns) >= _EXPORTED


def later_takes(dataset: Dataset) -> Iterator[Rule]:
    """Later takes gain from practice, which a patient's first take will lack."""
    rows = dataset.table
    if is_exported(rows):
        order = rows[["task", "speaker"]].assign(
            is_flagged=tables.labels(rows, "flags") != "",
            visit=visit_order(dataset),
            take=tables.numbers(rows, "take"),
        )
        later = order.sort_values(["is_flagged", "visit", "take"]).duplicated(["task", "speaker"])
        yield "After the speaker's first accepted take", later
    elif "visit_number" in rows or any(_varies(rows, name) for name in ("day", "date", "visit")):
        visits = visit_order(dataset) if "visit_number" in rows else timeline(rows)["order"]
        first = visits.groupby([rows["task"], rows["speaker"]]).transform("min")
        yield "After the speaker's first visit", visits > first


def first_takes(dataset: Dataset) -> Dataset:
    """Keep each speaker's first take of each task. Where nothing numbers them, the rows do."""
    rows = dataset.table
    order = rows[["task", "speaker"]].assign(
        visit=_visit_ranks(rows) if {"visit", "visit_number"} & set(rows.columns) else 0,
        take=tables.numbers(rows, "take") if "take" in rows else 0,
    )
    later = order.sort_values(["visit", "take"]).duplicated(["task", "speaker"])
    return dataset.where(~later[rows.index])


def visit_order(dataset: Dataset) -> pd.Series:
    """Return a number that rises with each speaker's visits. The order of rows never decides."""
    rows, order = dataset.table, _visit_ranks(dataset.table)
    visits = tables.labels(rows, "visit" if "visit" in rows else "visit_number")
    has_several = visits.groupby([rows["task"], rows["speaker"]]).transform("nunique") > 1
    if (unordered := has_several & order.isna()).any():
        row, speaker = unordered.idxmax(), rows["speaker"][unordered].iloc[0]
        raise TableError(
            f"{tables.where(rows, row)}: speaker {speaker} has several visits, and "
            "no visit_number says which came first. Fill in that column, as `export` does."
        )
    return order


def _visit_ranks(rows: pd.DataFrame) -> pd.Series:
    name = "visit_number" if "visit_number" in rows else "visit"
    if tables.holds_dates(rows, name):
        return tables.dates(rows, name).rank(method="dense")
    if name == "visit_number":
        return tables.numbers(rows, name)
    return _ranks(rows, name)


def _ranks(rows: pd.DataFrame, name: str) -> pd.Series:
    """Read `2` and `v2` as 2. The random names that `export` gives tell no order."""
    cells = tables.labels(rows, name)
    distinct = cells.drop_duplicates()
    parts = distinct.str.extract(r"^(\D*)(\d{1,3})(?:\.0)?$").set_axis(distinct.array)
    return cells.map(parts[1].astype(float).where(parts[0] == parts[0].iloc[0])).astype(float)


def visits_of(table: pd.DataFrame) -> pd.Series:
    """Number the visits. Without `visit` or `visit_number`, each of a speaker's days is one."""
    keys = [tables.labels(table, name) for name in ("visit", "visit_number") if name in table]
    days = pd.Series("", table.index)
    if _varies(table, "day"):
        days = _days(table).map(lambda day: f"{day // 1:.0f}")
    elif "date" in table:
        days = tables.labels(table, "date").str.replace(_TIME_OF_DAY, "", regex=True)
    for key in keys:  # A take that names its visit belongs to it, whatever its day.
        days = days.where(key == "", "")
    return table.groupby([tables.labels(table, "speaker"), *keys, days], sort=False).ngroup()


def timeline(table: pd.DataFrame) -> pd.DataFrame:
    """Place each take in its speaker's history. What the table does not say is NaN.

    Returns
    -------
    The `speaker`; the `visit`, as `visits_of` numbers it; the visit's `order` among the speaker's
    and its `day` since their first; its `name`; and the take's place as a `trial` of its task.
    """
    visits, speakers = visits_of(table), table["speaker"]
    days = _days(table).groupby(visits).transform("min")
    named = next((name for name in ("visit_number", "visit") if name in table), None)
    order = days
    with _unless_declared(named):
        order = _visit_ranks(table) if named else days
    order = order.where(order.notna().groupby(speakers).transform("all"), days)
    order = order.groupby(visits).transform("min")
    # One visit of unknown order leaves that of all the speaker's visits in doubt.
    ranks = order.groupby(speakers).rank(method="dense")
    n_visits = visits.groupby(speakers).transform("nunique")
    is_clear = order.notna().groupby(speakers).transform("all")
    ranks = ranks.where(is_clear & (ranks.groupby(speakers).transform("max") == n_visits))
    numbers = ranks.map("{:.0f}".format).where(ranks.notna() & (n_visits > 1), "")
    names = tables.texts(table, named).map(as_code) if named else numbers
    trials = next((_ranks(table, name) for name in ("trial", "take") if name in table), np.nan)
    found = {"speaker": speakers, "visit": visits, "order": ranks, "name": names, "trial": trials}
    return pd.DataFrame(found).assign(day=days - days.groupby(speakers).transform("min"))


def _days(table: pd.DataFrame) -> pd.Series:
    """Give each take's day on any one calendar, from `day` or else from a column of dates."""
    if _varies(table, "day") and not tables.holds_dates(table, "day"):
        return tables.numbers(table, "day")
    for name in ("day", "visit_number", "visit", "date"):
        if _varies(table, name) and tables.holds_dates(table, name):
            with _unless_declared(name):
                dates = tables.dates(table, name).dt.normalize()
                return (dates - dates.min()).dt.days.astype(float)
    if "day" in table:  # Everyone's visits were on one day, which is not the same as unknown days.
        return pd.to_numeric(tables.labels(table, "day"), errors="coerce").astype(float)
    return pd.Series(np.nan, table.index)


def _unless_declared(column: str | None) -> AbstractContextManager[None]:
    """Let a `visit` or a `date` be unreadable, since neither promises to put visits in order."""
    return suppress(TableError) if column in ("visit", "date") else nullcontext()


def _varies(table: pd.DataFrame, column: str) -> bool:
    """Whether the column holds numbers or dates that tell some speaker's takes apart."""
    if column not in table:
        return False
    cells = tables.labels(table, column)
    if not cells.drop_duplicates().str.contains(r"\d").any():
        return False
    return bool((cells.groupby(table["speaker"]).nunique() > 1).any())
