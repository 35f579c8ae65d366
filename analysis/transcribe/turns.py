"""The turns of a transcript, and which of their words and times belong to a row of a manifest."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from unicodedata import normalize

from speechnorms.analysis.errors import first_few
from speechnorms.analysis.language.text import ChatUtterance
from speechnorms.analysis.parts.part import Span

_WORD_S = 0.4  # A word takes this long at an ordinary 150 words a minute.
# Times are rounded and include silence, so a turn may pass a stretch's end by this much.
_SLACK_S, _SLACK_SHARE = 1.0, 0.2
# An examiner's brief prompts are tolerated. Above this share of the words, the sound is a dialogue.
_MOST_OTHERS_SHARE = 0.2


@dataclass(frozen=True, kw_only=True)
class Turn:
    speaker: str  # empty if it has no label
    text: str
    span: Span | None = None
    has_end: bool = True  # If only starts are written, `span` runs until the next turn.
    gems: tuple[str, ...] = ()  # the named parts of a CHAT file that it lies in
    chat: ChatUtterance | None = None  # as it is written in a CHAT file

    @property
    def spoken_span(self) -> Span | None:
        """The span, with an end that is estimated from the words if none is written."""
        if not self.span or self.has_end:
            return self.span
        start_s, next_s = self.span
        return start_s, min(next_s, start_s + _WORD_S * len(self.text.split()))


@dataclass(frozen=True, kw_only=True)
class Row:
    """What a manifest's row says about its part of a transcript."""

    speaker: str = ""
    task: str = ""
    gem: str = ""
    recording: str = ""  # the file's name, without its suffix
    intervals_s: tuple[Span, ...] = ()  # in order; none if the row means the whole recording
    has_start: bool = False  # A `start_s`, even of 0, says that the sound is of this task alone.
    is_sidecar: bool = False  # whether the transcript was found by the name of the recording
    is_named_by_others: bool = False  # whether it also serves another stretch or recording


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """A row's part of a transcript."""

    text: str = ""
    language: str = ""  # empty if the transcript does not say
    chat: tuple[ChatUtterance, ...] = ()  # the utterances behind `text`, in a CHAT file
    left_out_s: tuple[Span, ...] = ()  # other speakers and tasks, in the whole recording's time
    duration_s: float | None = None  # of the participant's turns, if all are timed
    unknown_words: str = ""  # why the row's words cannot be told from others
    unknown_turns: str = ""  # why the row's sound cannot be told from others


def matching(names: Iterable[str], cell: str) -> set[str]:
    """Find the names that a cell lists with `;`, in any case and spacing. None if one is absent."""

    def key(name: str) -> str:
        return re.sub(r"[\W_]+", "", normalize("NFC", name).casefold())

    wanted = {key(name) for name in cell.split(";")} - {""}
    found = {name for name in names if key(name) in wanted}
    return found if len(set(map(key, found))) == len(wanted) else set()


def excerpt(turns: Sequence[Turn], labels: Collection[str], row: Row, separator: str) -> Excerpt:
    """Take the turns of the participant, who has these `labels`, in the row's stretch and gem."""
    own = [n for n, turn in enumerate(turns) if turn.speaker in labels]
    gems = [gem for turn in turns for gem in turn.gems]
    is_cut = row.has_start or bool(row.intervals_s)
    asks_all = row.gem.lower() == "all"
    chosen = set() if asks_all else matching(gems, row.gem or row.task)
    if chosen:
        own = [n for n in own if chosen.intersection(turns[n].gems)]

    if row.intervals_s:
        unknown = ""
        if any(turn.span for turn in turns):
            own, unknown = _within(turns, own, row.intervals_s)
        elif (row.is_sidecar or row.is_named_by_others) and not chosen and not (gems and row.gem):
            unknown = (
                "has no times, so the words of the row's stretch are not known; give those "
                "words, or a file of this row alone, in the transcript column"
            )
        if unknown:
            others = (turn.spoken_span for turn in turns if turn.speaker not in labels)
            return Excerpt(left_out_s=tuple(filter(None, others)), unknown_words=unknown)

    has_choice = row.gem or len({turns[n].gems for n in own if turns[n].text}) > 1
    if gems and has_choice and not (chosen or asks_all):
        unknown = (
            f"has the gems {first_few(list(dict.fromkeys(gems)), 20)}, and none is "
            f"{row.gem or row.task}; name this row's in a column named gem, or write all there"
        )
        return Excerpt(unknown_words=unknown, unknown_turns="" if is_cut else unknown)

    found = Excerpt(
        text=separator.join(filter(None, (turns[n].text for n in own))),
        chat=tuple(filter(None, (turns[n].chat for n in own))),
    )
    other_tasks = {
        n
        for n, turn in enumerate(turns)
        if chosen and not chosen.intersection(turn.gems) and (turn.gems or turn.speaker in labels)
    }
    left_out_s, duration_s, uncut = _times(turns, set(own))
    if other_tasks & uncut and not is_cut:
        unknown = (
            f"has other tasks beside {first_few(sorted(chosen), 20)}, and no times that part "
            "them; give start_s and end_s, or a start_s of 0 if the recording holds only this task"
        )
        return replace(found, unknown_turns=unknown)
    if not is_cut and (share := _others_share(turns, own, uncut)) > _MOST_OTHERS_SHARE:
        unknown = (
            f"gives {share:.0%} of its words to other speakers, and has no times to cut them from "
            "the sound; mark the participant's turns in a TextGrid, or give a start_s of 0 if "
            "the recording holds only the participant"
        )
        return replace(found, unknown_turns=unknown)
    return replace(found, left_out_s=left_out_s, duration_s=duration_s)


