"""Numbers that are written with their unit, such as `201.5 Hz`."""

import re

_NUMBER = r"[+\-−]?(?:[\d.,]*\d|\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?)[.,]?(?:e[+-]?\d+)?"
# Only a familiar unit may touch its number: `12o` is a typing slip, and `3b` an identifier.
_TOUCHING = r"%|k?hz|db|m?s|secs?|min|st|wpm|/\w+"
_SPACED = r"(?:%|1?/|[^\W\d_])(?:[^\W\d_]|[ /.%])*"
_QUANTITY = re.compile(rf"({_NUMBER})(?:({_TOUCHING})|\s+({_SPACED}))?", re.IGNORECASE)


def split_unit(cell: str) -> tuple[str, str] | None:
    """The number and its unit, which is empty for a bare number. None for any other text."""
    found = _QUANTITY.fullmatch(cell)
    return (found[1], found[2] or found[3] or "") if found else None


def same_unit(first: str, second: str) -> bool:
    """Whether two spellings are of one unit, as are `1/s` and `syllables per second`."""
    return _key(first) == _key(second)


def _key(unit: str) -> str:
    key = re.sub(r"^.*(/|\bper )", "/", unit.casefold().rstrip("."))
    key = re.sub(r"\bsec(ond)?s?$", "s", key).replace("wpm", "/min")
    return re.sub(r"^(st|semitone)$", "semitones", re.sub(r"\bminutes?$", "min", key))
