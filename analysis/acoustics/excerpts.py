"""The stretch of a take that the voice is measured on, and how a vowel's is chosen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from speechnorms.analysis.acoustics.filters import find_peaks
from speechnorms.analysis.acoustics.periodicity import PitchRange, around
from speechnorms.analysis.acoustics.phonation import (
    JUMP_OCTAVES,
    MIN_DURATION_S,
    TOO_BRIEF,
    UNVOICED,
    Phonation,
    Run,
    track_phonation,
    unbroken_runs,
)
from speechnorms.analysis.acoustics.pitch import track_pitch
from speechnorms.analysis.acoustics.pitch_range import range_around
from speechnorms.analysis.acoustics.segments import MIN_PAUSE_S, STEP_S, Segment, runs
from speechnorms.analysis.audio import RATE_HZ

if TYPE_CHECKING:
    import parselmouth

MIN_PERIODS = 110
MAX_STRETCH_S = 3.0

_ABRUPT_DB = 4  # A change this large within 0.1 s is a change of gain.
_EDGE_STEPS = 5
_OCTAVE_EVIDENCE_STEPS = 20
_SEARCH_STEPS = 10  # The stretches that are tried in a halved run start this far apart.
_LEAST_RUN_STEPS = 5  # Noise gives shorter runs of pitch by chance.
_LEAST_PITCH_STEPS = 25
_LEAST_PITCH_SHARE = 0.1
_AS_LOUD_DB = 6

_SPECTRUM_WINDOW = 1280  # This many samples resolve the harmonics of the lowest pitch.
_FFT_LENGTH = 4096
_N_PROBES = 12
_HARMONICS = np.arange(1, 13)
_DIP_DB = 6
_HIGHEST_HZ = 1100


@dataclass(frozen=True, kw_only=True, eq=False)
class Excerpt:
    """A stretch of a take, with the pitch track that Praat gives for it alone."""

    stretch: Segment
    sound: "parselmouth.Sound"  # of the stretch, at 16 kHz
    pitch_range: PitchRange
    f0_hz: np.ndarray  # a frame each `step_s`, 0 where unvoiced
    times_s: np.ndarray  # the frames' centres, from the start of the take
    step_s: float
    is_broken: bool = False  # This is True for a vowel that has no stable stretch.

    @property
    def samples(self) -> np.ndarray:
        return self.sound.values[0]

    @property
    def median_hz(self) -> float:
        return float(np.median(self.f0_hz[self.f0_hz > 0]))


def excerpt_of(samples: np.ndarray, stretch: Segment, pitch_range: PitchRange) -> Excerpt | None:
    """Cut a stretch of 16 kHz audio and track its pitch. Return None if it is too short."""
    import parselmouth

    cut = samples[round(stretch.start_s * RATE_HZ) : round(stretch.end_s * RATE_HZ)]
    if len(cut) < MIN_DURATION_S * RATE_HZ:
        return None
    # Praat's copy is the only one, as an hour takes 460 MB. Unwritten zeros take no memory.
    sound = parselmouth.Sound(np.zeros(len(cut)), RATE_HZ)
    values = sound.values[0]
    values[:] = cut
    # Praat counts an offset into each cycle's amplitude, which hides shimmer. The slight mean
    # that any excerpt has is left, so that Praat by hand gives the very same numbers.
    mean = values.mean()
    if mean**2 > 0.01 * (values @ values / len(values) - mean**2):
        values -= mean
    pitch = track_pitch(values, pitch_range)
    return Excerpt(
        stretch=stretch,
        sound=sound,
        pitch_range=pitch_range,
        f0_hz=pitch.f0_hz,
        times_s=stretch.start_s + pitch.times_s,
        step_s=pitch.step_s,
    )


def vowel_excerpt(samples: np.ndarray, phonation: Phonation) -> Excerpt | str:
    """Cut the best stretch of a vowel, or say why it has no pitch.

    That is a stable stretch at an even level, or else at any level, or else in a range so narrow
    that the tracker cannot halve the pitch. The last resort is the middle of the longest voicing.
    """
    if not phonation.f0_hz.any():
        return UNVOICED
    if excerpt := _stable(samples, phonation):
        return excerpt
    # If the voice does not repeat at the corrected pitch at all, the tracker was right.
    for is_corrected in (True, False):
        own_hz = _usual_pitch_hz(samples, phonation, is_corrected=is_corrected)
        if own_hz and (excerpt := _narrowly_tracked(samples, phonation.level_db, own_hz)):
            return excerpt
    loud = phonation.level_db > phonation.level_db.max() - _AS_LOUD_DB
    is_brief = loud.sum() <= _LEAST_PITCH_STEPS and np.mean(phonation.f0_hz[loud] > 0) > 0.5
    return TOO_BRIEF if is_brief else UNVOICED


def middle_of(start: int, stop: int) -> Segment:
    """Give the middle `MAX_STRETCH_S` of a run of steps, or all of a shorter one."""
    length = min(stop - start, round(MAX_STRETCH_S / STEP_S))
    start += (stop - start - length) // 2
    return Segment.of_steps(start, start + length)


def _narrowly_tracked(samples: np.ndarray, level_db: np.ndarray, own_hz: float) -> Excerpt | None:
    narrow = track_phonation(samples, level_db, range_around(own_hz))
    if excerpt := _stable(samples, narrow):
        return excerpt
    voicings = runs(narrow.f0_hz > 0, min_gap=round(MIN_PAUSE_S / STEP_S))
    longest = max(voicings, key=lambda run: narrow.f0_hz[slice(*run)].sum(), default=(0, 0))
    excerpt = excerpt_of(samples, middle_of(*longest), narrow.pitch_range)
    if excerpt and np.count_nonzero(excerpt.f0_hz) * excerpt.step_s >= MIN_DURATION_S:
        return replace(excerpt, is_broken=True)
    return None


def _stable(samples: np.ndarray, phonation: Phonation) -> Excerpt | None:
    return _best_run(samples, phonation, even=True) or _best_run(samples, phonation, even=False)


def _best_run(samples: np.ndarray, phonation: Phonation, *, even: bool) -> Excerpt | None:
    """Cut the middle of the best run that has `MIN_PERIODS` true periods and no break or jump."""
    pitch_range = phonation.pitch_range
    halved: dict[Run, float] = {}  # each run's true pitch
    for run, others in _candidate_runs(phonation, even=even):
        f0_hz = phonation.f0_hz[slice(*run)]
        cycles = _cycles_in_run(samples, phonation, run, others)
        if cycles * _periods(f0_hz) < MIN_PERIODS:
            continue
        if cycles == 1:
            stretch = middle_of(*_clear_of_edges(phonation.f0_hz, *run))
            excerpt = _unbroken_excerpt(samples, stretch, pitch_range)
            if excerpt is None:
                continue
            if np.median(excerpt.f0_hz) > 0.75 * f0_hz.min() and _has_true_pitch(excerpt):
                return excerpt
        halved[run] = cycles * float(np.median(f0_hz))
    # The search is slow, and a narrow range does its work where the level is uneven too.
    for run, true_hz in halved.items() if even else ():
        if excerpt := _excerpt_at_pitch(samples, run, true_hz, pitch_range):
            return excerpt
    return None


def _usual_pitch_hz(samples: np.ndarray, phonation: Phonation, *, is_corrected: bool) -> float:
    """Find the pitch that the voice keeps for longest, however often it breaks, or give 0."""
    found = unbroken_runs(phonation.f0_hz, phonation.f0_hz > 0)
    found = [run for run in found if run[1] - run[0] >= _LEAST_RUN_STEPS]
    f0_hz = np.zeros_like(phonation.f0_hz)
    for run in found:
        cycles = _cycles_in_run(samples, phonation, run, found) if is_corrected else 1
        f0_hz[slice(*run)] = cycles * phonation.f0_hz[slice(*run)]
    octaves = np.sort(np.log2(f0_hz[f0_hz > 0]))
    starts, stops = np.searchsorted(octaves, [octaves - JUMP_OCTAVES, octaves + JUMP_OCTAVES])
    if (n_steps := (stops - starts).max(initial=0)) < _LEAST_PITCH_STEPS:
        return 0
    # A room's hum has a pitch now and then, but for little of the time that the room is as loud.
    as_loud = phonation.level_db > np.median(phonation.level_db[f0_hz > 0]) - _AS_LOUD_DB
    if n_steps < _LEAST_PITCH_SHARE * as_loud.sum():
        return 0
    best = np.argmax(stops - starts)
    return float(2 ** np.median(octaves[starts[best] : stops[best]]))


def _unbroken_excerpt(
    samples: np.ndarray, stretch: Segment, pitch_range: PitchRange
) -> Excerpt | None:
    """Trim `stretch` until its own pitch track, which may differ from the take's, is unbroken."""
    while excerpt := excerpt_of(samples, stretch, pitch_range):
        f0_hz, step_s = excerpt.f0_hz, excerpt.step_s
        found = unbroken_runs(f0_hz, f0_hz > 0)
        if found == [(0, len(f0_hz))]:
            return excerpt
        if not (found := _long_enough(f0_hz, found, MIN_PERIODS, step_s)):
            break
        trimmed = Segment(*(round(float(excerpt.times_s[0]) + i * step_s, 2) for i in found[0]))
        if trimmed == stretch:  # Frames can be so close that dropping one is lost in the rounding.
            trimmed = Segment(round(stretch.start_s + STEP_S, 2), round(stretch.end_s - STEP_S, 2))
        stretch = trimmed
    return None


