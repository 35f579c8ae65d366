"""What every check knows of a take, worked out block by block while the speaker talks."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import soxr
from scipy import signal

from speechnorms.analysis.acoustics.bands import band_levels_db, total_db
from speechnorms.analysis.acoustics.channel import ClippingMeter
from speechnorms.analysis.acoustics.repeats import Repetitions, find_repetitions
from speechnorms.analysis.acoustics.segments import runs
from speechnorms.analysis.acoustics.speech_detector import FRAME, FRAME_S, SpeechDetector
from speechnorms.analysis.acoustics.voicing import voicing_of
from speechnorms.analysis.audio import RATE_HZ

KEPT_S = 60  # This much audio is kept. Of the rest, only each frame's level and speech are.
FAINT_DB = -48  # Sound below this level is taken for an empty room, unless it is a voice.

_SILENT_DB = -85
_DIGITAL_SILENCE_DB = -110
_BRIEF_S = 2
_LOUD_FRAMES = 10
_LOUD_SHARE = 0.05
_MAX_CLIPPED_SHARE = 0.15
_MIN_RANGE_DB = 8  # Speech as loud as its noise has vowels about 6 dB above the background.

_BLOCK_FRAMES = 8
_BLOCK = _BLOCK_FRAMES * FRAME
_BATCH = 12 * _BLOCK  # The blocks of a whole chunk are measured at once, which costs less.
_KEPT = math.ceil(KEPT_S * RATE_HZ / _BLOCK) * _BLOCK
_GAIN_MEMORY_BLOCKS = 24
_SPEECH_PROBABILITY = 0.4
_PAUSE_FRAMES = 9  # shorter gaps lie within words or between the words of a phrase
_RUMBLE_FILTER = signal.butter(2, 80, "highpass", fs=RATE_HZ)


@dataclass(frozen=True, kw_only=True)
class Sound:
    samples: np.ndarray  # the first KEPT_S, at RATE_HZ
    level_db: np.ndarray  # per frame, relative to full scale
    is_speech: np.ndarray  # per frame
    clipped_share: float  # of the samples in the loud stretches
    _repetitions: dict[str, Repetitions] = field(default_factory=dict, init=False)

    def repetitions(self, word: str) -> Repetitions:
        """Find the repetitions of the word, once for all the checks that ask."""
        if word not in self._repetitions:
            self._repetitions[word] = find_repetitions(self.samples, word=word)
        return self._repetitions[word]

    @property
    def speech_s(self) -> float:
        """Time spent talking, pauses left out."""
        phrases = runs(self.is_speech, min_gap=_PAUSE_FRAMES)
        return FRAME_S * sum(stop - start for start, stop in phrases)

    @property
    def loud_s(self) -> float:
        """Time spent near the take's top level and above its background, in speech or not."""
        top_db = _loud_db(self.level_db, _LOUD_SHARE)
        least_db = max(top_db - 20, self.background_db + _MIN_RANGE_DB)
        return FRAME_S * int(np.sum(self.level_db > least_db))

    @property
    def background_db(self) -> float:
        """The level of the quiet moments.

        Digital silence before or after a noise says nothing of it. Around sounds that are all
        brief, it is a gate's work, and so is the background.
        """
        audible = self.level_db > _DIGITAL_SILENCE_DB
        longest = max((stop - start for start, stop in runs(audible, min_gap=4)), default=0)
        is_gated = longest * FRAME_S < _BRIEF_S
        return float(np.percentile(self.level_db if is_gated else self.level_db[audible], 5))

    @property
    def is_silent(self) -> bool:
        return bool(self.level_db.max(initial=_SILENT_DB) <= _SILENT_DB)

    @property
    def is_clipped(self) -> bool:
        return self.clipped_share > _MAX_CLIPPED_SHARE

    @property
    def is_drowned(self) -> bool:
        """Whether the speech, or else the loudest sound, hardly stands above the background."""
        speech_db = self.level_db[self.is_speech] if self.speech_s > 0.3 else self.level_db
        return bool(_loud_db(speech_db, _LOUD_SHARE) - self.background_db < _MIN_RANGE_DB)

    @property
    def is_empty_room(self) -> bool:
        return bool(_loud_db(self.level_db, 0.02) < FAINT_DB and self.speech_s < 0.5)

    @property
    def is_noise(self) -> bool:
        if not self.is_drowned:
            return False
        # A held vowel is as level as noise is, but it is periodic.
        periodicity = voicing_of(self.samples).periodicity
        is_audible = total_db(band_levels_db(self.samples)) > _DIGITAL_SILENCE_DB
        return bool(2 * np.sum(periodicity[is_audible] < 0.7) >= is_audible.sum())


