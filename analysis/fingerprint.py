"""Telling whether two takes hold one recording: marks to look it up by, and a test of the sound.

A mark is the pattern of small ups and downs in pitch or level around one moment. These survive
gain and codecs, and even a steady vowel has them. Shared marks only suggest; `likeness` decides.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from speechnorms.analysis.audio import resample

STEP_S = 0.004
MAX_S = 60  # only this much of a take's start is marked

_MARK_HZ = 4000
_STEP = round(STEP_S * _MARK_HZ)
_WINDOW = 192
_BAND_EDGES = [7, 20, 34, 56, 88]  # in bins: about 150 to 1,800 Hz
_STRIDE = 5  # steps from one bit of a track to the next
_N_BITS = 30
_N_KEPT, _N_SOUGHT = 48, 1000  # of each of the two kinds of mark

_COMPARE_HZ = 8000
_COMPARE_S = 15
_LOW_HZ, _HIGH_HZ, _BAND_HZ = 150, 3350, 200
_MIN_LIKENESS = 0.85
_MIN_FINE_AGREEMENT = 0.3


@dataclass(frozen=True, kw_only=True)
class Marks:
    """Each maps a key to the step at which it is clearest."""

    kept: dict[int, int]  # the few that go into an index
    sought: dict[int, int]  # the many to look up, as a copy's clearest moments differ a little


def marks_of(samples: np.ndarray, rate_hz: int) -> Marks:
    """Keys fit a signed 32-bit integer. Digital silence has none."""
    sound = resample(samples[: MAX_S * rate_hz], rate_hz, _MARK_HZ)
    kept: dict[int, int] = {}
    sought: dict[int, int] = {}
    if sound.any():
        for kind, tracks in enumerate(_tracks(sound / np.abs(sound).max())):
            keys, clarity = _keys(tracks)
            keys |= kind << _N_BITS
            peaks = clarity == ndimage.maximum_filter1d(clarity, 3)
            kept |= _clearest(keys, clarity * peaks, _N_KEPT)
            sought |= _clearest(keys, clarity, _N_SOUGHT)
    return Marks(kept=kept, sought=sought)


def _tracks(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the pitch bends (one column) and how the bands' levels bend, a row for each step."""
    padded = np.pad(sound.astype(np.float32), _N_BITS * _STRIDE * _STEP // 2 + _WINDOW)
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::_STEP]
    spectra = fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32))[:, : _BAND_EDGES[-1]]
    power = np.square(np.abs(spectra))
    bands = np.add.reduceat(power, _BAND_EDGES[:-1], axis=1)
    # The floor flattens pauses, whose noise a codec does not keep.
    floor = 0.003 * bands.sum(axis=1).mean() + 1e-12
    levels = np.log(bands + floor)
    levels = np.column_stack([levels[:, 0], np.diff(levels, axis=1)[:, :2]])

    # A harmonic's phase advances by its frequency, so a change in the advance is one of pitch.
    partials = spectra[:, _BAND_EDGES[0] :]
    advance = partials[1:] * partials[:-1].conj()
    turn = np.einsum("tf,tf->t", advance[_STRIDE:], advance[:-_STRIDE].conj())
    glide = turn.imag / (np.abs(turn) + floor**2)
    return _change(glide[:, None]), _change(_change(levels))


def _change(tracks: np.ndarray) -> np.ndarray:
    return tracks[_STRIDE:] - tracks[:-_STRIDE]


