"""The lexical group: measures that need only the words."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from speechnorms.analysis.features.measured import Measured
from speechnorms.analysis.language.markers import count_markers
from speechnorms.analysis.language.mentions import mentioned
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.language.text import Text
from speechnorms.analysis.language.words import FILLERS, MIN_WORDS, Speech, plain_words

WINDOW_WORDS = 25  # short, since the speakers of most interest say little

_FIRST_PERSON = {"i", "me", "my", "mine"}
_UNIT_COUNTS = {
    "people": "content_people_count",
    "things": "content_thing_count",
    "actions": "content_action_count",
}

Results = dict[str, float | str]


def prepare(options: LanguageOptions) -> None:
    """This group has nothing to fetch."""


def measure(text: Text) -> Measured:
    speech = text.speech
    results: Results = {
        "word_count": speech.obstacle() or len(speech.words),
        "words_per_minute": speech.obstacle() or _words_per_minute(text),
    }
    if text.prompt.kind != "spontaneous":
        return Measured.of(results | {"word_error_rate": speech.obstacle() or _errors(text)})

    def of_words(
        formula: Callable[[Sequence[str]], float | str],
        min_words: int = MIN_WORDS,
        *,
        english_only: bool = False,
    ) -> float | str:
        return speech.obstacle(min_words, english_only=english_only) or formula(speech.forms)

    results |= {
        "type_token_ratio": of_words(type_token_ratio),
        "moving_type_token_ratio": of_words(moving_type_token_ratio, WINDOW_WORDS),
        "brunet_index": of_words(brunet_index),
        "honore_statistic": of_words(honore_statistic),
        "repetition_ratio": of_words(repetition_ratio),
        "immediate_repetition_ratio": of_words(immediate_repetition_ratio),
        "first_person_ratio": of_words(first_person_ratio, english_only=True),
        "discourse_marker_ratio": of_words(discourse_marker_ratio, english_only=True),
        "polarity": of_words(polarity, english_only=True),
    }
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
    return count_markers(words) / len(words)


def polarity(words: Sequence[str]) -> float:
    from textblob import TextBlob  # slow to import, and reading tasks have no use for it

    # TextBlob misses the negation in "isn't good".
    return TextBlob(" ".join(words).replace("n't", " not")).polarity


def word_error_rate(words: Sequence[str], asked: Sequence[str]) -> float:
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
        reason: str | None = "the manifest gives the task no list of content_units"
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
