"""Recognising a take piece by piece while it is spoken, and only until the answer is known."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from speechnorms.analysis.acoustics.sound import Sound
from speechnorms.analysis.acoustics.speech_detector import FRAME_S
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.transcribe import ExcerptRecogniser, Recogniser, TextScorer
from speechnorms.analysis.verdict import Excerpt, SpotCheck, Verdict, WordTest

_log = logging.getLogger(__name__)

_MARGIN_FRAMES = 6  # This much is kept around speech, and the rest of a pause is dropped.
_LONG_PAUSE_S = 1.5  # The speaker may be done, so whatever has gathered is recognised.
_MAX_PIECE_S = 12
_MAX_THOROUGH_S = 28
_MIN_DETECTED = 0.8
_MAX_HELD_FRAMES = 60 / FRAME_S  # A spot check is given up if a minute of speech is not enough.
_MAX_BACKLOG_S = 180  # A recogniser that falls further behind is given up, to bound memory.

Piece = list[np.ndarray]  # Its frames share their memory with the take's Sound.


class _Job(NamedTuple):
    run: Callable[[np.ndarray], Verdict]
    samples: np.ndarray = np.zeros(0, np.float32)


class PieceCutter:
    """Gathers speech, and cuts it at the first pause after `piece_s`."""

    def __init__(self, piece_s: float) -> None:
        self._piece_s = piece_s
        self._lead_in: deque[np.ndarray] = deque(maxlen=_MARGIN_FRAMES)
        self._frames: list[np.ndarray] = []
        self._speech_frames = 0
        self._quiet_frames = _MARGIN_FRAMES

    def add(self, frame: np.ndarray, is_speech: bool) -> Piece | None:
        """Return the piece that this frame completes, if any."""
        self._quiet_frames = 0 if is_speech else self._quiet_frames + 1
        if is_speech:
            self._frames += [*self._lead_in, frame]
            self._lead_in.clear()
            self._speech_frames += 1
        elif self._frames and self._quiet_frames <= _MARGIN_FRAMES:
            self._frames.append(frame)
        else:
            self._lead_in.append(frame)

        length_s, pause_s = FRAME_S * len(self._frames), FRAME_S * self._quiet_frames
        # The longer a piece runs over, the shorter the pause that will do.
        over_s = length_s - self._piece_s
        due = over_s >= 0 and pause_s >= np.interp(over_s, [0, 2, 3], [0.19, 0.03, 0])
        if due or length_s >= _MAX_PIECE_S or (pause_s >= _LONG_PAUSE_S and length_s >= 1):
            return self.flush()
        return None

    def flush(self) -> Piece | None:
        # Given no speech, Whisper makes words up.
        piece = self._frames if self._speech_frames >= 3 else None
        self._frames, self._speech_frames = [], 0
        return piece


class _SpotChecker:
    """Gives a spot check the excerpts that it asks for, as the speech comes."""

    def __init__(self, check: SpotCheck, recogniser: ExcerptRecogniser, language: str) -> None:
        self._check, self._recogniser, self._language = check, recogniser, language
        self._spot = next(check)
        self._n_heard = 0  # The last excerpt ended after this many frames.
        self.heard: list[str] = []
        self.passed: bool | None = None

    def wants(self, frames: Piece, *, is_all: bool) -> bool:
        """Whether this much speech holds the next excerpt. When no more will come, its end does."""
        is_due = is_all or FRAME_S * len(frames) >= self._spot.after_s
        return is_due and self.passed is None and len(frames) > self._n_heard

    def hear(self, frames: Piece) -> None:
        """Take all the speech so far, and judge the excerpt in it."""
        after_s, duration_s = self._spot
        n_frames = round(duration_s / FRAME_S)
        stop = len(frames) if after_s else min(n_frames, len(frames))
        samples = np.concatenate(frames[max(self._n_heard, stop - n_frames) : stop])
        self._n_heard = stop

        def transcribe() -> str:
            self.heard.append(self._recogniser.transcribe_excerpt(samples, self._language))
            return self.heard[-1]

        support = partial(self._recogniser.support_excerpt, samples, self._language)
        excerpt = Excerpt(FRAME_S * stop, len(samples) / RATE_HZ, transcribe, support)
        try:
            self._spot = self._check.send(excerpt)
        except StopIteration as end:
            self.passed = end.value

    @property
    def acceptance(self) -> Verdict:
        return Verdict(accepted=True, heard=" … ".join(self.heard))


class WordCheck:
    """Puts pieces through a recogniser, in order and one at a time, until the test is passed.

    The pieces are held back while a spot check tries to pass the take on a few excerpts. If it
    cannot, each piece is recognised quickly. If that does not pass the test, then before anybody is
    refused the expected text is scored against the speech, and the speech is recognised thoroughly
    in stretches of up to 28 s. Speech that comes after the test is passed is recognised only if
    the test's `confirm` has doubts.
    """

    def __init__(
        self, test: WordTest, language: str, recogniser: Recogniser, executor: Executor | None
    ) -> None:
        self._test, self._language = test, language
        self._recogniser, self._executor = recogniser, executor
        self._confirm = test.confirm
        self._spots: _SpotChecker | None = None
        if test.spot_check and isinstance(recogniser, ExcerptRecogniser):
            self._spots = _SpotChecker(test.spot_check(), recogniser, language)
        self._held: list[Piece] = []
        self._unconfirmed: list[np.ndarray] = []  # These await thorough recognition.
        self._heard = {False: "", True: ""}  # The key is whether recognition was thorough.
        self._n_samples = 0  # This counts all the pieces.
        self._n_heard = 0  # This counts the pieces that have been recognised.
        self._latest = np.zeros(0, np.float32)
        self._unheard = test.judge("", True)
        self._changed = threading.Condition()  # It guards the attributes below.
        self._jobs: deque[_Job] = deque()
        self._future: Future[None] | None = None
        self._busy = False
        self._stopped = False
        self._verdict: Verdict | None = self._unheard  # None if there will be no answer

    @property
    def listening(self) -> bool:
        return not self._stopped or bool(self._verdict and self._confirm)

    def add(self, piece: Piece) -> None:
        self._held.append(piece)
        spots = self._spots
        if spots and spots.passed is not False and sum(map(len, self._held)) < _MAX_HELD_FRAMES:
            self._queue_spot(spots, is_all=False)
        else:
            self._release()

    def verdict(self, sound: Sound, wait_s: float | None) -> Verdict | None:
        """Wait for the verdict. It is None if the recogniser failed, or did not answer in time."""
        until_s = None if wait_s is None else time.monotonic() + wait_s
        if spots := self._spots:
            self._queue_spot(spots, is_all=True)
            if (answer := self._answer(until_s)) is None or answer.accepted:
                return answer
            if spots.passed and self._test.is_uniform and self._test.is_uniform(sound):
                return spots.acceptance
            self._release()
        return self._full_verdict(sound, until_s)

    def close(self) -> None:
        self._stop(None)
        if self._future:
            self._future.cancel()

    def _queue_spot(self, spots: _SpotChecker, *, is_all: bool) -> None:
        frames = list(chain.from_iterable(self._held))

        def listen(_: np.ndarray) -> Verdict:
            if spots.wants(frames, is_all=is_all):  # An earlier job may have moved the Spot on.
                spots.hear(frames)
            if not spots.passed or self._test.is_uniform:
                return self._unheard
            self._confirm = None
            return spots.acceptance

        if spots.wants(frames, is_all=is_all):
            self._queue(_Job(listen))

    def _release(self) -> None:
        """End the spot check, and have all the speech recognised."""
        held, self._held, self._spots = self._held, [], None
        for piece in held:
            self._recognise(np.concatenate(piece))

    def _recognise(self, piece: np.ndarray) -> None:
        self._n_samples += len(piece)
        if self._confirm:
            self._latest = np.concatenate([self._latest, piece])[-_MAX_PIECE_S * RATE_HZ :]
        if sum(map(len, [*self._unconfirmed, piece])) > _MAX_THOROUGH_S * RATE_HZ:
            self._queue(_Job(self._review, np.concatenate(self._unconfirmed)))
            self._unconfirmed = []
        self._unconfirmed.append(piece)
        self._queue(_Job(partial(self._hear, thorough=False), piece))

    def _full_verdict(self, sound: Sound, until_s: float | None) -> Verdict | None:
        if self._unconfirmed and not self._stopped:
            rest = np.concatenate(self._unconfirmed)
            # The speech detector can miss most of a thin voice, as on a telephone.
            is_short = len(sound.samples) <= _MAX_THOROUGH_S * RATE_HZ
            if is_short and sound.speech_s < _MIN_DETECTED * sound.loud_s:
                rest = sound.samples
            if isinstance(self._recogniser, TextScorer):
                self._queue(_Job(partial(self._score_text, self._recogniser, sound), rest))
            self._queue(_Job(partial(self._hear, thorough=True), rest))
        passed, confirm = self._answer(until_s), self._confirm
        if not (passed and passed.accepted and confirm):
            return passed
        if confirm(passed.heard, self._n_heard / self._n_samples).accepted:
            return passed

        def hear_the_end(samples: np.ndarray) -> Verdict:
            end = self._recogniser.transcribe(samples, self._language, thorough=True)
            heard = f"{passed.heard} {end}"
            return replace(confirm(heard, 1), heard=heard)

        with self._changed:
            self._stopped = self._busy = False
        self._queue(_Job(hear_the_end, self._latest))
        return self._answer(until_s)

    def _answer(self, until_s: float | None) -> Verdict | None:
        wait_s = None if until_s is None else until_s - time.monotonic()
        with self._changed:
            answered = self._changed.wait_for(lambda: self._stopped or not self._busy, wait_s)
            return self._verdict if answered else None

    def _review(self, samples: np.ndarray) -> Verdict:
        """Settle a stretch in the midst of a long take, so that its audio can be dropped."""
        if self._verdict and self._verdict.reason == "incomplete":  # The text is right so far.
            self._heard[True] = self._heard[False]
            return self._verdict
        return self._hear(samples, thorough=True)

    def _hear(self, samples: np.ndarray, *, thorough: bool) -> Verdict:
        text = self._recogniser.transcribe(samples, self._language, thorough=thorough)
        self._n_heard += 0 if thorough else len(samples)
        heard = self._heard[thorough] = f"{self._heard[thorough]} {text}".strip()
        return replace(self._test.judge(heard, thorough), heard=heard)

    def _score_text(self, scorer: TextScorer, sound: Sound, samples: np.ndarray) -> Verdict:
        support = partial(scorer.support, samples, self._language)
        if self._test.is_supported(sound, support):
            return Verdict(accepted=True, heard=self._heard[False])
        return self._test.judge(self._heard[False], False)

    def _queue(self, job: _Job) -> None:
        with self._changed:
            if sum(len(queued.samples) for queued in self._jobs) > _MAX_BACKLOG_S * RATE_HZ:
                self._stop(None)
            if self._stopped:
                return
            self._jobs.append(job)
            if self._busy:
                return
            self._busy = True
        self._schedule()

    def _schedule(self) -> None:
        """One job at a time goes to the executor, so that speakers take turns."""
        if self._executor is None:
            self._work()
            return
        try:
            self._future = self._executor.submit(self._work)
        except RuntimeError:  # the executor is shutting down
            self._stop(None)
        else:
            self._future.add_done_callback(self._stop_if_cancelled)

    def _stop_if_cancelled(self, future: Future[None]) -> None:
        if future.cancelled():
            self._stop(None)

    def _work(self) -> None:
        with self._changed:
            if self._stopped:
                return
            job = self._jobs.popleft()
        try:
            verdict = job.run(job.samples)
        except Exception as error:  # whatever went wrong, it is not the speaker's fault
            _log.warning("The words of a take could not be checked: %s", error)
            self._stop(None)
            return
        with self._changed:
            if verdict.accepted:
                self._stop(verdict)
            if self._stopped:
                return
            self._verdict = verdict
            more = self._busy = bool(self._jobs)
            self._changed.notify_all()
        if more:
            self._schedule()

    def _stop(self, verdict: Verdict | None) -> None:
        with self._changed:
            if not self._stopped:
                self._stopped, self._verdict = True, verdict
                self._jobs.clear()
                self._changed.notify_all()
