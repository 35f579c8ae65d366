"""The four recording conditions, and when one is more than a feature tolerates.

`norms`, `score` and the microphone test all judge by these.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from speechnorms.analysis.feature_group import Tolerance

_BREATHS_DB = 4  # Breaths put `total_snr_db` about this far under `snr_db` in a quiet room too.


@dataclass(frozen=True, kw_only=True)
class Condition:
    column: str  # This names a quality feature, and the field of `Tolerance` that limits it.
    name: str
    is_harm: bool  # Whether more of it is worse.
    good: float  # A good recording has this, and one whose condition is unknown is taken to.
    margin: float  # Estimates of like recordings differ by this much.
    step: float  # The norms record it no more finely.
    worse: str
    better: str
    advice: str

    def estimate(self, quality: Mapping[str, ArrayLike]) -> np.ndarray:
        """Estimate it from the quality features of one take or of many. NaN if they do not tell."""
        own = quality.get(self.column, np.nan)
        if self is NOISE:
            return np.fmin(own, np.add(quality.get("total_snr_db", np.nan), _BREATHS_DB))
        return np.asarray(own)

    def spoils(
        self, tolerance: Tolerance, these: ArrayLike, than: ArrayLike = np.nan
    ) -> np.ndarray:
        """Whether `these` estimates are beyond the tolerance, and clearly worse `than` others."""
        sign, others = 1 if self.is_harm else -1, np.where(np.isnan(than), self.good, than)
        is_beyond = sign * np.subtract(these, getattr(tolerance, self.column)) > 0
        return is_beyond & (sign * np.subtract(these, others) > self.margin)


NOISE = Condition(
    column="snr_db",
    name="noise",
    is_harm=False,
    good=40,
    margin=6,
    step=1,
    worse="more background noise",
    better="less background noise",
    advice="record in a quieter place, closer to the microphone",
)
REVERBERATION = Condition(
    column="decay_time_s",
    name="room echo",
    is_harm=True,
    good=0.09,
    margin=0.045,
    step=0.005,
    worse="more room echo",
    better="less room echo",
    advice="record closer to the microphone, in a small room with soft furnishings",
)
BANDWIDTH = Condition(
    column="bandwidth_hz",
    name="bandwidth",
    is_harm=False,
    good=8000,
    margin=1000,
    step=100,
    worse="fewer high frequencies",
    better="more high frequencies",
    advice="record at 16 kHz or more, and not by telephone or Bluetooth",
)
CLIPPING = Condition(
    column="clipped_pct",
    name="clipping",
    is_harm=True,
    good=0,
    margin=1,
    step=0.5,
    worse="more distortion from being too loud (clipping)",
    better="less distortion from being too loud (clipping)",
    advice="record with the input level turned down",
)
CONDITIONS = (NOISE, REVERBERATION, BANDWIDTH, CLIPPING)
