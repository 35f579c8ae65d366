"""Diadochokinesis: syllables repeated as fast as the speaker can."""

from functools import partial

from speechnorms.analysis.features.feature import Feature

_feature = partial(
    Feature, group="ddk", source="speechnorms; task from Haulcy, thesis, chapter 3", kinds=("ddk",)
)

FEATURES = (
    _feature(
        name="ddk_syllable_count",
        unit="count",
        definition="Syllables in the take. Pa-ta-ka counts as three.",
    ),
    _feature(
        name="ddk_rate_per_s",
        unit="1/s",
        definition="Syllables a second from the first to the last, pauses included.",
    ),
    _feature(
        name="ddk_articulation_rate_per_s",
        unit="1/s",
        definition="Syllables a second, pauses left out.",
    ),
    _feature(
        name="ddk_interval_sd_s",
        unit="s",
        definition="Sample standard deviation of the intervals between syllables, pauses left out.",
    ),
    _feature(
        name="ddk_interval_cv_pct",
        unit="%",
        definition="That standard deviation over the mean interval.",
    ),
    _feature(
        name="ddk_slowing_pct",
        unit="%",
        definition="Rise in the median time of three syllables, from the first third to the last.",
    ),
)
