"""Free speech, as about a picture. The check asks for enough of it, on any subject."""

from __future__ import annotations

from typing import TYPE_CHECKING

from speechnorms.analysis.kinds._kind import (
    COORDINATION,
    INTONATION,
    PACE,
    SimulatedVoice,
    TaskKind,
)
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
    import numpy as np

    from speechnorms.analysis.acoustics.sound import Sound

_WANTED_S = 10
_MIN_SPEECH_S = 6.5  # Ten seconds of talk hold about this much between their pauses.
_LOOP_STRENGTH = 0.68  # Running speech repeats itself far less than this.
_MIN_VARIETY = 28  # Some eight different words hold this many different runs of three letters.
_EXCERPT_S = 3.6
_REMARKS = (
    "There are several people in this picture, and they are all busy.",
    "A man in the middle has not noticed what is going on behind him.",
    "On the left, a little girl is pointing at something in the sky.",
    "An animal is running away with some of the food.",
    "A woman is standing with her back to the children.",
    "It looks as though something is about to fall over.",
    "The weather seems warm, but there are a few clouds.",
    "I think somebody is going to be very surprised.",
)


class Refusal(Refusals):
    not_speech = "We did not hear you talking; please tell us in your own words."
    too_little_speech = "That was a little short; please talk for at least {wanted_s} seconds."


def check(sound: Sound, prompt: Prompt) -> Verdict:
    from speechnorms.analysis.acoustics.repeats import repetition_strength
    from speechnorms.analysis.audio import RATE_HZ

    if sound.speech_s < 0.5 or sound.is_drowned:
        return explained(sound, Refusal.not_speech())
    if sound.speech_s < _MIN_SPEECH_S:
        return Refusal.too_little_speech(wanted_s=_WANTED_S)
    # Whisper may spell one repeated word in many ways. Both ends must loop, as a stammer does not.
    ends = sound.samples[: 8 * RATE_HZ], sound.samples[-8 * RATE_HZ :]
    if all(repetition_strength(end) > _LOOP_STRENGTH for end in ends):
        return Refusal.not_speech()
    return ACCEPTED


def word_test(prompt: Prompt) -> WordTest:
    """A speech detector is content with one word or syllable said over and over."""
    from speechnorms.analysis.language.matching import letters

    def judge(text: str, thorough: bool) -> Verdict:
        heard = letters(text, prompt.language)
        variety = len({heard[start : start + 3] for start in range(len(heard) - 2)})
        return ACCEPTED if variety >= _MIN_VARIETY else Refusal.not_speech()

    def spot_check() -> SpotCheck:
        opening = yield Spot(0, _EXCERPT_S)
        if judge(heard := opening.transcribe(), False).accepted:
            return True
        later = yield Spot(opening.end_s + _EXCERPT_S, _EXCERPT_S)
        return judge(f"{heard} {later.transcribe()}", False).accepted

    return WordTest(judge=judge, piece_s=4, ample_speech_s=_MIN_SPEECH_S, spot_check=spot_check)


def simulate(voice: SimulatedVoice, prompt: Prompt, rng: np.random.Generator) -> np.ndarray:
    """The remarks are in English, whatever the study's language."""
    remarks = [str(remark) for remark in rng.permutation(_REMARKS)[:5]]
    return voice.say(remarks, "en", rng, pause_s=rng.uniform(0.4, 1))


KIND = TaskKind(
    name="spontaneous",
    required_keys=(),
    optional_keys=("content_units",),
    material="words",
    check=check,
    word_test=word_test,
    refusals=Refusal,
    features=(
        *("lexical", "syntax", "coherence", "coreference", "rhythm", "timing", "prosody", "voice"),
        *("formants", "spectral", *COORDINATION, "quality", "decay_time_s", "embedding"),
        *("word_categories", "chat_codes", "chat_mor"),
    ),
    main_measures=(
        *("content_unit_count", "word_count", "words_per_minute", "moving_type_token_ratio"),
        *("utterance_length_words", "idea_density", "pronoun_noun_ratio", "coherence_mean"),
        *("filler_ratio", *PACE, *INTONATION),
    ),
    # These estimates agree too loosely with human chains to flag a person.
    without_norms=("coreference",),
    is_transcribed=True,
    is_running_speech=True,
    tiers=(),
    simulate=simulate,
)
