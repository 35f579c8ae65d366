"""Speech and pauses."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(Feature, group="timing", source="Haulcy, thesis, section 3.3")
_BERARDI = "Berardi et al., Methods"

FEATURES = (
    _feature(
        name="speech_duration_s",
        unit="s",
        definition="From the first speech to the last, pauses included.",
    ),
    _feature(
        name="speech_segment_count",
        unit="count",
        definition="Stretches of speech between pauses.",
    ),
    _feature(
        name="speech_segments_per_s",
        unit="1/s",
        definition="Speech segments over the speech duration.",
    ),
    _feature(
        name="pause_count",
        unit="count",
        definition="Silences of 0.2 s or more between speech segments.",
    ),
    _feature(
        name="pause_time_s",
        unit="s",
        definition="All pauses added up.",
    ),
    _feature(
        name="pause_proportion",
        unit="ratio",
        definition="Pause time over the speech duration.",
    ),
    _feature(
        name="pause_mean_s",
        unit="s",
        definition="Mean length of a pause. Needs one pause.",
        source=_BERARDI,
    ),
    _feature(
        name="pause_sd_s",
        unit="s",
        definition="Sample standard deviation of the pauses' lengths. Needs two pauses.",
        source=_BERARDI,
    ),
    _feature(
        name="pauses_per_min",
        unit="1/min",
        definition="Pauses per minute of the speech duration.",
        source=_BERARDI,
    ),
)
