"""Judging takes while they are spoken, so that the verdict is ready at Stop.

What is kept here only saves time. After a restart, or on another node, a take is judged from its
chunks in the database, with the same result.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from joblib import cpu_count

from speechnorms.analysis.checks import Listener
from speechnorms.analysis.checks.verdict import Verdict
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import EngineRecogniser, Recogniser, WhisperRecogniser
from speechnorms.collector.models import Take
from speechnorms.collector.store.archive import samples_of
from speechnorms.collector.study import Study
from speechnorms.collector.verdicts.turns import Lane, Turns
from speechnorms.collector.visiting.chunks import Destination

log = logging.getLogger(__name__)

WORDS_WAIT_S = 3.0  # after this the speaker goes on, and the words are checked later
_ABANDONED_AFTER_S = 120
_SPEAKING_WITHIN_S = 5
_WORKERS = cpu_count()  # a container's share, not its host's
# For their words. Any more would wait for over a second, or leave no thread for chunks.
_MAX_WAITING = min(4 * _WORKERS, 16)
UNCHECKED = Verdict(accepted=True, pending=True)


def recogniser_for(study: Study) -> Recogniser:
    settings = study.settings.recogniser
    if settings.engine == "whisper":
        folder = study.folder / settings.model
        return WhisperRecogniser(str(folder) if folder.is_dir() else settings.model, _WORKERS)
    key = os.environ.get("SPEECHNORMS_ENGINE_KEY")
    return EngineRecogniser(settings.engine, settings.timeout_s, key=key)


@dataclass
class _Hearing:
    listener: Listener
    lane: Lane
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
    """Neither `hear` nor `judge` raises: our failure must never be the speaker's."""

    def __init__(self, recogniser: Recogniser) -> None:
        self.recogniser = recogniser
        self.recogniser_is_up = False
        self._turns = Turns(_WORKERS)
        # More threads at once would only take Python's lock from verdicts and from filing.
        self._following = threading.Semaphore(6)
        self._waiting = threading.Semaphore(_MAX_WAITING)
        self._hearings: dict[str, _Hearing] = {}
        self._lock = threading.Lock()

    @property
    def busy(self) -> bool:
        """Whether speakers need the processor more than overdue checks do."""
        since_s = time.monotonic() - _SPEAKING_WITHIN_S
        speaking = sum(hearing.touched_s > since_s for hearing in list(self._hearings.values()))
        return speaking >= 8 * _WORKERS

    def hear(
        self,
        take: Destination,
        number: int,
        pcm: bytes,
        prompt: Callable[[], Prompt],
        earlier: Callable[[int, int], list[bytes]],
    ) -> None:
        """Follow a stored chunk. `earlier(start, stop)` fetches those that went elsewhere."""
        try:
            hearing = self._hearings.get(take.take_id) or self._hearing(
                take.take_id, take.rate_hz, prompt()
            )
            with hearing.lock, self._following:
                if hearing.broken or hearing.verdict:
                    return
                hearing.broken = True  # until feeding has gone well
                if hearing.n_chunks < number:
                    hearing.feed(earlier(hearing.n_chunks, number))
                if hearing.n_chunks == number:
                    hearing.feed([pcm])
                hearing.broken = False
        except Exception:
            log.exception("Could not follow take %s; it will be judged whole.", take.take_id)

    def judge(self, take: Take, chunks: Sequence[bytes]) -> Verdict:
        try:
            hearing = self._hearing(take.id, take.rate_hz, take.stimulus.prompt)
            if hearing.broken or hearing.n_chunks > len(chunks):
                self._forget(take.id)
                hearing = self._hearing(take.id, take.rate_hz, take.stimulus.prompt)
            with hearing.lock:
                if hearing.verdict is None:
                    hearing.feed(chunks[hearing.n_chunks :])
                    hearing.verdict = self._verdict(hearing)
                return hearing.verdict
        except Exception:
            log.exception("Could not check take %s; it will be checked later.", take.id)
            return UNCHECKED
        finally:
            self._forget(take.id)

    def forget_abandoned(self) -> None:
        for take_id, hearing in list(self._hearings.items()):
            if time.monotonic() - hearing.touched_s > _ABANDONED_AFTER_S:
                self._forget(take_id)

    def close(self) -> None:
        self._turns.close()
        for take_id in list(self._hearings):
            self._forget(take_id)

    def _verdict(self, hearing: _Hearing) -> Verdict:
        """In a crowd, words that are not known yet are put off rather than waited for."""
        if not self._waiting.acquire(blocking=False):
            return hearing.listener.verdict(0)
        try:
            hearing.lane.hurry()
            return hearing.listener.verdict(WORDS_WAIT_S)
        finally:
            self._waiting.release()

    def _hearing(self, take_id: str, rate_hz: int, prompt: Prompt) -> _Hearing:
        with self._lock:
            if take_id not in self._hearings:
                lane = Lane(self._turns)
                listener = Listener(prompt, rate_hz, self.recogniser, lane)
                self._hearings[take_id] = _Hearing(listener, lane)
            return self._hearings[take_id]

    def _forget(self, take_id: str) -> None:
        with self._lock:
            hearing = self._hearings.pop(take_id, None)
        if hearing is not None:
            with hearing.lock:
                hearing.verdict = hearing.verdict or UNCHECKED  # so that nothing more is fed
                hearing.listener.close()
