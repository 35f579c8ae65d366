"""Following one take as it is spoken."""

from concurrent.futures import Executor

import numpy as np

from speechnorms.analysis.checks.verdict import Verdict, refusal
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import Recogniser


class Listener:
    """Judges one take, fed in chunks of mono samples at the device's rate."""

    def __init__(
        self,
        prompt: Prompt,
        rate_hz: int,
        recogniser: Recogniser | None,
        executor: Executor | None = None,
    ) -> None:
        self._prompt = prompt
        self._frame = rate_hz // 50
        self._rest = np.zeros(0, np.float32)
        self._levels_db: list[float] = []
        self._clipped: list[float] = []

    def feed(self, samples: np.ndarray) -> None:
        samples = np.concatenate([self._rest, samples])
        whole = len(samples) - len(samples) % self._frame
        frames, self._rest = samples[:whole].reshape(-1, self._frame), samples[whole:]
        self._levels_db.extend(10 * np.log10(frames.var(axis=1) + 1e-12))
        self._clipped.extend((np.abs(frames) > 0.99).mean(axis=1))

    def verdict(self, wait_s: float | None = None) -> Verdict:
        if max(self._levels_db, default=-120) < -80:
            return refusal("silent")
        if np.mean(self._clipped) > 0.2:
            return refusal("clipped")
        floor_db, top_db = np.percentile(self._levels_db, [5, 95])
        if self._prompt.kind != "vowel" and top_db - floor_db < 6:
            return refusal("noisy")
        return Verdict(accepted=True)

    def close(self) -> None:
        self._levels_db.clear()


def check_take(
    samples: np.ndarray, rate_hz: int, prompt: Prompt, recogniser: Recogniser | None
) -> Verdict:
    listener = Listener(prompt, rate_hz, recogniser)
    listener.feed(samples)
    return listener.verdict()
