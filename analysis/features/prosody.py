"""The prosody group: how pitch and loudness vary over connected speech."""

import numpy as np
import scipy

from speechnorms.analysis.acoustics.segments import STEP_S
from speechnorms.analysis.acoustics.statistics import moments
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.acoustics.tracks import (
    voiced_frames,
    vowel_level_db,
)
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import (
    COLOUR,
    STURDY,
    WIDEBAND_VOICE,
    Feature,
    FeatureGroup,
    Measured,
    Tolerance,
)
from speechnorms.analysis.features.takes import measure_group, take_of

_RANGE_DB = 30  # what lies further under the vowels is the room rather than the speaker

FEATURES = (
    Feature(
        "f0_sd_semitones",
        "semitones",
        "Standard deviation of the pitch of voiced speech, without octave errors.",
        label="Pitch variation",
    ),
    Feature(
        "f0_skewness", "ratio", "Skewness of that pitch, in semitones.", label="Skewness of pitch"
    ),
    Feature(
        "f0_kurtosis",
        "ratio",
        "Excess kurtosis of that pitch, in semitones.",
        label="Kurtosis of pitch",
    ),
    Feature(
        "intensity_sd_db",
        "dB",
        "Standard deviation of the level of the speech, pauses left out.",
        label="Loudness variation",
    ),
    Feature(
        "intensity_skewness",
        "ratio",
        "Skewness of that level, in dB.",
        label="Skewness of loudness",
    ),
    Feature(
        "intensity_kurtosis",
        "ratio",
        "Excess kurtosis of that level, in dB.",
        label="Kurtosis of loudness",
    ),
    Feature(
        "energy_velocity_db_per_s",
        "dB/s",
        "Mean speed at which the level rises or falls within speech segments.",
        label="Speed of loudness changes",
    ),
)


def prosody_features(samples: np.ndarray, rate_hz: int = RATE_HZ) -> Measured:
    """Measure the intonation and stress of connected speech in mono audio.

    Examples
    --------
    >>> sn.prosody_features(np.zeros(16_000)).missing["f0_sd_semitones"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, "spontaneous"))


def measure(take: AnalysedTake) -> Measured:
    if not take.segments:
        return GROUP.unmeasured(NO_SPEECH)
    _, f0_sd, f0_skewness, f0_kurtosis = moments(_semitones(take))

    speech = take.speech_steps
    # A smoothed level spans 50 ms, or three periods of the lowest voice, so it has no ripple.
    power = scipy.ndimage.convolve1d(10 ** (take.levels_db / 10.0), np.full(3, 1 / 3))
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


def _semitones(take: AnalysedTake) -> np.ndarray | str:
    frames = take.once(voiced_frames)
    if isinstance(frames, str) or take.excerpt is None:
        return frames
    return 12 * np.log2(take.excerpt.f0_hz[frames], dtype=np.float64)


GROUP = FeatureGroup(
    name="prosody",
    features=FEATURES,
    measure=measure,
    source="Berardi et al., Methods",
    tolerances={
        "f0_kurtosis": Tolerance(snr_db=10, decay_time_s=0.14),
        "f0_*": STURDY,
        "intensity_skewness": COLOUR,
        "intensity_kurtosis": COLOUR,
        "*": WIDEBAND_VOICE,
    },
)
