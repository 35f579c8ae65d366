"""Writing CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic_core import to_json

from speechnorms.analysis.files.atomic import replacing
from speechnorms.analysis.progress import working

# Text that already starts with an apostrophe gets one more, so that reading is the exact inverse.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_CELLS_AT_ONCE = 250_000

Parts = pd.DataFrame | Iterable[pd.DataFrame]  # A table may come as runs of its rows.


def write_table(frame: Parts, path: Path | str) -> None:
    """Write a CSV atomically, without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again. Missing values are empty cells; booleans are `true` and `false`.
    """
    with replacing(Path(path)) as scratch, scratch.open("wb") as file, working("Writing a table"):
        file.writelines(_chunks(frame))


def csv_bytes(frame: Parts) -> bytes:
    """Return the bytes that `write_table` would write."""
    return b"".join(_chunks(frame))


def unescaped(row: list[str]) -> list[str]:
    """Remove the apostrophes that `write_table` added to a row."""
    if "'" not in "".join(row):
        return row
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row]


def _chunks(table: Parts) -> Iterator[bytes]:
    for n, frame in enumerate([table] if isinstance(table, pd.DataFrame) else table):
        if not n:
            yield _lines([list(map(_field, frame.columns))])
        step = 1 + _CELLS_AT_ONCE // max(1, frame.shape[1])
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            yield _lines(zip(*(_column(cells) for _, cells in part.items()), strict=True))


def _lines(rows: Iterable[Sequence[str]]) -> bytes:
    """Join fields as the csv module does, which would search every cell again for what to quote."""
    # A row of one empty cell is quoted, or it would be read as a blank line.
    lines = [",".join(row) or '""' * len(row) for row in rows]
    return "\r\n".join([*lines, ""]).encode()


def _column(cells: pd.Series) -> list[str]:
    """Format a column. Each distinct value is formatted once, since long tables repeat most."""
    # `factorize` would take True and 1 for the same value.
    if cells.dtype == object and not pd.api.types.is_string_dtype(cells):
        return list(map(_field, cells.to_numpy(na_value="").tolist()))
    codes, values = cells.factorize()
    if cells.dtype == np.float64:
        fields = _shortest_digits(np.asarray(values))
    elif cells.dtype == np.float32:  # It would gain false digits as a Python float.
        fields = list(map(str, np.asarray(values)))
    else:
        fields = list(map(_field, values.tolist()))
    return np.array([*fields, ""], object)[codes].tolist()  # A missing value has code -1.


def _shortest_digits(values: np.ndarray) -> list[str]:
    """Give each float's `repr`. Pydantic is many times quicker, but spells exponents otherwise."""
    floats, size = values.tolist(), np.abs(values)
    fields = to_json(floats)[1:-1].decode().split(",") if floats else []
    for n in np.flatnonzero((size < 1e-4) | (size >= 1e15)):
        fields[n] = repr(floats[n])
    return fields


def _field(cell: object) -> str:
    text = str(cell).lower() if isinstance(cell, bool) else str(cell)
    if isinstance(cell, str) and _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
