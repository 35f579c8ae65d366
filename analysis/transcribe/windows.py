"""Cutting a take into windows of speech that Whisper can decode at once."""

from dataclasses import dataclass

import numpy as np
from faster_whisper.vad import get_vad_model
from scipy import ndimage

from speechnorms.analysis.acoustics.speech_detector import FRAME, FRAME_S

_MAX_WINDOW_S = 26
# The threshold is low, since a missed word is lost for good and Whisper can still reject a noise.
_SPEECH_PROBABILITY = 0.3
_MARGIN_S = 0.6  # kept on either side of speech
_PAUSE_S = 0.25
_LEVEL_SPAN_S = 4
_BLOCK_S, _BLOCK_STEP_S, _SETTLING_S = 4.5, 2, 0.5
_MAX_GAIN = 100  # of a quiet passage over the loudest


@dataclass(frozen=True)
class Window:
    """Frames of a take in their order, with the long silences between them left out."""

    audio: np.ndarray  # one row of samples for each frame
    frames: np.ndarray  # each frame's index in the take
    speech: np.ndarray  # each frame's probability of being speech

    @property
    def duration_s(self) -> float:
        return len(self.frames) * FRAME_S

    @property
    def speech_s(self) -> float:
        return self._above_s(_SPEECH_PROBABILITY)

    @property
    def likely_speech_s(self) -> float:
        return self._above_s(0.8)

    @property
    def is_clearly_speech(self) -> bool:
        """Barks, cries and the start of a held vowel pass for speech only briefly and weakly."""
        return self._above_s(0.96) >= 0.15 or self.likely_speech_s >= max(0.6, self.speech_s / 3)

    def _above_s(self, probability: float) -> float:
        return float(np.sum(self.speech >= probability)) * FRAME_S

    def between(self, start_s: float, end_s: float) -> "Window":
        return self.part(round(start_s / FRAME_S), round(end_s / FRAME_S))

    def halves(self) -> tuple["Window", "Window"]:
        cut = self.best_cut(len(self.frames) // 4, 3 * len(self.frames) // 4)
        return self.part(0, cut), self.part(cut, None)

    def part(self, start: int, stop: int | None) -> "Window":
        return Window(self.audio[start:stop], self.frames[start:stop], self.speech[start:stop])

    def best_cut(self, first: int, last: int) -> int:
        """Find the frame in this range that is deepest in a pause, or else the quietest one."""
        near = self.part(first, last)
        level = np.sqrt(np.mean(near.audio**2, axis=1))
        sound = near.speech + level / max(level.max(), 1e-9)
        return first + int(np.argmin(sum(ndimage.uniform_filter1d(sound, n) for n in (3, 15))))

    def span_s(self, start_s: float, end_s: float) -> tuple[float, float]:
        """Convert a word's times in the window to its times in the take.

        Whisper counts a pause as part of a word next to it, so the word is narrowed to the
        longest run of speech in its span.
        """
        first = min(round(start_s / FRAME_S), len(self.frames) - 1)
        stop = max(round(end_s / FRAME_S), first + 1)
        frames = self.frames[first:stop]
        spoken = frames[self.speech[first:stop] >= _SPEECH_PROBABILITY]
        frames = spoken if len(spoken) else frames
        run = max(
            np.split(frames, np.flatnonzero(np.diff(frames) * FRAME_S > _PAUSE_S) + 1), key=len
        )
        return round(int(run[0]) * FRAME_S, 3), round(int(run[-1] + 1) * FRAME_S, 3)

    def utterances(self) -> list[tuple[float, float]]:
        """Find the stretches of speech between pauses, in the window's own time."""
        spoken = np.flatnonzero(self.speech >= _SPEECH_PROBABILITY)
        pauses = np.flatnonzero(np.diff(self.frames[spoken]) * FRAME_S > _PAUSE_S)
        runs = np.split(spoken, pauses + 1)
        return [(int(run[0]) * FRAME_S, int(run[-1] + 1) * FRAME_S) for run in runs if len(run)]


def speech_windows(samples: np.ndarray, margin_s: float = _MARGIN_S) -> list[Window]:
    """Cut the speech in mono 16 kHz audio at its pauses. Audio without speech gives no window."""
    if len(samples) < FRAME:
        return []
    audio = samples[: len(samples) // FRAME * FRAME].astype(np.float32).reshape(-1, FRAME)
    audio -= audio.mean()
    speech = _speech_probabilities(audio)
    kept = ndimage.maximum_filter1d(speech, 2 * round(margin_s / FRAME_S) + 1)
    frames = np.flatnonzero(kept >= _SPEECH_PROBABILITY)
    rest = Window(audio[frames], frames, speech[frames])

    windows = []
    longest, shortest = round(_MAX_WINDOW_S / FRAME_S), round(4 / FRAME_S)
    while len(rest.frames) > longest:
        cut = rest.best_cut(longest // 2, min(longest, len(rest.frames) - shortest))
        windows.append(rest.part(0, cut))
        rest = rest.part(cut, None)
    return [window for window in (*windows, rest) if window.speech_s]


def _speech_probabilities(audio: np.ndarray) -> np.ndarray:
    # Silero misses quiet speech, so every passage is brought to one level.
    peaks = ndimage.maximum_filter1d(np.abs(audio).max(axis=1), round(_LEVEL_SPAN_S / FRAME_S))
    levelled = audio * (0.5 / np.maximum(peaks, max(peaks.max() / _MAX_GAIN, 1e-6)))[:, None]
    # After a clear voice, Silero can miss a hoarse one for seconds, so its state is reset often.
    length, step, settling = (round(s / FRAME_S) for s in (_BLOCK_S, _BLOCK_STEP_S, _SETTLING_S))
    speech = np.zeros(len(audio), np.float32)
    for start in range(0, len(audio), step):
        block = get_vad_model()(levelled[start : start + length].flatten()).ravel()
        skipped = settling if start else 0
        judged = speech[start + skipped : start + length]
        np.maximum(judged, block[skipped:], out=judged)
    return speech
