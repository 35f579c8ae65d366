"""The recording rather than the speaker."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(Feature, group="quality", source="speechnorms")

FEATURES = (
    _feature(
        name="snr_db",
        unit="dB",
        definition="Mean power of the speech, less the background's, over the background's.",
    ),
    _feature(
        name="clipped_pct",
        unit="%",
        definition="Samples on a flat top, among those of the loud stretches.",
    ),
    _feature(
        name="bandwidth_hz",
        unit="Hz",
        definition="Where a line or a codec cuts the spectrum off; else half the sample rate.",
    ),
    _feature(
        name="dropout_count",
        unit="count",
        definition="Digital silences of 2.5 ms or more that cut into sound at both ends.",
    ),
    _feature(
        name="dropout_time_s",
        unit="s",
        definition="All dropouts added up.",
    ),
    _feature(
        name="fade_db",
        unit="dB",
        definition="Depth of a sudden, lasting fall of 12 dB or more early in a vowel; else 0.",
        kinds=("vowel",),
    ),
)
