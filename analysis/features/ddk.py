"""The ddk group: how fast and how evenly syllables such as pa-ta-ka are repeated."""

import numpy as np

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.features.catalogue.ddk import FEATURES
from speechnorms.analysis.features.syllables import syllables_s
from speechnorms.analysis.features.take import NO_SPEECH, Measured, Take
from speechnorms.analysis.segments import MIN_PAUSE_S

_MIN_SYLLABLES = 4
_MIN_TREND_INTERVALS = 9  # in fewer, the long and short syllables of pa-ta-ka pass for a trend


def ddk_features(samples: np.ndarray, rate_hz: int = RATE_HZ) -> Measured:
    """The rate and evenness of repeated syllables in mono audio. Pa-ta-ka counts as three."""
    return measure(Take.of(samples, rate_hz, "ddk"))


def measure(take: Take) -> Measured:
    times_s = syllables_s(take)
    if len(times_s) < _MIN_SYLLABLES:
        reason = f"fewer than {_MIN_SYLLABLES} syllables found" if take.segments else NO_SPEECH
        return Measured(missing={feature.name: reason for feature in FEATURES})
    intervals_s = np.diff(times_s)
    # Against the speaker's own pace, as a slow speaker is silent between any two syllables.
    usual_s = float(np.median(intervals_s))
    fluent = intervals_s < usual_s + max(MIN_PAUSE_S, usual_s / 2)
    fluent_s = intervals_s[fluent]
    return Measured.of(
        {
            "ddk_syllable_count": len(times_s),
            "ddk_rate_per_s": float(1 / intervals_s.mean()),
            "ddk_articulation_rate_per_s": float(1 / fluent_s.mean()),
            "ddk_interval_sd_s": float(fluent_s.std(ddof=1)),
            "ddk_interval_cv_pct": float(100 * fluent_s.std(ddof=1) / fluent_s.mean()),
            "ddk_slowing_pct": _slowing_pct(times_s[1:][fluent], fluent_s),
        }
    )


def _slowing_pct(times_s: np.ndarray, intervals_s: np.ndarray) -> float | str:
    if len(intervals_s) < _MIN_TREND_INTERVALS:
        return "too few syllables for a trend"
    slope = np.polyfit(times_s, intervals_s, 1)[0]
    return float(100 * slope * np.ptp(times_s) / intervals_s.mean())
