"""Advice on a speaker's room and microphone, from the sound of the test phrase.

The sound is judged in memory, and neither it nor the advice is kept.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus

import numpy as np

from speechnorms.analysis.acoustics.syllables import syllables_s
from speechnorms.analysis.acoustics.take import AnalysedTake
from speechnorms.analysis.acoustics.tracks import vowel_level_db
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.feature_group import WIDEBAND_VOICE
from speechnorms.analysis.features import quality
from speechnorms.analysis.features.conditions import (
    BANDWIDTH,
    CLIPPING,
    NOISE,
    REVERBERATION,
    Condition,
)
from speechnorms.analysis.features.takes import take_of
from speechnorms.collector import limits
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.store.archive import samples_of

# tests/benchmarks/microphone_accuracy.py measures the effect of these numbers.
_DECAY_ALLOWANCE_S = 0.015  # One short phrase may have no sharp stop, and overstate the decay.
_MIN_SYLLABLES = 4
_MIN_SYLLABLES_PER_S = 2.8
_MIN_LEVEL_SPREAD_DB = 4  # This is between quartiles. A rough vowel has peaks too, but is level.
_FAINT_DB = -30  # Vowels under this level are buried even by the background of a quiet room.


def fault_of(samples: np.ndarray) -> str | None:
    """Name what would most spoil takes made like this phrase, as a key of the wording's [room].

    The samples are at 16 kHz. A fault is a condition in which `score` would not judge the voice's
    quality against good recordings. One that cannot be measured is no fault.
    """
    take = take_of(samples, RATE_HZ, "reading")
    found = quality.measure(take).values

    def spoils(condition: Condition, allowance: float = 0) -> bool:
        return bool(condition.spoils(WIDEBAND_VOICE, condition.estimate(found) - allowance))

    if spoils(CLIPPING):
        return "clipping"
    if spoils(BANDWIDTH):
        return "narrow_band"
    if spoils(NOISE):
        return "faint" if vowel_level_db(take) < _FAINT_DB else "noise"
    return "echo" if spoils(REVERBERATION, _DECAY_ALLOWANCE_S) and _is_brisk(take) else None


def _is_brisk(take: AnalysedTake) -> bool:
    """Whether the voice itself stops quickly. Slow or drawn-out speech fades slowly in any room."""
    speech_s = sum(segment.duration_s for segment in take.segments)
    if len(syllables_s(take)) < max(_MIN_SYLLABLES, _MIN_SYLLABLES_PER_S * speech_s):
        return False
    low_db, high_db = np.percentile(take.levels_db[take.speech_steps], [25, 75])
    return bool(high_db - low_db > _MIN_LEVEL_SPREAD_DB)


class MicrophoneTests:
    """Judges a node's microphone tests, but only so many a minute, since takes come first."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._recent: deque[tuple[float, str]] = deque()  # Each test has a time and a visit.
        self._lock = threading.Lock()

    def judge(self, visit_id: str, pcm: bytes) -> str | None:
        """Give the `fault_of` 16-bit samples, or refuse if a limit is passed."""
        if not pcm or len(pcm) % 2 or len(pcm) > 2 * RATE_HZ * limits.MAX_TEST_S:
            message = f"Send up to {limits.MAX_TEST_S} s of 16-bit mono samples at {RATE_HZ} Hz."
            raise RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "bad_request", message)
        self._count(visit_id)
        return fault_of(samples_of(pcm))

    def _count(self, visit_id: str) -> None:
        in_all, in_visit = limits.MAX_TESTS_PER_MINUTE, limits.MAX_VISIT_TESTS_PER_MINUTE
        with self._lock:
            now_s = self._clock()
            while self._recent and self._recent[0][0] <= now_s - 60:
                self._recent.popleft()
            n_own = sum(visit == visit_id for _, visit in self._recent)
            if len(self._recent) >= in_all or n_own >= in_visit:
                message = f"This server judges {in_all} tests a minute, and {in_visit} of a visit."
                raise RequestRefused(HTTPStatus.TOO_MANY_REQUESTS, "too_many_tests", message)
            self._recent.append((now_s, visit_id))
