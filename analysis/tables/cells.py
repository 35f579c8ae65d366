"""Converting a column of text to numbers, with or without a unit, or to truth values or labels."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from unicodedata import normalize

import numpy as np
import pandas as pd

from speechnorms.analysis.errors import TableError

SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NAME?", "#SPILL!", "#CALC!"}
)
# These are the ways that R, pandas, SQL, SPSS, Praat, Prolific and spreadsheets write "no value".
_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "null", "none", "missing", "unknown", "undefined"}
    | {"--undefined--", ".", "-", "--", "–", "—", "?"}
    | {each.lower() for each in SPREADSHEET_ERRORS}
    | {"consent_revoked", "consent revoked", "data_expired", "data expired", "not applicable"}
)
# A declined answer is a category among labels, but a missing value among numbers.
_DECLINED = re.compile(r"(prefer|rather) not (to )?(say|answer)", re.IGNORECASE)
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)
_AGE = re.compile(
    r"(?:over|above|(?:more|older) than|>=?|≥)?\s*([\d.,]+)\s*\+?\s*(?:y/?o?|yrs?|years?)?"
    r"(?: old)?\s*(?:\+|(?:and|or) (?:over|above|older|more))?",
    re.IGNORECASE,
)
_GROUPED_BY_COMMAS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
_GROUPED_BY_SPACES = re.compile(r"[+-]?[1-9]\d{0,2}([\s'’]\d{3})+([.,]\d+)?")
_DECIMAL = re.compile(r"[+\-−]?(?:\d{1,3}(?:[.,\s]\d{3})+|\d+)([.,])\d+")
_UNCLEAR = "which could have decimals or thousands (write it without a thousands separator)"

_NO_DATE = r"(?!\d+\.\d\d?\.\d)"  # `01.03.2026` is a date, not a number in groups of thousands.
_NUMBER = _NO_DATE + r"[+\-−]?(?:[\d.,]*\d|\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?)[.,]?(?:e[+-]?\d+)?"
# Only a known unit may follow its number without a space: `12o` is a typo, and `3b` an ID.
_ATTACHED_UNIT = r"%|k?hz|db|m?s|secs?|min|st|wpm|/\w+"
_SPACED_UNIT = r"(?:%|1?/|[^\W\d_])(?:[^\W\d_]|[ /.%])*"
_QUANTITY = re.compile(rf"({_NUMBER})(?:({_ATTACHED_UNIT})|\s+({_SPACED_UNIT}))?", re.IGNORECASE)
# Only a rate of these things may be written `1/s`. A rate of dB, for example, may not.
_COUNTED = {"", "syllable", "word", "pause", "segment", "repetition", "phoneme", "count", "time"}
_SPELLINGS = {"1": "", "sec": "s", "second": "s", "minute": "min", "st": "semitone"}
_SPELLINGS |= {"syl": "syllable", "syll": "syllable", "rep": "repetition"}


def source_of(table: pd.DataFrame) -> str:
    """Name the file that a table was read from, for messages."""
    return str(table.attrs.get("source", "The table"))


def where(table: pd.DataFrame, row: Hashable) -> str:
    """Start a message about one row, as in `features.csv, row 12`. `row` is from the index."""
    return f"{source_of(table)}, {'for' if isinstance(row, str) else 'row'} {row}"


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_blank(cell: str) -> bool:
    """Whether a cell was left without a value on purpose, unlike a spreadsheet's `#VALUE!`.

    This is for columns in which no value has a meaning, such as "from the start of the file".
    """
    return is_missing(cell) and not cell.startswith("#")


def texts(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as trimmed text, with "" for NaN.

    The text is normalised to NFC, because macOS stores an accent apart from its letter.
    """
    return _each(table, column, lambda cell: cell)


def _each(table: pd.DataFrame, column: str, convert: Callable[[str], str]) -> pd.Series:
    """Convert each distinct text of a column once."""
    cells = table[column]
    if not isinstance(cells.dtype, pd.StringDtype):  # True, 1 and 1.0 are equal, but not as text.
        cells = pd.Series(list(map(str, cells.astype(object).to_numpy(na_value=""))), dtype=object)
    codes, distinct = cells.factorize()
    found = [convert(normalize("NFC", str(cell).strip())) for cell in distinct.tolist()]
    return pd.Series(np.array([*found, ""], object)[codes], table.index, dtype=str, name=column)


