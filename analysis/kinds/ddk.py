"""Diadochokinesis. The check asks for repeated syllables, and does not judge their speed."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from speechnorms.analysis.kinds._kind import SimulatedVoice, TaskKind
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.verdict import ACCEPTED, Refusals, Verdict, explained

if TYPE_CHECKING:
    import numpy as np

    from speechnorms.analysis.acoustics.sound import Sound

_MIN_CYCLING_S = 3
_MAX_GAP_S = 1.5  # A longer wait between syllables is a rest, and does not count.
_EXCERPT_S = 6
# The contrast is how much more a syllable differs from the next than from the one a cycle later.
_ORDERED_CONTRAST = 1.4  # Speech, counting and one repeated syllable stay under this.
_ORDERED_RECURRENCE_DB = 3.5
# One syllable, said over and over, has onsets this close, no order and a strong rhythm. The limits
# let some such takes pass, because a quick pataka with one vowel comes close to each of them.
_SAME_ONSET_DB = 2.35
_SAME_CONTRAST = 1.2
_SAME_STRENGTH = 0.66


class Refusal(Refusals):
    not_syllables = "We did not hear “{text}” over and over; please repeat it until the end."
    syllables_too_short = "That was a little short; please keep repeating “{text}” until the end."
    one_syllable = "We heard only one syllable over and over; please repeat all of “{text}”."


def check(sound: Sound, prompt: Prompt) -> Verdict:
    import numpy as np

    from speechnorms.analysis.acoustics.bands import STEP_S, band_levels_db, total_db
    from speechnorms.analysis.acoustics.syllable_likeness import loud_peaks, syllable_likeness

    text = prompt.text or "pataka"
    other = Refusal.not_syllables(text=text)
    level_db = total_db(band_levels_db(sound.samples))
    peaks = loud_peaks(level_db, prominence_db=5, min_steps=4, range_db=18)
    likeness = syllable_likeness(sound.samples)
    if len(peaks) < 3 or not likeness or sound.is_drowned:
        return explained(sound, other)
    onsets_db = likeness.onsets_db
    contrast = onsets_db[0] / min(onsets_db[1:])
    keeps_order = contrast > _ORDERED_CONTRAST and likeness.recurrence_db < _ORDERED_RECURRENCE_DB
    # Clocks, dogs and rotors cycle too. The speech detector misses some syllables, though.
    if sound.speech_s < (0.3 if keeps_order else 1) and not _is_voice(sound, peaks, STEP_S):
        return explained(sound, other)

    strength = 0 if keeps_order else _strength(sound, peaks)
    # Counting has a rhythm too, so the less alike the vowels are, the more rhythm is needed.
    if not keeps_order and strength < 0.18 + likeness.recurrence_db / 8:
        return other
    gaps_s = STEP_S * np.diff(peaks)
    if gaps_s[gaps_s <= _MAX_GAP_S].sum() < _MIN_CYCLING_S:
        return Refusal.syllables_too_short(text=text)
    are_alike = max(onsets_db) < min(_SAME_ONSET_DB, _SAME_CONTRAST * min(onsets_db))
    is_one = are_alike and strength > _SAME_STRENGTH
    return Refusal.one_syllable(text=text) if is_one and _alternates(prompt) else ACCEPTED


def _strength(sound: Sound, peaks: np.ndarray) -> float:
    """How well the best of three excerpts repeats, so that a remark does not hide the cycle."""
    import numpy as np

    from speechnorms.analysis.acoustics.bands import STEP, STEP_S
    from speechnorms.analysis.acoustics.repeats import repetition_strength

    n_steps = round(_EXCERPT_S / STEP_S)
    starts = np.unique(np.linspace(peaks[0], max(peaks[0], peaks[-1] - n_steps), 3).astype(int))
    excerpts = (sound.samples[start * STEP : (start + n_steps) * STEP] for start in starts)
    return max(map(repetition_strength, excerpts))


def _alternates(prompt: Prompt) -> bool:
    """Whether the task asks for different syllables, as "pataka" does and "pa-pa-pa" does not."""
    from speechnorms.analysis.language.matching import letters

    spelt = letters(prompt.text, prompt.language)
    return not re.fullmatch(r"(.?|[^aeiou]*[aeiou]+[^aeiou]*)\1*", spelt)


def _is_voice(sound: Sound, peaks: np.ndarray, step_s: float) -> bool:
    """Whether the peaks are voiced, and have the pitch and the pace of syllables."""
    import numpy as np

    from speechnorms.analysis.acoustics.voicing import voicing_of

    periodicity, pitch_hz = (np.median(track[peaks]) for track in voicing_of(sound.samples))
    return bool(periodicity > 0.75 and pitch_hz < 330 and np.median(np.diff(peaks)) * step_s < 0.5)


def simulate(voice: SimulatedVoice, prompt: Prompt, rng: np.random.Generator) -> np.ndarray:
    n_cycles = 170 // (2 * len(prompt.text) + 1) + 5
    return voice.say([prompt.text] * n_cycles, prompt.language, rng, pause_s=0.03, pace=1.25)


KIND = TaskKind(
    name="ddk",
    required_keys=("text",),
    optional_keys=(),
    material="syllables",
    check=check,
    word_test=None,
    refusals=Refusal,
    features=("ddk", "timing", "quality", "decay_time_s"),
    main_measures=("ddk_rate_per_s", "ddk_interval_cv_pct", "ddk_slowing_pct"),
    without_norms=(
        *("ddk_syllable_count", "speech_duration_s", "speech_segment_count"),
        *("speech_segments_per_s", "pause_count", "pause_time_s"),
    ),
    is_transcribed=False,
    tiers=(),
    simulate=simulate,
)
