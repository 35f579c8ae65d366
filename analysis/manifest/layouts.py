"""Reading a path's speaker, task and visit, by a layout such as `{speaker}/{task}`."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from speechnorms.analysis.errors import SpeechnormsError

# Of two that find the same speakers, the earlier is used.
USUAL = (
    "{task}/{speaker}",
    "{speaker}",
    "{speaker}_{task}",
    "{task}_{speaker}",
    "{speaker}/{task}",
    "{speaker}/*/{task}",
)
_WORD = r"[^\W_]+"
_GAP = r"(?:[^\w/]|_)+"
_YEAR, _DAY_AND_MONTH = r"(?:19|20)\d\d", r"\d\d?[-_. ]\d\d?"
_DATE = rf"{_YEAR}[-_. ]{_DAY_AND_MONTH}|{_DAY_AND_MONTH}[-_. ]{_YEAR}|\d\d[-.]\d\d[-.]\d\d"
# A date is tried first, since any part of it would also pass for a visit's number.
_VISITS = (rf"(?<!\d)(?:{_DATE})(?!\d)", r"\d+")


class Reading(NamedTuple):
    speaker: str  # as the path spells it
    task: str  # empty if the layout has none
    visit: str  # a number or a date, and empty if the layout has none


@lru_cache(maxsize=50_000)  # every layout needs the key of every path
def id_key(name: str, *, ignore_zeros: bool) -> str:
    """What two spellings of an ID share. macOS stores an accent apart from its letter."""
    key = unicodedata.normalize("NFC", name).casefold()
    return re.sub(r"(?<!\d)0+(?=\d)", "", key) if ignore_zeros else key


def read_paths(layout: str, paths: Sequence[str], ids: Collection[str]) -> list[list[Reading]]:
    """For each path, without its suffix, every reading that gives one of `ids`, zeros aside.

    An ID is cut out as whole words before it is looked up, so `s1` is never found in `s10`.
    """
    known = {id_key(each, ignore_zeros=True) for each in ids}
    lengths = {len(re.findall(_WORD, key)) for key in known} - {0}
    visits = _VISITS if "{visit}" in layout else ("",)
    tries = [[_pattern(layout, n_words, visit) for n_words in sorted(lengths)] for visit in visits]

    def readings(path: str, patterns: list[re.Pattern[str]]) -> list[Reading]:
        found = (each.groupdict() for pattern in patterns if (each := pattern.search(path)))
        return [
            Reading(each["speaker"], each.get("task", ""), _spelt_alike(each.get("visit", "")))
            for each in found
            if id_key(each["speaker"], ignore_zeros=True) in known
        ]

    composed = (unicodedata.normalize("NFC", path) for path in paths)
    return [next(filter(None, (readings(path, each) for each in tries)), []) for path in composed]


def _spelt_alike(visit: str) -> str:
    """Write a date that starts with its year as 2026-03-02, and others as a table might."""
    parts = re.split(r"[-_. ]", visit)
    if parts[1:] and len(parts[0]) == 4:
        return "-".join(part.zfill(2) for part in parts)
    return re.sub(r"[_ ]", "-", visit)


def usual_layout(paths: Sequence[str], ids: Collection[str]) -> str:
    """The layout that finds most speakers, since a take's number can equal a few IDs."""
    found = {
        layout: [
            id_key(each[0].speaker, ignore_zeros=True) if each else ""
            for each in read_paths(layout, paths, ids)
        ]
        for layout in USUAL
    }
    n_speakers = {layout: len(set(speakers) - {""}) for layout, speakers in found.items()}
    best = max(USUAL, key=lambda layout: (n_speakers[layout], -found[layout].count("")))
    for rival in USUAL:
        for path, one, other in zip(paths, found[best], found[rival], strict=True):
            if n_speakers[rival] == n_speakers[best] and one and other and one != other:
                raise SpeechnormsError(
                    f"{path} could be of speaker {one} or {other}. "
                    f'Say which with `layout` "{best}" or "{rival}".'
                )
    return best


def _pattern(layout: str, n_words: int, visit: str) -> re.Pattern[str]:
    parts = re.split(r"(\{[^}]*\}|[*_])", layout.replace("\\", "/"))
    meanings = {
        "{speaker}": f"(?P<speaker>{_GAP.join([_WORD] * n_words)})",
        "{task}": r"(?P<task>[^/]*[^/\s_.-])",
        "{visit}": f"(?P<visit>{visit})",
        "*": "[^/]*?",
        "_": _GAP,
    }
    fields = [part for part in parts if part.startswith("{")]
    if "{speaker}" not in fields or len(meanings.keys() & fields) != len(fields):
        raise SpeechnormsError(
            f"The layout {layout!r} needs {{speaker}} once, and may have {{task}} and {{visit}} "
            'once each, as in "{speaker}/{task}_*".'
        )
    body = "".join(meanings.get(part) or re.escape(part) for part in parts)
    return re.compile(f"(?:^|/){body}$", re.IGNORECASE)
