"""The chat_mor group: what CLAN's EVAL takes from the %mor tier of a CHAT transcript."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Measured, Results
from speechnorms.analysis.language.chat_codes import (
    NOT_CHAT,
    UNTRANSCRIBED,
    count_utterances,
    included,
    tokens,
)
from speechnorms.analysis.language.text import ChatUtterance, Text

# Each class has its plural, and the tags of MOR's English grammar that it takes.
_CLASSES = {
    "noun": ("nouns", "n(:.*)?"),
    "verb": ("verbs, copulas and participles", "v|cop.*|part"),
    "auxiliary": ("auxiliaries", "aux(:.*)?"),
    "modal": ("modals", "mod"),
    "preposition": ("prepositions", "prep(:.*)?"),
    "adjective": ("adjectives", "adj(:.*)?"),
    "adverb": ("adverbs", "adv(:.*)?"),
    "conjunction": ("subordinating conjunctions", "conj(:.*)?"),
    "determiner": ("articles, demonstratives and interrogatives", "det:(art|dem|int)"),
    "pronoun": ("pronouns", "pro(:.*)?"),
}
# Each inflection has its plural, its mark, and the class that it is a share of.
_INFLECTIONS = {
    "plural": ("plurals", "PL", "noun"),
    "third_singular": ("third person singulars", "3S", "verb"),
    "first_third_singular": ("forms of both the first and third singular", "13S", "verb"),
    "past": ("past tenses", "PAST", "verb"),
    "past_participle": ("past participles", "PASTP", "verb"),
    "present_participle": ("present participles", "PRESP", "verb"),
}
_OPEN, _NEITHER = "(n|v|adv)(:.*)?|cop.*|part|adj", ("co", "on")
_PUNCTUATION = ("cm", "beg", "end", "bq", "eq", "bq2", "eq2", "punct")
# Universal Dependencies and MOR's early grammars have these tags, and class words in other ways.
_OTHER_TAGS = {
    *("noun", "propn", "verb", "pron", "adp", "cconj", "sconj", "intj"),
    *("v:aux", "v:cop", "conj:coo", "conj:subor", "det"),
}


def _feature(name: str, unit: str, label: str, definition: str) -> Feature:
    return Feature(f"mor_{name}", unit, definition, label=f"{label} (%mor)")


_OF_ANY_GRAMMAR = (
    _feature(
        "mlu_utterance_count",
        "count",
        "Whole utterances",
        "Utterances with no xxx, yyy, www or [+ mlue].",
    ),
    _feature("mlu_words", "words", "MLU in words", "Mean length of those utterances in words."),
    _feature("token_count", "count", "Words", "Words, with clitics counted apart."),
    _feature("type_count", "count", "Different stems", "Different stems among those words."),
    _feature("type_token_ratio", "ratio", "Type-token ratio", "Different stems over words."),
)
_OF_ENGLISH_MOR = (
    _feature(
        "mlu_morphemes",
        "morphemes",
        "MLU in morphemes",
        "Mean length of utterance in stems, affixes and clitics.",
    ),
    _feature(
        "verbs_per_utterance",
        "ratio",
        "Verbs per utterance",
        "Verbs, copulas, and participles after an auxiliary, over utterances.",
    ),
    *(
        _feature(f"{name}_pct", "%", f"Share of {words}", f"{words.capitalize()}, of all words.")
        for name, (words, _) in _CLASSES.items()
    ),
    *(
        _feature(
            f"{name}_pct", "%", f"Share of {words}", f"{words.capitalize()}, for each 100 {whole}s."
        )
        for name, (words, _, whole) in _INFLECTIONS.items()
    ),
    _feature("noun_verb_ratio", "ratio", "Nouns to verbs", "Nouns over verbs."),
    _feature(
        "open_class_count", "count", "Open-class words", "Nouns, verbs, adjectives and adverbs."
    ),
    _feature(
        "closed_class_count",
        "count",
        "Closed-class words",
        "All others but communicators and onomatopoeia.",
    ),
    _feature(
        "open_closed_ratio", "ratio", "Open to closed class", "Open-class over closed-class words."
    ),
)


class _Word(NamedTuple):
    tag: str
    stem: str
    marks: list[str]  # suffixes and fused inflections
    n_morphemes: int
    is_clitic: bool


def measure(text: Text) -> Measured:
    if text.chat is None:
        return GROUP.unmeasured(NOT_CHAT)
    tagged = [each for each in included(text.chat) if _words(each)]
    if not tagged:
        return GROUP.unmeasured("the participant's utterances have no %mor tier")
    whole = [u for u in tagged if {*UNTRANSCRIBED, "[+ mlue]"}.isdisjoint(tokens(u))]
    n_whole, of_whole = count_utterances(whole), [word for u in whole for word in _words(u)]
    words = [word for each in tagged for word in _words(each)]
    n_types = len({word.stem for word in words})
    results: Results = {
        "mor_mlu_utterance_count": n_whole,
        "mor_mlu_words": _ratio(sum(not w.is_clitic for w in of_whole), n_whole, "whole utterance"),
        "mor_token_count": len(words),
        "mor_type_count": n_types,
        "mor_type_token_ratio": n_types / len(words),
    }
    if text.speech.language != "en" or any(word.tag in _OTHER_TAGS for word in words):
        reason = "the %mor tier does not have the tags of MOR's English grammar"
        return Measured.of(results | {feature.name: reason for feature in _OF_ENGLISH_MOR})
    n_morphemes = sum(word.n_morphemes for word in of_whole)
    results["mor_mlu_morphemes"] = _ratio(n_morphemes, n_whole, "whole utterance")
    results["mor_verbs_per_utterance"] = sum(map(_n_clauses, tagged)) / count_utterances(tagged)
    return Measured.of(results | _shares(words))


def _shares(words: Sequence[_Word]) -> Results:
    def count(tags: str) -> int:
        return sum(bool(re.fullmatch(tags, word.tag)) for word in words)

    n = {name: count(tags) for name, (_, tags) in _CLASSES.items()}
    marks = Counter(mark for word in words for mark in word.marks)
    n_open = count(_OPEN)
    n_closed = len(words) - n_open - count("|".join(_NEITHER))
    return {
        **{f"mor_{name}_pct": 100 * n[name] / len(words) for name in _CLASSES},
        **{
            f"mor_{name}_pct": _ratio(100 * marks[mark], n[whole], whole)
            for name, (_, mark, whole) in _INFLECTIONS.items()
        },
        "mor_noun_verb_ratio": _ratio(n["noun"], n["verb"], "verb"),
        "mor_open_class_count": n_open,
        "mor_closed_class_count": n_closed,
        "mor_open_closed_ratio": _ratio(n_open, n_closed, "closed-class word"),
    }


def _ratio(count: float, total: int, counted: str) -> float | str:
    return count / total if total else f"the %mor tier has no {counted}"


def _n_clauses(utterance: ChatUtterance) -> int:
    tags = [word.tag for word in _words(utterance)]
    return sum(
        tag == "v" or tag.startswith("cop") or (tag == "part" and "aux" in tags[:at])
        for at, tag in enumerate(tags)
    )


def _words(utterance: ChatUtterance) -> list[_Word]:
    """Read `prefix#tag|stem&FUSED-SUFFIX=gloss~clitic`. Of readings parted by ^, take the first."""
    words = []
    for item in utterance.mor.split():
        for place, part in enumerate(re.split("[~$]", item.partition("^")[0])):
            head, _, rest = part.partition("|")
            *prefixes, tag = head.split("#")
            # A compound is written `n|+n|cookie+n|jar`.
            rest = re.sub(r"\+[\w:]+\|", "", rest.partition("=")[0])
            stem, *marks = re.split("[-&]", rest)
            if stem and tag not in _PUNCTUATION and not tag.startswith("0"):
                n_morphemes = 1 + len(prefixes) + rest.count("-")
                words.append(_Word(tag, stem.casefold(), marks, n_morphemes, place > 0))
    return words


GROUP = FeatureGroup(
    name="chat_mor",
    features=(*_OF_ANY_GRAMMAR, *_OF_ENGLISH_MOR),
    measure=measure,
    reads="transcript",
    is_default=False,
    needs_chat=True,
    source="Haulcy, thesis, tables A.1 and A.2",
)
