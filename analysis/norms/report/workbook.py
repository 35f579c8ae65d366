"""The norms' tables as a formatted workbook."""

import io
import math
from collections.abc import Mapping

import pandas as pd
import xlsxwriter

from speechnorms.analysis.norms.report.methods import methods_paragraph
from speechnorms.analysis.norms.results import Norms

_MAX_ROWS = 1_048_575  # This is Excel's limit. The CSV files have none.
_CENTILE_STEP_YEARS = 5
_STYLES = {
    "head": {"bold": True, "font_color": "white", "bg_color": "#0b6470", "text_wrap": True},
    "prose": {"text_wrap": True, "valign": "top"},
    "label": {"bold": True, "valign": "top"},
}
# Users' text must never become a formula or a link.
_PLAIN = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}


def workbook(norms: Norms, tables: Mapping[str, pd.DataFrame]) -> bytes:
    """Make a workbook of the recommended rows, every table, and the methods and inputs."""
    content = io.BytesIO()
    limits = tables["norms"]
    recommended = limits[limits["recommended"]].drop(columns="recommended")
    # A `with` block would finish the file even after Ctrl-C.
    book = xlsxwriter.Workbook(content, _PLAIN)
    styles = {name: book.add_format(style) for name, style in _STYLES.items()}
    for name, table in {"recommended": recommended, **tables}.items():
        if name == "centiles":  # Every year would make this sheet most of the workbook.
            table = table[table["age"] % _CENTILE_STEP_YEARS == 0]
        _write_table(book.add_worksheet(name.capitalize()), table[:_MAX_ROWS], styles)
    about = book.add_worksheet("About")
    about.set_column(0, 0, 24, styles["label"])
    about.set_column(1, 1, 120, styles["prose"])
    facts = [
        ("Methods", methods_paragraph(norms)),
        *(("Note", note) for note in norms.public_notes),
    ]
    facts += [(f"SHA-256 of {name}", each) for name, each in norms.provenance.inputs.items()]
    for row, fact in enumerate(facts):
        about.write_row(row, 0, fact)
    book.close()
    return content.getvalue()


def _write_table(
    sheet: xlsxwriter.worksheet.Worksheet, table: pd.DataFrame, styles: Mapping[str, object]
) -> None:
    sheet.write_row(0, 0, table.columns, styles["head"])
    sheet.freeze_panes(1, 2)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    for column, name in enumerate(table.columns):
        cells, kind = table[name].tolist(), table[name].dtype.kind
        write = {"f": sheet.write_number, "i": sheet.write_number, "b": sheet.write_boolean}
        longest = 7 if kind in write else max(map(len, map(str, cells[:2000])), default=0)
        sheet.set_column(column, column, min(60, max(longest, len(name) + 2) + 1))
        for row, cell in enumerate(cells, 1):
            if not isinstance(cell, float) or math.isfinite(cell):
                write.get(kind, sheet.write_string)(row, column, cell)
