"""Reading a workbook's cells as its sheet shows them: `007`, `0.45%` and `2026-03-01`."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import product
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.tables.grids import Grid, n_known_names

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

Cell = tuple[int, int, str]  # its row and column, both from 1, and its text

# These formats pad with zeros or show percentages. Formats 9 and 10 are built-in percentages.
_MEANINGFUL_FORMAT = re.compile(
    rb'(?s)formatCode="(00+"|[^"]*%)|<(\w+:)?cellXfs.*numFmtId="(9|10)"'
)
_ERROR_CELL = b' t="e"'
_LITERAL = re.compile(r'"[^"]*"|\\.')  # A quoted percent sign does not multiply by 100.
_TABLE, _OFFICE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text")
)


def workbook_grid(path: Location) -> Grid:
    """Return the cells of the sheet that has most known column names."""
    try:
        with path.open("rb") as file:
            sheets = _sheets(file)
    # openpyxl raises the last three for faulty styles.
    except (CalamineError, BadZipFile, ParseError, LookupError, TypeError, ValueError) as error:
        raise TableError(
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password."
        ) from None
    known = {name: n_known_names(grid.values()) for name, grid in sheets.items()}
    best = [name for name in sheets if sheets[name] and known[name] == max(known.values())]
    if len(best) > 1:
        raise TableError(
            f"{path} has several sheets that could be the table: {', '.join(best)}. "
            "Save the one you mean as a file of its own."
        )
    return sheets[best[0]] if best else {}


def _sheets(file: IO[bytes]) -> dict[str, Grid]:
    """Read every sheet. Calamine is fastest, but loses formats and errors, and keeps blanks."""
    if is_zipfile(file):
        with ZipFile(file) as parts:
            names = parts.namelist()
            if "content.xml" in names:
                return dict(_ods_sheets(parts.open("content.xml")))
            styles = (parts.read(name) for name in names if name.endswith("styles.xml"))
            sheets = (parts.read(name) for name in names if re.search(r"sheets/.*\.xml$", name))
            if any(map(_MEANINGFUL_FORMAT.search, styles)) or any(
                _ERROR_CELL in sheet or _is_mostly_empty(sheet) for sheet in sheets
            ):
                return _xlsx_sheets(file)
    file.seek(0)
    grids = {}
    with CalamineWorkbook.from_filelike(file) as book:
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = (list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False))
            grids[name] = {number: row for number, row in enumerate(rows, 1) if any(row)}
    return grids


def _is_mostly_empty(sheet: bytes) -> bool:
    """Whether a stray cell has made the sheet of an .xlsx file far larger than its contents."""
    height = max(map(int, re.findall(rb'row [^>]*?\br="(\d+)"', sheet)), default=0)
    # Read in base 36, a column's letters give a little more than its number.
    width = max((int(name, 36) for name in set(re.findall(rb' r="([A-Z]+)', sheet))), default=0)
    return height * width > 1e6 + 50 * sheet.count(b' r="')


def _xlsx_sheets(file: IO[bytes]) -> dict[str, Grid]:
    import openpyxl

    grids = {}
    with (
        # openpyxl warns of features that saving would lose.
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        if not book.worksheets:
            raise ValueError("it is in the Strict Open XML format, or has only charts")
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Otherwise every row is padded to the sheet's stated size.
            grids[sheet.title] = _grid(
                (cell.row, cell.column, _text(cell.value, cell.number_format))
                for row in sheet.iter_rows()
                for cell in row
                if cell.value is not None
            )
    return grids


def _ods_sheets(content: IO[bytes]) -> Iterator[tuple[str, Grid]]:
    cells: list[Cell] = []
    row = 1
    for _, element in iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            rows = range(row, row + int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            row, column = rows.stop, 1
            for cell in element:
                n_columns = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                if text := _ods_text(cell):
                    cells += product(rows, range(column, column + n_columns), [text])
                column += n_columns
            element.clear()
        elif element.tag == f"{_TABLE}table":
            yield element.get(f"{_TABLE}name", ""), _grid(cells)
            cells, row = [], 1


def _ods_text(cell: Element) -> str:
    for space in cell.iter(f"{_TEXT}s"):
        space.text = " "
    shown = "\n".join("".join(line.itertext()) for line in cell.findall(f"{_TEXT}p")).strip()
    if re.match(r"#[A-Z]|Err:\d", shown) and cell.get(f"{_TABLE}formula"):
        return "#VALUE!"  # An error is shown in the user's language, and may be stored as 0.
    kind = cell.get(f"{_OFFICE}value-type")
    if kind in {"float", "currency", "percentage"} and not re.fullmatch(r"0\d+", shown):
        return _text(float(cell.attrib[f"{_OFFICE}value"]), "0%" if kind == "percentage" else "")
    if kind in {"date", "boolean"}:
        return cell.attrib[f"{_OFFICE}{kind}-value"].replace("T", " ").removesuffix(" 00:00:00")
    return shown


def _grid(cells: Iterable[Cell]) -> Grid:
    """Arrange cells in rows. Empty columns are kept, unless a stray cell has made most empty."""
    rows: dict[int, dict[int, str]] = {}
    for row, column, text in cells:
        if text:
            rows.setdefault(row, {})[column] = text
    columns = sorted(set().union(*rows.values()))
    if columns and columns[-1] < 2 * len(columns) + 26:
        columns = list(range(1, columns[-1] + 1))
    return {number: [row.get(column, "") for column in columns] for number, row in rows.items()}


def _text(value: object, number_format: str = "") -> str:
    """Write a cell's value as text. A number keeps all its digits, even if its format rounds it."""
    if isinstance(value, str):
        return value.replace("\0", "").strip()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).lower().removesuffix(" 00:00:00")  # This is a date, a time or a boolean.
    if "%" in number_format and "%" in _LITERAL.sub("", number_format):
        return f"{100 * value:.15g}%"
    text = repr(value).removesuffix(".0")  # A workbook stores speaker 12 as 12.0.
    is_padded = text.isdecimal() and not number_format.strip("0")
    return text.zfill(len(number_format)) if is_padded else text