def _others_share(turns: Sequence[Turn], own: list[int], uncut: set[int]) -> float:
    """Give the share of the words in the participant's sound that other speakers say.

    Only turns between two of the participant's count, since an instruction before the first
    may have been given before the recording began.
    """
    others = uncut.intersection(range(own[0], own[-1])).difference(own) if own else set()
    n_others, n_own = (sum(len(turns[n].text.split()) for n in each) for each in (others, own))
    return n_others / max(n_others + n_own, 1)


def _within(
    turns: Sequence[Turn], own: list[int], intervals_s: Sequence[Span]
) -> tuple[list[int], str]:
    """Keep those of the `own` turns that lie in the intervals, or say why that cannot be done."""
    spans = [turn.spoken_span for turn in turns]
    # An untimed turn lies somewhere between its timed neighbours.
    earliest = list(accumulate((span[1] if span else 0.0 for span in spans), max))
    latest = list(accumulate((span[0] if span else math.inf for span in spans[::-1]), min))[::-1]
    kept = []
    for n in own:
        start_s, end_s = spans[n] or sorted((earliest[n], latest[n]))
        if end_s == math.inf:
            end_s = start_s + _WORD_S * len(turns[n].text.split())
        slack_s = max(_SLACK_S, _SLACK_SHARE * (end_s - start_s))
        overlaps = [(max(start_s, a), min(end_s, b)) for a, b in intervals_s]
        overlaps = [(a, b) for a, b in overlaps if a <= b]
        inside_s = sum(b - a for a, b in overlaps)
        if inside_s > slack_s:  # The gaps between its intervals are the turn's own pauses.
            inside_s = overlaps[-1][1] - overlaps[0][0]
        outside_s = end_s - start_s - inside_s
        if turns[n].text and min(inside_s, outside_s) > slack_s:
            return [], (
                f"has a turn at {start_s:g} s that lies only partly in the row's stretch; "
                "move the stretch's ends, or give this row's words in the transcript column"
            )
        if overlaps and inside_s >= outside_s:
            kept.append(n)
    if not kept:
        return [], (
            "has no turn of the participant for this task in the row's stretch; "
            "its times must count from the start of the recording"
        )
    return kept, ""


def _times(turns: Sequence[Turn], own: set[int]) -> tuple[tuple[Span, ...], float | None, set[int]]:
    """Give the spans to leave out, the duration of the `own` turns, and the turns left uncut."""
    left_out = [turn.span for n, turn in enumerate(turns) if turn.span and n not in own]
    untimed = {n for n, turn in enumerate(turns) if not turn.span}
    timed = [(n, span) for n in sorted(own) if (span := turns[n].span)]
    if not timed:
        return tuple(left_out), None, untimed
    uncut: set[int] = set()
    last, end_s, duration_s = -1, 0.0, 0.0
    for n, (start_s, stop_s) in [*timed, (len(turns), (math.inf, math.inf))]:
        between = set(range(last + 1, n))
        is_break = last < 0 or n == len(turns) or bool(between - own)
        if any(turns[m].text for m in between & own):  # The participant speaks in this gap.
            uncut |= between & untimed
        elif is_break and start_s > end_s:
            left_out.append((end_s, start_s))
        if n < len(turns):
            duration_s += max(0, stop_s - (max(start_s, end_s) if is_break else end_s))
        last, end_s = n, max(end_s, stop_s)
    is_exact = not uncut and all(turns[n].has_end for n in own)
    return tuple(left_out), duration_s if is_exact else None, uncut
