"""The word_categories group: the share of the words in each category of a lexicon, as in LIWC."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from speechnorms.analysis.errors import first_few
from speechnorms.analysis.feature_group import (
    Feature,
    FeatureGroup,
    Measured,
    OwnSetting,
    RunOptions,
    VariableColumns,
)
from speechnorms.analysis.language.liwc_format import ANY, EMPATH, Entry, spelling, unpacked
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import FILLERS, MIN_WORDS

_Index = dict[str, list[tuple[Entry, frozenset[str]]]]
_log = logging.getLogger(__name__)


def column(category: str) -> str:
    return f"word_category_{category}_pct"


# This column also stands for those of the categories, which depend on the lexicon.
FEATURES = (
    Feature(
        column(ANY),
        "%",
        "Words in any category of the lexicon, of all words. Each category has such a column.",
        label="Words in the lexicon",
        negligible=math.inf,  # A rate that happens to be whole must not be judged as a count.
    ),
)


def measure(text: Text) -> Measured:
    lexicon, speech = text.options.loaded_lexicon, text.speech
    categories = [ANY, *lexicon.titles]
    if reason := speech.obstacle(MIN_WORDS, english_only=lexicon.identity == EMPATH):
        return Measured.of(dict.fromkeys(map(column, categories), reason))
    index, counts = _index(lexicon.packed), Counter[str]()
    for sentence in speech.sentences:
        for found in _categorised([spelling(word.written) for word in sentence], index):
            counts.update(found and {ANY, *found})
    return Measured.of({column(c): 100 * counts[c] / len(speech.words) for c in categories})


def _categorised(words: Sequence[str], index: _Index) -> list[frozenset[str]]:
    """Give each word the categories of the one entry that fits it best."""
    found: list[frozenset[str]] = []
    while (at := len(found)) < len(words):
        fitting = [
            (entry, categories)
            for end in range(len(words[at]) + 1)
            for entry, categories in index.get(words[at][:end], ())
            if _fits(entry, words, at)
            and (not entry.follows or (at and entry.follows in found[-1]))
        ]
        unknown = Entry((words[at],)), frozenset[str]()
        entry, categories = max(fitting, key=lambda pair: _precedence(pair[0]), default=unknown)
        found += [categories] * len(entry.words)
    return found


def _fits(entry: Entry, words: Sequence[str], at: int) -> bool:
    start, patterns = at - len(entry.before), (*entry.before, *entry.words, *entry.after)
    return 0 <= start <= len(words) - len(patterns) and all(
        fnmatchcase(word, pattern) if "*" in pattern else word == pattern
        for word, pattern in zip(words[start : start + len(patterns)], patterns, strict=True)
    )


def _precedence(entry: Entry) -> tuple[int, int, bool, bool, int]:
    """The longest phrase wins, then the most context, an exact word, and the longest stem."""
    term = " ".join(entry.words)
    context = len(entry.before) + len(entry.after) + bool(entry.follows)
    return len(entry.words), context, "*" not in term, term[0] != "*", len(term)


@lru_cache(maxsize=2)
def _index(packed: bytes) -> _Index:
    """File each entry under the letters that its first word must start with."""
    index: _Index = defaultdict(list)
    for entry, categories in unpacked(packed).items():
        index[entry.words[0].partition("*")[0]].append((entry, categories))
    return index


def _definitions(options: RunOptions) -> dict[str, str]:
    lexicon, keeps_fillers = options.language.loaded_lexicon, options.language.keep_fillers
    of_all = "of all words" if keeps_fillers else "of all words, with fillers dropped"
    named = {ANY: "any category"} | {c: f"the category {t}" for c, t in lexicon.titles.items()}
    return {column(c): f"Words in {name} of {lexicon.name}, {of_all}." for c, name in named.items()}


def _warn_of_fillers(options: LanguageOptions) -> None:
    lexicon = options.loaded_lexicon
    with_fillers = {
        category
        for entry, categories in unpacked(lexicon.packed).items()
        if any(filler.fullmatch(" ".join(entry.words).rstrip("*")) for filler in FILLERS.values())
        for category in categories
    }
    if with_fillers and not options.keep_fillers and lexicon.identity != EMPATH:
        _log.warning(
            "Fillers such as uh are dropped, and %s lists some under %s. To count as LIWC does, "
            "keep the fillers.",
            lexicon.name,
            first_few(sorted(with_fillers)),
        )


GROUP = FeatureGroup(
    name="word_categories",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    prepare=_warn_of_fillers,
    variable_columns=VariableColumns(column("[a-z0-9_]+"), _definitions),
    own_setting=OwnSetting(
        "lexicon",
        # Its content decides the values, and its path does not.
        value=lambda options: options.language.loaded_lexicon.identity,
        is_given=lambda options: options.language.lexicon is not None,
    ),
    is_default=False,
    source="Haulcy, thesis, A.2.2",
)
