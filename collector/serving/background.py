"""The work that every node does beside answering requests."""

import contextlib
import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
from flask import Flask

from speechnorms.analysis import checks
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.transcribe import RecogniserError, WhisperRecogniser
from speechnorms.collector.erasure import finish_erasures
from speechnorms.collector.errors import DataLost
from speechnorms.collector.paying.reconcile import refresh_if_stale
from speechnorms.collector.results.runner import Runner
from speechnorms.collector.retraction import retract
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.serving import memory
from speechnorms.collector.store.database import current_guard, db, disconnect
from speechnorms.collector.verdicts import backlog, duplicates, voiceprints

log = logging.getLogger(__name__)

NO_MEASURE = "SPEECHNORMS_NO_MEASURE"  # Under gunicorn, this stands for `serve --no-measure`.
_LEAST_BYTES_TO_MEASURE = 3e9  # Measuring takes half of this, and speakers need the rest.
_REST_AFTER_FAILURE_S = 5
_STOP_WITHIN_S = 20
_REST_WITHOUT_ENCODER_S = 600
_SHARE_FOR_COMPARING = 0.05  # All voices are compared again for at most this share of the time.
_SHARE_FOR_CHECKING = 0.01  # The database's pages are read for this share of the time.


class BackgroundJobs:
    """The threads of a node's periodic jobs. Any node may run any job, and may die during one."""

    def __init__(self, app: Flask, *, measure: bool = True) -> None:
        self._app = app
        self._measures = measure and os.environ.get(NO_MEASURE, "") in ("", "0")
        if self._measures and memory.total_bytes() < _LEAST_BYTES_TO_MEASURE:
            log.warning("This server has under 3 GB of memory, so it measures nothing in advance.")
            self._measures = False
        self._runtime: Runtime = app.extensions["speechnorms"]
        self._checks = self._runtime.checks  # They are made now, before two threads can race to.
        # It is set once the recogniser has loaded or failed.
        self.recogniser_ready = threading.Event()
        self._stopping = threading.Event()
        self._results = results = Runner(self._runtime, self._stopping)
        self._threads = [
            threading.Thread(target=self._repeat, args=job, daemon=True)
            for job in [
                (self._file_takes, 1),  # Each job comes with the seconds to rest after it.
                (self._check_overdue, 1),
                (self._find_duplicates, 10),
                *([(self._compare_voices, 10)] if self._runtime.study.settings.voiceprints else []),
                (self._read_platforms, 60),
                (memory.release_free_memory, 30),
                (self._clean_up, 600),
                (self._check_database, 1),
                (lambda: retract(db.session(), wait=False), 1),
                (self._make_norms_or_measure, 1),
                (lambda: results.make_reports(db.session()), 1),
                (lambda: results.make_words(db.session()), 0.5),
            ]
        ]
        self._threads.append(threading.Thread(target=self._warm_up, daemon=True))

    def start(self) -> None:
        memory.share_heaps()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Call when requests have ended. What is left undone stays on record for the next start."""
        self._stopping.set()
        self._checks.close()
        # Python aborts if it exits while a thread is in the recogniser, so we wait for the threads.
        # The wait is limited, since one may be downloading the model.
        give_up_at_s = time.monotonic() + _STOP_WITHIN_S
        for thread in self._threads:
            thread.join(give_up_at_s - time.monotonic())
        self._attempt(self._file_takes)
        with self._app.app_context():
            disconnect()

    def _warm_up(self) -> None:
        runtime = self._runtime
        try:
            checks.warm_up()
            _lower_priority()
            recogniser = self._checks.recognisers.usual
            recogniser.warm_up()
            # This fails now if the model lacks the study's language.
            if isinstance(recogniser, WhisperRecogniser):
                recogniser.transcribe(np.zeros(RATE_HZ, "f4"), runtime.study.settings.language)
            self._checks.recogniser_is_up = True
        except RecogniserError as error:
            log.warning("%s Speakers can go on; their words will be checked later.", error)
        finally:
            self.recogniser_ready.set()

    def _repeat(self, job: Callable[[], None], rest_s: float) -> None:
        while not self._stopping.is_set():
            went_well = self._attempt(job)
            self._stopping.wait(rest_s if went_well else _REST_AFTER_FAILURE_S)

    def _attempt(self, job: Callable[[], None]) -> bool:
        try:
            with self._app.app_context():
                self._runtime.check_current(db.session())
                db.session.close()
                job()
        except DataLost:
            log.exception("This server has stopped working.")
            return False
        except Exception:
            log.exception("A background job failed, and will be tried again.")
            return False
        return True

    def _file_takes(self) -> None:
        self._checks.forget_abandoned()
        storage = self._runtime.storage
        backlog.file_takes(db.session(), storage, lambda: self._checks.is_recognising_crowd)

    def _check_overdue(self) -> None:
        storage, recognisers = self._runtime.storage, self._checks.recognisers
        while self.recogniser_ready.is_set() and not (self._checks.busy or self._stopping.is_set()):
            with db.session() as session:
                if (take := backlog.most_overdue(session)) is None:
                    return
                if not backlog.check_again(session, storage, recognisers.for_take(take), take):
                    return
            self._checks.recogniser_is_up = True

    def _find_duplicates(self) -> None:
        for take_id in self._between_verdicts(duplicates.pending(db.session())):
            duplicates.check(db.session(), self._runtime.storage, take_id)

    def _compare_voices(self) -> None:
        if not any(task.kind.is_running_speech for task in self._runtime.study.tasks):
            log.warning("No task has running speech, so no voiceprint is made. Add a reading task.")
            self._stopping.wait()
            return
        try:
            encoder = voiceprints.load_encoder()
        except SpeechnormsError as error:
            log.warning("%s Speakers can go on; their voices will be compared later.", error)
            self._stopping.wait(_REST_WITHOUT_ENCODER_S)
            return
        for take_id in self._between_verdicts(voiceprints.pending(db.session())):
            voiceprints.make(db.session(), self._runtime.storage, encoder, take_id)
        if self._wait_for_verdicts():
            started_s = time.monotonic()
            voiceprints.compare(db.session())
            self._stopping.wait((time.monotonic() - started_s) / _SHARE_FOR_COMPARING)

    def _between_verdicts(self, take_ids: list[str]) -> Iterator[str]:
        return takewhile(lambda _: self._wait_for_verdicts(), take_ids)

    def _wait_for_verdicts(self) -> bool:
        """Wait until no speaker needs this node's checks, and return whether it is to go on."""
        db.session.close()  # No transaction stays open while we wait.
        while self._checks.busy and not self._stopping.wait(0.2):
            pass
        return not self._stopping.is_set()

    def _make_norms_or_measure(self) -> None:
        self._results.make_norms(db.session())
        if self._measures:
            self._results.measure_visits(db.session())

    def _read_platforms(self) -> None:
        refresh_if_stale(db.session())

    def _check_database(self) -> None:
        started_s = time.monotonic()
        current_guard().check_pages(is_thorough=True)
        self._stopping.wait((time.monotonic() - started_s) / _SHARE_FOR_CHECKING)

    def _clean_up(self) -> None:
        backlog.drop_unfinished(db.session())
        finish_erasures(db.session(), self._runtime.storage)


def _lower_priority() -> None:
    """Have the recogniser's threads, which inherit this one's priority, yield to requests."""
    if sys.platform == "linux":  # Elsewhere the call would lower the whole process.
        with contextlib.suppress(OSError):
            os.nice(5)
