"""Dropping totals and means under a table, but not speakers who are called Sum or Max."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.tables.cells import is_missing, numbers, where
from speechnorms.analysis.tables.grids import is_number

_log = logging.getLogger(__name__)

LAST_ROWS = 20
_EXTREMES = "min(imum)?", "max(imum)?"
# Each pattern of labels maps to the values that such a row may give for a column.
_STATISTICS: dict[str, Callable[[pd.Series], list[Any]]] = {
    "totals?|sum|overall|all": lambda x: [x.sum(), x.count(), x.mean()],
    "means?|average|avg|m": lambda x: [x.mean()],
    "median|mdn": lambda x: [x.median()],
    "n|count": lambda x: [x.count()],
    r"s\.?d|std|st\w*[. ]*dev\w*": lambda x: [x.std(), x.std(ddof=0)],
    r"sem?|st\w*[. ]*err\w*": lambda x: [x.sem()],
    "var(iance)?": lambda x: [x.var(), x.var(ddof=0)],
    "iqr": lambda x: [x.quantile(0.75) - x.quantile(0.25)],
    "range": lambda x: [x.max() - x.min(), x.min()],
    _EXTREMES[0]: lambda x: [x.min()],
    _EXTREMES[1]: lambda x: [x.max()],
}
_LABEL = r"(?i)((grand|group|overall) )?({})[.:]?( ?(\(.*\)|± ?\w+))?:?"
_NO_NAME = re.compile(r"(?i)(grand )?(totals?|means?|average|median)\b")
# This pattern also finds the 65 in `65 (3.2)`.
_FIGURE = re.compile(r"(?i)(?:n ?= ?)?([+-]?[\d.,]*\d(?:e[+-]?\d+)?)")


def without_summary_rows(table: pd.DataFrame, last: pd.DataFrame) -> pd.DataFrame:
    """Drop the last rows if they summarise the table, and warn of every doubtful row.

    `last` has the table's `LAST_ROWS`, with every cell as text.
    """
    labelled = _labelled_rows(table, last)
    rows = list(labelled)
    for position, (row, cells) in enumerate(labelled.items()):
        above = table[table.index < row]
        # A speaker's row has answers, such as a sex, that other rows have too.
        answers = [
            str(name)
            for name, cell in cells.iloc[1:].items()
            if not (_FIGURE.match(cell) or is_missing(cell)) and (above[name] == cell).any()
        ]
        is_set_apart = row - 1 > above.index[-1] == above.index[0] + len(above) - 1
        peers = above[(above[answers] == cells[answers]).all(axis="columns")]
        # One number can match a minimum, a maximum or a subgroup's statistic by chance.
        is_weak = _statistic(cells.iloc[0]) in _EXTREMES and row == rows[-1]
        matches = _n_matching_figures(cells, peers) > is_weak + bool(answers)
        # A summary may be out of date, but nobody is called Total and has only figures.
        is_no_name = _NO_NAME.match(cells.iloc[0]) and all(map(_FIGURE.match, cells.iloc[1:]))
        if matches or is_no_name or (is_set_apart and not answers):
            listed = ", ".join(labelled[each].iloc[0] for each in rows[position:])
            _log.warning(
                "%s: left out as a summary of the rows above: %s.", where(table, row), listed
            )
            return table.drop(index=rows[position:])
        if not answers and any(map(_FIGURE.match, cells)):
            _log.warning(
                "%s: %r is read as data, since its figures do not show it to be a summary of the "
                "rows above. If it is one, remove the row.",
                where(table, row),
                cells.iloc[0],
            )
    return table


def _labelled_rows(table: pd.DataFrame, last: pd.DataFrame) -> dict[int, pd.Series]:
    """Return the last rows whose first word names a statistic, as filled cells from there on."""
    labelled: dict[int, pd.Series] = {}
    for row in table.index[:0:-1][:LAST_ROWS]:
        filled = last.loc[row].loc[lambda cells: cells != ""]
        cells = filled[(~filled.map(is_number).astype(bool)).cummax()]
        if len(cells) and _statistic(cells.iloc[0]):
            labelled = {row: cells} | labelled
        elif len(filled) > 1:  # A lone cell may be a footnote.
            break
    above = table[table.index < min(labelled, default=0)]
    # A label that also occurs in the data is an answer, such as N in a column of Y and N.
    return {n: row for n, row in labelled.items() if row.iloc[0] not in above[row.index[0]].array}


def _statistic(label: str) -> str:
    return next((key for key in _STATISTICS if re.fullmatch(_LABEL.format(key), label)), "")


def _n_matching_figures(cells: pd.Series, above: pd.DataFrame) -> int:
    """Count a row's numbers that equal its statistic of the rows above; 0 if any differs."""
    count = 0
    for name, cell in cells.iloc[1:].items():
        with suppress(TableError):  # A column of words has no statistics.
            if (figure := _FIGURE.match(cell)) and len(x := numbers(above, str(name)).dropna()):
                expected = _STATISTICS[_statistic(cells.iloc[0])](x)
                if not any(_rounds_to(value, figure[1]) for value in expected):
                    return 0
                # A constant column is no evidence, since any row would match it.
                count += x.nunique() > 1 or x.iloc[0] not in expected
    return count


def _rounds_to(value: float, figure: str) -> bool:
    with_comma = figure.replace(".", "").replace(",", ".") if "," in figure else figure
    for reading in (figure.replace(",", ""), with_comma):
        with suppress(InvalidOperation):
            last_digit = 10.0 ** int(Decimal(reading).as_tuple().exponent)
            if abs(value - float(reading)) <= last_digit / 2 + 1e-9 * abs(value):
                return True
    return False
