"""A glide over the voice's range. The check asks for one long voiced sound, however narrow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from speechnorms.analysis.kinds import vowel
from speechnorms.analysis.kinds._kind import SimulatedVoice, TaskKind, Tier
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.verdict import ACCEPTED, Refusals, Verdict, explained

if TYPE_CHECKING:
    import numpy as np

    from speechnorms.analysis.acoustics.segments import Segment
    from speechnorms.analysis.acoustics.sound import Sound
    from speechnorms.analysis.acoustics.take import AnalysedTake

_MIN_SLIDE_S = 1.0
_MIN_RATIO = 1.12  # A hum or a tone moves by less than these two semitones.
_MIN_SHARE = 0.2  # A drawl is a smaller part of the talk around it.
_CRY_HZ = 350  # A baby or a cock stays above this, and a speaker's lowest pitch lies under it.
_CATCH_STEPS = 10  # A voice may catch for this long within one slide.
_MAX_SWING_DB = 2.8  # Syllables move the level further than this from its running median.


class Refusal(Refusals):
    not_glide = (
        "We did not hear one long, sliding sound; please take a breath and slide your voice."
    )


def check(sound: Sound, prompt: Prompt) -> Verdict:
    # A voice that can hardly change its pitch, or is too hoarse to have one, holds a vowel.
    if _slides(sound.samples) or vowel.check(sound, prompt).accepted:
        return ACCEPTED
    return explained(sound, Refusal.not_glide())


def _slides(samples: np.ndarray) -> bool:
    """Whether a voice moves in pitch for a while, without the syllables that talk has."""
    from speechnorms.analysis.acoustics.glide import level_swing_db, track_glide
    from speechnorms.analysis.acoustics.segments import STEP_S, levels_db, runs

    level_db = levels_db(samples)
    f0_hz = track_glide(samples, level_db)
    swing_db = level_swing_db(level_db)
    loudness = 10 ** (level_db / 20)
    for start, stop in runs(f0_hz > 0, min_gap=_CATCH_STEPS):
        sung_hz = f0_hz[start:stop][f0_hz[start:stop] > 0]
        if (
            (stop - start) * STEP_S >= _MIN_SLIDE_S
            and swing_db[start:stop].mean() < _MAX_SWING_DB
            and loudness[start:stop].sum() > _MIN_SHARE * loudness.sum()
            and sung_hz.min() < min(_CRY_HZ, sung_hz.max() / _MIN_RATIO)
        ):
            return True
    return False


def _notes(take: AnalysedTake) -> list[Segment]:
    from speechnorms.analysis.acoustics.glide import notes_of
    from speechnorms.analysis.acoustics.segments import Segment

    notes = notes_of(take.phonation.f0_hz)
    return [Segment.of_steps(*note) for note in notes]


def simulate(voice: SimulatedVoice, prompt: Prompt, rng: np.random.Generator) -> np.ndarray:
    low, high = rng.normal(-6, 1.5), rng.normal(20, 3)
    course = [low, *(low + (high - low) * step / 7 for step in range(8)), high]
    return voice.sustain(rng.uniform(4, 6), rng, semitones=course)


KIND = TaskKind(
    name="glide",
    required_keys=(),
    optional_keys=(),
    material="glide",
    check=check,
    word_test=None,
    refusals=Refusal,
    features=("glide", "quality"),
    main_measures=("f0_range_semitones", "f0_min_hz", "f0_max_hz", "glide_break_count"),
    is_transcribed=False,
    tiers=(Tier("glide", _notes),),
    simulate=simulate,
)