def categories(table: pd.DataFrame, column: str) -> pd.Series:
    """Return `labels`, but each in the spelling that it first has in the table."""
    found = labels(table, column)
    return texts(table, column).groupby(found).transform("first").where(found != "", "")


def labels(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column in lower case, with "" where a cell says NA or the like."""
    return _each(table, column, lambda cell: "" if is_missing(cell) else cell.lower())


def labels_or_blank(table: pd.DataFrame, column: str) -> pd.Series:
    """Return `labels`, which are all "" if the table lacks the column."""
    return labels(table, column) if column in table else pd.Series("", table.index, dtype=str)


def texts_or_blank(table: pd.DataFrame, column: str) -> pd.Series:
    """Return `texts`, which are all "" if the table lacks the column."""
    return texts(table, column) if column in table else labels_or_blank(table, column)


def booleans(table: pd.DataFrame, column: str) -> pd.Series:
    """Read yes/no, true/false or 1/0 as nullable booleans. Anything else is a TableError."""
    cells = labels(table, column)
    unclear = ~cells.isin(["", *_BOOLEANS])
    if unclear.any():
        raise bad_cell(table, column, int(unclear.argmax()), "expected yes or no")
    return cells.map(_BOOLEANS).astype("boolean")


def is_simulated(table: pd.DataFrame) -> bool:
    """Whether any row is of a simulated speaker."""
    return "simulated" in table and bool(booleans(table, "simulated").any())


def _number_part(cell: str) -> str:
    quantity = split_unit(cell)
    return quantity[0] if quantity else cell


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that the cells prove: `0,5` proves a comma, and `1,234` nothing."""
    return {
        number[1]
        for cell in map(_number_part, cells)
        if (number := _DECIMAL.fullmatch(cell))
        and not (_GROUPED_BY_COMMAS if number[1] == "," else _GROUPED_BY_POINTS).fullmatch(cell)
    }


def numbers(table: pd.DataFrame, column: str, *, unit: str = "") -> pd.Series:
    """Return a column as floats, with NaN for an empty, NA or infinite cell.

    Decimal commas and thousands separators are understood where the column shows which is
    which. Cells may end in a unit if all have the same one, which must be `unit` if that is
    given. In `age`, `Over 90` and `90+` count as 90. Any other text raises a TableError that
    names the file, row and value.
    """
    cells = table[column]
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(dtype=float, na_value=np.nan)
    else:
        try:
            found, values = np.asarray(cells, object), np.full(len(cells), np.nan)
            is_filled = (found != "") & (found != "NA")
            values[is_filled] = found[is_filled].astype(float)
        except (TypeError, ValueError):
            values = _parsed_numbers(table, column, unit)
        refuse_unclear_points(table, column)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), table.index, name=column)


def unit_of(table: pd.DataFrame, column: str) -> str:
    """Return the unit that a column's numbers end in, or "" if they have none."""
    if pd.api.types.is_numeric_dtype(table[column]):
        return ""
    filled = (c for c in np.asarray(table[column]) if isinstance(c, str) and not is_missing(c))
    quantity = split_unit(next(filled, "").strip())
    return quantity[1] if quantity else ""


def refuse_unclear_points(table: pd.DataFrame, column: str) -> None:
    """Refuse numbers such as `1.200`, which are ambiguous in a file with decimal commas.

    Where only its semicolons suggest decimal commas, they are refused beside whole numbers.
    """
    writes_commas = table.attrs.get("writes_commas")
    if not (writes_commas or table.attrs.get("decimal_comma")):
        return
    cells = texts(table, column).tolist()
    if unit_of(table, column):
        cells = list(map(_number_part, cells))
    with_point = [cell for cell in cells if "." in cell and not is_missing(cell)]
    are_grouped = all("," not in cell and _GROUPED_BY_POINTS.fullmatch(cell) for cell in with_point)
    if with_point and are_grouped and (writes_commas or any(map(str.isdecimal, cells))):
        raise bad_cell(table, column, cells.index(with_point[0]), _UNCLEAR)


