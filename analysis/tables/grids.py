"""From a file to rows of cells, and finding the header among them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice, pairwise
from statistics import median_high
from zipfile import is_zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.text import text_of
from speechnorms.analysis.tables.columns import known_name
from speechnorms.analysis.tables.formats import shown_numbers

Grid = dict[int, list[str]]  # the rows that hold anything, by the number a spreadsheet shows

_SEPARATORS = "\t;,|"  # on a tie the first wins: commas are the likeliest to be inside cells
_TOP_ROWS = 60  # the header is looked for this far down
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_FENCE = re.compile(r"```\w*")  # around a table copied from Markdown
_SUMMARY = re.compile(r"((grand )?totals?|sum|means?|average|median)( \(.*\))?:?", re.IGNORECASE)
# These are also people's names and initials, so they count only below one of the above.
_SPREAD = re.compile(
    r"(n|count|sd|se|sem|iqr|range|variance|min(imum)?|max(imum)?|std|st\w*[. ]*dev\w*)[.:]?",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?!nan?$|n/a$)[^\W\d]", re.IGNORECASE)


def text_grid(path: Location) -> tuple[Grid, str]:
    """The cells of a delimited text file, and its separator."""
    text = text_of(path.read_bytes())
    if text is None:
        raise TableError(
            f"{path} is not a table, or is in an unknown encoding. "
            "Save it as CSV (UTF-8) or as an .xlsx workbook."
        )
    top = text[:100_000]  # under the csv module's limit for one cell
    separator = max(_SEPARATORS, key=lambda separator: _fit(top, separator))
    grid: Grid = {}
    number = 0
    try:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        for number, row in enumerate(rows, 1):
            if any(cells := list(map(str.strip, row))) and not _FENCE.fullmatch(cells[0]):
                grid[number] = cells
    except csv.Error as error:
        raise TableError(
            f"{path}, row {number + 1}: a quotation mark is misplaced or never closed ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None
    return grid, separator


def workbook_grid(path: Location) -> Grid:
    """The cells of the sheet that holds the table: the one with most columns that we know."""
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: _sheet_grid(book.get_sheet_by_name(name, load_merged_cells=False))
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise TableError(
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from None
    known = {name: _most_known(islice(grid.values(), _TOP_ROWS)) for name, grid in sheets.items()}
    best = [name for name in sheets if sheets[name] and known[name] == max(known.values())]
    if len(best) > 1:
        raise TableError(
            f"{path} has several sheets that could be the table: {', '.join(best)}. "
            "Save the one you mean as a file of its own."
        )
    if not best:
        return {}
    grid = sheets[best[0]]
    try:
        with path.open("rb") as file:
            if path.suffix.lower() in {".xlsx", ".xlsm"} and is_zipfile(file):
                for (row, column), text in shown_numbers(file, best[0]).items():
                    grid[row][column - 1] = text
    except (LookupError, TypeError, ValueError):  # what openpyxl raises for faulty styles
        raise TableError(
            f"{path} has number formats that cannot be read. Save it again, or as CSV."
        ) from None
    return grid


def header_row(grid: Grid) -> int:
    """The number of the row that names the columns. Titles above it stop short of its width."""
    top = dict(islice(grid.items(), _TOP_ROWS))
    reach = {n: max(i for i, cell in enumerate(row) if cell) for n, row in top.items()}
    usual = median_high(reach.values())
    known = {n: _most_known([row]) for n, row in top.items()}
    candidates: list[int] = []
    for above, number in pairwise([0, *top]):
        if reach[number] < usual and known[number] < 2:
            continue
        if above and not known[number] and any(map(_NUMBER.fullmatch, top[number])):
            candidates = candidates or [above]  # the data have begun
            break
        candidates.append(number)
    return max(candidates, key=known.__getitem__)


def summary_rows(body: Grid) -> list[int]:
    """The rows below the data that hold its totals or means, which would pass for speakers."""
    found: list[int] = []
    below: list[int] = []
    for number in reversed(body):
        label, *values = filter(None, body[number])
        if not values or any(map(_WORD.match, values)):
            break
        below.append(number)
        if _SUMMARY.fullmatch(label):
            found = below.copy()
        elif not _SPREAD.fullmatch(label):
            break
    return found if len(found) < len(body) else []


def is_numbers(row: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in row if cell)


def _fit(text: str, separator: str) -> tuple[int, int, int]:
    """How well a separator splits the text: known names found, rows of one width, that width."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    rows = list(islice(filter(None, reader), _TOP_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return _most_known(rows), count, width


def _most_known(rows: Iterable[list[str]]) -> int:
    return max((sum(known_name(cell) is not None for cell in row) for row in rows), default=0)


def _sheet_grid(sheet: CalamineSheet) -> Grid:
    rows = sheet.to_python(skip_empty_area=False)
    texts = ([_cell_text(cell) for cell in row] for row in rows)
    return {number: row for number, row in enumerate(texts, 1) if any(row)}


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")  # a workbook stores speaker 12 as 12.0
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
