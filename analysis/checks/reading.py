"""Was most of the right text said? This serves sequences and readings alike."""

import math
from collections.abc import Callable

from speechnorms.analysis.checks import quality
from speechnorms.analysis.checks.matching import letters, match
from speechnorms.analysis.checks.sound import Sound
from speechnorms.analysis.checks.verdict import Verdict, refusal
from speechnorms.analysis.checks.words import WordTest
from speechnorms.analysis.prompts import Prompt

_USUAL_LETTERS_PER_S = 12
_MAX_LETTERS_PER_S = 36  # half of the text, at the pace of a very fast talker
_MIN_COVERED = 0.55
_SHORT_TEXT_LETTERS = 120  # a longer text shows through any garbling
_BRISK_LETTERS_PER_S = 17


def check_reading(sound: Sound, prompt: Prompt) -> Verdict:
    if sound.speech_s < 0.4 or quality.is_drowned(sound):
        return quality.explained(sound, refusal("wrong_text"))
    if sound.speech_s < len(letters(prompt.text, prompt.language)) / _MAX_LETTERS_PER_S:
        return refusal("incomplete")
    return Verdict(accepted=True)


def word_test(prompt: Prompt) -> WordTest | None:
    expected = letters(prompt.text, prompt.language)
    if not expected:
        return None

    def judge(text: str, thorough: bool) -> Verdict:
        heard = letters(text, prompt.language, expecting=expected)[: 3 * len(expected) + 300]
        said = match(expected, heard)
        # What two unrelated texts earn by chance grows with the logarithm of their sizes.
        chance = 1.35 * math.log(len(expected) * max(1, len(heard)))
        if said.score < max(0.25 * said.covered, min(chance, 0.75 * len(expected))):
            return refusal("wrong_text")
        if said.covered < _MIN_COVERED * len(expected):
            return refusal("incomplete")
        return Verdict(accepted=True)

    def is_supported(sound: Sound, support: Callable[[str], float]) -> bool:
        # A part of the text supports it too, so there must have been time to say it all.
        return len(expected) <= min(
            _SHORT_TEXT_LETTERS, _BRISK_LETTERS_PER_S * sound.speech_s
        ) and support(prompt.text) >= max(3, 0.15 * len(expected))

    # A little more than is needed, so that one piece usually settles a short text.
    needed_s = 1.15 * _MIN_COVERED * len(expected) / _USUAL_LETTERS_PER_S
    return WordTest(judge=judge, piece_s=min(max(needed_s, 2), 5), is_supported=is_supported)
