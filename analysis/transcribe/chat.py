"""A CHAT file: what its participant said, and when others spoke."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from rustling.chat import CHAT, ChangeableHeader, Participant, Utterance

from speechnorms.analysis.errors import TranscriptError
from speechnorms.analysis.language.chat_codes import UNTRANSCRIBED
from speechnorms.analysis.language.text import ChatUtterance
from speechnorms.analysis.parts.part import Span
from speechnorms.analysis.prompts import language_code
from speechnorms.analysis.transcribe.turns import Excerpt, Row, Turn, excerpt, matching

# These roles mark the person who is studied, the surest first.
_STUDIED_ROLES = (
    {"participant", "patient", "subject"},
    {"target_adult", "target_child"},
    {"child"},
)
# The library would return fragments, noises, gestures and others' interjections as words,
# so each becomes the omitted word `0x`. Fillers are `&-uh`, or `&uh` in older files.
_NOT_A_WORD = re.compile(r"(?<![^\s<])&(?!-|(?:u+[hm]+|e+r*m*|[ae]h|h?m+h?m*)[\s>])[^\s>\]]+")
# The library would leave out the dropped sounds of fallin(g), and so make another word.
_SHORTENED = re.compile(r"\((?!\d)([\w']+)\)")
_UNTRANSCRIBED = UNTRANSCRIBED | {"xx", "yy", "0"}
_BULLET = re.compile(r"\x15[^\x15]*?(\d+)_(\d+)-?\x15")
# CLAN shows a time mark's control characters as bullets. Pasting keeps those, or loses them.
_PASTED_BULLET = re.compile(
    r"[•·∙●␕](?:%\w+:\S*?_)?(\d+_\d+)-?[•·∙●␕]|(?<=[.?!\]] )(\d+_\d+)(?=\s*$)", re.MULTILINE
)
_SIGNS_OF_CHAT = re.compile(r"^\ufeff?@(?:UTF8|Begin|Participants:)|^\*[A-Z\d]+:\s", re.MULTILINE)


def is_chat(content: str) -> bool:
    """Whether the content of a cell or a text file is written in CHAT."""
    return bool(_SIGNS_OF_CHAT.search(content))


def read_chat(content: str, speaker: str = "", row: Row | None = None) -> Excerpt:
    """Read a row's part of a CHAT file. By default the code `speaker` is found by its role.

    The text is as spoken: fillers, repeated and retraced words stay.
    """
    row = row or Row()
    content = _PASTED_BULLET.sub("\x15\\1\\2\x15", content)
    content = re.sub(r"(?m)^([*%]\w+:|@(?:G|Bg|Eg|Participants|Languages):) +", "\\1\t", content)
    # The library would drop a gem's mark that precedes every utterance, so one is put before it.
    content = re.sub(r"(?m)^(?=\*|@G\b|@Bg\b)", "*AAA:\t0 .\n", content, count=1)
    try:
        chat = CHAT.from_strs(
            [_SHORTENED.sub(r"\1", _NOT_A_WORD.sub("0x", content))],
            parallel=False,
            strict=False,
            mor_tier=None,
            gra_tier=None,
        )
    except ValueError as error:
        raise TranscriptError(f"is not valid CHAT ({error})") from None
    turns = list(_turns(chat.utterances()))[1:]
    if not turns:
        raise TranscriptError("has no utterances; each starts with a code such as *PAR:")
    headers = chat.headers()[0]
    codes = _participant(headers.participants, turns, speaker, row.speaker)
    language = language_code(next(iter(headers.languages), ""))
    return replace(excerpt(turns, codes, row, " "), language=language)


def _turns(lines: Iterable[Utterance]) -> Iterator[Turn]:
    """Give each utterance its gems. Those from `@Bg` to `@Eg` may nest and overlap.

    A gem that starts with `@G` cannot, so it ends where the next gem starts.
    """
    gems: list[str] = []
    lazy = None
    for line in lines:
        header = line.changeable_header
        if isinstance(header, ChangeableHeader.G | ChangeableHeader.Bg | ChangeableHeader.Eg):
            name = (header.value or "").strip() or "unnamed"
            if isinstance(header, ChangeableHeader.Eg):
                closed = matching(gems, name) or (set() if header.value else set(gems[-1:]))
                gems = [gem for gem in gems if gem not in closed]
            else:
                gems = [*(gem for gem in gems if gem != lazy), name]
                lazy = name if isinstance(header, ChangeableHeader.G) else None
        elif line.participant:
            yield Turn(
                speaker=line.participant,
                text=_spoken(line),
                span=_span(line),
                gems=tuple(gems),
                chat=ChatUtterance(line.annotated or "", (line.tiers or {}).get("%mor", "")),
            )


def _participant(
    listed: list[Participant], turns: list[Turn], named: str, row_speaker: str
) -> set[str]:
    roles = {turn.speaker: "" for turn in turns}
    roles |= {each.code: each.role.lower() for each in listed}
    if codes := matching(roles, named or row_speaker):
        return codes
    choices = [
        {"PAR"} & roles.keys(),
        *({code for code in roles if roles[code] in studied} for studied in _STUDIED_ROLES),
        {code for code in roles if code != "INV" and roles[code] != "investigator"},
    ]
    found = next(filter(None, choices), set())
    if named or len(found) != 1:
        raise TranscriptError(
            f"has the speakers {', '.join(roles)}; "
            "give the participant's code in a column named chat_speaker"
        )
    return found


def _spoken(turn: Utterance) -> str:
    """Write an utterance as a plain sentence, which is empty if it has no words."""
    text, tokens = "", (turn.audible or "").split()
    for token in tokens:
        if token == "," and text:
            text = text.rstrip(",") + ","
        elif token not in _UNTRANSCRIBED and token[0] not in "&+" and re.search(r"\w", token):
            text += " " + re.sub(r"[:^/]", "", token).replace("_", " ").replace("+", " ")
    return text and text.strip(" ,") + (tokens[-1][-1] if tokens[-1][-1] in "?!" else ".")


def _span(turn: Utterance) -> Span | None:
    """The library gives an utterance's first time mark only, and each word may have its own."""
    marks = [int(ms) for mark in _BULLET.findall(turn.annotated or "") for ms in mark]
    marks += turn.time_marks or ()
    return (min(marks) / 1000, max(marks) / 1000) if marks and max(marks) > min(marks) else None
