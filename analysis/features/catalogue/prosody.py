"""Intonation and stress."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(
    Feature,
    group="prosody",
    source="Berardi et al., Methods",
    kinds=("sequence", "reading", "spontaneous"),
)

FEATURES = (
    _feature(
        name="f0_sd_semitones",
        unit="semitones",
        definition="Standard deviation of the pitch of voiced speech, without octave errors.",
    ),
    _feature(
        name="f0_skewness",
        unit="ratio",
        definition="Skewness of that pitch, in semitones.",
    ),
    _feature(
        name="f0_kurtosis",
        unit="ratio",
        definition="Excess kurtosis of that pitch, in semitones.",
    ),
    _feature(
        name="intensity_sd_db",
        unit="dB",
        definition="Standard deviation of the level of the speech, pauses left out.",
    ),
    _feature(
        name="intensity_skewness",
        unit="ratio",
        definition="Skewness of that level, in dB.",
    ),
    _feature(
        name="intensity_kurtosis",
        unit="ratio",
        definition="Excess kurtosis of that level, in dB.",
    ),
    _feature(
        name="energy_velocity_db_per_s",
        unit="dB/s",
        definition="Mean speed at which the level rises or falls within speech segments.",
    ),
)
