"""How long a room makes speech ring on."""

import math

import numpy as np
import scipy

from speechnorms.analysis.audio import RATE_HZ

_SEARCH_S = 60
_WINDOW, _STEP = 320, 80
_BAND_EDGES_HZ = np.array([200, 500, 900, 1400, 2000, 2700, 3500])  # A telephone passes these.
_FALL_STEPS = 5
_SPEECH_RANGE_DB = 15  # A fainter sound may be the echo itself.
_OVER_BACKGROUND_DB = 15  # A fall that starts any lower would end in the noise.
_CUT_DB = 70  # A fall to this far under the speech is an edit or a dropout.
_MIN_BANDS = 3
_MIN_STEPS = 60
_FASTEST_PERCENTILE = 99


def decay_time_s(samples: np.ndarray) -> float:
    """Time that 16 kHz speech would take to fall by 60 dB, at the pace of its fastest falls.

    Stop consonants cut the voice off at once, so their falls are as fast as the room allows.
    Close speech gives about 0.10 s, and an office at 1 m about 0.17 s. That is less than the
    room's reverberation time, and it grows with the distance. Periodicity plays no part.
    NaN if under 0.3 s of speech stands out from the background. It says nothing of a
    held vowel, which has no such falls.
    """
    samples = np.asarray(samples[: _SEARCH_S * RATE_HZ], np.float32)
    if len(samples) < _WINDOW + _MIN_STEPS * _STEP:
        return math.nan
    level_db = _band_levels_db(samples)
    floor_db, top_db = np.percentile(level_db, [5, 97], axis=0)
    before, after = level_db[:-_FALL_STEPS], level_db[_FALL_STEPS:]
    usable = before > np.maximum(top_db - _SPEECH_RANGE_DB, floor_db + _OVER_BACKGROUND_DB)
    usable &= after > top_db - _CUT_DB
    steps = usable.sum(axis=1) >= _MIN_BANDS
    if steps.sum() < _MIN_STEPS:
        return math.nan
    falls_db = np.mean((before - after)[steps], axis=1, where=usable[steps])
    fastest_db = float(np.percentile(falls_db, _FASTEST_PERCENTILE))
    return 60 * _FALL_STEPS * _STEP / RATE_HZ / fastest_db if fastest_db > 0 else math.nan


def _band_levels_db(samples: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[::_STEP]
    window, edges = np.hanning(_WINDOW).astype(np.float32), _BAND_EDGES_HZ * _WINDOW // RATE_HZ
    blocks = np.array_split(frames, 1 + len(frames) // 1000)
    spectra = (np.abs(scipy.fft.rfft(block * window)[:, : edges[-1]]) for block in blocks)
    power = np.concatenate([np.add.reduceat(each**2, edges[:-1], axis=1) for each in spectra])
    return 10 * np.log10(power + 1e-30)