def _parsed_numbers(table: pd.DataFrame, column: str, unit: str) -> np.ndarray:
    cells = [
        "nan" if is_missing(cell) or _DECLINED.fullmatch(cell) else cell.replace("−", "-")
        for cell in texts(table, column).tolist()
    ]
    if column == "age":  # Ages are always in years, so `18 months` must not become 18.
        cells = [age[1] if (age := _AGE.fullmatch(cell)) else cell for cell in cells]
    else:
        cells = _without_unit(cells, table, column, unit)
    cells = [re.sub(r"[\s'’]", "", c) if _GROUPED_BY_SPACES.fullmatch(c) else c for c in cells]
    values = np.empty(len(cells))
    for position, cell in enumerate(_with_decimal_points(cells, table, column)):
        try:
            values[position] = float(cell)
        except ValueError:
            raise bad_cell(table, column, position, "expected a number") from None
    return values


def _without_unit(cells: list[str], table: pd.DataFrame, column: str, expected: str) -> list[str]:
    """Strip the cells' unit. Nothing is converted, so mixed or unexpected units are refused."""
    quantities = list(map(split_unit, cells))
    written = [quantity[1] if quantity else None for quantity in quantities]
    units = [unit for unit, _ in Counter(written).most_common() if unit is not None]
    if units and units[0] and expected and not same_unit(units[0], expected):
        problem = f"but its unit is {expected} (write the numbers in that, with no unit)"
        raise bad_cell(table, column, written.index(units[0]), problem)
    for other in units[1:]:
        if not same_unit(other, units[0]):
            usual = f"are in {units[0]}" if units[0] else "have no unit"
            raise bad_cell(table, column, written.index(other), f"but other cells {usual}")
    return [each[0] if each else cell for each, cell in zip(quantities, cells, strict=True)]


def _with_decimal_points(cells: list[str], table: pd.DataFrame, column: str) -> list[str]:
    """Decide from the whole column what a comma means, since `1,234` alone cannot say."""
    with_comma = [cell for cell in cells if "," in cell]
    if not with_comma:
        return cells
    if all(map(_GROUPED_BY_COMMAS.fullmatch, with_comma)):
        if any("." in cell or cell.count(",") > 1 for cell in with_comma):
            return [cell.replace(",", "") for cell in cells]
        if not table.attrs.get("decimal_comma"):
            raise bad_cell(table, column, cells.index(with_comma[0]), _UNCLEAR)
    grouped = [cell for cell in cells if "." in cell and _GROUPED_BY_POINTS.fullmatch(cell)]
    if grouped and not any("," in cell for cell in grouped):
        raise bad_cell(table, column, cells.index(grouped[0]), _UNCLEAR)
    ungrouped = {cell: cell.replace(".", "") for cell in grouped}
    return [ungrouped.get(cell, cell).replace(",", ".") for cell in cells]


def bad_cell(table: pd.DataFrame, column: str, position: int, problem: str) -> TableError:
    return TableError(
        f"{where(table, table.index[position])}: {column} is {table[column].iloc[position]!r}, "
        f"{problem}. Correct it, or leave the cell empty if it is unknown."
    )


def split_unit(cell: str) -> tuple[str, str] | None:
    """Split `201.5 Hz` into number and unit. The unit may be empty, and other text gives None."""
    found = _QUANTITY.fullmatch(cell)
    return (found[1], found[2] or found[3] or "") if found else None


def same_unit(first: str, second: str) -> bool:
    """Whether two spellings mean the same unit, as `1/s` and `syllables per second` do."""
    (top, bottom), (other_top, other_bottom) = _fraction(first), _fraction(second)
    tops = {top, other_top}
    return bottom == other_bottom and (len(tops) == 1 or ("" in tops and tops <= _COUNTED))


def _fraction(unit: str) -> tuple[str, str]:
    """Return a unit's numerator and denominator in standard spellings. `1/s` has no numerator."""
    spelt = re.sub(r"\bper ", "/", unit.casefold().replace("wpm", "words/min"))
    top, _, bottom = spelt.partition("/")
    return _unit_word(top), _unit_word(bottom)


def _unit_word(text: str) -> str:
    word = re.sub(r"(?<=\w{3})s$", "", text.strip(" ."))
    return _SPELLINGS.get(word, word)
