"""The syntax group: measures that need parts of speech, from spaCy."""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from statistics import fmean
from typing import Any

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Measured, Results
from speechnorms.analysis.language.parsing import is_installed, parse, prepare
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import MIN_WORDS, Speech

_CLASSES = {
    "noun": ("NOUN", "PROPN"),
    "verb": ("VERB",),
    "auxiliary": ("AUX",),
    "adjective": ("ADJ",),
    "adverb": ("ADV",),
    "pronoun": ("PRON",),
    "determiner": ("DET",),
    "preposition": ("ADP",),
    "conjunction": ("CCONJ", "SCONJ"),
    "numeral": ("NUM",),
    "particle": ("PART",),
    "interjection": ("INTJ",),
}
_OPEN = ("noun", "verb", "adjective", "adverb")
_CLOSED = ("determiner", "pronoun", "conjunction", "preposition")
_IDEAS = ("verb", "adjective", "adverb", "preposition", "conjunction")
_BOTELHO = "Botelho et al., table I"

FEATURES = (
    Feature(
        "content_density",
        "ratio",
        "Open-class words over closed-class words.",
        label="Content density",
        concern="low",
        source=_BOTELHO,
    ),
    Feature(
        "idea_density",
        "ratio",
        "Verbs, adjectives, adverbs, prepositions and conjunctions over words.",
        label="Idea density",
        concern="low",
        source=_BOTELHO,
    ),
    Feature("noun_proportion", "ratio", "Nouns and names over words.", label="Share of nouns"),
    Feature(
        "verb_proportion",
        "ratio",
        "Verbs other than auxiliaries over words.",
        label="Share of verbs",
    ),
    Feature(
        "auxiliary_proportion",
        "ratio",
        "Auxiliaries, modals and the copula over words.",
        label="Share of auxiliaries",
    ),
    Feature("adjective_proportion", "ratio", "Adjectives over words.", label="Share of adjectives"),
    Feature("adverb_proportion", "ratio", "Adverbs over words.", label="Share of adverbs"),
    Feature("pronoun_proportion", "ratio", "Pronouns over words.", label="Share of pronouns"),
    Feature(
        "determiner_proportion", "ratio", "Determiners over words.", label="Share of determiners"
    ),
    Feature(
        "preposition_proportion", "ratio", "Prepositions over words.", label="Share of prepositions"
    ),
    Feature(
        "conjunction_proportion",
        "ratio",
        "Coordinating and subordinating conjunctions over words.",
        label="Share of conjunctions",
    ),
    Feature("numeral_proportion", "ratio", "Numerals over words.", label="Share of numerals"),
    Feature(
        "particle_proportion",
        "ratio",
        "Particles, such as not and the to of an infinitive, over words.",
        label="Share of particles",
    ),
    Feature(
        "interjection_proportion",
        "ratio",
        "Interjections over words.",
        label="Share of interjections",
    ),
    Feature("noun_verb_ratio", "ratio", "Nouns over verbs.", label="Nouns per verb"),
    Feature(
        "pronoun_noun_ratio",
        "ratio",
        "Pronouns over nouns.",
        label="Pronouns per noun",
        concern="high",
    ),
    Feature(
        "dependency_distance_words",
        "words",
        "Mean distance from a word to the word that it depends on.",
        label="Dependency distance",
    ),
    Feature(
        "utterance_length_words",
        "words",
        "Mean number of words in a sentence.",
        label="Sentence length",
    ),
)


def measure(text: Text) -> Measured:
    speech = text.speech
    results: Results
    if reason := speech.obstacle(MIN_WORDS, english_only=True):
        results = dict.fromkeys([*tag_ratios({"X": 1}), "dependency_distance_words"], reason)
    else:
        tags, distances = Counter[str](), []
        for parsed in parse(speech):
            tags.update(token.pos_ for token in parsed if not token.is_punct)
            distances += _dependency_distances(parsed)
        distance = fmean(distances) if distances else "no word depends on another"
        results = tag_ratios(tags) | {"dependency_distance_words": _no_ends(speech) or distance}
    length = speech.obstacle(MIN_WORDS) or _no_ends(speech) or fmean(map(len, speech.sentences))
    return Measured.of(results | {"utterance_length_words": length})


def tag_ratios(tags: Mapping[str, int]) -> Results:
    """Compute the ratios from the number of words with each Universal Dependencies tag."""
    n_words = sum(tags.values())

    def count(*classes: str) -> int:
        return sum(tags.get(tag, 0) for name in classes for tag in _CLASSES[name])

    def ratio(above: int, below: int, what: str) -> float | str:
        return above / below if below else f"the transcript has no {what}"

    return {
        "content_density": ratio(count(*_OPEN), count(*_CLOSED), "closed-class word"),
        "idea_density": count(*_IDEAS) / n_words,
        **{f"{name}_proportion": count(name) / n_words for name in _CLASSES},
        "noun_verb_ratio": ratio(count("noun"), count("verb"), "verb"),
        "pronoun_noun_ratio": ratio(count("pronoun"), count("noun"), "noun"),
    }


def _no_ends(speech: Speech) -> str | None:
    return None if speech.has_sentence_ends else "the transcript does not mark where sentences end"


def _dependency_distances(parsed: Any) -> list[int]:
    places = list(accumulate(not token.is_punct for token in parsed))
    return [
        abs(places[token.i] - places[token.head.i])
        for token in parsed
        if not token.is_punct and token.head.i != token.i
    ]


GROUP = FeatureGroup(
    name="syntax",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    prepare=prepare,
    is_default=is_installed,
    source="Haulcy, thesis, appendix A.2",
)
