"""Following one take as it is spoken, so that little is left to do when it ends."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speechnorms.analysis.audio import RATE_HZ, check_samples
from speechnorms.analysis.checks import ddk, quality, reading, repetition, spontaneous, vowel
from speechnorms.analysis.checks.sound import Sound, SoundStream
from speechnorms.analysis.checks.verdict import Verdict
from speechnorms.analysis.checks.words import PieceCutter, WordCheck, WordTest
from speechnorms.analysis.prompts import Kind, Prompt
from speechnorms.analysis.transcribe import Recogniser


class _Check(NamedTuple):
    sound: Callable[[Sound, Prompt], Verdict]
    words: Callable[[Prompt], WordTest | None] = lambda prompt: None


_CHECKS: dict[Kind, _Check] = {
    "vowel": _Check(lambda sound, prompt: vowel.check_vowel(sound)),
    "ddk": _Check(ddk.check_ddk),
    "repetition": _Check(repetition.check_repetition, repetition.word_test),
    "sequence": _Check(reading.check_reading, reading.word_test),
    "reading": _Check(reading.check_reading, reading.word_test),
    "spontaneous": _Check(spontaneous.check_spontaneous, spontaneous.word_test),
}


class Listener:
    """Judges one take. One thread at a time may use it.

    Recognition runs on `executor`, or inside `feed` and `verdict` if there is none. Without a
    recogniser, a take whose words matter is at best accepted as pending.
    """

    def __init__(
        self,
        prompt: Prompt,
        rate_hz: int,
        recogniser: Recogniser | None,
        executor: Executor | None = None,
    ) -> None:
        self._prompt = prompt
        self._stream = SoundStream(rate_hz, detect_speech=prompt.kind != "vowel")
        test = _CHECKS[prompt.kind].words(prompt)
        self._needs_words = test is not None
        self._cutter = PieceCutter(test.piece_s if test else 0)
        self._words = (
            WordCheck(test, prompt.language, recogniser, executor) if test and recogniser else None
        )
        self._verdict: Verdict | None = None

    def feed(self, samples: np.ndarray) -> None:
        """Take the next mono samples at the device's rate; full scale is 1. Any length will do."""
        self._hear(samples, last=False)

    def verdict(self, wait_s: float | None = None) -> Verdict:
        """End the take. If the words take more than `wait_s`, it is accepted as pending."""
        if self._verdict is None:
            self._verdict = self._judge(wait_s)
            self.close()
        return self._verdict

    def close(self) -> None:
        """Drop any recognition that has not started."""
        if self._words:
            self._words.close()

    def _hear(self, samples: np.ndarray, *, last: bool) -> None:
        for frames, is_speech in self._stream.feed(samples, last=last):
            if self._words and self._words.listening:
                for piece in map(self._cutter.add, frames, is_speech):
                    if piece is not None:
                        self._words.add(piece)

    def _judge(self, wait_s: float | None) -> Verdict:
        self._hear(np.zeros(0, np.float32), last=True)
        sound = self._stream.sound()
        verdict = quality.unusable(sound) or _CHECKS[self._prompt.kind].sound(sound, self._prompt)
        if not (verdict.accepted and self._needs_words):
            return verdict
        if self._words:
            if (piece := self._cutter.flush()) is not None:
                self._words.add(piece)
            if answer := self._words.verdict(sound, wait_s):
                return answer
        return replace(verdict, pending=True)


def check_take(
    samples: np.ndarray, rate_hz: int, prompt: Prompt, recogniser: Recogniser | None
) -> Verdict:
    """The verdict that a finished take would have got live, given all the time it needs.

    Parameters
    ----------
    samples, rate_hz
        Mono audio, as `read_audio` gives it.
    prompt
        What was asked: one of `prompts.BUILT_IN`, or such as `Prompt(kind="vowel")`.
    recogniser
        Such as `WhisperRecogniser()`. With None, a take whose words matter is at best `pending`.
    """
    check_samples(samples)
    listener = Listener(prompt, rate_hz, recogniser)
    for start in range(0, len(samples), 10 * rate_hz):  # in parts, to need no copy of a long take
        listener.feed(samples[start : start + 10 * rate_hz])
    return listener.verdict()


def needs_words(prompt: Prompt) -> bool:
    return _CHECKS[prompt.kind].words(prompt) is not None


def warm_up() -> None:
    """Load the speech detector now, so that the first speaker does not wait for it."""
    check_take(np.zeros(RATE_HZ, np.float32), RATE_HZ, Prompt(kind="reading", text="1"), None)
