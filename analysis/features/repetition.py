"""The repetition group: how often, how alike and how evenly a word is repeated."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import (
    PAUSES,
    SYLLABLES,
    VOICE_QUALITY,
    Feature,
    FeatureGroup,
    Measured,
    Results,
)
from speechnorms.analysis.features.takes import measure_group, take_of

if TYPE_CHECKING:
    from speechnorms.analysis.acoustics.repeats import Repetitions

_TOO_FEW = "too few repetitions to compare"
_HAULCY = "Haulcy, thesis, section 4.3"

_SEGMENTAL = (
    Feature(
        "repetition_count",
        "count",
        "Times the word was said or attempted, from the sound alone.",
        label="Repetitions",
    ),
    Feature(
        "repetition_dtw_distance",
        "ratio",
        "Mean distance between repetitions after time warping. 0 if all are the same.",
        label="Difference between repetitions",
        concern="high",
    ),
    Feature(
        "repetition_word_mean_s",
        "s",
        "Mean length of a repetition.",
        label="Length of a repetition",
    ),
    Feature(
        "repetition_word_cv",
        "ratio",
        "Sample standard deviation of the repetitions' lengths, over their mean.",
        label="Unevenness of repetition lengths",
        concern="high",
    ),
    Feature(
        "repetition_pause_mean_s",
        "s",
        "Mean time from the end of a repetition to the start of the next.",
        label="Gap between repetitions",
        concern="high",
    ),
    Feature(
        "repetition_interval_cv",
        "ratio",
        "Sample standard deviation of the times from start to start, over their mean.",
        label="Unevenness of repetition timing",
        concern="high",
    ),
)
FEATURES = (
    # These all follow from where the words are cut, so they share a revision.
    *(replace(feature, revision=2) for feature in _SEGMENTAL),
    Feature(
        "repetition_minima_range",
        "dB",
        "Depth of the deepest of the diagonal profile's first three minima.",
        label="Depth of the best self-match",
        source=_HAULCY,
    ),
    Feature(
        "repetition_minima_time_s",
        "s",
        "Lag of that minimum.",
        label="Lag of the best self-match",
        source=_HAULCY,
    ),
    Feature(
        "repetition_harmonic_amplitude_db",
        "dB",
        "Amplitude of the highest peak in the diagonal profile's spectrum.",
        label="Strength of the repetition rhythm",
        source=_HAULCY,
    ),
    Feature(
        "repetition_harmonic_frequency_hz",
        "Hz",
        "Frequency of that peak.",
        label="Frequency of the repetition rhythm",
        source=_HAULCY,
    ),
)


def repetition_features(samples: np.ndarray, rate_hz: int = RATE_HZ, *, word: str = "") -> Measured:
    """Measure mono audio in which one `word` is said several times, with or without pauses.

    Examples
    --------
    >>> sn.repetition_features(np.zeros(16_000), word="artillery").missing["repetition_count"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, "repetition", text=word))


def measure(take: AnalysedTake) -> Measured:
    from speechnorms.analysis.acoustics.repeats import MAX_TAKE_S, find_repetitions

    span = take.speech_span
    if span and span.duration_s > MAX_TAKE_S:
        return GROUP.unmeasured(f"the speech lasts over {MAX_TAKE_S} s, the limit for a repetition")
    found = span and find_repetitions(take.samples, word=take.prompt.text)
    if not (found and found.count):
        return GROUP.unmeasured(NO_SPEECH)
    return Measured.of(_segmental(found) | _of_the_profile(take.samples))


def _segmental(found: "Repetitions") -> Results:
    starts_s, ends_s = np.array(found.spans).T
    pauses_s = starts_s[1:] - ends_s[:-1]
    return {
        "repetition_count": found.count,
        "repetition_dtw_distance": _TOO_FEW if math.isnan(found.distance) else found.distance,
        "repetition_word_mean_s": float(np.mean(ends_s - starts_s)),
        "repetition_word_cv": _variation(ends_s - starts_s),
        "repetition_pause_mean_s": float(pauses_s.mean()) if len(pauses_s) else _TOO_FEW,
        "repetition_interval_cv": _variation(np.diff(starts_s)),
    }


def _variation(times_s: np.ndarray) -> float | str:
    return float(times_s.std(ddof=1) / times_s.mean()) if len(times_s) > 1 else _TOO_FEW


def _of_the_profile(samples: np.ndarray) -> Results:
    from speechnorms.analysis.acoustics.repeats import MAX_TAKE_S
    from speechnorms.analysis.acoustics.self_distance import self_distance

    minimum = ("repetition_minima_time_s", "repetition_minima_range")
    harmonic = ("repetition_harmonic_frequency_hz", "repetition_harmonic_amplitude_db")
    found = self_distance(samples)
    if found is None:
        return dict.fromkeys(minimum + harmonic, f"needs 0.2 to {MAX_TAKE_S} s of speech")
    results: Results = dict.fromkeys(minimum + harmonic, "no even rhythm was found")
    results.update(zip(minimum, found.deepest_minimum() or (), strict=False))
    results.update(zip(harmonic, found.largest_harmonic() or (), strict=False))
    return results


GROUP = FeatureGroup(
    name="repetition",
    features=FEATURES,
    measure=measure,
    source="After Haulcy, thesis, section 6.2.3",
    tolerances={
        "*_count": SYLLABLES,
        "*_interval_cv": SYLLABLES,
        "*_time_s": SYLLABLES,
        "*_frequency_hz": SYLLABLES,
        "*_word_*": PAUSES,
        "*_pause_*": PAUSES,
        "*": VOICE_QUALITY,
    },
)
