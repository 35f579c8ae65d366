"""Was the right word said about the right number of times?"""

from speechnorms.analysis.checks import quality
from speechnorms.analysis.checks.matching import letters, match
from speechnorms.analysis.checks.sound import Sound
from speechnorms.analysis.checks.verdict import Verdict, refusal
from speechnorms.analysis.checks.words import WordTest
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.repeats import find_repetitions

_MIN_STRENGTH = 0.45  # asked only if the word is not known; otherwise the recogniser tells better
_MIN_WORD_SHARE = 0.5
_MAX_HEARD_LETTERS = 400


def check_repetition(sound: Sound, prompt: Prompt) -> Verdict:
    """The count comes from the sound, because Whisper loops on repeats or drops them."""
    repeats = prompt.repeats
    if sound.speech_s < 0.15 * min(repeats, 2) or quality.is_drowned(sound):
        return quality.explained(sound, refusal("no_word", repeats=repeats))
    found = find_repetitions(sound.samples)
    # People lose count, and so may we: 4 to 7 pass for 5.
    if found.count < max(min(repeats, 2), round(0.75 * repeats)):
        if found.count <= 1:
            return refusal("said_once", repeats=repeats)
        return refusal("too_few_repeats", count=found.count, repeats=repeats)
    if found.count > max(repeats + 1, 1.5 * repeats):
        return refusal("too_many_repeats", count=found.count, repeats=repeats)
    if not prompt.text and repeats > 2 and found.strength < _MIN_STRENGTH:
        return refusal("different_words", repeats=repeats)
    return Verdict(accepted=True)


def word_test(prompt: Prompt) -> WordTest | None:
    word = letters(prompt.text, prompt.language)
    if not word:
        return None

    def judge(text: str) -> Verdict:
        heard = letters(text, prompt.language, expecting=word)[:_MAX_HEARD_LETTERS]
        said = match(word * (len(heard) // len(word) + 2), heard)
        if said.score >= _MIN_WORD_SHARE * max(len(heard), len(word)):
            return Verdict(accepted=True)
        return refusal("wrong_word", text=prompt.text, repeats=prompt.repeats)

    return WordTest(judge=judge, piece_s=1.6)
