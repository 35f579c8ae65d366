"""The norms' tables as CSV files and as a formatted workbook."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name, xl_range

from speechnorms.analysis.norms.rounding import without_rounding_error
from speechnorms.analysis.tables.writing import csv_bytes

_MAX_ROWS = 1_048_575  # This is Excel's limit. The CSV files have none.
_MAX_CHARACTERS = 32_767  # This is Excel's limit for a cell.
_ROWS_AT_ONCE = 10_000
_CENTILE_STEP_YEARS = 5
_STYLES = {
    "head": {"bold": True, "font_color": "white", "bg_color": "#0b6470", "text_wrap": True},
    "prose": {"text_wrap": True, "valign": "top"},
    "label": {"bold": True, "valign": "top"},
}
# Users' text must never become a formula or a link.
_PLAIN = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
# A workbook writes a character that XML forbids as `_x0001_`, and so must escape such text too.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9a-fA-F]{4}_)")


def table_files(
    tables: Mapping[str, pd.DataFrame], facts: Sequence[tuple[str, str]]
) -> dict[str, bytes]:
    """Give the content of each table's CSV file and of the workbook, by file name."""
    tables = {name: without_rounding_error(table.copy()) for name, table in tables.items()}
    files = {f"{name}.csv": csv_bytes(table) for name, table in tables.items()}
    return files | {"norms.xlsx": _workbook(tables, facts)}


def _workbook(tables: Mapping[str, pd.DataFrame], facts: Sequence[tuple[str, str]]) -> bytes:
    """Make a workbook of the recommended rows, every table, and the facts about them."""
    limits = tables["norms"]
    sheets = {"recommended": limits[limits["recommended"]].drop(columns="recommended"), **tables}
    if "centiles" in sheets:  # Every year would make this sheet most of the workbook.
        sheets["centiles"] = tables["centiles"].loc[lambda t: t["age"] % _CENTILE_STEP_YEARS == 0]
    sheets = {name: table[:_MAX_ROWS] for name, table in sheets.items()}
    outline = io.BytesIO()
    # A `with` block would finish the file even after Ctrl-C.
    book = xlsxwriter.Workbook(outline, _PLAIN)
    styles = {name: book.add_format(style) for name, style in _STYLES.items()}
    for name, table in sheets.items():
        _lay_out(book.add_worksheet(name.capitalize()), table, styles)
    about = book.add_worksheet("About")
    about.set_column(0, 0, 24, styles["label"])
    about.set_column(1, 1, 120, styles["prose"])
    for row, fact in enumerate(facts):
        about.write_row(row, 0, fact)
    book.close()
    return _with_rows(outline, list(sheets.values()))


def _lay_out(
    sheet: xlsxwriter.worksheet.Worksheet, table: pd.DataFrame, styles: Mapping[str, object]
) -> None:
    sheet.write_row(0, 0, table.columns, styles["head"])
    sheet.freeze_panes(1, 2)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    for column, (name, cells) in enumerate(table[:2000].items()):
        is_text = cells.dtype.kind not in "fib"
        longest = max(map(len, map(str, cells.tolist())), default=0) if is_text else 7
        sheet.set_column(column, column, min(60, max(longest, len(str(name)) + 2) + 1))


def _with_rows(outline: io.BytesIO, tables: list[pd.DataFrame]) -> bytes:
    """Put each table's rows under the headings of its sheet.

    XlsxWriter takes cells singly, which is three times as slow, and keeps an object for each.
    """
    parts = {f"xl/worksheets/sheet{n}.xml": table for n, table in enumerate(tables, 1)}
    content = io.BytesIO()
    with (
        zipfile.ZipFile(outline) as old,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as part:
                if name not in parts:
                    part.write(old.read(name))
                    continue
                for text in _sheet(old.read(name).decode(), parts[name]):
                    part.write(text.encode())
    return content.getvalue()


def _sheet(outline: str, table: pd.DataFrame) -> Iterator[str]:
    head, tail = outline.split("</sheetData>")
    extent = xl_range(0, 0, len(table), len(table.columns) - 1)
    yield re.sub('<dimension ref="[^"]*"', f'<dimension ref="{extent}"', head)
    for start in range(0, len(table), _ROWS_AT_ONCE):
        rows = table[start : start + _ROWS_AT_ONCE]
        numbers = list(map(str, range(start + 2, start + 2 + len(rows))))
        cells = [_cells(xl_col_to_name(n), numbers, rows[name]) for n, name in enumerate(rows)]
        yield "".join(
            f'<row r="{number}">{"".join(row)}</row>'
            for number, *row in zip(numbers, *cells, strict=True)
        )
    yield f"</sheetData>{tail}"


def _cells(letter: str, rows: list[str], column: pd.Series) -> list[str]:
    """Write a column's cells. Each distinct value is formatted once."""
    codes, values = column.factorize()
    # A missing value has code -1.
    contents = [*map(_content, values.tolist()), ""]
    return [
        contents[code] and f'<c r="{letter}{row}"{contents[code]}</c>'
        for row, code in zip(rows, codes.tolist(), strict=True)
    ]


def _content(value: Any) -> str:
    if isinstance(value, str):
        text = _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", value[:_MAX_CHARACTERS])
        return f' t="inlineStr"><is><t xml:space="preserve">{escape(text, quote=False)}</t></is>'
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v>'
    return f"><v>{value:.16G}</v>" if math.isfinite(value) else ""
