"""Finding, counting and comparing the repetitions of a word from its sound alone.

A take is cut at its pauses, unless a ridge of its self-similarity, its vowels or its stresses
give a cut that explains it better.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import compress, pairwise

import numpy as np
from anyascii import anyascii
from scipy import ndimage, signal

from speechnorms.analysis.acoustics.bands import CENTRES_HZ, STEP_S, band_levels_db, total_db
from speechnorms.analysis.acoustics.ridges import Ridge, find_ridges
from speechnorms.analysis.acoustics.segments import MIN_PAUSE_S, Segment, runs
from speechnorms.analysis.acoustics.word_distance import Distances, word_distances
from speechnorms.analysis.audio import RATE_HZ, resample

MAX_TAKE_S = 60  # Speech later than this after the first word is ignored, to bound the work.

_MARGIN_STEPS = 4  # This much silence is kept beside a word, so that all pauses look alike.
_CLEAR_RIDGE = 0.5  # The ridges of running speech are weaker than this.
_MIN_LIKENESS = 0.54  # The syllables within one word are less alike than this.
_SAME_WORD_DISTANCE = 0.85  # The halves of one long word are further apart than this.
_OTHER_WORD_DISTANCE = 0.97  # Different words are seldom closer than this.
_MIN_SWING_DB = 5  # A word's level swings this much. A held vowel repeats without a swing.
_DELIBERATE_PAUSE_S = 0.2
_LONGEST_WORD_S = 1.3  # at an ordinary pace
_CLEAR_PAUSE_S = 0.35  # The weak consonants of two neighbouring words fill less than this.

Words = tuple[tuple[int, int], ...]  # the step where each starts, and the one after its end

_PAUSE_STEPS = round(MIN_PAUSE_S / STEP_S)
_BACKGROUND_STEPS = 61  # No syllable lasts this long.
_SYLLABLE_STEPS = 21
_FRAGMENT_SHARE = 0.4  # A sound shorter than this share of the usual length is no word.
_VOWEL_STEPS = 13  # If two vowels are closer than half of this, one is unstressed.
_VOWEL_TOP_HZ = 1500


@dataclass(frozen=True, kw_only=True)
class Repetitions:
    spans: tuple[Segment, ...]  # one for each time the word was said
    strength: float  # how well the speech repeats: 0.9 if exactly, about 0.4 for different words
    distance: float  # 0 for copies, about 1 for different words; NaN with nothing to compare
    closest_distance: float  # the same, of the most alike pairs only

    @property
    def count(self) -> int:
        return len(self.spans)


def find_repetitions(samples: np.ndarray, rate_hz: int = RATE_HZ, *, word: str = "") -> Repetitions:
    """Find where one word is said over and over in mono audio, with or without pauses between.

    If nothing repeats, `distance` is about 1 and the spans are the stretches between pauses, or
    in a long take without pauses its stressed syllables. The distance of a single span is that
    between its syllables, if it has three. The `word` that was asked for only tells how many
    syllables a single repetition can have.
    """
    bands_db = band_levels_db(resample(samples, rate_hz))
    level_db = total_db(bands_db)
    loud = _loud_steps(level_db)
    if not loud.any():
        return Repetitions(spans=(), strength=0.0, distance=math.nan, closest_distance=math.nan)
    phrases = _cut_at_pauses(loud, level_db)
    vowel_db = ndimage.gaussian_filter1d(total_db(bands_db[:, CENTRES_HZ < _VOWEL_TOP_HZ]), 1)
    syllables = _cut_between_vowels(loud, vowel_db)
    steps, ridges = _ridges(bands_db, loud)

    @cache
    def distances(words: Words) -> Distances:
        return word_distances([bands_db[start:stop] for start, stop in words])

    def distance(words: Words) -> float:
        return distances(words).mean

    n_spelt = len(re.findall("[aeiouy]+", anyascii(word).lower()))  # This is a rough guide.
    words = syllables if _are_words(syllables, phrases, n_spelt, distance) else phrases
    if ridge := _best_ridge(ridges, len(phrases)):
        edges = np.r_[steps, steps[-1] + 1][ridge.edges].tolist()
        traced = _with_outer_phrases(_cut_at_edges(loud, edges), phrases)
        swing_db = np.median([np.ptp(level_db[start:stop]) for start, stop in pairwise(edges)])
        if swing_db > _MIN_SWING_DB and _beats_the_pauses(
            traced, ridge.strength, phrases, distance
        ):
            words = traced
    feet = _cut_into_feet(loud, vowel_db, level_db)
    if _are_better(feet, words, n_spelt, distance):
        words = feet
    compared = distances(syllables if len(words) == 1 and len(syllables) > 2 else words)
    return Repetitions(
        spans=tuple(Segment.of_steps(a, b, STEP_S) for a, b in words),
        strength=_strength(ridges),
        distance=compared.mean,
        closest_distance=compared.closest,
    )


def repetition_strength(samples: np.ndarray) -> float:
    """Measure only the `strength` of `find_repetitions`, in 16 kHz audio."""
    bands_db = band_levels_db(samples)
    loud = _loud_steps(total_db(bands_db))
    return _strength(_ridges(bands_db, loud)[1]) if loud.any() else 0.0


def _ridges(bands_db: np.ndarray, loud: np.ndarray) -> tuple[np.ndarray, list[Ridge]]:
    """Find the steps in and near the words, and the ridges among those steps."""
    steps = np.flatnonzero(ndimage.binary_dilation(loud, iterations=_MARGIN_STEPS))
    return steps, find_ridges(bands_db[steps])


def _strength(ridges: list[Ridge]) -> float:
    return max((ridge.strength for ridge in ridges), default=0.0)


def _are_words(
    syllables: Words, phrases: Words, n_spelt: int, distance: Callable[[Words], float]
) -> bool:
    """Whether the syllables are words: they are alike, or they run on too long for one word."""
    if len(syllables) <= len(phrases):
        return False
    if distance(phrases) < _SAME_WORD_DISTANCE:  # two phrases may yet be two runs of a short word
        return len(phrases) == 2 and distance(syllables) < _SAME_WORD_DISTANCE
    pause_steps = max((after[0] - before[1] for before, after in pairwise(phrases)), default=0)
    unbroken = len(phrases) < 4 and pause_steps * STEP_S < _CLEAR_PAUSE_S
    if n_spelt:
        long = len(syllables) > n_spelt + 1
    else:
        long = (phrases[-1][1] - phrases[0][0]) * STEP_S > _LONGEST_WORD_S
    return (unbroken and long) or distance(syllables) < _SAME_WORD_DISTANCE


def _are_better(
    feet: Words, words: Words, n_spelt: int, distance: Callable[[Words], float]
) -> bool:
    """Whether the `feet` explain the take better than the `words` that were found so far."""
    if len(feet) in (1, len(words)):
        return False
    if distance(feet) < _SAME_WORD_DISTANCE:
        return len(words) == 1 or distance(feet) < distance(words)
    # The feet are not alike. Only a short word has a single stress, so that a foot is an attempt.
    if not 0 < n_spelt <= 2 or len(feet) <= n_spelt:
        return False
    lengths, pauses = (np.diff(np.ravel(words))[first::2] for first in (0, 1))
    is_series = len(words) > 3 or (len(words) == 3 and lengths.max() < 2 * lengths.min())
    if is_series and pauses.min() * STEP_S >= _DELIBERATE_PAUSE_S:
        return False
    are_alike = distance(words) < _SAME_WORD_DISTANCE
    if len(words) > 3:  # The feet win unless their lengths are clearly less even.
        return not are_alike and np.log(np.diff(feet)).std() < np.log(lengths).std() + 0.1
    # Two or three runs of different words can be alike too, but they hold odd numbers of feet.
    return not (are_alike and (len(feet) <= len(words) + 1 or len(feet) == 2 * len(words)))


def _best_ridge(ridges: list[Ridge], n_phrases: int) -> Ridge | None:
    def merit(ridge: Ridge) -> float:
        # Every second word matches as well as every word, so near ties go to the higher count.
        agrees = ridge.n_words == n_phrases
        return ridge.strength + 0.04 * math.log2(ridge.n_words) + 0.08 * agrees

    return max((r for r in ridges if r.likeness >= _MIN_LIKENESS), key=merit, default=None)


def _with_outer_phrases(words: Words, phrases: Words) -> Words:
    """Add the phrases that lie outside the ridge. A failed attempt ends a ridge, but counts."""
    if not words:
        return phrases
    first, last = words[0][0], words[-1][1]
    least = 0.6 * np.median(np.diff(words))
    rest = [(start, min(stop, first)) for start, stop in phrases]
    rest += [(max(start, last), stop) for start, stop in phrases]
    return tuple(sorted([*words, *(part for part in rest if part[1] - part[0] >= least)]))


def _beats_the_pauses(
    traced: Words, strength: float, phrases: Words, distance: Callable[[Words], float]
) -> bool:
    """Whether the words `traced` along a ridge explain the take better than its pauses do."""
    clear = strength >= _CLEAR_RIDGE
    gain = distance(phrases) - distance(traced)
    if len(traced) >= 2 * len(phrases):
        return clear or distance(traced) < (
            _SAME_WORD_DISTANCE if len(traced) == 2 else _OTHER_WORD_DISTANCE
        )
    if len(traced) >= len(phrases):
        return gain > 0 and distance(traced) < _OTHER_WORD_DISTANCE
    # Any two words are like any other two in their rhythm, so joining phrases takes much more.
    return clear and gain > 0.15 and distance(traced) < 0.75


def _loud_steps(level_db: np.ndarray) -> np.ndarray:
    """Mark the cores of the words. Breaths and murmurs, which pauses may hold, are left out."""
    loud = np.zeros(len(level_db), bool)
    if not len(level_db) or np.ptp(level_db) == 0:
        return loud
    top_db = np.quantile(level_db, 0.8, weights=10 ** (level_db / 20), method="inverted_cdf")
    # The background is followed through the take: a fan, a gate or a gain control changes it.
    smooth_db = ndimage.median_filter(level_db, 5)
    background_db = ndimage.grey_opening(smooth_db, _BACKGROUND_STEPS)
    # The voice's level is followed too, so that a softer word keeps its length.
    voice_db = np.maximum(ndimage.maximum_filter1d(smooth_db, _SYLLABLE_STEPS), top_db - 6)
    threshold_db = np.maximum(np.minimum(background_db + 6, top_db - 8), voice_db - 20)
    # A soft sound must stand well clear of the background to be a word.
    core = level_db > np.clip(background_db + 15, top_db - 18, top_db - 12)
    for start, stop in runs(level_db > threshold_db, min_gap=4):
        loud[start:stop] = stop - start >= 3 and core[start:stop].any()
    loud[loud.argmax() + round(MAX_TAKE_S / STEP_S) :] = False
    return loud


def _cut_at_pauses(loud: np.ndarray, level_db: np.ndarray) -> Words:
    """Cut at the pauses, and leave out fragments much shorter and softer than the rest."""
    found = np.array(runs(loud, min_gap=_PAUSE_STEPS))
    lengths = np.diff(found).ravel()
    peaks_db = np.array([level_db[start:stop].max() for start, stop in found])
    long = lengths >= _FRAGMENT_SHARE * np.quantile(lengths, 0.6, method="higher")
    # Of a word like "six", only a short vowel is loud.
    found = found[long | ((peaks_db > np.median(peaks_db[long]) - 6) & (lengths >= 4))]
    return tuple(map(tuple, found.tolist()))


def _cut_between_vowels(loud: np.ndarray, vowel_db: np.ndarray) -> Words:
    """Cut a piece for each vowel that stands apart from its neighbours."""
    highest = vowel_db == ndimage.maximum_filter1d(vowel_db, _VOWEL_STEPS)
    peaks = np.flatnonzero(highest & loud & (vowel_db > vowel_db.max() - 18)).tolist()
    edges = [0]
    for before, after in pairwise(peaks):
        dip = before + int(vowel_db[before:after].argmin())
        if vowel_db[dip] < vowel_db[[before, after]].min() - 5:
            edges.append(dip)
    return _cut_at_edges(loud, [*edges, len(loud)])


def _cut_into_feet(loud: np.ndarray, vowel_db: np.ndarray, level_db: np.ndarray) -> Words:
    """Cut a piece for each stressed syllable, with its weak neighbours."""
    peaks, _ = signal.find_peaks(vowel_db, vowel_db.max() - 22, distance=4, prominence=3)
    peaks = peaks[loud[peaks]]
    if len(peaks) < 2:
        return _cut_at_edges(loud, [0, len(loud)])

    def depths_db(track_db: np.ndarray) -> np.ndarray:
        lower_db = np.minimum(track_db[peaks[:-1]], track_db[peaks[1:]])
        return np.minimum(lower_db - np.minimum.reduceat(track_db, peaks)[:-1], 20)

    # Within a word, the next vowel comes soon, after a shallow dip, and is weaker.
    # The weights are those of a logistic regression on spliced English digits.
    vowel_depths_db = depths_db(vowel_db)
    log_odds = (
        6 * np.log(np.diff(peaks) * STEP_S / 0.223)
        + 0.24 * depths_db(level_db)
        + 0.15 * (vowel_depths_db - np.quantile(vowel_depths_db, 0.6))
        + 0.1 * np.diff(vowel_db[peaks])
    )
    dips = [int(start + vowel_db[start:stop].argmin()) for start, stop in pairwise(peaks)]
    return _cut_at_edges(loud, [0, *compress(dips, log_odds > 0), len(loud)])


def _cut_at_edges(loud: np.ndarray, edges: list[int]) -> Words:
    """Cut at `edges` and trim each word, so that a late edge adds no pause to it."""
    words = []
    for start, stop in pairwise(edges):
        if parts := runs(loud[start:stop], min_gap=_PAUSE_STEPS):
            least = _FRAGMENT_SHARE * max(last - first for first, last in parts)
            parts = [(first, last) for first, last in parts if last - first >= least]
            words.append((start + parts[0][0], start + parts[-1][1]))
    return tuple(words)
