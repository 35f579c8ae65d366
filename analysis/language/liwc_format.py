"""Reading a lexicon of word categories from LIWC's .dic file or LIWC-22's table."""

import hashlib
import json
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import regex
from anyascii import anyascii

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Location, locate
from speechnorms.analysis.files.text import decode_text

EMPATH = "empath"  # This names the open lexicon that comes with the package.
ANY = "any"  # This stands for all categories together, so that no file's category is named so.
MAX_FILE_MB = 50  # LIWC's own dictionaries take under 5 MB.

_PERCENT = re.compile(r'[\s"]*%[\s",;]*')
# LIWC2007 writes `(2 134)125/464` and `<of>131/125`: a condition, then if so / if not.
_CODE = r"(?:\((?P<follows>[\d ]+)\)|<(?P<next>[^<>]+)>)?(?P<then>\d+)(?:/(?P<otherwise>\d+))?"
_CODES = rf"(?:{_CODE}(?:[\s,;]+|$))+"
# LIWC2015 writes `(did not) like` and `(53) like*`. The brackets are context, and do not count.
_TERM = re.compile(r"(?:\((?P<before>[^()]+)\) *)?(?P<words>[^()]+?)(?: +\((?P<after>[^()]+)\))?")
_SPEAKABLE = regex.compile(r"(?=.*[\p{L}\p{N}])[\p{L}\p{M}\p{N}\u200c\u200d*'. -]+")


class Entry(NamedTuple):
    """Words, in which `*` stands for any letters, and the context that they need."""

    words: tuple[str, ...]
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    follows: str = ""  # a category that the previous word must be in


class _Line(NamedTuple):
    term: str
    categories: set[str]
    next_word: str = ""
    follows: str = ""


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    name: str
    identity: str  # This is the same for the same entries, however the file was saved.
    titles: Mapping[str, str]  # Each category has a safe name, and the title that the file gives.
    packed: bytes = field(repr=False)  # The entries go to a worker with each take, so are zipped.


def unpacked(packed: bytes) -> dict[Entry, frozenset[str]]:
    """Give each entry of `Lexicon.packed` its categories."""
    return {
        Entry(tuple(words), tuple(before), tuple(after), follows): frozenset(categories)
        for (words, before, after, follows), categories in json.loads(zlib.decompress(packed))
    }


def spelling(word: str) -> str:
    """Spell a word as it is compared. Inner dots stay, so that "a.m." is not "am"."""
    return word.casefold().strip(".'")


def read_lexicon(given: Location | str | None) -> Lexicon:
    """Read a file, or the Empath lexicon that comes with the package."""
    given = EMPATH if given is None else given
    is_empath = isinstance(given, str) and given.lower() == EMPATH
    path = Path(__file__).with_name("empath.txt") if is_empath else locate(given)
    try:
        if path.stat().st_size > MAX_FILE_MB * 1e6:
            raise SpeechnormsError(f"{path} is over {MAX_FILE_MB} MB, so it is no lexicon.")
        lines = re.split(r"\r\n?|\n", decode_text(path.read_bytes()) or "")
        is_dic = any(map(_PERCENT.fullmatch, lines)) or path.suffix.lower() == ".dic"
        titles, found = _read_dic(path, lines) if is_dic else _read_table(path)
    except OSError as error:
        raise SpeechnormsError(
            f"{path} cannot be read: {error.strerror or error}. Give `lexicon` the path of a .dic "
            f"or .dicx file, or the word {EMPATH}."
        ) from None
    entries = _entries(found)
    # LIWC2015 has headings that hold no words. Their rates would be false zeros.
    used = set[str]().union(*entries.values())
    if not used:
        raise SpeechnormsError(f"{path} puts no word in any category. Give another lexicon.")
    content = json.dumps(sorted((entry, sorted(each)) for entry, each in entries.items())).encode()
    return Lexicon(
        name="Empath" if is_empath else path.name,
        identity=EMPATH if is_empath else f"sha256:{hashlib.sha256(content).hexdigest()[:16]}",
        titles={name: title for name, title in titles.items() if name in used},
        packed=zlib.compress(content),
    )


def _read_dic(path: Location, lines: list[str]) -> tuple[dict[str, str], list[_Line]]:
    marks = [number for number, line in enumerate(lines, 1) if _PERCENT.fullmatch(line)]
    if len(marks) < 2:
        raise SpeechnormsError(
            f"{path} is not a LIWC dictionary in plain text. It must list its categories between "
            "two lines that hold only %, and then its words. Save it as UTF-8."
        )
    filled = {
        number: text
        for number, line in enumerate(lines, 1)
        if (text := line.replace('"', "").strip().rstrip(",; \t")) and number not in marks
    }
    titles: dict[int, str] = {}
    found: list[_Line] = []
    try:
        for number in (n for n in filled if marks[0] < n < marks[1]):
            declared = re.fullmatch(r"(\d+)[\s,;]+(.+)", filled[number])
            if not declared:
                raise ValueError("a category needs a number and a name, such as `1 family`")
            if int(declared[1]) in titles:
                raise ValueError(f"two categories have the number {declared[1]}; change one")
            titles[int(declared[1])] = " ".join(declared[2].split())
        names = dict(zip(titles, _safe_names(titles.values()), strict=True))
        for number in (n for n in filled if n > marks[1]):
            found += _dic_lines(filled[number], names)
    except ValueError as error:
        raise SpeechnormsError(f"{path}, line {number}: {error}.") from None
    return {names[code]: title for code, title in titles.items()}, found


