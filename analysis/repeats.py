"""Finding and counting the repetitions of a word from its sound alone.

In a take of one word said over and over, every moment but those of the last word comes back
one word later. In the self-similarity matrix that is one long ridge beside the diagonal. The
ridge is traced by dynamic time warping, so the pace may vary and the words may run together;
following it from word to word gives the boundaries.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.analysis.bands import STEP_S, band_levels_db, total_db
from speechnorms.analysis.segments import MIN_PAUSE_S, Segment, runs

MAX_SPEECH_S = 20  # later speech is ignored, which bounds time and memory

_MARGIN_STEPS = 4  # of silence kept beside a word, so that pauses of any length look alike
_MIN_WORD_STEPS = 7
_BACKGROUND_STEPS = 61  # no syllable lasts this long
# A ridge is sought near each of these word lengths (0.2 to 3.2 s). Left free, it would slide
# to the diagonal, where every sound resembles its own neighbours.
_WORD_STEPS = 9 * 1.3 ** np.arange(12)
_PACE_RANGE = 1.45
_ALIKE = 0.1  # frames more similar than this lengthen a ridge; others shorten it
_WARP_COST = 0.03
_CLEAR_RIDGE = 0.5  # of strength; running speech stays below it
_MIN_LIKENESS = 0.54  # the syllables within one word are less alike than this
_NEVER = np.float32(-1e4)


@dataclass(frozen=True, kw_only=True)
class Repetitions:
    spans: tuple[Segment, ...]  # one for each time the word was said
    strength: float  # how well the speech repeats: 0.9 if exactly, about 0.4 for different words

    @property
    def count(self) -> int:
        return len(self.spans)


class _Ridge(NamedTuple):
    strength: float
    edges: list[int]  # the frame where each word starts, and the last one's end

    @property
    def n_words(self) -> int:
        return len(self.edges) - 1

    @property
    def likeness(self) -> float:
        """The strength, allowing for the last word, which has no next one to be like."""
        return self.strength * self.n_words / max(1, self.n_words - 1)


def find_repetitions(samples: np.ndarray, rate_hz: int = RATE_HZ) -> Repetitions:
    """Where one word is said over and over in mono audio, with or without pauses between.

    If nothing clearly repeats, the spans are the stretches between pauses and `strength` is low.
    """
    bands_db = band_levels_db(resample(samples, rate_hz))
    loud = _loud_steps(total_db(bands_db))
    if not loud.any():
        return Repetitions(spans=(), strength=0.0)
    steps = np.flatnonzero(ndimage.binary_dilation(loud, iterations=_MARGIN_STEPS))
    steps = steps[: round(MAX_SPEECH_S / STEP_S)]
    loud[steps[-1] + 1 :] = False
    phrases = _phrases(loud)

    def merit(ridge: _Ridge) -> float:
        # Every second word matches as well as every word, so near ties go to the higher count.
        agrees = ridge.n_words == len(phrases)
        return ridge.strength + 0.04 * math.log2(ridge.n_words) + 0.08 * agrees

    ridges = _ridges(_shapes(bands_db[steps]))
    strength = max((ridge.strength for ridge in ridges), default=0.0)
    best = max((r for r in ridges if r.likeness >= _MIN_LIKENESS), key=merit, default=None)
    words = phrases
    if best and (best.strength >= _CLEAR_RIDGE or best.n_words >= 2 * len(phrases)):
        words = [(steps[start], steps[stop - 1] + 1) for start, stop in pairwise(best.edges)]
    return Repetitions(spans=tuple(_span(loud, *word) for word in words), strength=strength)


def _loud_steps(level_db: np.ndarray) -> np.ndarray:
    """The cores of the words. Breaths and murmurs, which pauses may hold, are left out."""
    loud = np.zeros(len(level_db), bool)
    if not len(level_db) or np.ptp(level_db) == 0:
        return loud
    top_db = np.quantile(level_db, 0.8, weights=10 ** (level_db / 20), method="inverted_cdf")
    # The background is followed through the take: a fan, a gate or a gain control changes it.
    smooth_db = ndimage.median_filter(level_db, 5)
    background_db = ndimage.grey_opening(smooth_db, _BACKGROUND_STEPS)
    threshold_db = np.clip(background_db + 6, top_db - 20, top_db - 8)
    for start, stop in runs(level_db > threshold_db, min_gap=4):
        loud[start:stop] = stop - start >= 3 and level_db[start:stop].max() > top_db - 12
    return loud


def _phrases(loud: np.ndarray) -> list[tuple[int, int]]:
    """The stretches between pauses, without scraps much shorter than the rest."""
    found = runs(loud, min_gap=round(MIN_PAUSE_S / STEP_S))
    lengths = np.diff(found).ravel()
    usual = np.quantile(lengths, 0.6, method="higher")
    return [(start, stop) for start, stop in found if stop - start >= 0.4 * usual]


def _span(loud: np.ndarray, start: int, stop: int) -> Segment:
    """Tight around the word: an edge that falls a little late must not add a pause to it."""
    if loud[start:stop].any():
        inner = _phrases(loud[start:stop])
        start, stop = start + inner[0][0], start + inner[-1][1]
    return Segment(round(float(start * STEP_S), 2), round(float(stop * STEP_S), 2))


def _shapes(bands_db: np.ndarray) -> np.ndarray:
    """Unit vectors that say what each frame sounds like and where it is heading.

    The take's mean is removed, and with it the microphone, the level and much of the voice.
    """
    floor_db = np.percentile(bands_db, 97) - 35
    floored_db = 10 * np.log10(1 + 10 ** ((bands_db - floor_db) / 10))
    cepstra = fft.dct(floored_db, norm="ortho")[:, :7]
    cepstra -= cepstra.mean(axis=0)
    shapes = np.hstack([cepstra, 2.5 * ndimage.gaussian_filter1d(cepstra, 1, axis=0, order=1)])
    return shapes / (np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-6)


def _ridges(shapes: np.ndarray) -> list[_Ridge]:
    """For each word length, the best local alignment of the frames with those a word later."""
    n = len(shapes)
    lengths = _WORD_STEPS[0.7 * n > _WORD_STEPS]
    if not len(lengths):
        return []
    # The lags of all word lengths lie side by side in one row, with a wall (lag n) between.
    lanes = [
        np.r_[n, max(_MIN_WORD_STEPS, math.ceil(at / _PACE_RANGE)) : int(at * _PACE_RANGE) + 1]
        for at in lengths
    ]
    lags = np.concatenate([*lanes, [n]])
    now = np.arange(n)[:, None]
    similarity = np.einsum("ik,jk->ij", shapes, shapes)[now, np.minimum(now + lags, n - 1)]
    scores, moves = _warp(np.where(now + lags < n, similarity - _ALIKE, _NEVER))

    ridges = []
    for first, stop in pairwise(np.cumsum([0, *map(len, lanes)])):
        row, column = divmod(int(scores[:, first:stop].argmax()), stop - first)
        column += first
        if (score := float(scores[row, column])) > 0:
            path = [(row, row + lags[column])]
            while move := moves[row, column]:
                row, column = row - (1, 1, 2)[move - 1], column - (0, 1, -1)[move - 1]
                path.append((row, row + lags[column]))
            ridges.append(_Ridge(score / n, _word_edges(*np.array(path[::-1]).T)))
    return ridges


def _warp(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best score of a path that ends at each frame and lag, and its last move.

    The moves are: 0 start here, 1 keep pace, 2 the later word is slower, 3 it is faster.
    """
    n, width = gains.shape
    scores = np.full((n + 2, width), _NEVER)
    moves = np.zeros((n, width), np.int8)
    skipped = gains / 2 - _WARP_COST  # a frame that the path passes over counts half
    options = np.zeros((4, width - 2), np.float32)
    for row in range(n):
        options[1] = scores[row + 1, 1:-1]
        options[2] = scores[row + 1, :-2] + skipped[row, :-2]
        options[3] = scores[row, 2:] + skipped[row - 1, 2:]
        moves[row, 1:-1] = options.argmax(axis=0)
        scores[row + 2, 1:-1] = options.max(axis=0) + gains[row, 1:-1]
    return scores[2:], moves


def _word_edges(now: np.ndarray, later: np.ndarray) -> list[int]:
    """Hop from the ridge's start to the same place in each next word, until the ridge ends."""
    edges = [int(now[0])]
    while edges[-1] <= now[-1]:
        edges.append(round(float(np.interp(edges[-1], now, later))))
    end = int(later[-1]) + 1
    if end - edges[-1] < (edges[-1] - edges[-2]) / 2:  # what is left over is no word
        edges.pop()
    return [*edges, end]
