"""Was most of the right text said? This serves sequences and readings alike."""

from speechnorms.analysis.checks import quality
from speechnorms.analysis.checks.matching import letters, match
from speechnorms.analysis.checks.sound import Sound
from speechnorms.analysis.checks.verdict import Verdict, refusal
from speechnorms.analysis.checks.words import WordTest
from speechnorms.analysis.prompts import Prompt

_USUAL_LETTERS_PER_S = 12
_MAX_LETTERS_PER_S = 36  # half of the text, at the pace of a very fast talker
_MIN_COVERED = 0.55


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

    def judge(text: str) -> Verdict:
        heard = letters(text, prompt.language, expecting=expected)[: 3 * len(expected) + 300]
        said = match(expected, heard)
        if said.covered >= _MIN_COVERED * len(expected):
            return Verdict(accepted=True)
        return refusal("incomplete" if said.covered > len(heard) / 2 else "wrong_text")

    # A little more than is needed, so that one piece usually settles a short text.
    needed_s = 1.15 * _MIN_COVERED * len(expected) / _USUAL_LETTERS_PER_S
    return WordTest(judge=judge, piece_s=min(max(needed_s, 2), 5))