def _dic_lines(line: str, names: dict[int, str]) -> Iterator[_Line]:
    """Read a word and its categories. A condition gives a further line for when it holds."""

    def category(code: str) -> str:
        if int(code) not in names:
            raise ValueError(f"there is no category {code}; list it between the lines with %")
        return names[int(code)]

    term, tab, codes = line.partition("\t")
    if not tab and (split := re.fullmatch(rf"(.+?)[\s,;]+({_CODES})", line)):
        term, codes = split[1], split[2]
    term = term.strip()
    if not re.fullmatch(_CODES, codes.strip()):
        raise ValueError("a word must be followed by a tab and the numbers of its categories")
    if (last := re.search(r"\D (\d+)$", term)) and int(last[1]) in names:
        raise ValueError(f"{last[1]} may be a category or part of the phrase; put a tab before it")
    always, if_so, if_not, conditions = set(), set(), set(), set()
    for code in re.finditer(_CODE, codes):
        if code["follows"] or code["next"]:
            follows = frozenset(map(category, (code["follows"] or "").split()))
            conditions.add((code["next"] or "", follows))
            if_so.add(category(code["then"]))
            if_not |= {category(code["otherwise"])} if code["otherwise"] else set()
        elif code["otherwise"]:
            raise ValueError(f"{code[0]} needs a condition before it; part categories by tabs")
        else:
            always.add(category(code["then"]))
    if len(conditions) > 1:
        raise ValueError("a word can have only one condition; remove the others")
    if after_category := re.fullmatch(r"\((\d+)\) *(.+)", term):
        yield _Line(after_category[2], always, follows=category(after_category[1]))
    else:
        yield _Line(term, always | if_not)
    for next_word, follows in conditions:
        yield from (_Line(term, always | if_so, next_word, each) for each in follows or [""])


def _read_table(path: Location) -> tuple[dict[str, str], list[_Line]]:
    """Read LIWC-22's table: a row for each word, a column for each category, and an X for each."""
    from speechnorms.analysis.tables.text_files import text_rows
    from speechnorms.analysis.tables.workbooks import WORKBOOK_SUFFIXES, workbook_grid

    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    grid = workbook_grid(path) if is_workbook else dict(text_rows(path)[0])
    # A title may stand above the header, and empty columns to the left of the words.
    start = next((number for number, row in grid.items() if len([*filter(None, row)]) > 1), None)
    if start is None:
        raise SpeechnormsError(
            f"{path} is neither a .dic file, with its categories between two lines that hold "
            "only %, nor a table with a column of words and a column for each category."
        )
    rows = {number: row for number, row in grid.items() if number >= start}
    first = min(next(n for n, cell in enumerate(row) if cell) for row in rows.values())
    titles = {n: " ".join(cell.split()) for n, cell in enumerate(rows.pop(start)) if n > first}
    titles = {n: title for n, title in titles.items() if title}
    if all(re.fullmatch("[xX01]", title) for title in titles.values()):
        raise SpeechnormsError(f"{path}: line {start} must name the categories. Add that row.")
    names = dict(zip(titles, _safe_names(titles.values()), strict=True))
    found = []
    for number, row in rows.items():
        marked = [n for n in range(first + 1, len(row)) if not re.fullmatch(r"0?([.,]0+)?", row[n])]
        for n in marked:
            where = f"{path}, line {number}, column {n + 1}"
            if not re.fullmatch(r"[xX]|1([.,]0+)?", row[n]):
                raise SpeechnormsError(
                    f"{where}: {row[n]!r} is not X, 1 or empty. The words must be in the first "
                    "column, and every other column must be a category without weights."
                )
            if n not in names or not row[first]:
                raise SpeechnormsError(
                    f"{where}: this mark needs a word in the first column, and a category in "
                    f"line {start}. Add what is missing."
                )
        found += [_Line(row[first], {names[n] for n in marked})] if marked else []
    return {names[n]: title for n, title in titles.items()}, found


def _safe_names(titles: Iterable[str]) -> list[str]:
    """Make distinct parts of column names: `posemo (Positive Emotions)` gives `posemo`."""

    def safe(title: str) -> str:
        return "_".join(re.findall(r"[a-z0-9]+", anyascii(title).lower()))

    short = [(title, safe(re.sub(r"\(.*\)$", "", title))) for title in titles]
    uses = Counter(name for _, name in short)
    names = [ANY]
    for title, name in short:
        stem = (name if name and uses[name] == 1 else safe(title)) or "unnamed"
        numbered = (stem if n == 1 else f"{stem}_{n}" for n in range(1, len(names) + 2))
        names.append(next(each for each in numbered if each not in names))
    return names[1:]


def _entries(lines: Iterable[_Line]) -> dict[Entry, set[str]]:
    """Join the lines of each entry. Those that nobody can say, such as `:)`, are left out."""
    plain, elided = defaultdict[Entry, set[str]](set), defaultdict[Entry, set[str]](set)
    for line in lines:
        term = unicodedata.normalize("NFKC", re.sub("[’‘ʼ`´]", "'", line.term))
        parts = _TERM.fullmatch(" ".join(term.split()))
        if parts and _SPEAKABLE.fullmatch(parts["words"]):
            after = _words(parts["after"] or line.next_word)
            entry = Entry(
                _words(parts["words"]), _words(parts["before"] or ""), after, line.follows
            )
            # A transcript's 'cause is read as cause, which must keep its own categories.
            is_elided = term[0] == "'" or term[-1] == "'"
            (elided if is_elided else plain)[entry] |= line.categories
    return elided | plain


def _words(term: str) -> tuple[str, ...]:
    """Split a term at spaces and hyphens, as a transcript is split."""
    return tuple(filter(None, map(spelling, re.split(r"[\s-]+", term))))
