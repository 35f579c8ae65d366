"""Where a recording holds speech, and where it pauses."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage, signal

from speechnorms.analysis.audio import RATE_HZ, resample

Preset = Literal["adaptive", "clac"]

STEP_S = 0.01
MIN_PAUSE_S = 0.2  # shorter silences are the closures of stop consonants

_STEP = round(STEP_S * RATE_HZ)
_PAUSE_STEPS = round(MIN_PAUSE_S / STEP_S)
_CLICK_STEPS = 7  # a sound shorter than this is no syllable
_SPEECH_RANGE_DB = 30  # weak consonants lie this far under the vowels
_CORE_RANGE_DB = 12  # every phrase has a vowel this close to the speech level
_OVER_NOISE_DB = 5
_DIGITAL_SILENCE_DB = 90  # this far under the speech there is no room, only padding


class Segment(NamedTuple):
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


def speech_segments(
    samples: np.ndarray, rate_hz: int = RATE_HZ, *, preset: Preset = "adaptive"
) -> list[Segment]:
    """The stretches of speech in mono audio, in order; empty if nothing stands out as speech.

    `adaptive` sets its threshold from the take's own speech and noise, so gain changes nothing,
    and a segment has no maximum length. It goes by level: a cough or a bark counts as speech.
    `clac` is auditok at the fixed 65 dB of the CLAC corpus, which depends on the microphone.
    """
    samples = resample(samples, rate_hz)
    if len(samples) < _CLICK_STEPS * _STEP or np.ptp(samples) == 0:
        return []
    return _clac_segments(samples) if preset == "clac" else _adaptive_segments(samples)


def levels_db(samples: np.ndarray) -> np.ndarray:
    """The level of each `STEP_S` of 16 kHz audio, in dB of full scale, without DC and rumble."""
    filtered = _high_pass(samples, 120)
    steps = filtered[: len(filtered) // _STEP * _STEP].reshape(-1, _STEP)
    power = np.einsum("ij,ij->i", steps, steps) / _STEP
    # One step is shorter than a low voice's period, so its neighbours have a say.
    return 10 * np.log10(ndimage.convolve1d(power, [0.25, 0.5, 0.25]) + 1e-30)


def runs(mask: np.ndarray, *, min_gap: int = 1) -> list[tuple[int, int]]:
    """Start and stop indices of each run of True, joining runs less than `min_gap` apart."""
    found = np.flatnonzero(mask)
    if not len(found):
        return []
    breaks = np.flatnonzero(np.diff(found) > min_gap)
    starts, lasts = found[np.r_[0, breaks + 1]], found[np.r_[breaks, -1]]
    return list(zip(starts.tolist(), (lasts + 1).tolist(), strict=True))


def _adaptive_segments(samples: np.ndarray) -> list[Segment]:
    level_db = levels_db(samples)
    held_db = ndimage.grey_opening(level_db, _CLICK_STEPS, mode="constant", cval=level_db.min())
    speech_db = _speech_level_db(held_db)
    noise_db = _noise_level_db(samples, held_db, speech_db)
    threshold_db = max(speech_db - _SPEECH_RANGE_DB, noise_db + _OVER_NOISE_DB)
    # Only a sound that is held counts, and only in a segment that rises well over the threshold.
    # That leaves out clicks, breaths and the swell of the room.
    peak_db = max(speech_db - 20, threshold_db + 2)
    return [
        Segment(round(start * STEP_S, 2), round(stop * STEP_S, 2))
        for start, stop in runs(held_db > threshold_db, min_gap=_PAUSE_STEPS)
        if held_db[start:stop].max() > peak_db
    ]


def _speech_level_db(held_db: np.ndarray) -> float:
    """The level of the stressed vowels. Weighting by amplitude gives silence no vote."""
    weights = 10 ** (held_db / 20)
    return float(np.quantile(held_db, 0.7, weights=weights, method="inverted_cdf"))


def _noise_level_db(samples: np.ndarray, held_db: np.ndarray, speech_db: float) -> float:
    """The level of the background, or minus infinity if the take never shows one."""
    core = np.flatnonzero(held_db > speech_db - _CORE_RANGE_DB)
    ceiling_db = ndimage.maximum_filter1d(held_db, _PAUSE_STEPS)
    floor_db = ndimage.minimum_filter1d(held_db, _PAUSE_STEPS)
    steady = (floor_db > speech_db - _DIGITAL_SILENCE_DB) & (ceiling_db - floor_db < 6)
    inside = np.zeros_like(steady)
    inside[core[0] : core[-1] + 1] = True
    # Pauses come first: what precedes the speech may be padding, or a microphone waking up.
    for where in (steady & inside, steady & ~inside):
        steps = np.flatnonzero(where)
        if not len(steps):
            continue
        quiet = steps[ceiling_db[steps] < ceiling_db[steps].min() + 6]
        quiet = quiet[np.argsort(ceiling_db[quiet])]
        typical = quiet[len(quiet) // 2]
        start = max(0, typical - _PAUSE_STEPS // 2) * _STEP
        if not _is_voiced(samples[start : start + _PAUSE_STEPS * _STEP]):
            return float(ceiling_db[typical])
    return -np.inf


def _is_voiced(samples: np.ndarray) -> bool:
    """Whether a short excerpt repeats at a voice's period, above the band of mains hum."""
    excerpt = _high_pass(samples, 300)
    frames = np.lib.stride_tricks.sliding_window_view(excerpt, 4 * _STEP)[:: 2 * _STEP]
    products = signal.fftconvolve(frames, frames[:, ::-1], axes=1)[:, 4 * _STEP - 1 :]
    lags = np.arange(RATE_HZ // 600, RATE_HZ // 60)
    peaks = (products[:, lags] / (1 - lags / (4 * _STEP))).max(axis=1)
    return bool(np.median(peaks / (products[:, 0] + 1e-30)) > 0.45)


def _high_pass(samples: np.ndarray, cutoff_hz: float) -> np.ndarray:
    sections = signal.butter(4, cutoff_hz, "highpass", fs=RATE_HZ, output="sos")
    return signal.sosfilt(sections, samples - samples[0])


def _clac_segments(samples: np.ndarray) -> list[Segment]:
    import auditok

    regions = auditok.split(
        samples.astype(np.float32).tobytes(),
        sampling_rate=RATE_HZ,
        sample_width=4,
        channels=1,
        energy_threshold=65,
        min_dur=0.2,
        max_dur=5,
        max_silence=0.3,
    )
    return [Segment(round(region.start, 3), round(region.end, 3)) for region in regions]