def _has_true_pitch(excerpt: Excerpt) -> bool:
    times_s = excerpt.times_s - excerpt.stretch.start_s
    return _cycles_per_period(excerpt.samples, times_s, excerpt.f0_hz, excerpt.pitch_range) == 1


def _excerpt_at_pitch(
    samples: np.ndarray, run: Run, true_hz: float, pitch_range: PitchRange
) -> Excerpt | None:
    """Search a halved run, from its middle, for a short stretch that Praat tracks at `true_hz`."""
    length = round(MIN_PERIODS / true_hz / STEP_S) + 2 * _EDGE_STEPS
    starts = range(run[0], run[1] - length + 1, _SEARCH_STEPS)
    for start in sorted(starts, key=lambda start: abs(2 * start + length - sum(run))):
        stretch = Segment.of_steps(start, start + length)
        excerpt = excerpt_of(samples, stretch, pitch_range)
        if (
            excerpt
            and np.allclose(excerpt.f0_hz, true_hz, rtol=JUMP_OCTAVES / 2)
            and _periods(excerpt.f0_hz, excerpt.step_s) >= MIN_PERIODS
        ):
            return excerpt
    return None


def _candidate_runs(phonation: Phonation, *, even: bool) -> Iterator[tuple[Run, list[Run]]]:
    """Yield each steady run, best first, with the list of all the runs that are as steady."""
    f0_hz = phonation.f0_hz
    for usable in _even_levels(phonation) if even and f0_hz.any() else [f0_hz > 0]:
        found = unbroken_runs(f0_hz, usable)
        # A run has up to three times the periods that Praat counts in it.
        for run in _long_enough(f0_hz, found, MIN_PERIODS // 3):
            yield run, found


def _even_levels(phonation: Phonation) -> list[np.ndarray]:
    """Mark the voiced steps near the full level and at no change of gain, strictly and loosely."""
    usable = phonation.f0_hz > 0
    # The ends are mirrored, or one odd step there would pass for a change of gain.
    level_db = scipy.ndimage.median_filter(phonation.level_db, 21, mode="reflect")
    full_db = scipy.ndimage.median_filter(level_db, 51, mode="nearest")[usable].max()
    padded_db = np.pad(level_db, 5, "edge")
    usable[find_peaks(np.abs(padded_db[10:] - padded_db[:-10]), height=_ABRUPT_DB)] = False
    return [usable & (level_db >= full_db - drop_db) for drop_db in (6, 12)]


def _long_enough(
    f0_hz: np.ndarray, found: list[Run], n_periods: int, step_s: float = STEP_S
) -> list[Run]:
    """The runs that have `n_periods`, the one with most first."""
    periods = {run: _periods(f0_hz[slice(*run)], step_s) for run in found}
    return sorted((r for r in found if periods[r] >= n_periods), key=lambda r: -periods[r])


def _cycles_in_run(samples: np.ndarray, phonation: Phonation, run: Run, others: list[Run]) -> int:
    times_s, f0_hz = (np.arange(*run) + 0.5) * STEP_S, phonation.f0_hz[slice(*run)]
    cycles = _cycles_per_period(samples, times_s, f0_hz, phonation.pitch_range)
    return 2 if cycles == 1 and _is_subharmonic(samples, phonation, run, others) else cycles


def _is_subharmonic(samples: np.ndarray, phonation: Phonation, run: Run, others: list[Run]) -> bool:
    """Whether the octave is ambiguous throughout a run, and something speaks for the higher one.

    Where alternate cycles differ, Praat takes two for one, and halves a woman's F0 into a man's.
    That shows if Praat chose the higher octave elsewhere, or if the lowest odd harmonics are weak.
    """
    if phonation.octave_ambiguous[slice(*run)].mean() <= 0.5:
        return False
    times_s, f0_hz = (np.arange(*run) + 0.5) * STEP_S, phonation.f0_hz[slice(*run)]
    steps_above = sum(
        stop - start
        for start, stop in others
        if abs(np.median(phonation.f0_hz[start:stop]) / np.median(f0_hz) - 2) < 0.2
    )
    if steps_above >= _OCTAVE_EVIDENCE_STEPS:
        return True
    levels_db = _harmonics_db(samples, times_s, f0_hz)
    first_db, next_db = levels_db[:, 1] - levels_db[:, 0], _dips_db(levels_db, 2)[:, :2]
    return bool(min(np.median(first_db), np.median(next_db)) >= _DIP_DB)


def _clear_of_edges(f0_hz: np.ndarray, start: int, stop: int) -> Run:
    """Keep clear of whatever ended a run, where there are periods to spare."""
    inner = start + _EDGE_STEPS, stop - _EDGE_STEPS
    return inner if _periods(f0_hz[slice(*inner)]) >= MIN_PERIODS else (start, stop)


def _periods(f0_hz: np.ndarray, step_s: float = STEP_S) -> float:
    return float(f0_hz.sum() * step_s)


def _cycles_per_period(
    samples: np.ndarray, times_s: np.ndarray, f0_hz: np.ndarray, pitch_range: PitchRange
) -> int:
    """Count the glottal cycles in one tracked period: 1, or 2 or 3 if there is a subharmonic.

    With a subharmonic, only every second or third harmonic is strong. A formant lifts just a few.
    """
    if pitch_range.ceiling_hz < 3 * pitch_range.floor_hz:  # A narrow range has settled the octave.
        return 1
    levels_db = _harmonics_db(samples, times_s, f0_hz)
    for cycles in (3, 2):
        if (
            cycles * f0_hz.mean() < _HIGHEST_HZ
            and np.median(_dips_db(levels_db, cycles)) >= _DIP_DB
        ):
            return cycles
    return 1


def _harmonics_db(samples: np.ndarray, times_s: np.ndarray, f0_hz: np.ndarray) -> np.ndarray:
    """Give a row with the levels of the harmonics, for a few of the frames."""
    probes = np.linspace(0, len(f0_hz) - 1, _N_PROBES).astype(int)
    margin_s = (_SPECTRUM_WINDOW / 2 + 1) / RATE_HZ
    centres_s = times_s[probes].clip(margin_s, len(samples) / RATE_HZ - margin_s)
    spectra = np.fft.rfft(
        around(samples, centres_s, _SPECTRUM_WINDOW) * np.hanning(_SPECTRUM_WINDOW), _FFT_LENGTH
    )
    bins = np.round(np.outer(f0_hz[probes], _HARMONICS) * _FFT_LENGTH / RATE_HZ).astype(int)
    bins = bins.clip(max=_FFT_LENGTH // 2)
    return 20 * np.log10(np.abs(np.take_along_axis(spectra, bins, axis=1)) + 1e-30)


def _dips_db(levels_db: np.ndarray, cycles: int) -> np.ndarray:
    """How far each harmonic between two multiples of `cycles` lies under the weaker of them."""
    between = _HARMONICS[(_HARMONICS % cycles > 0) & (cycles < _HARMONICS)]
    below = between - between % cycles
    sides_db = np.minimum(levels_db[:, below - 1], levels_db[:, below + cycles - 1])
    return sides_db - levels_db[:, between - 1]