def _keys(tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signs that follow each step, as a number, and how far they are from turning over."""
    n_strides = _N_BITS // tracks.shape[1]
    n_steps = len(tracks) - (n_strides - 1) * _STRIDE
    keys, doubt = np.zeros(n_steps, np.int64), np.zeros(n_steps)
    for track in tracks.T:
        rising, doubtful = track > 0, 1 / (np.abs(track) + 1e-6)
        for start in range(0, n_strides * _STRIDE, _STRIDE):
            keys = keys << 1 | rising[start : start + n_steps]
            doubt += doubtful[start : start + n_steps]
    return keys, np.where(doubt < 1e6, 1 / doubt, 0)


def _clearest(keys: np.ndarray, clarity: np.ndarray, count: int) -> dict[int, int]:
    steps = np.argsort(clarity)[-count:]
    steps = steps[clarity[steps] > 0]
    return dict(zip(keys[steps].tolist(), steps.tolist(), strict=True))


def best_lag(lags: list[int]) -> tuple[int, float]:
    """Of the steps by which shared marks lie apart: how many agree, and on what lag in seconds."""
    ordered = np.sort(lags)
    counts = np.searchsorted(ordered, ordered + 2, side="right") - np.arange(len(ordered))
    return int(counts.max()), float((ordered[counts.argmax()] + 1) * STEP_S)


def comparable(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """A take in the form that `likeness` needs."""
    return resample(samples[: (MAX_S + _COMPARE_S) * rate_hz], rate_hz, _COMPARE_HZ)


def likeness(first: np.ndarray, second: np.ndarray, lag_s: float) -> float | None:
    """How well two copies of one recording agree, up to 1. None if they are not copies.

    The sound comes about `lag_s` later in `first` than in `second`. Two tests must pass. The
    waveforms agree where they are strong, which a shared background cannot bring about. And
    phases agree at frequencies taken all alike, which hum or a steady pitch cannot.
    """
    strong, fine = _agreement(first, second, lag_s)
    return min(strong, 1) if strong >= _MIN_LIKENESS and fine >= _MIN_FINE_AGREEMENT else None


def _agreement(first: np.ndarray, second: np.ndarray, lag_s: float) -> tuple[float, float]:
    lag = round(lag_s * _COMPARE_HZ)
    a, b = _overlap(first, second, lag)
    # A few shared moments at the ends do not make a copy.
    if len(a) < 0.2 * _COMPARE_HZ or len(a) < min(len(first), len(second)) / 4:
        return 0, 0
    start = _busiest(a)
    a, b = (sound[start : start + _COMPARE_S * _COMPARE_HZ] for sound in (a, b))
    size = fft.next_fast_len(len(a), real=True)
    cross = fft.rfft(a, size) * fft.rfft(b, size).conj()
    reach = round(5 * STEP_S * _COMPARE_HZ)
    correlation = np.roll(fft.irfft(cross / (np.abs(cross) ** 0.8 + 1e-20), size), reach)
    a, b = _overlap(a, b, int(np.abs(correlation[: 2 * reach]).argmax()) - reach)

    # Each band may have a gain and a phase of its own, as after a codec's filters.
    ours, theirs = (fft.rfft(_limited(sound), size) for sound in (a, b))
    edges = np.arange(_LOW_HZ, _HIGH_HZ + 1, _BAND_HZ) * size // _COMPARE_HZ

    def by_band(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, edges)[:-1]

    cross = ours * theirs.conj()
    power = np.sqrt(by_band(np.abs(ours) ** 2)) * np.sqrt(by_band(np.abs(theirs) ** 2)) + 1e-20
    strong = np.average(np.abs(by_band(cross)) / power, weights=np.sqrt(power))
    phases = np.abs(by_band(cross / (np.abs(cross) + 1e-20))) / np.diff(edges)
    return float(strong), float(np.average(phases, weights=np.sqrt(power)))


def _overlap(first: np.ndarray, second: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = first[max(lag, 0) :], second[max(-lag, 0) :]
    return first[: len(second)], second[: len(first)]


def _busiest(sound: np.ndarray) -> int:
    """Where the stretch to compare starts, so that a long wait is not taken for the take."""
    total = np.cumsum(np.abs(sound), dtype=float)
    length = _COMPARE_S * _COMPARE_HZ
    return int((total[length:] - total[:-length]).argmax()) if len(sound) > length else 0


def _limited(sound: np.ndarray) -> np.ndarray:
    """With the loudest moments turned down, lest a beep that both devices play decide it.

    The ends are faded, as a cut through a steady sound is a click that both takes would share.
    """
    power = ndimage.uniform_filter1d(np.square(sound), _COMPARE_HZ // 20)
    n_louder = min(_COMPARE_HZ // 2, len(sound) // 2)
    ceiling = max(np.partition(power, -n_louder)[-n_louder], 1e-4 * power.max(), 1e-20)
    limited = sound / np.sqrt(np.maximum(power, ceiling))
    fade = np.hanning(_COMPARE_HZ // 10)[: _COMPARE_HZ // 20]
    limited[: len(fade)] *= fade
    limited[-len(fade) :] *= fade[::-1]
    return limited
