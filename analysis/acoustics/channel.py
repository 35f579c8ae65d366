"""What the recording channel did to the sound: clipping, noise suppression and lost bandwidth."""

from typing import TYPE_CHECKING

import numpy as np
import scipy

from speechnorms.analysis.acoustics.bands import STEP_S
from speechnorms.analysis.acoustics.voicing import Voicing
from speechnorms.analysis.audio import Native, in_frames

if TYPE_CHECKING:
    from speechnorms.analysis.acoustics.take import AnalysedTake

_CLIPPING_FRAME_S = 0.032

_SECOND = round(1 / STEP_S)
_MIN_FADE_DB = 12

_SPECTRUM_FRAME_S = 0.02
_MAX_FRAMES = 300
_BAND_HZ = 100
_LOWEST_HZ = 3000  # No speech channel is narrower. Below this, a vowel's F2 can look like a cliff.
_CLIFF = (20, 4)  # A cliff falls this many dB within this many bands.
# Above its last formant a clean vowel drops by up to 30 dB unfiltered, so the cliff must be deeper.
_DIP_HZ = (3900, 6500)
_CLIFF_IN_DIP = (35, 6)


class ClippingMeter:
    """Finds flat tops in audio at the device's rate, even if its gain was lowered afterwards."""

    def __init__(self, rate_hz: int) -> None:
        self._frame = round(rate_hz * _CLIPPING_FRAME_S)
        self._rest = np.zeros(0, np.float32)
        self._frames = [np.zeros((3, 0))]

    def feed(self, samples: np.ndarray) -> None:
        waiting = np.concatenate([self._rest, samples])
        whole = len(waiting) - len(waiting) % self._frame
        self._rest = waiting[whole:].copy()
        heights = np.abs(waiting[:whole]).reshape(-1, self._frame)
        peaks = heights.max(axis=1)
        # Resampling and codecs ripple a flat top, but leave it near full scale.
        flat = (
            heights
            >= np.where(peaks < 1.5, np.minimum(0.995 * peaks, 0.95), 0.995 * peaks)[:, None]
        )
        shares = flat.sum(axis=1, dtype=np.int32) / self._frame
        ties = (heights == peaks[:, None]).sum(axis=1, dtype=np.int32)
        proven = (peaks >= 0.98) | ((ties >= 4) & (ties > 0.5 * shares * self._frame))
        self._frames.append(np.stack([peaks, shares, proven]))

    def share(self, *, proven_only: bool = False) -> float:
        """The share of the samples in the loud stretches that lie on a flat top.

        The crests of clean sound give up to a few percent. `proven_only` leaves those out, by
        counting only stretches that reach full scale or keep stopping at the very same value.
        """
        peaks, shares, proven = np.concatenate(self._frames, axis=1)
        # The last few bits of a converter are flat-topped too, so very faint sound is left out.
        loud = peaks > max(0.02, 0.2 * min(peaks.max(initial=0), 1))
        counted = shares * proven if proven_only else shares
        return float(counted[loud].mean()) if loud.any() else 0.0


def fade_db(level_db: np.ndarray, voicing: Voicing) -> float:
    """Measure how far the level sinks in the first seconds and stays down, while the voice goes on.

    Noise suppression does that to a steady sound. Breath runs out later, and more slowly.
    A fall under 12 dB gives 0. The tracks have a value for each step of `bands`.
    """
    smooth_db = scipy.ndimage.median_filter(level_db, _SECOND // 2)
    onset = int(np.argmax(smooth_db > smooth_db.max() - 6))
    for step in range(onset + _SECOND // 2, min(onset + 5 * _SECOND, len(level_db) - _SECOND), 5):
        before, after = slice(max(onset, step - 2 * _SECOND), step), slice(step, step + _SECOND)
        if smooth_db[step:].max() > smooth_db[before].max() - _MIN_FADE_DB:
            continue
        same_pitch = np.abs(voicing.pitch_hz[after] / voicing.pitch_hz[onset:][:_SECOND] - 1) < 0.1
        if np.mean(same_pitch & (voicing.periodicity[after] > 0.6)) > 0.6:
            return float(smooth_db[before].max() - np.median(smooth_db[after]))
    return 0.0


def bandwidth_hz(take: "AnalysedTake") -> float:
    """Find where the spectrum falls off a cliff and stays down, or else half the sample rate.

    A voice's spectrum slopes down into the noise. Only a filter cuts voice and noise off at once.
    """
    native = take.recording.native
    level_db = _spectrum_db(native)
    beyond_db = np.maximum.accumulate(level_db[::-1])[::-1]
    for band in range(_LOWEST_HZ // _BAND_HZ, len(level_db) - _CLIFF[1]):
        edge_db = level_db[band - 3 : band + 1]
        in_dip = _DIP_HZ[0] <= band * _BAND_HZ < _DIP_HZ[1]
        depth_db, width = _CLIFF_IN_DIP if in_dip else _CLIFF
        if edge_db.min() - beyond_db[min(band + width, len(level_db) - 1)] > depth_db:
            held = beyond_db > np.median(edge_db) - 10
            return float(held.sum() * _BAND_HZ)
    return native.rate_hz / 2


def _spectrum_db(native: Native) -> np.ndarray:
    """The mean level in each `_BAND_HZ`, from frames spread over the recording."""
    length = round(_SPECTRUM_FRAME_S * native.rate_hz / 2) * 2
    step, first, chosen = 1 + native.n_samples // length // _MAX_FRAMES, 0, []
    for some in in_frames(native.blocks(), length):
        chosen.append(some[-first % step :: step].copy())
        first += len(some)
    if not chosen:
        return np.empty(0)
    frames = np.concatenate(chosen)
    window = np.square(np.hanning(length), dtype=np.float32)  # It leaks little across a cliff.
    power = np.square(np.abs(scipy.fft.rfft(frames * window))).mean(axis=0)
    return 10 * np.log10(np.add.reduceat(power[:-1], np.arange(0, len(power) - 1, 2)) + 1e-30)
