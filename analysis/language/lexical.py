"""The lexical group: measures that need only the words."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from speechnorms.analysis.feature_group import (
    IF_NAMED,
    RECOGNISED_WORDS,
    Feature,
    FeatureGroup,
    Measured,
    Results,
)
from speechnorms.analysis.language.content_units import NO_CONTENT_UNITS
from speechnorms.analysis.language.mentions import mentioned
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import FILLERS, MIN_WORDS, Speech, plain_words

WINDOW_WORDS = 25  # The window is short, since the speakers of most interest say little.

_FIRST_PERSON = {"i", "me", "my", "mine"}
_UNIT_COUNTS = {
    "people": "content_people_count",
    "things": "content_thing_count",
    "actions": "content_action_count",
}
_HAULCY = "Haulcy, thesis, appendix A.2"


def _not_after(words: str) -> str:
    return "".join(f"(?<! {word} )" for word in words.split())


# Discourse markers are told by their neighbours, so that punctuation does not matter.
_OPENS_CLAUSE = (
    r"(?:(?:i|you|he|she|it|we|they|there|this|the|a|an|let|what|so|well|okay|ok|anyway|yeah|um|uh)"
    r"(?:'\w+)?|that's) "
)
_IN_PLAIN_SENSE = _not_after(
    "the a as very not is it's that's to on my your his her their far top bottom upper lower "
    "think or doing going pretty quite"
)
_UNLESS_ASKED = _not_after("do did if don't")
_MARKER = re.compile(
    r"(?<= )(?:okay|ok|anyways?|anyhow|alright|all right|actually|basically|i mean"
    rf"|{_UNLESS_ASKED}you know|{_IN_PLAIN_SENSE}(?:so|well|right)(?= {_OPENS_CLAUSE}| $))(?= )"
)
_ONE_WORD = 1 / MIN_WORDS  # A single word adds this much to a ratio at most.

FEATURES = (
    Feature("word_count", "count", "Words in the transcript.", label="Words", source=_HAULCY),
    Feature(
        "words_per_minute",
        "1/min",
        "Words a minute from the first speech to the last, pauses included.",
        label="Words a minute",
        source=_HAULCY,
    ),
    Feature(
        "word_error_rate",
        "ratio",
        "Words changed, left out or added, over the words of the task's text.",
        label="Share of words wrong or missed",
        concern="high",
        negligible=0.15,
        source="speechnorms",
        kinds=IF_NAMED,
    ),
    Feature(
        "type_token_ratio",
        "ratio",
        "Different words (V) over words (N). It falls as a text grows.",
        label="Share of different words",
    ),
    Feature(
        "moving_type_token_ratio",
        "ratio",
        "Mean type-token ratio of every run of 25 words.",
        label="Variety of words",
        concern="low",
        source="speechnorms",
    ),
    Feature(
        "brunet_index",
        "index",
        "N ^ (V ^ -0.165). Lower means a richer vocabulary.",
        label="Brunet's index",
        concern="high",
    ),
    Feature(
        "honore_statistic",
        "index",
        "100 ln(N) / (1 - V1 / V), where V1 words occur once. Higher means richer.",
        label="Honoré's statistic",
        concern="low",
    ),
    Feature(
        "repetition_ratio",
        "ratio",
        "Different words that occur more than once (V - V1), over words.",
        label="Share of words used again",
        concern="high",
    ),
    Feature(
        "immediate_repetition_ratio",
        "ratio",
        "Words that equal the word before, over words.",
        label="Share of words repeated at once",
        concern="high",
        negligible=_ONE_WORD,
        source="speechnorms",
    ),
    Feature(
        "first_person_ratio",
        "ratio",
        "I, me, my and mine, with contractions such as I'm, over words.",
        label="Share of first-person words",
        negligible=_ONE_WORD,
    ),
    Feature(
        "discourse_marker_ratio",
        "ratio",
        "Discourse markers, such as okay, anyway and you know, over words.",
        label="Share of discourse markers",
        concern="high",
        negligible=_ONE_WORD,
    ),
    Feature(
        "polarity",
        "index",
        "TextBlob's sentiment, from -1 (negative) to 1 (positive).",
        label="Sentiment",
    ),
    Feature(
        "filler_count",
        "count",
        "Fillers such as um and uh, whether or not other measures keep them.",
        label="Fillers",
        concern="high",
        source="speechnorms",
    ),
    Feature(
        "filler_ratio",
        "ratio",
        "Fillers over all words, fillers included.",
        label="Share of fillers",
        concern="high",
        negligible=_ONE_WORD,
        source="speechnorms",
    ),
    Feature(
        "content_unit_count",
        "count",
        "The picture's listed content units that were mentioned.",
        label="Content units mentioned",
        concern="low",
        source="speechnorms",
    ),
    Feature(
        "content_unit_proportion",
        "ratio",
        "That count over the number listed.",
        label="Share of content units mentioned",
        concern="low",
        source="speechnorms",
    ),
    Feature(
        "content_people_count",
        "count",
        "Listed people that were mentioned.",
        label="People mentioned",
        concern="low",
        source="speechnorms",
    ),
    Feature(
        "content_thing_count",
        "count",
        "Listed things that were mentioned.",
        label="Things mentioned",
        concern="low",
        source="speechnorms",
    ),
    Feature(
        "content_action_count",
        "count",
        "Listed actions that were mentioned.",
        label="Actions mentioned",
        concern="low",
        source="speechnorms",
    ),
)


def measure(text: Text) -> Measured:
    """Measure the vocabulary, fillers and content of a transcript.

    Examples
    --------
    >>> sn.lexical.measure(sn.Text(text="The dog saw the cat.")).values["type_token_ratio"]
    0.8
    """
    speech = text.speech

    def of_words(
        formula: Callable[[Sequence[str]], float | str],
        min_words: int = MIN_WORDS,
        *,
        english_only: bool = False,
    ) -> float | str:
        return speech.obstacle(min_words, english_only=english_only) or formula(speech.forms)

    results: Results = {
        "word_count": speech.obstacle() or len(speech.words),
        "words_per_minute": speech.obstacle() or _words_per_minute(text),
        "word_error_rate": speech.obstacle() or _errors(text),
        "type_token_ratio": of_words(type_token_ratio),
        "moving_type_token_ratio": of_words(moving_type_token_ratio, WINDOW_WORDS),
        "brunet_index": of_words(brunet_index),
        "honore_statistic": of_words(honore_statistic),
        "repetition_ratio": of_words(repetition_ratio),
        "immediate_repetition_ratio": of_words(immediate_repetition_ratio),
        "first_person_ratio": of_words(first_person_ratio, english_only=True),
        "discourse_marker_ratio": of_words(discourse_marker_ratio, english_only=True),
    }
    if text.wanted is None or "polarity" in text.wanted:  # Its library takes a second to load.
        results["polarity"] = of_words(polarity, english_only=True)
    return Measured.of(results | _fillers(speech) | _content(text))


def type_token_ratio(words: Sequence[str]) -> float:
    return len(set(words)) / len(words)


def moving_type_token_ratio(words: Sequence[str], window: int = WINDOW_WORDS) -> float:
    starts = range(len(words) - window + 1)
    return sum(type_token_ratio(words[start : start + window]) for start in starts) / len(starts)


def brunet_index(words: Sequence[str]) -> float:
    return len(words) ** (len(set(words)) ** -0.165)


def honore_statistic(words: Sequence[str]) -> float | str:
    if not (n_repeated := _n_repeated(words)):
        return "no word occurs twice, so the statistic is infinite"
    return 100 * math.log(len(words)) / (n_repeated / len(set(words)))


def repetition_ratio(words: Sequence[str]) -> float:
    return _n_repeated(words) / len(words)


def immediate_repetition_ratio(words: Sequence[str]) -> float:
    return sum(first == second for first, second in pairwise(words)) / len(words)


def first_person_ratio(words: Sequence[str]) -> float:
    return sum(word.partition("'")[0] in _FIRST_PERSON for word in words) / len(words)


def discourse_marker_ratio(words: Sequence[str]) -> float:
    return len(_MARKER.findall(f" {' '.join(words)} ")) / len(words)


def polarity(words: Sequence[str]) -> float:
    from textblob import TextBlob

    # TextBlob misses the negation in "isn't good".
    return TextBlob(" ".join(words).replace("n't", " not")).polarity


def word_error_rate(words: Sequence[str], asked: Sequence[str]) -> float:
    from rapidfuzz.distance import Levenshtein

    return Levenshtein.distance(asked, words) / len(asked)


def _n_repeated(words: Sequence[str]) -> int:
    return sum(count > 1 for count in Counter(words).values())


def _words_per_minute(text: Text) -> float | str:
    if not text.duration_s:
        return "the length of the speech is unknown without a recording of it"
    return 60 * len(text.speech.words) / text.duration_s


def _errors(text: Text) -> float | str:
    asked = plain_words(text.prompt.text, text.prompt.language)
    if not asked:
        return "what was to be said is unknown; give it in the manifest's column named text"
    return word_error_rate(text.speech.forms, asked)


def _fillers(speech: Speech) -> Results:
    reason = None if speech.n_fillers else speech.obstacle()
    if speech.language not in FILLERS:
        reason = f"there is no list of fillers for the language {speech.language}"
    n_spoken = speech.n_fillers + speech.n_other_words
    too_few = f"the transcript has fewer than {MIN_WORDS} words" if n_spoken < MIN_WORDS else None
    return {
        "filler_count": reason or speech.n_fillers,
        "filler_ratio": reason or too_few or speech.n_fillers / n_spoken,
    }


def _content(text: Text) -> Results:
    speech, units = text.speech, text.content_units
    if not units:
        reason: str | None = NO_CONTENT_UNITS
    else:
        reason = speech.obstacle(english_only=units[0].language == "en")
    found = [] if reason else mentioned(units, speech.forms, speech.language)
    results: Results = {
        "content_unit_count": reason or len(found),
        "content_unit_proportion": reason or len(found) / len(units),
    }
    for category, name in _UNIT_COUNTS.items():
        if any(unit.category == category for unit in units):
            results[name] = reason or sum(unit.category == category for unit in found)
        else:
            results[name] = reason or f"the task's content units list no {category}"
    return results


GROUP = FeatureGroup(
    name="lexical",
    features=FEATURES,
    measure=measure,
    reads="transcript",
    source="Botelho et al., table I",
    tolerances={"word_error_rate": RECOGNISED_WORDS},
)
