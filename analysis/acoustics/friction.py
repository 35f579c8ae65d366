"""Finding a held /s/ or /z/, which speech detectors and pitch trackers take for noise.

It is known by its hiss: high frequencies that rise over the room's own and stay there.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from speechnorms.analysis.acoustics import segments
from speechnorms.analysis.acoustics.bands import STEP, STEP_S, windowed
from speechnorms.analysis.acoustics.periodicity import blocks
from speechnorms.analysis.acoustics.segments import MIN_PAUSE_S, Segment, runs
from speechnorms.analysis.acoustics.voicing import voicing_of
from speechnorms.analysis.audio import RATE_HZ

_WINDOW = 512
# The first band holds the voice of a /z/, the second a vowel's formants, and the others the hiss.
_EDGES_HZ = np.array([80, 700, 2000, 2600, 3300, 4000, 5000, 6300, 7800])
_VOICE, _FORMANTS, _HISS, _ABOVE_5_KHZ = 0, 1, slice(3, None), slice(6, None)
_SECOND = round(1 / STEP_S)
_PAUSE_STEPS = round(MIN_PAUSE_S / STEP_S)
_HELD_STEPS = 25  # The fricatives of speech are shorter than this.
_DIGITAL_SILENCE_DB = 70  # under the hiss
_OVER_ROOM_DB = 4
_RANGE_DB = 40  # A sound this far under the hiss is no longer part of it.
_PAUSE_DB = 15
_STEADY_DB, _STEADY_SHARE = 4.5, 0.75
_EDGE_DB = 12  # The hiss starts and ends where it is this far under its level there.
# A lisp's hiss is about as strong as its formants, and what a telephone keeps of a hiss is weaker.
_LEAST_TILT_DB, _LEAST_NARROW_TILT_DB = -4, -8
_CLEAR_DB = 4  # A hiss that ends closer than this to the threshold may have gone on unheard.
_FADE_DB, _FADE_WITHIN_S = 12, 5


@dataclass(frozen=True, kw_only=True)
class Fricative:
    stretch: Segment
    voiced_proportion: float
    fade_db: float  # how far its level sinks early and stays down, or 0
    is_end_heard: bool  # False if it sinks into the background, where it may have gone on


def find_fricatives(samples: np.ndarray) -> list[Fricative]:
    """Find each hiss in 16 kHz audio that is held without a pause, in order."""
    if len(samples) < RATE_HZ // 2:
        return []
    power = _band_power(samples)
    room = _room(power)
    # The bands in which the hiss stands out count most, whatever the room and the microphone.
    strong = scipy.ndimage.minimum_filter1d(power, _HELD_STEPS, axis=0).max(axis=0)
    weights = np.maximum(1 - 2 * room / strong, 0.01)[_HISS] ** 2
    weights /= (room + 1e-4 * strong[_HISS].max())[_HISS]
    level_db = _db((power[:, _HISS] * weights).sum(axis=1))
    top_db = scipy.ndimage.minimum_filter1d(level_db, _HELD_STEPS).max()
    least_db = max(_db((room[_HISS] * weights).sum()) + _OVER_ROOM_DB, top_db - _RANGE_DB)
    own = np.maximum(power - 1.5 * room, 1e-30)
    tilt_db = _db(own[:, _HISS].max(axis=1) / own[:, _FORMANTS])
    is_narrow = strong[_ABOVE_5_KHZ].max() < 1e-4 * strong[_HISS].max()
    least_tilt_db = _LEAST_NARROW_TILT_DB if is_narrow else _LEAST_TILT_DB
    # A breath between two tries is louder than the room, but far under the hiss on both sides.
    around_db = scipy.ndimage.grey_closing(level_db, _SECOND, mode="nearest")
    sounding = level_db > np.maximum(least_db, around_db - _PAUSE_DB)
    found = []
    for start, stop in runs(sounding, min_gap=_PAUSE_STEPS):
        if held := _held_steps(level_db[start:stop], tilt_db[start:stop], least_tilt_db):
            first, last = start + held[0], start + held[1]
            fade_db, is_end_heard = _ending(level_db[first:], last - first, least_db)
            has_voice = power[first:last, _VOICE] > 4 * room[_VOICE]
            periodicity = voicing_of(samples[first * STEP : last * STEP]).periodicity
            found.append(
                Fricative(
                    stretch=Segment.of_steps(first, last, STEP_S),
                    voiced_proportion=float(np.mean(has_voice & (periodicity > 0.6))),
                    fade_db=fade_db,
                    is_end_heard=is_end_heard,
                )
            )
    return [f for f in found if f.voiced_proportion < 0.5 or not _is_vowel(samples, f.stretch)]


def longest(fricatives: list[Fricative]) -> Fricative | None:
    return max(fricatives, key=lambda each: each.stretch.duration_s, default=None)


def _held_steps(
    level_db: np.ndarray, tilt_db: np.ndarray, least_tilt_db: float
) -> tuple[int, int] | None:
    """Find the hiss in one sound, without the breath, the word or the echo on either side of it."""
    is_hiss = tilt_db > least_tilt_db - 5
    if is_hiss.sum() < _HELD_STEPS:
        return None
    is_alike = is_hiss & (tilt_db > min(np.median(tilt_db[is_hiss]), 20) - 12)
    lasting = scipy.ndimage.binary_opening(scipy.ndimage.median_filter(is_alike, 5), np.ones(10))
    long = [run for run in runs(lasting, min_gap=_PAUSE_STEPS) if run[1] - run[0] >= _HELD_STEPS]
    if not long:
        return None
    # A bark or a knock may cover the hiss for a moment, and does not end it.
    steps = np.arange(long[0][0], long[-1][1])
    opening_db = np.percentile(level_db[steps[: 2 * _SECOND]], 75)
    closing_db = np.percentile(level_db[steps[-_SECOND:]], 75)
    start = steps[level_db[steps] > opening_db - _EDGE_DB][0]
    stop = steps[level_db[steps] > closing_db - _EDGE_DB][-1] + 1
    if stop - start < _HELD_STEPS or np.median(tilt_db[start:stop]) < least_tilt_db:
        return None
    # Talk has many a hiss too, but its level and its colour change with every sound.
    tracks_db = np.stack([level_db, tilt_db.clip(-30, 15)])[:, start:stop]
    usual_db = scipy.ndimage.median_filter(tracks_db, (1, _SECOND // 2), mode="nearest")
    is_steady = (np.abs(tracks_db - usual_db) < _STEADY_DB).all(axis=0) & is_alike[start:stop]
    return (int(start), int(stop)) if is_steady.mean() > _STEADY_SHARE else None


def _is_vowel(samples: np.ndarray, stretch: Segment) -> bool:
    """Whether the high frequencies repeat, as the formants of an /i/ do. A hiss does not."""
    steps = np.linspace(*stretch, 11)[1:-1] / segments.STEP_S
    found = [segments.periodicity_at(samples, int(step), _EDGES_HZ[2], 60) for step in steps]
    return bool(np.median(found) > 0.55)


def _ending(level_db: np.ndarray, n_steps: int, least_db: float) -> tuple[float, bool]:
    """Give the depth of an early fade, and whether the end was heard, from the hiss's onset on.

    Noise suppression turns a steady hiss down within seconds. Breath runs out later, and a speaker
    who stops does so at once.
    """
    smooth_db = scipy.ndimage.median_filter(level_db, 11, mode="nearest")
    top_db = smooth_db[:n_steps].max()
    earlier_db, before_db, after_db = smooth_db.take(n_steps + np.array([-19, -7, 5]), mode="clip")
    stops = before_db - after_db > 7 and earlier_db - before_db < 3.5
    closing_db = np.median(smooth_db[max(0, n_steps - _SECOND) : n_steps])
    last_full = int(np.flatnonzero(smooth_db[:n_steps] > top_db - 5)[-1])
    # These are the first steps that lie a fade's depth under the top, and that are all but gone.
    down, gone = (
        last_full + int(np.argmax(np.r_[smooth_db[last_full:] < limit_db, True]))
        for limit_db in (top_db - _FADE_DB, max(least_db, top_db - 25))
    )
    # Few breaths end in the first seconds, so there even a quick fall is taken for a fade.
    is_slow = (max(gone, n_steps) - last_full) * STEP_S > (0.3 if down < 2.5 * _SECOND else 0.6)
    stays_down = n_steps - down > _SECOND
    if down * STEP_S < _FADE_WITHIN_S and is_slow and (stays_down or not stops):
        return float(max(top_db - closing_db, _FADE_DB)), bool(stops)
    return 0.0, bool(stops or closing_db > least_db + _CLEAR_DB or closing_db < top_db - 15)


def _room(power: np.ndarray) -> np.ndarray:
    """Estimate the room's power in each band, from the moments with the least hiss."""
    level_db = _db(power[:, _HISS].sum(axis=1))
    ceiling_db = scipy.ndimage.maximum_filter1d(level_db, 5)
    top_db = scipy.ndimage.minimum_filter1d(level_db, _HELD_STEPS).max()
    is_live = level_db > max(top_db, level_db.max() - 20) - _DIGITAL_SILENCE_DB
    usable = scipy.ndimage.minimum_filter1d(is_live, 9)
    onset = int(np.argmax(level_db > top_db - _EDGE_DB))
    if not is_live[onset:].all():  # After a gate or an editor, only the lead-in may hold the room.
        usable[max(0, onset - 5) :] = False
    if not usable.any():
        return np.full(power.shape[1], 1e-30)
    quietest_db = np.sort(ceiling_db[usable])[:5][-1]
    return np.median(power[usable & (ceiling_db < quietest_db + 4)], axis=0)


def _band_power(samples: np.ndarray) -> np.ndarray:
    """The mean power density in each band, a row for each step."""
    frames, edges = windowed(samples - samples.mean(), _WINDOW), _EDGES_HZ * _WINDOW // RATE_HZ
    spectra = (np.square(np.abs(scipy.fft.rfft(frames[each]))) for each in blocks(len(frames)))
    power = np.concatenate([np.add.reduceat(each, edges, axis=1)[:, :-1] for each in spectra])
    return scipy.ndimage.convolve1d(power / np.diff(edges), [1 / 3] * 3, axis=0) + 1e-30


def _db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power)
