"""The order of a speaker's visits and takes."""

from collections.abc import Iterator

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.table import Dataset, Rule
from speechnorms.analysis.errors import TableError

_EXPORTED = {"visit", "take", "accepted", "flags"}

_TIME_OF_DAY = r"[ t]\d{1,2}:\d\d.*"


def later_takes(dataset: Dataset) -> Iterator[Rule]:
    """Later takes gain from practice, which a patient's first take will lack."""
    rows = dataset.table
    if set(rows.columns) >= _EXPORTED:
        order = rows[["task", "speaker"]].assign(
            is_flagged=tables.labels(rows, "flags") != "",
            visit=visit_order(dataset),
            take=tables.numbers(rows, "take"),
        )
        later = order.sort_values(["is_flagged", "visit", "take"]).duplicated(["task", "speaker"])
        yield "After the speaker's first accepted take", later
    elif "visit_number" in rows:
        visits = visit_order(dataset)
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
    # `v1` and `v2` tell their order, but the random names that `export` gives do not.
    parts = tables.labels(rows, name).str.extract(r"^(\D*)(\d{1,3})(?:\.0)?$")
    return parts[1].astype(float).where(parts[0] == parts[0].iloc[0])


def visits_of(table: pd.DataFrame) -> pd.Series:
    """Number the visits. With no `visit`, `visit_number` or `date`, a speaker has only one."""
    keys = [tables.labels(table, name) for name in ("visit", "visit_number") if name in table]
    if "date" in table:
        days = tables.labels(table, "date").str.replace(_TIME_OF_DAY, "", regex=True)
        for key in keys:  # A take that names its visit belongs to it, whatever its date.
            days = days.where(key == "", "")
        keys.append(days)
    return table.groupby([tables.labels(table, "speaker"), *keys], sort=False).ngroup()
