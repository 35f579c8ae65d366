"""Where the syllables are: peaks of the level in the band that vowels fill."""

from itertools import pairwise

import numpy as np
from scipy import fft

from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.features.take import Take

_STEP = 160
_STEP_S = _STEP / RATE_HZ
_WINDOW = 384
_BLOCK_STEPS = 1000
# Above a nasal's murmur and mains hum, below the hiss of /s/, and within a telephone's band.
_BAND_HZ = (300, 2500)
_RANGE_DB = 25  # no nucleus lies further under the loud ones
_VOICING_REACH_S = 0.025

_SPEECH_BLUR_S = 0.015
_SPEECH_DIP_DB = 2

_DDK_BLUR_S = 0.01
_DDK_DIP_DB = 3
_DDK_WEAK_DB = 8


def syllables_s(take: Take) -> np.ndarray:
    """The times of the take's syllable nuclei, ascending; empty if it has none."""
    return take.once(_repeated_nuclei_s if take.prompt.kind == "ddk" else _spoken_nuclei_s)


def _spoken_nuclei_s(take: Take) -> np.ndarray:
    """After de Jong and Wempe: voiced peaks with a dip on either side."""
    if not take.segments:
        return np.empty(0)
    level_db = _level_db(_band_power(take.samples), _SPEECH_BLUR_S)
    peaks = _peaks(level_db, _SPEECH_DIP_DB)
    edges_s = np.ravel(take.segments)
    peaks = peaks[np.searchsorted(edges_s, peaks * _STEP_S) % 2 == 1]
    peaks = peaks[_voiced(take, peaks)]
    if len(peaks):
        peaks = peaks[level_db[peaks] > np.quantile(level_db[peaks], 0.9) - _RANGE_DB]
    return peaks * _STEP_S


def _repeated_nuclei_s(take: Take) -> np.ndarray:
    """Fast syllables lose their voicing, so the take's own pace and level judge the peaks."""
    if not take.segments:
        return np.empty(0)
    power = _band_power(take.samples)
    level_db = _level_db(power, _DDK_BLUR_S)
    peaks = _peaks(level_db, _DDK_DIP_DB)
    voiced = peaks[_voiced(take, peaks)]
    if not len(voiced):
        return np.empty(0)
    loud_db = np.quantile(level_db[voiced], 0.75)
    strong = peaks[level_db[peaks] > loud_db - 2 * _DDK_WEAK_DB]
    period = float(np.median(np.diff(strong))) if len(strong) > 1 else len(power)
    # A slow syllable has room for a burst, and for ripples, that a fast one has not.
    period = min(period, 0.3 / _STEP_S)
    level_db = _level_db(power, max(_DDK_BLUR_S, 0.08 * period * _STEP_S))
    peaks = _peaks(level_db, _DDK_DIP_DB)
    peaks = peaks[level_db[peaks] > loud_db - _RANGE_DB]
    peaks = _spaced(peaks, level_db, 0.5 * period)
    if not len(peaks):
        return np.empty(0)
    starts, stops = _crests(level_db, peaks)
    voiced = _voiced(take, peaks)
    sure = voiced & (level_db[peaks] > loud_db - 2 * _DDK_WEAK_DB)
    if sure.mean() < 0.2:
        return np.empty(0)
    # A devoiced syllable is as short as the others and close to one. A breath or a click is not.
    widths = stops - starts
    short = widths < 1.5 * np.quantile(widths[sure], 0.75)
    near = _distances(peaks, peaks[sure]) < 2.5 * period
    clear = level_db[peaks] > np.quantile(level_db, 0.05) + 2 * _DDK_DIP_DB
    # The middle of the crest, as the highest point of a level vowel falls anywhere.
    return ((starts + stops) / 2 * _STEP_S)[sure | (clear & (voiced | (short & near)))]


def _band_power(samples: np.ndarray) -> np.ndarray:
    """The power in `_BAND_HZ` around each multiple of `_STEP`."""
    window = np.hanning(_WINDOW).astype(np.float32)
    low, high = (round(hz * _WINDOW / RATE_HZ) for hz in _BAND_HZ)
    padded = np.pad(samples, _WINDOW // 2, mode="edge")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_STEP]
    return np.concatenate(
        [
            np.square(np.abs(fft.rfft(block * window)[:, low:high])).sum(axis=1, dtype=float)
            for block in np.array_split(frames, 1 + len(frames) // _BLOCK_STEPS)
        ]
    )


def _level_db(power: np.ndarray, blur_s: float) -> np.ndarray:
    """Smoothed by a Gaussian with this standard deviation."""
    reach = int(np.ceil(3 * blur_s / _STEP_S))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) * _STEP_S / blur_s) ** 2)
    smooth = np.convolve(power, kernel / kernel.sum())[reach:-reach]
    return 10 * np.log10(smooth + 1e-30)


def _peaks(level_db: np.ndarray, dip_db: float) -> np.ndarray:
    """The highest step between each two dips of `dip_db`. The take's ends count as dips."""
    padded = np.r_[-np.inf, level_db, -np.inf]
    rising = padded[1:] > padded[:-1]
    turns = np.r_[np.flatnonzero(rising[:-1] != rising[1:]), len(level_db)]
    peaks = []
    climbing, top, extreme_db = True, 0, -np.inf
    for step, db in zip(turns.tolist(), padded[turns + 1].tolist(), strict=True):
        if (db > extreme_db) == climbing:
            top, extreme_db = step, db
        elif abs(db - extreme_db) >= dip_db:
            if climbing:
                peaks.append(top)
            climbing, top, extreme_db = not climbing, step, db
    return np.array(peaks, int)


def _spaced(peaks: np.ndarray, level_db: np.ndarray, min_steps: float) -> np.ndarray:
    """Of peaks closer than `min_steps`, the higher."""
    kept: list[int] = []
    for peak in peaks:
        if not kept or peak - kept[-1] >= min_steps:
            kept.append(peak)
        elif level_db[peak] > level_db[kept[-1]]:
            kept[-1] = peak
    return np.array(kept, int)


def _crests(level_db: np.ndarray, peaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the level is 6 dB under each peak, or turns, before and after it; in steps."""
    valleys = [a + int(level_db[a:b].argmin()) for a, b in pairwise(peaks)]
    bounds = pairwise([0, *valleys, len(level_db) - 1])

    def reach(slope_db: np.ndarray) -> float:
        fall_db = np.maximum.accumulate(slope_db[0] - slope_db)
        return float(np.interp(6, fall_db, np.arange(len(fall_db))))

    edges = [
        (peak - reach(level_db[first : peak + 1][::-1]), peak + reach(level_db[peak : last + 1]))
        for peak, (first, last) in zip(peaks, bounds, strict=True)
    ]
    starts, stops = np.transpose(edges)
    return starts, stops


def _voiced(take: Take, peaks: np.ndarray) -> np.ndarray:
    excerpt = take.excerpt
    voiced_s = excerpt.times_s[excerpt.f0_hz > 0] if excerpt else np.empty(0)
    return _distances(peaks * _STEP_S, voiced_s) <= _VOICING_REACH_S


def _distances(points: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """From each point to the nearest of the ascending marks."""
    marks = np.r_[-np.inf, marks, np.inf]
    after = np.searchsorted(marks, points)
    return np.minimum(points - marks[after - 1], marks[after] - points)
