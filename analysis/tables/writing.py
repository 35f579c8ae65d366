"""Writing CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from speechnorms.analysis.files.whole import replacing

# Text that already starts with an apostrophe gets one more, so that reading is the exact inverse.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a CSV whole or not at all, without the index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again. Missing values are empty cells; booleans are `true` and `false`.
    """
    safe = pd.DataFrame({_guarded(name): _column(cells) for name, cells in frame.items()})
    with replacing(Path(path)) as scratch:
        # With CRLF, the csv module quotes a cell that holds either character.
        safe.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\r\n")


def unguarded(row: list[str]) -> list[str]:
    """A row without the apostrophes that `write_table` added."""
    if "'" not in "".join(row):
        return row
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row]


def _column(cells: pd.Series) -> pd.Series:
    cells = cells.reset_index(drop=True)
    if cells.dtype.kind in "iuf":
        return cells
    return pd.Series([_guarded(cell) for cell in cells.tolist()], dtype=object)


def _guarded(cell: object) -> object:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
