"""Who is healthy, by what a table or a folder calls its groups."""

import re

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.tables.columns import folded


def _group_name(words: str) -> re.Pattern[str]:
    kind = r"young(er)?|old(er)?|elderly|(age[ _-])?matched|healthy|normal|(neuro)?typical"
    people = r"controls?|volunteers?|adults?|speakers?|subjects?|participants?|voices?|group"
    return re.compile(rf"(({kind})[ _-]?)*({words})([ _-]?({people}|{kind}))*", re.IGNORECASE)


HEALTHY = _group_name("healthy|controls?|hcs?")
PATIENTS = re.compile(r"(?!non)(.*[ _-])?(in|out)?patients?([ _-]group| \(.*)?", re.IGNORECASE)
# In a column of groups, these suffice. Elsewhere, `normal` may be a loudness or a way of speaking.
_CONTROL = _group_name("healthy|controls?|hcs?|ctr?l|reference|normal|(neuro)?typical")
_UNDIAGNOSED = ["none", "no", "nil", "no diagnosis"]

_WHOSE = "((study|subject|participant|patient|speaker|clinical|health|disease|voice|primary)_)?"
_DIAGNOSIS = re.compile(f"{_WHOSE}(diagnosis|dx)")
_GROUP = re.compile(f"{_WHOSE}(group|diagnosis|dx|category|cohort)")
_DOUBTFUL = re.compile(f"{_WHOSE}(status|class|label|condition|type)")
_ORDER = {"group": 0, "diagnosis": 1, "category": 2, "cohort": 3}


def group_columns(table: pd.DataFrame) -> list[str]:
    """Those that may say who is healthy, the likeliest first."""
    columns = sorted(table.columns, key=lambda column: _ORDER.get(folded(column), len(_ORDER)))
    return [name for kind in (_GROUP, _DOUBTFUL) for name in columns if _is(kind, name)]


def named_controls(table: pd.DataFrame, named: tuple[str, str]) -> pd.Series:
    """Which rows have this value in this column."""
    if isinstance(named, str):
        raise TableError('controls is a column and its value, as in ("status", "0").')
    column = tables.require_column(table, named[0])
    value = tables.labels(tables.as_table(pd.DataFrame({column: [named[1]]})), column).item()
    if value:
        return tables.labels(table, column) == value
    return tables.texts(table, column).str.lower() == named[1].lower()  # `None` is not `unknown`


def found_controls(table: pd.DataFrame) -> pd.Series | None:
    """Which rows are of controls, or None if the table does not say."""
    cells = {name: tables.texts(table, name).str.lower() for name in group_columns(table)}
    for name, said in cells.items():
        found = _matching(said, _CONTROL if _is(_GROUP, name) else HEALTHY)
        if found.any():
            return found | (said.isin(_UNDIAGNOSED) & _is(_DIAGNOSIS, name))
    # No group is called healthy, but the table may say who is not.
    for name, said in cells.items():
        if _is(_DIAGNOSIS, name) and said.isin(_UNDIAGNOSED).any():
            return said.isin(_UNDIAGNOSED)
    for name, said in cells.items():
        if (patients := _matching(said, PATIENTS)).any():
            return ~patients & (tables.labels(table, name) != "")
    return None


def refuse_diagnoses(table: pd.DataFrame) -> None:
    """For a table with no known controls: an empty diagnosis may mean healthy, or not yet known."""
    for name in table.columns:
        if _is(_DIAGNOSIS, name) and tables.labels(table, name).nunique() > 1:
            values = [cell or "(empty)" for cell in tables.texts(table, name).unique()[:8]]
            raise TableError(
                f"{tables.source_of(table)}: no {name} is called healthy or none, so the patients "
                f"are not known. It has: {', '.join(values)}. Write healthy for the controls, or "
                f'give `norms` --controls "{name}=VALUE", or "{name}=" for the empty cells.'
            )


def _matching(cells: pd.Series, name: re.Pattern[str]) -> pd.Series:
    return cells.isin(list(filter(name.fullmatch, cells.unique())))


def _is(kind: re.Pattern[str], column: str) -> bool:
    return bool(kind.fullmatch(folded(column)))
