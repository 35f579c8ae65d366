"""The numbers that a workbook shows otherwise than it stores them: `007` and `0.45%`."""

import re
import warnings
from decimal import Decimal
from typing import IO
from zipfile import ZipFile

# Formats 9 and 10 are the built-in percentages, and `cellXfs` lists the styles that cells have.
_IN_STYLES = re.compile(rb'(?s)formatCode="(00+"|[^"]*%)|<(\w+:)?cellXfs.*numFmtId="(9|10)"')
_LITERAL = re.compile(r'"[^"]*"|\\.')  # a percent sign in quotes multiplies nothing


def shown_numbers(file: IO[bytes], sheet: str) -> dict[tuple[int, int], str]:
    """The text of each such cell of an .xlsx file, by its row and column, both from 1."""
    with ZipFile(file) as parts:
        styles = [parts.read(name) for name in parts.namelist() if name.endswith("styles.xml")]
    if not any(map(_IN_STYLES.search, styles)):
        return {}
    import openpyxl  # calamine, which reads the values many times faster, gives no formats

    with warnings.catch_warnings(action="ignore"):  # of features that saving would lose
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        cells.reset_dimensions()  # some programs state a wrong size
        return {
            (cell.row, cell.column): text
            for row in cells.iter_rows()
            for cell in row
            if type(cell.value) in (int, float) and (text := _shown(cell.value, cell.number_format))
        }


def _shown(number: float, code: str) -> str:
    """With all its digits, which a format may round. Empty if it is shown as it is stored."""
    if "%" in _LITERAL.sub("", code):
        return f"{Decimal(repr(number)).scaleb(2):f}%"
    if re.fullmatch("00+", code) and number == int(number):
        return str(int(number)).zfill(len(code))
    return ""
