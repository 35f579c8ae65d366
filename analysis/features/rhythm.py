"""The rhythm group: how fast syllables come, and how long the speaker goes without a pause."""

import numpy as np

from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.choices import DEFAULT_SEGMENTER, Preset
from speechnorms.analysis.feature_group import (
    PAUSES,
    SYLLABLES,
    Feature,
    FeatureGroup,
    Measured,
    Results,
)
from speechnorms.analysis.features.takes import measure_group, take_of

FEATURES = (
    Feature(
        "syllable_count",
        "count",
        "Syllable nuclei: voiced peaks of the level between dips of 2 dB.",
        label="Syllables",
        source="After de Jong and Wempe",
    ),
    Feature(
        "speech_rate_per_s",
        "1/s",
        "Syllables over the speech duration, pauses included.",
        label="Speech rate",
    ),
    Feature(
        "articulation_rate_per_s",
        "1/s",
        "Syllables over the time in speech segments.",
        label="Articulation rate",
    ),
    Feature(
        "syllable_mean_s",
        "s",
        "The time in speech segments over the syllables.",
        label="Length of a syllable",
    ),
    Feature(
        "speech_segment_mean_s",
        "s",
        "Mean length of a stretch of speech between pauses.",
        label="Length of speech between pauses",
        concern="low",
    ),
    Feature(
        "pauses_per_segment",
        "ratio",
        "Pauses over speech segments: the silence-to-speech ratio.",
        label="Pauses per stretch of speech",
        concern="high",
        negligible=0.5,
    ),
)


def rhythm_features(
    samples: np.ndarray, rate_hz: int = RATE_HZ, *, segmenter: Preset = DEFAULT_SEGMENTER
) -> Measured:
    """Measure the rhythm of speech in mono audio. Silence at either end does not count.

    Examples
    --------
    >>> sn.rhythm_features(np.zeros(16_000)).missing["speech_rate_per_s"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, "spontaneous", segmenter=segmenter))


def measure(take: AnalysedTake) -> Measured:
    from speechnorms.analysis.acoustics.syllables import syllables_s

    span = take.speech_span
    reason = "no voiced syllable found" if span else NO_SPEECH
    results: Results = {feature.name: reason for feature in FEATURES}
    if span is None:
        return Measured.of(results)
    n_segments = len(take.segments)
    speaking_s = sum(segment.duration_s for segment in take.segments)
    results["speech_segment_mean_s"] = speaking_s / n_segments
    results["pauses_per_segment"] = (n_segments - 1) / n_segments
    if count := len(syllables_s(take)):
        results["syllable_count"] = count
        results["speech_rate_per_s"] = count / span.duration_s
        results["articulation_rate_per_s"] = count / speaking_s
        results["syllable_mean_s"] = speaking_s / count
    return Measured.of(results)


GROUP = FeatureGroup(
    name="rhythm",
    features=FEATURES,
    measure=measure,
    source="Botelho et al., table I",
    tolerances={"*segment*": PAUSES, "*": SYLLABLES},
)
