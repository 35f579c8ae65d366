"""The prosody group: how pitch and loudness vary over connected speech."""

import numpy as np
from scipy import ndimage

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.features.catalogue.prosody import FEATURES
from speechnorms.analysis.features.moments import moments
from speechnorms.analysis.features.take import NO_SPEECH, Measured, Take
from speechnorms.analysis.features.tracks import speech_steps, take_levels_db, vowel_level_db
from speechnorms.analysis.segments import STEP_S

_JUMP_SEMITONES = 3  # no voice glides this far from one step to the next
_UNDER_LOWER_QUARTILE_SEMITONES = 5
_OVER_UPPER_QUARTILE_SEMITONES = 7
_WIDEST_QUARTILES_SEMITONES = 11
_LEAST_VOICED_SHARE = 0.25
_UNTRACKED = "a pitch was found in under a quarter of the speech"
_RANGE_DB = 30  # what lies further under the vowels is the room rather than the speaker


def prosody_features(samples: np.ndarray, rate_hz: int = RATE_HZ) -> Measured:
    """The intonation and stress of connected speech in mono audio."""
    return measure(Take.of(samples, rate_hz, "spontaneous"))


def measure(take: Take) -> Measured:
    if not take.segments:
        return Measured(missing={feature.name: NO_SPEECH for feature in FEATURES})
    _, f0_sd, f0_skewness, f0_kurtosis = moments(_semitones(take))

    speech = take.once(speech_steps)
    # With this, a level spans 50 ms: three periods of the lowest voice, which so leaves no ripple.
    power = ndimage.convolve1d(10 ** (take.once(take_levels_db) / 10.0), np.full(3, 1 / 3))
    level_db = 10 * np.log10(power + 1e-30)
    floor_db = vowel_level_db(take) - _RANGE_DB
    _, level_sd, level_skewness, level_kurtosis = moments(level_db[speech & (level_db > floor_db)])
    changes_db = np.abs(np.diff(np.maximum(level_db, floor_db)))[speech[1:] & speech[:-1]]
    return Measured.of(
        {
            "f0_sd_semitones": f0_sd,
            "f0_skewness": f0_skewness,
            "f0_kurtosis": f0_kurtosis,
            "intensity_sd_db": level_sd,
            "intensity_skewness": level_skewness,
            "intensity_kurtosis": level_kurtosis,
            "energy_velocity_db_per_s": moments(changes_db / STEP_S)[0],
        }
    )


def _semitones(take: Take) -> np.ndarray | str:
    """The pitch of the voiced frames, without the pieces that jumped out of the speaker's range.

    A piece is judged as a whole, so a true glide to a high note stays in.
    """
    if take.excerpt is None:
        return _UNTRACKED
    speech = take.once(speech_steps).take((take.excerpt.times_s / STEP_S).astype(int), mode="clip")
    voiced = np.flatnonzero(speech & (take.excerpt.f0_hz > 0))  # a hum in a pause is left out
    # In a whisper, a creak or a voice under the pitch floor, most of what is found is error.
    if len(voiced) <= _LEAST_VOICED_SHARE * speech.sum():
        return _UNTRACKED
    semitones = 12 * np.log2(take.excerpt.f0_hz[voiced], dtype=np.float64)
    lower, upper = np.percentile(semitones, [25, 75])
    if upper - lower > _WIDEST_QUARTILES_SEMITONES:
        return "the pitch is split between two octaves"
    usual = (semitones > lower - _UNDER_LOWER_QUARTILE_SEMITONES) & (
        semitones < upper + _OVER_UPPER_QUARTILE_SEMITONES
    )
    breaks = (np.diff(voiced) > 1) | (np.abs(np.diff(semitones)) > _JUMP_SEMITONES)
    piece = np.r_[0, np.cumsum(breaks)]
    usual_share = np.bincount(piece, usual) / np.bincount(piece)
    return semitones[usual_share[piece] > 1 / 3]
