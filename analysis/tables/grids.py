"""A file's rows of cells, and finding their header, also in the exports of survey platforms."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from statistics import median_high

from speechnorms.analysis.tables.columns import known_name

# A grid maps the row number that a spreadsheet shows to the cells of each non-empty row.
Grid = dict[int, list[str]]
# These are a grid's items, read one by one, since a large file's cells would fill the memory.
Rows = Iterator[tuple[int, list[str]]]

TOP_ROWS = 60  # The header is looked for among this many rows.
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']""")
_CAPTIONS = {"responseid", "startdate", "enddate", "recordeddate", "prolificpid"}
_LEGACY_NAME = re.compile(r"V\d+")
_SPEAKER_COLUMNS = {"speaker", "sex", "gender", "age", "group"}


def header_row(grid: Grid) -> int:
    """Find the header's row number. Titles above it are narrower than the table."""
    top = dict(islice(grid.items(), TOP_ROWS))
    reach = {n: max(i for i, cell in enumerate(row) if cell) for n, row in top.items()}
    usual = median_high(reach.values())
    known = {n: n_known_names([row]) for n, row in top.items()}
    candidates: list[int] = []
    for above, number in pairwise([0, *top]):
        if reach[number] < usual and known[number] < 2:
            continue
        if above and not known[number] and any(map(is_number, top[number])):
            candidates = candidates or [above]  # This row is the first of the data.
            break
        candidates.append(number)
    return max(candidates, key=known.__getitem__)


def n_known_names(rows: Iterable[list[str]]) -> int:
    """Count the known column names in whichever of the top rows has most."""
    counts = (sum(known_name(cell) is not None for cell in row) for row in islice(rows, TOP_ROWS))
    return max(counts, default=0)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def has_row_names(header: list[str], body: Iterable[list[str]]) -> bool:
    """Whether the rows start with R's row names, which have no cell in the header."""
    names, is_last_filled = set(), False
    for row in body:
        if len(row) != len(header) + 1 or row[0] in names:
            return False
        names.add(row[0])
        is_last_filled |= bool(row[-1])
    return is_last_filled


def split_header(
    top: Grid, rest: Rows, start: int | None
) -> tuple[int, list[str], Rows, dict[str, str]]:
    """Return the header's row number, the column names, the data, and other names for columns."""
    qualtrics = _qualtrics_header(top)
    numbers = qualtrics or [start or header_row(top)]
    headers = [top[number] for number in numbers]
    # Files pasted together repeat their header.
    rows = chain(top.items(), rest)
    body = ((n, row) for n, row in rows if n > numbers[-1] and row not in headers)
    names = list(headers[0])
    other_names: dict[str, str] = {}
    if qualtrics and not _IMPORT_ID.match(headers[1][0]):
        for column, (name, question) in enumerate(zip(*headers[:2], strict=False)):
            # The legacy export calls its own columns V1 to V10, and names them in its second row.
            is_legacy = _LEGACY_NAME.fullmatch(name) and "ResponseID" in headers[1]
            if is_legacy or known_name(question) in _SPEAKER_COLUMNS - set(map(known_name, names)):
                names[column] = question
            other_names |= {name: names[column], question: names[column]}
    if qualtrics or "Complete?" in names:  # Questions and REDCap's labels may be repeated.
        names = _deduplicated(names)
    if {"submissionid", "participantid"} <= set(map(_alphanumeric, names)):
        # Prolific's `Language` is the participant's own, while ours is that of the recording.
        names = ["First language" if name == "Language" else name for name in names]
    if names[0] == "name" and "frameTime" in names:  # openSMILE quotes names in CSV as in ARFF.
        body = ((n, [row[0].strip("'"), *row[1:]]) for n, row in body)
    names[0] = names[0].removeprefix(";")  # LibriSpeech writes its header as a comment.
    return numbers[0], names, body, other_names


def _qualtrics_header(grid: Grid) -> list[int]:
    """List Qualtrics's rows of names, questions and import IDs. Other tables have none."""
    top = list(islice(grid, 6))
    for position, number in enumerate(top[1:], 1):
        if any(map(_IMPORT_ID.match, grid[number])):
            return top[max(0, position - 2) : position + 1]
    has_questions = top[1:] and _are_questions(grid[top[0]], grid[top[1]])
    return top[:2] if has_questions else []


def _are_questions(names: list[str], row: list[str]) -> bool:
    """Whether a row has captions where Qualtrics would write a response's ID or date."""
    captions = dict(zip(names, map(_alphanumeric, row), strict=False))
    if row == names or any(map(is_number, row)):
        return False
    # The captions may be in any language.
    if "ResponseId" in captions and captions.get("StartDate", "").isalpha():
        return True
    return any(
        caption in _CAPTIONS and (_alphanumeric(name) == caption or _LEGACY_NAME.fullmatch(name))
        for name, caption in captions.items()
    )


def _alphanumeric(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _deduplicated(names: list[str]) -> list[str]:
    """Number repeated names, as in `Complete? (2)`. A repeated known name stays, to be refused."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        is_repeat = name and seen[name] > 1 and not known_name(name)
        numbered.append(f"{name} ({seen[name]})" if is_repeat else name)
    return numbered
