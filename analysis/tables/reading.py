"""Reading any table, whether a manifest, a feature table or a user's sheet."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from unicodedata import normalize

import numpy as np
import pandas as pd

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.locations import Location, locate
from speechnorms.analysis.progress import working
from speechnorms.analysis.sexes import SEX_COLUMNS, plain_sex
from speechnorms.analysis.tables.cells import (
    SPREADSHEET_ERRORS,
    decimal_marks,
    labels,
    numbers,
    source_of,
    unit_of,
)
from speechnorms.analysis.tables.columns import folded, known_name
from speechnorms.analysis.tables.grids import TOP_ROWS, Grid, Rows, is_number, split_header
from speechnorms.analysis.tables.summaries import LAST_ROWS, without_summary_rows
from speechnorms.analysis.tables.text_files import text_rows
from speechnorms.analysis.tables.workbooks import WORKBOOK_SUFFIXES, workbook_grid
from speechnorms.analysis.tables.writing import unescaped

MAX_FILE_MB = 1000
_SAMPLED_CELLS = 50_000  # This many cells are enough to show how a file writes decimals.
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".data", ".arff", *WORKBOOK_SUFFIXES}
_ROWS_AT_ONCE = 256
_JOINT = "\0"  # No cell holds this character.
_FRACTION = re.compile(r"[.,]\d")
_MOST_LABELS = 100  # A column with more different fractions than this holds measurements.


def read_table(
    path: Location | str,
    *,
    header_has: Collection[str] = (),
    floats_in: Callable[[str], bool] | None = None,
) -> pd.DataFrame:
    """Read a text file or workbook with every cell as text, so that speaker `007` stays `007`.

    Empty cells are `""`; `numbers`, `booleans` and `labels` convert a column. The index holds
    each row's number as a spreadsheet shows it, for messages. Known columns get their
    standard spelling (`Speaker ` gives `speaker`), as do the values of `sex` and `gender`.
    The header is found by known names, or else is the first row with one of `header_has`.

    `floats_in` saves memory. A column whose name it accepts is returned as `numbers` would convert
    it, if it holds over 100 different fractions, no unit, and no cell that `numbers` refuses.

    Examples
    --------
    >>> table = sn.tables.read_table("features.csv")
    >>> table["speaker"].nunique()
    """
    path = locate(path)
    with working(f"Reading {path.name}"):
        return _read(path, header_has, floats_in)


def as_table(frame: pd.DataFrame) -> pd.DataFrame:
    """Copy a DataFrame with the spellings of `read_table`. A named index becomes a column."""
    levels = map(frame.index.get_level_values, range(frame.index.nlevels))
    # The keys that `pd.concat` puts in the index may be all that tells patients from controls.
    kept = [
        place
        for place, level in enumerate(levels)
        if (level.name not in frame if level.name else place < frame.index.nlevels - 1)
    ]
    frame = frame.reset_index(level=kept) if kept else frame
    index = frame.index
    if not (index.dtype.kind == "i" and index.is_unique and index.is_monotonic_increasing):
        frame = frame.reset_index(drop=True)
        frame.attrs.pop("source", None)  # The rows no longer have that file's numbers.
    return _with_our_spelling(frame)


def _read(
    path: Location, header_has: Collection[str], floats_in: Callable[[str], bool] | None
) -> pd.DataFrame:
    try:
        if path.stat().st_size > MAX_FILE_MB * 1e6:
            raise TableError(f"{path} is over the limit of {MAX_FILE_MB} MB. Split it by task.")
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            rows: Rows = iter(workbook_grid(path).items())
            separator = None
        else:
            rows, separator = text_rows(path)
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror or error}.") from None
    if not (top := _top(rows)):
        raise TableError(f"{path} is empty. It needs a row of column names, then the data.")

    sample = islice(chain.from_iterable(top.values()), _SAMPLED_CELLS)
    marks = decimal_marks(sample) if separator in {";", "\t", "|", " "} else set()
    attrs = {
        "source": str(path),
        "writes_commas": "," in marks,
        # Spreadsheets separate by semicolons where the comma is the decimal mark.
        "decimal_comma": "." not in marks and (separator == ";" or "," in marks),
    }
    named = (n for n, row in top.items() if any(folded(cell) in header_has for cell in row))
    start, header, body, other_names = split_header(
        top, rest=rows, start=next(named, None) if header_has else None
    )
    if all(map(is_number, filter(None, header))):
        raise TableError(f"{path}, row {start}: found numbers where the column names should be.")
    index, packed = _packed(_evened(body, len(header), start, separator, path), len(header))
    names, columns, last_cells = [], [], []
    for name, cells in _named_columns(header, packed):
        may_be_floats = floats_in and floats_in(name) and not known_name(name)
        values = _measurements(cells, attrs) if may_be_floats else None
        names.append(name)
        columns.append(_texts(name, cells) if values is None else values)
        last_cells.append(cells[-LAST_ROWS:])
    table = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis="columns").set_axis(index)
    table.attrs = attrs | ({"other_names": other_names} if other_names else {})
    table = _with_our_spelling(table)
    last = pd.DataFrame(last_cells, table.columns, index[-LAST_ROWS:], dtype=str).T
    # With the sexes spelt out, a man's `M` is not taken for the label of a mean.
    last = last.assign(**table[-LAST_ROWS:].filter(SEX_COLUMNS))
    return without_summary_rows(table, last)


def _with_our_spelling(table: pd.DataFrame) -> pd.DataFrame:
    """Copy a table, with the standard spellings of known columns and of the sexes."""
    header = list(map(str, table.columns))
    present = set(map(folded, header))
    names = []
    for cell in header:
        ours = known_name(cell)
        if ours != folded(cell) and ours in present:
            ours = None  # `speaker_id` beside `speaker` is another column.
        names.append(ours or cell)
    for name, count in Counter(names).items():
        if count > 1:
            raise TableError(
                f"{source_of(table)} has {count} columns named {name!r}. Rename all but one."
            )
    table = table.set_axis(names, axis="columns")
    for column in set(SEX_COLUMNS).intersection(names):
        answers = labels(table, column)
        spellings = {each: plain_sex(each) for each in answers.unique()}
        table[column] = answers.map(spellings).astype(str)
    return table


def _top(rows: Rows) -> Grid:
    """Take enough rows to find the header, and to see how the file writes decimals."""
    top, n_cells = {}, 0
    for number, row in rows:
        top[number], n_cells = row, n_cells + len(row)
        if len(top) >= TOP_ROWS and n_cells >= _SAMPLED_CELLS:
            break
    return top


def _evened(body: Rows, width: int, start: int, separator: str | None, path: Location) -> Rows:
    """Give each row as many cells as the header, which is in row `start`."""
    for number, row in body:
        if all(not cell or cell in SPREADSHEET_ERRORS for cell in row):
            continue  # Formulas that were filled down past the data leave such rows.
        # Files separated by bars do not quote a bar inside their last cell.
        if separator == "|" and any(row[width:]):
            row[width - 1 :] = ["|".join(row[width - 1 :])]
        if any(row[width:]):
            raise TableError(
                f"{path}, row {number}: {len(row)} cells, but the header in row {start} has "
                f"{width}. Name every column, and put quotes around a cell that holds the "
                "separator, such as a number with a decimal comma."
            )
        row[width:] = [""] * (width - len(row))
        yield number, row


def _packed(body: Rows, width: int) -> tuple[list[int], list[list[str]]]:
    """Return the row numbers, and each column's cells joined into a few long strings.

    A string for each cell would take eight times the memory.
    """
    index: list[int] = []
    columns: list[list[str]] = [[] for _ in range(width)]
    while block := dict(islice(body, _ROWS_AT_ONCE)):
        index += block
        for parts, cells in zip(columns, zip(*block.values(), strict=True), strict=True):
            parts.append(_JOINT.join(cells))
    return index, columns


def _named_columns(header: list[str], packed: list[list[str]]) -> Iterator[tuple[str, list[str]]]:
    """Unpack and free one column at a time, and pass over those that say nothing."""
    for n, name in enumerate(unescaped(header), 1):
        parts = packed.pop(0)
        cells = unescaped(_JOINT.join(parts).split(_JOINT)) if parts else []
        # openSMILE writes a frame number and time even for the features of a whole recording.
        is_idle = name in ("frameIndex", "frameTime") and len(set(cells)) == 1
        if (name or any(cells)) and not is_idle:
            yield name or f"unnamed_{n}", cells


def _texts(name: str, cells: list[str]) -> pd.Series:
    """Make a column in which equal cells share one string."""
    spelt = {cell: cell for cell in set(cells)}
    # macOS stores an accent apart from its letter, so one name could count as two speakers.
    if known_name(name) in {"speaker", "task", "group"}:
        spelt = {cell: normalize("NFC", cell) for cell in spelt}
    return pd.Series(list(map(spelt.get, cells)), dtype=str)


def _measurements(cells: list[str], attrs: dict) -> np.ndarray | None:
    """Convert a column that surely holds no labels, and of which no message will quote a cell."""
    if len(cells) <= _MOST_LABELS or not _FRACTION.search("".join(cells)):
        return None
    column = pd.DataFrame({"": cells}, dtype=object)
    column.attrs = attrs
    try:
        values = numbers(column, "").to_numpy()
    except TableError:  # Whoever needs its numbers will name the faulty cell.
        return None
    is_varied = len(np.unique(values[np.floor(values) < values])) > _MOST_LABELS
    return values if is_varied and not unit_of(column[~np.isnan(values)], "") else None
