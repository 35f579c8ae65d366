"""A text read aloud. The check asks whether most of the right text was said."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from speechnorms.analysis.kinds._kind import COORDINATION, INTONATION, PACE, TaskKind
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
    from speechnorms.analysis.acoustics.sound import Sound
    from speechnorms.analysis.language.matching import Match

_USUAL_LETTERS_PER_S = 12
_MAX_LETTERS_PER_S = 50  # The fastest counts to twenty reach about 40.
# This much of the text settles a take at once. The thorough hearing before a refusal needs less.
_MIN_COVERED = 0.55
_MIN_COVERED_AT_LAST = 0.48
_MIN_COVERED_IF_GARBLED = 0.4
_SHORT_TEXT_LETTERS = 120  # A longer text is recognised however it is garbled.
_MIN_REACHED = 0.73  # A longer text must be read this far.
_EXCERPT_S = 3
_MAX_UNHEARD_S = 20  # A spot check listens again at the first pause after this much speech.
_PACE_ALLOWANCE = 1.2  # The speech between two excerpts may have been this much quicker.


class Refusal(Refusals):
    wrong_text = "We did not catch the words we asked for; please look at the task and try again."
    incomplete = "We heard only part of it; please go from the beginning right to the end."


def check(sound: Sound, prompt: Prompt) -> Verdict:
    from speechnorms.analysis.language.matching import letters

    if sound.speech_s < 0.4 or sound.is_drowned:
        return explained(sound, Refusal.wrong_text())
    least_s = len(letters(prompt.text, prompt.language)) / _MAX_LETTERS_PER_S
    if max(sound.speech_s, sound.loud_s) < least_s:
        return Refusal.incomplete()
    return ACCEPTED


def word_test(prompt: Prompt) -> WordTest | None:
    from speechnorms.analysis.language.matching import letters, match, without_repeats

    expected = letters(prompt.text, prompt.language)
    if not expected:
        return None
    is_long = len(expected) > _SHORT_TEXT_LETTERS
    # The recogniser often starts over, and its second go could match a later part of the text.
    repeats_itself = without_repeats(expected) != expected

    def letters_heard(text: str) -> str:
        heard = letters(text, prompt.language, expecting=expected)[: 3 * len(expected) + 300]
        return heard if repeats_itself else without_repeats(heard)

    def is_chance(said: Match, heard: str) -> bool:
        # What two unrelated texts earn by chance grows with the logarithm of their sizes.
        chance = 1.35 * math.log(len(expected) * max(1, len(heard)))
        return said.score < max(0.25 * said.covered, min(chance, 0.75 * len(expected)))

    def spot_check() -> SpotCheck:
        """Find the reader's place in the text now and then, until they have come far enough.

        The text between two places counts as read only as far as there was time to read it.
        """
        needed = (_MIN_REACHED if is_long else _MIN_COVERED) * len(expected)
        n_read, place, placed_s, n_misses = 0.0, 0, 0.0, 0
        after_s = min(_MIN_REACHED * len(expected) / _USUAL_LETTERS_PER_S, _MAX_UNHEARD_S)
        while n_read < needed and n_misses < 3:
            excerpt = yield Spot(after_s, _EXCERPT_S)
            heard = letters_heard(excerpt.transcribe())
            said, after_s = match(expected, heard), excerpt.end_s
            if is_chance(said, heard) or said.reached <= place:
                n_misses += 1
                continue
            pace = _PACE_ALLOWANCE * said.covered / excerpt.duration_s
            n_read += min(said.reached - place, pace * (excerpt.end_s - placed_s))
            place, placed_s = said.reached, excerpt.end_s
            # An excerpt that comes a little late saves another.
            after_s = min(1.1 * placed_s * needed / n_read, placed_s + _MAX_UNHEARD_S)
        return n_read >= needed

    def judge(text: str, thorough: bool) -> Verdict:
        heard = letters_heard(text)
        said = match(expected, heard)
        if is_chance(said, heard):
            return Refusal.wrong_text()
        # A speaker who got to the end and said enough was garbled, and left nothing out.
        is_garbled = said.reached > 0.8 * len(expected) and len(heard) > 0.7 * len(expected)
        least = _MIN_COVERED_IF_GARBLED if is_garbled else _MIN_COVERED_AT_LAST
        is_enough = said.covered >= (least if thorough else _MIN_COVERED) * len(expected)
        return ACCEPTED if is_enough else Refusal.incomplete()

    def is_supported(sound: Sound, support: Callable[[str], float]) -> bool:
        if is_long:
            return False
        if (whole := support(prompt.text)) < max(3, 0.15 * len(expected)):
            return False
        # The start of the text supports it too. So the less time there was to say it all, the
        # more support its second half must add.
        hurry = len(expected) / sound.speech_s - _USUAL_LETTERS_PER_S
        if hurry < -3:  # There was time to spare.
            return True
        first_half = prompt.text[: len(prompt.text) // 2].rpartition(" ")[0]
        added = whole - support(first_half) if first_half else whole
        return added >= min(hurry / 60, 0.1) * len(expected)

    def confirm(text: str, share: float) -> Verdict:
        heard = letters_heard(text)
        # Words that were misread count too, and the reader is taken to have kept their pace.
        reached = match(expected, heard).reached
        if share == 1:
            reached = max(reached, len(heard))
        return ACCEPTED if reached / share >= _MIN_REACHED * len(expected) else Refusal.incomplete()

    # A piece is a little longer than is needed, so that one piece usually settles a short text.
    needed_s = 1.15 * _MIN_COVERED * len(expected) / _USUAL_LETTERS_PER_S
    return WordTest(
        judge=judge,
        piece_s=min(max(needed_s, 2), 5),
        ample_speech_s=len(expected) / _MAX_LETTERS_PER_S,
        spot_check=spot_check,
        is_supported=is_supported,
        confirm=confirm if is_long else None,
    )


KIND = TaskKind(
    name="reading",
    required_keys=("text",),
    optional_keys=(),
    material="words",
    check=check,
    word_test=word_test,
    refusals=Refusal,
    features=(
        *("rhythm", "timing", "word_count", "words_per_minute", "word_error_rate"),
        *("prosody", "voice", "formants", "spectral", *COORDINATION, "quality", "decay_time_s"),
    ),
    main_measures=("words_per_minute", "word_error_rate", *PACE, *INTONATION),
    is_transcribed=True,
    is_running_speech=True,
    tiers=(),
    simulate=lambda voice, prompt, rng: voice.say(
        prompt.text.split(". "), prompt.language, rng, pause_s=0.5
    ),
)
