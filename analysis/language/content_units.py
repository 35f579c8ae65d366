"""Lists of the people, things and actions in a picture. Light to import."""

import re
from dataclasses import dataclass
from functools import lru_cache

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.language.scenes import NO_LIST, SCENES

CATEGORIES = ("people", "places", "things", "actions")
_EXAMPLE = "people: boy/lad, girl; things: kite; actions: fly/let go"


@dataclass(frozen=True, kw_only=True)
class ContentUnit:
    category: str  # one of CATEGORIES, or empty in a list without headings
    names: tuple[str, ...]  # any of them counts as a mention
    language: str = ""  # of a built-in list; a user's is taken to be in the speaker's


@lru_cache(maxsize=256)
def units_for(task: str, cell: str = "") -> tuple[ContentUnit, ...]:
    """The list in a manifest's `content_units` cell, or else the task's built-in one.

    The cell may also name a built-in list, or say "none". Raises a SpeechnormsError for a cell
    that cannot be read.
    """
    name = (cell.strip() or task).lower()
    if name in SCENES:
        return _parse(SCENES[name], language="en")
    return () if name == NO_LIST or not cell.strip() else _parse(cell)


def _parse(written: str, language: str = "") -> tuple[ContentUnit, ...]:
    # A line ends a unit as a comma does, unless it ends amid synonyms.
    lines = re.sub(r"\s*[/|]\s*", "/", written)
    units, category = [], ""
    for item, mark in re.findall(r"([^,;:\n]*)([,;:\n]|$)", lines):
        if mark == ":":
            category = item.strip().lower()
            if category not in CATEGORIES:
                raise SpeechnormsError(
                    f"content_units has the heading {item.strip()!r}. Use "
                    f'{", ".join(CATEGORIES)}, as in "{_EXAMPLE}".'
                )
        elif names := [n.strip().lower() for n in item.split("/") if any(map(str.isalnum, n))]:
            units.append(ContentUnit(category=category, names=tuple(names), language=language))
    if not units or (len(units) == 1 and not category):  # a lone word is a list's name, mistyped
        raise SpeechnormsError(
            f'content_units is {written.strip()!r}. Write a list such as "{_EXAMPLE}", '
            f"or one of {', '.join([*SCENES, NO_LIST])}."
        )
    return tuple(dict.fromkeys(units))
