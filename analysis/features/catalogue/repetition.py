"""One word said over and over."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(Feature, group="repetition", kinds=("repetition",))
_segmental = partial(_feature, source="After Haulcy, thesis, section 6.2.3")
_profile = partial(_feature, source="Haulcy, thesis, section 4.3")

FEATURES = (
    _segmental(
        name="repetition_count",
        unit="count",
        definition="Times the word was said or attempted, from the sound alone.",
    ),
    _segmental(
        name="repetition_dtw_distance",
        unit="ratio",
        definition="Mean distance between repetitions after time warping. 0 if all are the same.",
    ),
    _segmental(
        name="repetition_word_mean_s",
        unit="s",
        definition="Mean length of a repetition.",
    ),
    _segmental(
        name="repetition_word_cv",
        unit="ratio",
        definition="Sample standard deviation of the repetitions' lengths, over their mean.",
    ),
    _segmental(
        name="repetition_pause_mean_s",
        unit="s",
        definition="Mean time from the end of a repetition to the start of the next.",
    ),
    _segmental(
        name="repetition_interval_cv",
        unit="ratio",
        definition="Sample standard deviation of the times from start to start, over their mean.",
    ),
    _profile(
        name="repetition_minima_range",
        unit="dB",
        definition="Depth of the deepest of the diagonal profile's first three minima.",
    ),
    _profile(
        name="repetition_minima_time_s",
        unit="s",
        definition="Lag of that minimum.",
    ),
    _profile(
        name="repetition_harmonic_amplitude_db",
        unit="dB",
        definition="Amplitude of the highest peak in the diagonal profile's spectrum.",
    ),
    _profile(
        name="repetition_harmonic_frequency_hz",
        unit="Hz",
        definition="Frequency of that peak.",
    ),
)
