"""The chat_codes group: what CLAN's EVAL counts on the main tier of a CHAT transcript."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Measured, Results
from speechnorms.analysis.language.text import ChatUtterance, Text

NOT_CHAT = "the transcript is not in CHAT"
UNTRANSCRIBED = frozenset({"xxx", "yyy", "www"})

_TOKEN = re.compile(r"\[[^\]]*\]|\x15[^\x15]*\x15|\+<|[<>]|[^\s<>\[\x15]+")
# Older files write `dog [x 3]` for `dog [/] dog [/] dog`.
_TIMES = re.compile(r"(<[^<>]*>|[^\s<>]+)\s*\[x\s*(\d{1,2})\]")
# Fillers, fragments, events, omitted words, linkers and pauses are not words.
_WORD = re.compile(r"(?![&0+#]|\([\d:.]+\)).*\w")
_CODES = {
    "retracing": re.compile(r"\[//\]"),
    "repetition": re.compile(r"\[/\]"),
    "word error": re.compile(r"\[\*(\s.*)?\]"),
    "utterance error": re.compile(r"\[\+\s*(\*|gram|jar|es|per|cir)\s*\]"),
}

# Where nearly all healthy speakers have 0, only the count is judged, and not its rate too.
_rate = partial(Feature, concern="high", negligible=math.inf)

# A file does not say which codes its transcriber used, so the labels claim only what is coded.
FEATURES = (
    Feature(
        "chat_utterance_count",
        "count",
        "Utterances with a word. One that is taken up again with +, counts once.",
        label="Utterances",
    ),
    Feature(
        "chat_retracing_count",
        "count",
        "Self-corrections, coded [//].",
        label="Coded retracings",
        concern="high",
    ),
    _rate(
        "chat_retracings_per_100_words",
        "per 100 words",
        "Retracings, for each 100 words on the main tier.",
        label="Coded retracings per 100 words",
    ),
    Feature(
        "chat_repetition_count",
        "count",
        "Repetitions of a word or phrase, coded [/].",
        label="Coded repetitions",
        concern="high",
    ),
    _rate(
        "chat_repetitions_per_100_words",
        "per 100 words",
        "Repetitions, for each 100 words on the main tier.",
        label="Coded repetitions per 100 words",
    ),
    Feature(
        "chat_word_error_count",
        "count",
        "Words coded as errors with [*].",
        label="Coded word errors",
        concern="high",
    ),
    _rate(
        "chat_word_error_pct",
        "%",
        "Word errors, of the words on the main tier.",
        label="Share of coded word errors",
    ),
    Feature(
        "chat_utterance_error_count",
        "count",
        "The codes [+ gram], [+ jar], [+ es], [+ per], [+ cir] and [+ *].",
        label="Coded utterance errors",
        concern="high",
    ),
)


def measure(text: Text) -> Measured:
    if text.chat is None:
        return GROUP.unmeasured(NOT_CHAT)
    utterances = included(text.chat)
    counts = sum(map(_counts, utterances), Counter[str]())
    if not counts["word"]:
        return GROUP.unmeasured("the transcript holds no words")
    hundreds = counts["word"] / 100
    results: Results = {
        "chat_utterance_count": count_utterances([u for u in utterances if _counts(u)["word"]]),
        "chat_retracing_count": counts["retracing"],
        "chat_retracings_per_100_words": counts["retracing"] / hundreds,
        "chat_repetition_count": counts["repetition"],
        "chat_repetitions_per_100_words": counts["repetition"] / hundreds,
        "chat_word_error_count": counts["word error"],
        "chat_word_error_pct": counts["word error"] / hundreds,
        "chat_utterance_error_count": counts["utterance error"],
    }
    return Measured.of(results)


def included(utterances: Iterable[ChatUtterance]) -> list[ChatUtterance]:
    """Leave out what the transcriber excluded from analysis, such as a remark on the task."""
    return [each for each in utterances if not re.search(r"\[\+\s*exc\s*\]", each.main)]


def count_utterances(utterances: list[ChatUtterance]) -> int:
    """An utterance that opens with `+,` completes the speaker's last one."""
    return len(utterances) - sum(each.main.startswith("+,") for each in utterances[1:])


def tokens(utterance: ChatUtterance) -> list[str]:
    written_out = _TIMES.sub(lambda m: " [/] ".join([m[1]] * int(m[2])), utterance.main)
    return [token for token in _TOKEN.findall(written_out) if token[0] != "\x15"]


def _counts(utterance: ChatUtterance) -> Counter[str]:
    """Count the words and codes. A code applies to the word or `<group>` before it."""
    counts = Counter[str]()
    is_word: list[bool] = []
    opened: list[int] = []
    scope, wrong = range(0), set[int]()
    for token in tokens(utterance):
        if token == "<":
            opened.append(len(is_word))
        elif token == ">":
            scope = range(opened.pop() if opened else 0, len(is_word))
        elif token[0] != "[":
            scope = range(len(is_word), len(is_word) + 1)
            is_word.append(bool(_WORD.match(token)) and token not in UNTRANSCRIBED)
        elif _CODES["word error"].fullmatch(token):
            # An error on no word, such as an omission, is one error.
            wrong.update([at for at in scope if is_word[at]] or scope[:1])
        else:
            counts.update(name for name, code in _CODES.items() if code.fullmatch(token))
    return counts + Counter({"word": sum(is_word), "word error": len(wrong)})


GROUP = FeatureGroup(
    name="chat_codes",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    needs_chat=True,
    source="Haulcy, thesis, tables A.1 and A.2",
)
