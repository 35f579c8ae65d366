"""The ddk group: how fast and how evenly syllables such as pa-ta-ka are repeated."""

import numpy as np

from speechnorms.analysis.acoustics.segments import MIN_PAUSE_S
from speechnorms.analysis.acoustics.take import NO_SPEECH, AnalysedTake
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import SYLLABLES, Feature, FeatureGroup, Measured, Tolerance
from speechnorms.analysis.features.takes import measure_group, take_of

_MIN_SYLLABLES = 4
_MIN_TREND_SYLLABLES = 12

FEATURES = (
    Feature(
        "ddk_syllable_count",
        "count",
        "Syllables in the take. Pa-ta-ka counts as three.",
        label="Syllables",
    ),
    Feature(
        "ddk_rate_per_s",
        "1/s",
        "Syllables a second from the first to the last, pauses included.",
        label="Syllable rate",
    ),
    Feature(
        "ddk_articulation_rate_per_s",
        "1/s",
        "Syllables a second, pauses left out.",
        label="Syllable rate without pauses",
    ),
    Feature(
        "ddk_interval_sd_s",
        "s",
        "Sample standard deviation of the intervals between syllables, pauses left out.",
        label="Spread of syllable intervals",
        concern="high",
    ),
    Feature(
        "ddk_interval_cv_pct",
        "%",
        "That standard deviation over the mean interval.",
        label="Irregularity of syllables",
        concern="high",
    ),
    Feature(
        "ddk_slowing_pct",
        "%",
        "Rise in the median time of three syllables, from the first third to the last.",
        label="Slowing over the take",
    ),
)


def ddk_features(samples: np.ndarray, rate_hz: int = RATE_HZ) -> Measured:
    """Measure the rate and evenness of repeated syllables in mono audio.

    Examples
    --------
    >>> sn.ddk_features(np.zeros(16_000)).missing["ddk_rate_per_s"]
    'no speech stands out from the background'
    """
    return measure_group(GROUP, take_of(samples, rate_hz, "ddk"))


def measure(take: AnalysedTake) -> Measured:
    from speechnorms.analysis.acoustics.syllables import syllables_s

    times_s = syllables_s(take)
    if len(times_s) < _MIN_SYLLABLES:
        reason = f"fewer than {_MIN_SYLLABLES} syllables found" if take.segments else NO_SPEECH
        return GROUP.unmeasured(reason)
    intervals_s = np.diff(times_s)
    # A pause is judged by the speaker's own pace, as a slow speaker is silent after every syllable.
    usual_s = float(np.median(intervals_s))
    fluent_s = intervals_s[intervals_s < usual_s + max(MIN_PAUSE_S, usual_s / 2)]
    return Measured.of(
        {
            "ddk_syllable_count": len(times_s),
            "ddk_rate_per_s": float(1 / intervals_s.mean()),
            "ddk_articulation_rate_per_s": float(1 / fluent_s.mean()),
            "ddk_interval_sd_s": float(fluent_s.std(ddof=1)),
            "ddk_interval_cv_pct": float(100 * fluent_s.std(ddof=1) / fluent_s.mean()),
            "ddk_slowing_pct": _slowing_pct(times_s),
        }
    )


def _slowing_pct(times_s: np.ndarray) -> float | str:
    """Compare median cycles. Any three syllables hold one pa, one ta and one ka."""
    if len(times_s) < _MIN_TREND_SYLLABLES:
        return f"a trend needs {_MIN_TREND_SYLLABLES} syllables"
    cycles_s = times_s[3:] - times_s[:-3]
    third = len(cycles_s) // 3
    return float(100 * (np.median(cycles_s[-third:]) / np.median(cycles_s[:third]) - 1))


GROUP = FeatureGroup(
    name="ddk",
    features=FEATURES,
    measure=measure,
    source="speechnorms; task from Haulcy, thesis, chapter 3",
    tolerances={"ddk_interval_*": Tolerance(snr_db=20, decay_time_s=0.14), "*": SYLLABLES},
)
