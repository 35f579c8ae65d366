"""Following one take as it is spoken, so that little is left to do when it ends."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from speechnorms.analysis.acoustics.sound import SoundStream
from speechnorms.analysis.audio import RATE_HZ, check_samples
from speechnorms.analysis.checks.words import PieceCutter, WordCheck
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.prompts import BUILT_IN, SPOKEN, Prompt
from speechnorms.analysis.transcribe import Recogniser
from speechnorms.analysis.verdict import Unusable, Verdict, WordTest


class Listener:
    """Check one take while it is being recorded. One thread at a time may use it.

    Recognition runs on `executor`, or inside `feed` and `verdict` if there is none. Without a
    recogniser, a take whose words matter is at best accepted as pending.

    Examples
    --------
    >>> listener = sn.Listener(sn.BUILT_IN["max_phonation"], 16_000, None)
    >>> listener.feed(np.zeros(16_000))
    >>> listener.verdict().accepted
    False
    """

    def __init__(
        self,
        prompt: Prompt,
        rate_hz: int,
        recogniser: Recogniser | None,
        executor: Executor | None = None,
    ) -> None:
        self._prompt, self._kind = prompt, TASK_KINDS[prompt.kind]
        self._stream = SoundStream(rate_hz, detect_speech=self._kind.material in SPOKEN)
        test = word_test(prompt)
        self._needs_words = test is not None
        self._ample_speech_s = test.ample_speech_s if test else None
        self._cutter = PieceCutter(test.piece_s if test else 0)
        self._words = (
            WordCheck(test, prompt.language, recogniser, executor) if test and recogniser else None
        )
        self._verdict: Verdict | None = None

    def feed(self, samples: np.ndarray) -> None:
        """Take the next mono samples at the device's rate; full scale is 1. Any length will do."""
        self._hear(samples, last=False)
        if self._ample_speech_s and self._words and not self._words.listening:
            self._stream.stop_detecting(after_s=self._ample_speech_s)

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
        if sound.is_silent:
            return Unusable.silent()
        # Clipped words can still be scored, and one tap can be all that is loud in a short take.
        if sound.is_clipped and not self._kind.is_scored:
            return Unusable.clipped()
        verdict = self._kind.check(sound, self._prompt)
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
    """Check a finished take as the live check would, given all the time that it needs.

    Parameters
    ----------
    samples, rate_hz
        Mono audio, as `read_audio` gives it.
    prompt
        What was asked: one of `prompts.BUILT_IN`, or such as `Prompt(kind="vowel")`.
    recogniser
        Such as `WhisperRecogniser()`. With None, a take whose words matter is at best `pending`.

    Examples
    --------
    >>> sn.check_take(np.zeros(16_000), 16_000, sn.BUILT_IN["max_phonation"], None).reason
    'silent'
    """
    check_samples(samples)
    listener = Listener(prompt, rate_hz, recogniser)
    for start in range(0, len(samples), 10 * rate_hz):  # Feeding it whole would copy a long take.
        listener.feed(samples[start : start + 10 * rate_hz])
    return listener.verdict()


def word_test(prompt: Prompt) -> WordTest | None:
    """Make the test of a take's words. There is none if they do not matter."""
    make = TASK_KINDS[prompt.kind].word_test
    return make(prompt) if make else None


def warm_up() -> None:
    """Load the speech detector now, so that the first speaker does not wait for it."""
    check_take(np.zeros(RATE_HZ, np.float32), RATE_HZ, BUILT_IN["counting_1_to_20"], None)
