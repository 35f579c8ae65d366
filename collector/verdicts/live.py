"""Judging takes while they are spoken, so that the verdict is ready at Stop.

What is kept here only saves time. After a restart, or on another node, a take is judged from its
chunks in the database, with the same result.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from loky import cpu_count

from speechnorms.analysis.checks import Listener
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import EngineRecogniser, Recogniser, WhisperRecogniser
from speechnorms.analysis.verdict import Verdict
from speechnorms.collector.models import Take
from speechnorms.collector.store.archive import samples_of
from speechnorms.collector.study import Study
from speechnorms.collector.verdicts.microphone_test import MicrophoneTests
from speechnorms.collector.verdicts.priority_pool import PriorityPool, TakeExecutor

log = logging.getLogger(__name__)

WORDS_WAIT_S = 3.0  # After this the speaker goes on, and the words are checked later.
_ABANDONED_AFTER_S = 120
_SPEAKING_WITHIN_S = 5
_JUDGED_KEPT = 200
_WORKERS = cpu_count()  # In a container, this counts its own share of the processors.
_JOBS_PER_WORKER = 5  # The recogniser can batch only the jobs that it has at once.
# This many takes may wait for their words. More would wait too long, or use up the threads.
_MAX_WAITING = min(8 * _WORKERS, 16)
UNCHECKED = Verdict(accepted=True, pending=True)


@dataclass(frozen=True)
class Recognisers:
    """The study's recogniser, and the one for speakers who have not agreed to its company."""

    usual: Recogniser
    local: Recogniser
    engine: str = "whisper"

    @classmethod
    def of(cls, study: Study) -> "Recognisers":
        settings = study.settings.recogniser
        folder = study.folder / settings.model
        local = WhisperRecogniser(str(folder) if folder.is_dir() else settings.model, _WORKERS)
        if settings.engine == "whisper":
            return cls(local, local)
        key = os.environ.get("SPEECHNORMS_ENGINE_KEY")
        outside = EngineRecogniser(settings.engine, settings.timeout_s, key=key)
        return cls(outside, local, settings.engine)

    def for_take(self, take: Take) -> Recogniser:
        """Speech goes to a company only if the text that its speaker agreed to told of that one."""
        may_leave = self.engine != "whisper" and take.visit.consent.engine == self.engine
        return self.usual if may_leave else self.local


@dataclass
class _LiveTake:
    listener: Listener
    executor: TakeExecutor
    n_chunks: int = 0  # fed so far
    broken: bool = False
    verdict: Verdict | None = None
    touched_s: float = field(default_factory=time.monotonic)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def feed(self, chunks: Sequence[bytes]) -> None:
        self.touched_s = time.monotonic()
        for pcm in chunks:
            self.listener.feed(samples_of(pcm))
            self.n_chunks += 1


class LiveChecks:
    """Neither `feed` nor `judge` raises: our failure must never be the speaker's."""

    def __init__(self, recognisers: Recognisers) -> None:
        self.recognisers = recognisers
        self.recogniser_is_up = False
        self.microphone_tests = MicrophoneTests()
        self._pool = PriorityPool(_JOBS_PER_WORKER * _WORKERS)
        # More threads feeding at once would only take the GIL from verdicts and from filing.
        self._feeding = threading.Semaphore(6)
        self._waiting = threading.Semaphore(_MAX_WAITING)
        self._takes: dict[str, _LiveTake] = {}
        # A take's end can overtake a chunk that is stored, and not yet fed.
        self._judged: deque[str] = deque(maxlen=_JUDGED_KEPT)
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        """Whether speakers need the processor more than overdue checks do."""
        since_s = time.monotonic() - _SPEAKING_WITHIN_S
        speaking = sum(live_take.touched_s > since_s for live_take in list(self._takes.values()))
        return speaking >= 8 * _WORKERS

    @property
    def is_recognising_crowd(self) -> bool:
        """Whether a crowd's speech is with the recogniser just now. Filing uses the gaps."""
        return self.busy and not self._pool.is_idle

    def check_of(self, take: Take) -> tuple[Prompt, Recogniser]:
        """Give what a take is checked against, and who hears it."""
        return take.prompt, self.recognisers.for_take(take)

    def feed(
        self,
        take_id: str,
        rate_hz: int,
        number: int,
        pcm: bytes,
        check: Callable[[], tuple[Prompt, Recogniser]],
        earlier: Callable[[int, int], list[bytes]],
    ) -> None:
        """Analyse a stored chunk.

        `check()` gives the take's `check_of`. `earlier(start, stop)` fetches the chunks that went
        to another node.
        """
        if take_id in self._judged:
            return
        try:
            live_take = self._takes.get(take_id) or self._live_take(take_id, rate_hz, *check())
            with live_take.lock, self._feeding:
                if live_take.broken or live_take.verdict:
                    return
                live_take.broken = True  # This stays set if feeding raises.
                if live_take.n_chunks < number:
                    live_take.feed(earlier(live_take.n_chunks, number))
                if live_take.n_chunks == number:
                    live_take.feed([pcm])
                live_take.broken = False
        except Exception:
            log.exception("Could not follow take %s; it will be judged whole.", take_id)

    def judge(self, take: Take, chunks: Sequence[bytes]) -> Verdict:
        self._judged.append(take.id)
        try:
            live_take = self._live_take(take.id, take.rate_hz, *self.check_of(take))
            if live_take.broken or live_take.n_chunks > len(chunks):
                self._forget(take.id)
                live_take = self._live_take(take.id, take.rate_hz, *self.check_of(take))
            with live_take.lock:
                if live_take.verdict is None:
                    live_take.feed(chunks[live_take.n_chunks :])
                    live_take.verdict = self._verdict(live_take)
                return live_take.verdict
        except Exception:
            log.exception("Could not check take %s; it will be checked later.", take.id)
            return UNCHECKED
        finally:
            self._forget(take.id)

    def forget_abandoned(self) -> None:
        for take_id, live_take in list(self._takes.items()):
            if time.monotonic() - live_take.touched_s > _ABANDONED_AFTER_S:
                self._forget(take_id)

    def close(self) -> None:
        self._pool.close()
        for take_id in list(self._takes):
            self._forget(take_id)

    def _verdict(self, live_take: _LiveTake) -> Verdict:
        """Wait for the words, unless too many takes are waiting. They are then checked later."""
        if not self._waiting.acquire(blocking=False):
            return live_take.listener.verdict(0)
        try:
            live_take.executor.prioritise()
            return live_take.listener.verdict(WORDS_WAIT_S)
        finally:
            self._waiting.release()

    def _live_take(
        self, take_id: str, rate_hz: int, prompt: Prompt, recogniser: Recogniser
    ) -> _LiveTake:
        with self._lock:
            if take_id not in self._takes:
                executor = TakeExecutor(self._pool)
                listener = Listener(prompt, rate_hz, recogniser, executor)
                self._takes[take_id] = _LiveTake(listener, executor)
            return self._takes[take_id]

    def _forget(self, take_id: str) -> None:
        with self._lock:
            live_take = self._takes.pop(take_id, None)
        if live_take is not None:
            with live_take.lock:
                # A take with a verdict is fed nothing more.
                live_take.verdict = live_take.verdict or UNCHECKED
                live_take.listener.close()
