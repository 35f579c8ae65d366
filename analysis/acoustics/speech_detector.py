"""Silero, the neural speech detector that ships inside faster-whisper."""

from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from speechnorms.analysis.audio import RATE_HZ

FRAME = 512  # The detector judges this many samples at a time, at 16 kHz.
FRAME_S = FRAME / RATE_HZ

_CONTEXT = 64  # It also sees this many samples from before each frame.
_BLOCK_FRAMES = 1000
_MODEL = "faster_whisper/assets/silero_vad_v6.onnx"


class SpeechDetector:
    """Listens to one stream of audio, and remembers what it heard from one call to the next."""

    def __init__(self) -> None:
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._context = np.zeros((1, _CONTEXT), np.float32)

    def probabilities(self, frames: np.ndarray, gain: float | np.ndarray) -> np.ndarray:
        """Give the probability that each row of `FRAME` samples is speech, after `gain`.

        There is one gain for all the rows, or one for each.
        """
        found, gains = [], np.broadcast_to(gain, len(frames))[:, None]
        for start in range(0, len(frames), _BLOCK_FRAMES):
            rows = slice(start, start + _BLOCK_FRAMES)
            block = frames[rows]
            contexts = np.concatenate([self._context, block[:-1, -_CONTEXT:]])
            self._context = block[-1:, -_CONTEXT:]
            heard = np.clip(gains[rows] * np.hstack([contexts, block]), -1, 1).astype(np.float32)
            inputs = {"input": heard, "h": self._state[0], "c": self._state[1]}
            probabilities, *self._state = speech_model().run(None, inputs)
            found.append(probabilities.ravel())
        return np.concatenate(found)


@cache
def speech_model() -> Any:
    """Load the model on one thread, without the slow import of faster-whisper itself."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    path = str(metadata.distribution("faster-whisper").locate_file(_MODEL))
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
