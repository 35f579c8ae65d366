"""The pace of syllables and phrases."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(
    Feature,
    group="rhythm",
    source="Botelho et al., table I",
    kinds=("repetition", "sequence", "reading", "spontaneous"),
)

FEATURES = (
    _feature(
        name="syllable_count",
        unit="count",
        definition="Syllable nuclei: voiced peaks of the level between dips of 2 dB.",
        source="After de Jong and Wempe",
    ),
    _feature(
        name="speech_rate_per_s",
        unit="1/s",
        definition="Syllables over the speech duration, pauses included.",
    ),
    _feature(
        name="articulation_rate_per_s",
        unit="1/s",
        definition="Syllables over the time in speech segments.",
    ),
    _feature(
        name="syllable_mean_s",
        unit="s",
        definition="The time in speech segments over the syllables.",
    ),
    _feature(
        name="speech_segment_mean_s",
        unit="s",
        definition="Mean length of a stretch of speech between pauses.",
    ),
    _feature(
        name="pauses_per_segment",
        unit="ratio",
        definition="Pauses over speech segments: the silence-to-speech ratio.",
    ),
)
