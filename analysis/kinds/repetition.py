"""One word said several times. The check asks for that word, and about that many times."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from speechnorms.analysis.kinds._kind import PACE, TaskKind, Tier
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.verdict import (
    ACCEPTED,
    Refusals,
    Spot,
    SpotCheck,
    Verdict,
    WordTest,
    explained,
)

if TYPE_CHECKING:
    from speechnorms.analysis.acoustics.segments import Segment
    from speechnorms.analysis.acoustics.sound import Sound
    from speechnorms.analysis.acoustics.take import AnalysedTake

_ALIKE_STRENGTH = 0.48  # Different words are seldom this alike, and one word usually is.
_UNLIKE_DISTANCE = 0.93  # One word stays closer, even if the microphone changes midway.
_MIXED_DISTANCE = 0.92  # Different words are further apart than this, on average.
_MAX_HEARD_LETTERS = 400
_MAX_WORD_LETTERS = 16
_EXCERPT_S = 2
_MIN_EXCERPT_SUPPORT = 4.5  # A wrong word earns up to 2.5, and a long right one about 10.


class Refusal(Refusals):
    no_word = "We did not hear the word; please say it {repeats} times."
    said_once = "We heard the word only once; please say it {repeats} times."
    too_few_repeats = "We heard the word {count} times; please say it {repeats} times."
    too_many_repeats = "We heard the word about {count} times; please say it {repeats} times."
    different_words = "We heard different words; please say the same word {repeats} times."
    wrong_word = "We did not catch the word “{text}”; please say it {repeats} times."


def check(sound: Sound, prompt: Prompt) -> Verdict:
    """The count comes from the sound, because Whisper loops on repeats or drops them."""
    repeats = prompt.repeats
    if sound.speech_s < 0.15 * min(repeats, 2) or sound.is_drowned:
        return explained(sound, Refusal.no_word(repeats=repeats))
    found = sound.repetitions(prompt.text)
    # People lose count, and so may we: 4 to 7 pass for 5.
    if found.count < max(min(repeats, 2), round(0.75 * repeats)):
        if found.count <= 1:
            return Refusal.said_once(repeats=repeats)
        return Refusal.too_few_repeats(count=found.count, repeats=repeats)
    too_many = found.count > max(repeats + 1, 1.5 * repeats)
    # Doubt about a known word is left to the recogniser, which minds less if the voice changes.
    doubtful = found.strength < _ALIKE_STRENGTH and (too_many or not prompt.text)
    if found.count > 2 and (doubtful or found.closest_distance > _UNLIKE_DISTANCE):
        return Refusal.different_words(repeats=repeats)
    if too_many:
        return Refusal.too_many_repeats(count=found.count, repeats=repeats)
    return ACCEPTED


def word_test(prompt: Prompt) -> WordTest | None:
    from speechnorms.analysis.language.matching import letters, match

    word = letters(prompt.text, prompt.language)
    if not word:
        return None

    quick_share = 0.75 if len(word) < 7 else 0.6  # Chance seldom matches a long word.

    def judge(text: str, thorough: bool) -> Verdict:
        heard = letters(text, prompt.language, expecting=word)[:_MAX_HEARD_LETTERS]
        score = match(word * (len(heard) // len(word) + 2), heard).score
        # A quick recognition may hold two words only, and both must be right.
        if thorough:
            needed = 0.45 * max(len(heard), len(word))
        else:
            needed = quick_share * max(len(heard), min(2, prompt.repeats) * len(word))
        if score >= needed:
            return ACCEPTED
        return Refusal.wrong_word(text=prompt.text, repeats=prompt.repeats)

    def spot_check() -> SpotCheck:
        opening = yield Spot(0, _EXCERPT_S)
        return opening.support(prompt.text) >= _MIN_EXCERPT_SUPPORT

    def is_uniform(sound: Sound) -> bool:
        """One right word among others supports the text too, so the words must sound alike."""
        return not sound.repetitions(prompt.text).distance > _MIXED_DISTANCE

    def is_supported(sound: Sound, support: Callable[[str], float]) -> bool:
        times = min(prompt.repeats, 5)
        return is_uniform(sound) and support(", ".join([prompt.text] * times)) >= 2 + 0.4 * times

    return WordTest(
        judge=judge,
        piece_s=1.6,
        # The opening of a phrase would earn the support that a whole word needs.
        spot_check=spot_check if len(word) <= _MAX_WORD_LETTERS else None,
        is_uniform=is_uniform,
        is_supported=is_supported,
    )


def _spans(take: AnalysedTake) -> list[Segment]:
    from speechnorms.analysis.acoustics.repeats import find_repetitions

    return list(find_repetitions(take.samples, word=take.prompt.text).spans)


KIND = TaskKind(
    name="repetition",
    required_keys=("text",),
    optional_keys=("repeats",),
    material="words",
    check=check,
    word_test=word_test,
    refusals=Refusal,
    features=(
        *("repetition", "rhythm", "timing", "voice", "formants", "spectral"),
        *("quality", "decay_time_s"),
    ),
    main_measures=(
        *("repetition_word_mean_s", "repetition_dtw_distance", "repetition_count"),
        *("repetition_word_cv", "repetition_pause_mean_s", "repetition_interval_cv"),
        *("repetition", *PACE),
    ),
    is_transcribed=False,
    tiers=(Tier("repetitions", _spans, is_numbered=True),),
    shows_self_distance=True,
    simulate=lambda voice, prompt, rng: voice.say(
        [prompt.text] * prompt.repeats, prompt.language, rng, pause_s=0.45
    ),
)
