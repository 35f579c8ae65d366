"""Reading a text file's cells, whether delimited, aligned by spaces or ARFF, by its content."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.text import decode_text
from speechnorms.analysis.tables.aligned import aligned_grid, is_aligned
from speechnorms.analysis.tables.grids import TOP_ROWS, Grid, Rows, has_row_names, n_known_names

_SEPARATORS = "\t;,|"  # The first wins a tie, since commas often occur inside cells.
_FENCE = re.compile(r"```\w*")  # Such a line surrounds a table copied from Markdown.

_ARFF_START = re.compile(r"(?:\s|%.*\n)*+@relation\b", re.IGNORECASE)
_ARFF_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ARFF_TOKEN = re.compile(rf"{_ARFF_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")


def text_rows(path: Location) -> tuple[Rows, str | None]:
    """Return the rows of a text file and its separator, which is None for ARFF."""
    text = decode_text(path.read_bytes())
    if text is None or text.startswith('File type = "ooText'):  # Praat's own format starts so.
        raise TableError(
            f"{path} is not a table, or is in an unknown encoding. "
            "Save it as a comma-separated file (UTF-8) or as an .xlsx workbook."
        )
    if _ARFF_START.match(text):
        return iter(_arff_grid(text, path).items()), None
    top = text[:100_000]  # This stays under the csv module's limit for one cell.
    separator = max(_SEPARATORS, key=lambda separator: _separator_score(top, separator))
    if not _separator_score(top, separator)[0] and is_aligned(top):
        return iter(aligned_grid(text, path).items()), " "
    return _with_row_names(text.encode(), separator, path), separator


def _separator_score(text: str, separator: str) -> tuple[int, int, int]:
    """Rank a separator by the known names it finds, then by rows of equal width, then by width."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    rows = list(islice(filter(None, reader), TOP_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (1, 0)
    return n_known_names(rows), count, width


def _with_row_names(data: bytes, separator: str, path: Location) -> Rows:
    """Yield the rows, with an empty cell in the header above R's row names."""

    def body() -> Iterator[list[str]]:
        return (row for _, row in islice(_delimited_rows(data, separator, path), 1, None))

    rows = _delimited_rows(data, separator, path)
    for number, header in islice(rows, 1):
        if has_row_names(header, body()):
            # An unquoted decimal comma also adds a cell to each row, so commas need both signs.
            signs_of_r = data.startswith(b'"'), all(row[0].isdecimal() for row in body())
            if all(signs_of_r) or (any(signs_of_r) and separator != ","):
                header.insert(0, "")
        yield number, header
    yield from rows


def _delimited_rows(data: bytes, separator: str, path: Location) -> Rows:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")  # StringIO would copy them all.
    number = 0
    try:
        for number, row in enumerate(csv.reader(lines, delimiter=separator, strict=True), 1):
            if any(cells := list(map(str.strip, row))) and not _FENCE.fullmatch(cells[0]):
                yield number, cells
    except csv.Error as error:
        raise TableError(
            f"{path}, row {number + 1}: a quotation mark is misplaced or never closed ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _arff_grid(text: str, path: Location) -> Grid:
    """Read ARFF. SciPy's reader cannot read strings, and liac-arff cannot read dates."""
    names: list[str] = []
    zeros: list[str] = []  # A sparse row leaves out attributes that have these values.
    grid: Grid = {}
    for number, line in enumerate(text.splitlines(), 1):
        tokens = [token for token in _ARFF_TOKEN.findall(line) if token[0] != "%"]
        cells = list(map(_arff_value, tokens))
        if not tokens or tokens[0][0] == "@":
            if not grid and cells[2:] and cells[0].lower() == "@attribute":
                names.append(cells[1])
                zeros.append(cells[3] if cells[2] == "{" and cells[3:] else "0")
            continue
        if tokens[-3::2] == ["{", "}"]:  # The row ends in a weight, which is dropped.
            del cells[-3:]
        if tokens[0] == "{":
            given = dict(zip(cells[1:-1:2], cells[2::2], strict=False))
            cells = [given.get(str(index), zero) for index, zero in enumerate(zeros)]
        if len(cells) != len(names):
            raise TableError(
                f"{path}, row {number}: {len(cells)} values for {len(names)} attributes. Write ? "
                "for a missing value, and put quotes around one that holds a space or a comma."
            )
        if any(cells):
            grid[number] = cells
    return {1: names} | grid if names else {}


def _arff_value(token: str) -> str:
    if token[0] in "'\"":
        return re.sub(r"""\\(['"%\\])""", r"\1", token[1:-1]).strip()
    return "" if token == "?" else token