def _loud_db(level_db: np.ndarray, share: float) -> float:
    """The level of the loudest `share` of the frames. A long wait does not hide a brief sound."""
    return float(np.quantile(level_db, 1 - min(share, _LOUD_FRAMES / len(level_db))))


class SoundStream:
    """Regroups chunks of any size into fixed blocks, so that chunking changes nothing."""

    def __init__(self, rate_hz: int, *, detect_speech: bool) -> None:
        self._resampler = soxr.ResampleStream(rate_hz, RATE_HZ, 1, dtype="float32")
        self._filter_state: np.ndarray | None = None
        self._detector = _LevelledDetector() if detect_speech else None
        self._is_all_speech = False
        self._clipping = ClippingMeter(rate_hz)
        self._rest = np.zeros(0, np.float32)
        self._kept: list[np.ndarray] = []
        self._level_db = [np.zeros(0, np.float32)]
        self._is_speech = [np.zeros(0, bool)]

    def feed(
        self, samples: np.ndarray, *, last: bool = False
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the blocks that are now complete, in batches: frames, and which are speech."""
        samples = np.clip(np.asarray(samples, np.float32), -1e5, 1e5)
        samples[np.isnan(samples)] = 0
        self._clipping.feed(samples)
        waiting = np.concatenate([self._rest, self._resampler.resample_chunk(samples, last=last)])
        whole = len(waiting) - len(waiting) % (FRAME if last else _BLOCK)
        self._rest = waiting[whole:].copy()
        if whole:
            filtered = self._without_rumble(waiting[:whole])
            for start in range(0, whole, _BATCH):
                yield self._measure(filtered[start : start + _BATCH].astype(np.float32))

    def stop_detecting(self, *, after_s: float) -> None:
        """Take the rest for speech, if this much has been heard clearly. Detecting it is slow."""
        if not self._detector:
            return
        sound = self.sound()
        # From here on, more speech can only raise the level of its loudest frames.
        is_steady = _LOUD_SHARE * sound.is_speech.sum() >= _LOUD_FRAMES
        if is_steady and sound.speech_s >= after_s and not sound.is_drowned:
            self._detector, self._is_all_speech = None, True

    def sound(self) -> Sound:
        return Sound(
            samples=np.concatenate([np.zeros(0, np.float32), *self._kept]),
            level_db=np.concatenate(self._level_db),
            is_speech=np.concatenate(self._is_speech),
            clipped_share=self._clipping.share(),
        )

    def _without_rumble(self, samples: np.ndarray) -> np.ndarray:
        if self._filter_state is None:  # The filter starts at rest, so a DC offset makes no click.
            self._filter_state = signal.lfilter_zi(*_RUMBLE_FILTER) * samples[0]
        samples, self._filter_state = signal.lfilter(
            *_RUMBLE_FILTER, samples, zi=self._filter_state
        )
        return samples

    def _measure(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        frames = blocks.reshape(-1, FRAME)
        power = np.square(frames).mean(axis=1)
        if self._detector:
            is_speech = self._detector.detect(frames, power)
        else:
            is_speech = np.full(len(frames), self._is_all_speech)
        if room := _KEPT - sum(map(len, self._kept)):
            self._kept.append(blocks[:room])
        self._level_db.append(10 * np.log10(power + 1e-14))
        self._is_speech.append(is_speech)
        return frames, is_speech


class _LevelledDetector:
    """Detects speech after a gain for each block, which evens out microphones."""

    def __init__(self) -> None:
        self._detector = SpeechDetector()
        self._recent_power: deque[float] = deque(maxlen=_GAIN_MEMORY_BLOCKS)

    def detect(self, frames: np.ndarray, power: np.ndarray) -> np.ndarray:
        gains = np.empty(len(frames), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            block = slice(start, start + _BLOCK_FRAMES)
            # A click is too short to count.
            self._recent_power.append(sorted(power[block].tolist())[-3:][0])
            gains[block] = 0.1 / max(max(self._recent_power) ** 0.5, 1e-3)
        return self._detector.probabilities(frames, gains) > _SPEECH_PROBABILITY
