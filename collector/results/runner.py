"""Finding the result that is owed, having a process of its own make it, and storing it."""

import json
import logging
import math
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager, suppress
from functools import partial

from filelock import Timeout
from loky import cpu_count
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from speechnorms.collector.models import OWN_NORMS, WORDS_PREFIX, Result, Speaker, now
from speechnorms.collector.results import measuring
from speechnorms.collector.results.inputs import (
    Inputs,
    recording_speakers,
    reference_inputs,
    speakers_inputs,
)
from speechnorms.collector.results.job import (
    Job,
    MeasuresJob,
    NormsJob,
    ReportJob,
    WordsJob,
    give_lowest_priority,
    running_worker,
)
from speechnorms.collector.results.norms import chosen_norms, store_files
from speechnorms.collector.results.reports import BROKEN_OFF_AFTER_S, report_request
from speechnorms.collector.results.words import request_words, visit_inputs
from speechnorms.collector.retraction import IS_REPORT, IS_WORDS, WorkFolder, barred_visits
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.store import database

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
WAITING = "The work is waiting, because many speakers are recording."
MEASURES = "measures"  # This names the work of measuring visits ahead of need.
# Loading the models costs as much as half a visit does, so a worker is started for several.
VISITS_PER_WORKER = 4
_LOOK_FOR_VISITS_S = 10
_REST_AFTER_FAILURE_S = 600  # In an outage, every visit would otherwise use up its try.
_POLL_S = 0.5
_STOPS_WITHIN_S = 30
_BETWEEN_TAKES_S = 30  # Someone who ended a take this recently is likely to begin another.


class Runner:
    """A node's work on results. Norms, reports and words are three jobs, so none waits for another.

    A run may be killed at any moment: the database says that it is still owed.
    """

    def __init__(self, runtime: Runtime, stopping: threading.Event) -> None:
        self._runtime, self._stopping = runtime, stopping
        self._study = runtime.study.folder.absolute()
        self._started_at, self._may_measure_at_s = now(), 0.0

    def measure_visits(self, session: Session) -> None:
        """Measure a batch of finished visits, if one is due.

        Call this from the thread that makes the norms, so that they find the batch done.
        """
        if time.monotonic() < self._may_measure_at_s:
            return
        self._may_measure_at_s = time.monotonic() + _LOOK_FOR_VISITS_S
        if not self._due_visits(session):
            return
        with self._claim(session, MEASURES) as folder:
            if folder and (visits := self._due_visits(session)):
                try:
                    self._measure(session, folder, visits)
                finally:
                    folder.empty()

    def _due_visits(self, session: Session) -> dict[str, str]:
        norms = _reloaded(session, OWN_NORMS)
        if self._runtime.checks.busy or (norms and norms.is_owed):
            return {}
        most = VISITS_PER_WORKER * cpu_count()
        visits = measuring.owed_visits(session, self._started_at, limit=most)
        are_more_coming = 0 < len(visits) < VISITS_PER_WORKER and _is_anyone_recording(session)
        return {} if are_more_coming else visits

    def _measure(self, session: Session, folder: WorkFolder, visits: dict[str, str]) -> None:
        model, take_ids = measuring.model_of(session), measuring.usable_takes(session, visits)
        job = MeasuresJob(
            study=self._study,
            folder=folder,
            visits=visits,
            take_ids=take_ids,
            model=model,
            transcript_cache=WorkFolder.of(OWN_NORMS).cache,
            # One process needs least memory, and others join it only when it falls behind.
            n_processes=math.ceil(len(visits) / VISITS_PER_WORKER),
        )
        folder.empty()
        job.prepare(session)
        with running_worker(job) as process:
            if not self._watch(session, process, job, lambda: not barred_visits(session, visits)):
                return
        packed, complete = dict[str, bytes | None].fromkeys(take_ids), []
        with suppress(FileNotFoundError, KeyError):  # The worker died, or met an error.
            complete = json.loads(job.file("outcome").read_bytes())["complete"]
            packed |= {path.name: path.read_bytes() for path in job.file("out").iterdir()}
        measuring.store(session, measuring.method_of(model), packed, complete)
        if not complete:
            log.warning("Finished visits could not be measured. Making norms will say why.")
            self._may_measure_at_s = time.monotonic() + _REST_AFTER_FAILURE_S

    def make_norms(self, session: Session) -> None:
        if not ((norms := session.get(Result, OWN_NORMS)) and norms.is_owed):
            return
        with self._claim(session, OWN_NORMS) as folder:
            if not (folder and (norms := self._ready_to_make(session, OWN_NORMS))):
                return
            options = norms.options
            inputs = reference_inputs(session, include_rehearsal=options["include_rehearsal"])
            job = NormsJob(
                study=self._study,
                folder=folder,
                visits=inputs.visits,
                model=options.get("model"),
                controls=options.get("controls"),
                include_rehearsal=options["include_rehearsal"],
            )
            self._attempt(session, job, norms, inputs)

    def make_words(self, session: Session) -> None:
        """Recognise and score the words of one visit for which they are owed."""
        for name in session.scalars(select(Result.name).where(IS_WORDS, Result.is_owed)).all():
            with self._claim(session, name) as folder:
                if not (folder and (words := self._ready_to_make(session, name))):
                    continue
                if inputs := visit_inputs(session, name.removeprefix(WORDS_PREFIX)):
                    job = WordsJob(
                        study=self._study,
                        folder=folder,
                        visits=inputs.visits,
                        model=words.options["model"],
                        transcript_cache=WorkFolder.of(words.options["counts_in"]).cache,
                    )
                    self._attempt(session, job, words, inputs)
                    return

    def make_reports(self, session: Session) -> None:
        """Make one report that is owed. New takes come before a change of norms."""
        if not (norms := chosen_norms(session)):
            return
        if not (patients := speakers_inputs(session, Speaker.is_patient.is_(True))):
            return
        reports = {each.name: each for each in session.scalars(select(Result).where(IS_REPORT))}
        owed = {}
        for name, inputs in reversed(patients.items()):
            report = reports.get(name)
            if not report or report.is_owed or report.wanted != report_request(norms, inputs):
                owed[name] = bool(report and report.wanted.endswith(inputs.digest))
        busy = recording_speakers(session, rest_s=BROKEN_OFF_AFTER_S) if owed else set()
        for name in sorted((name for name in owed if name not in busy), key=owed.__getitem__):
            with self._claim(session, name) as folder:
                if folder:
                    self._make_report(session, folder, name, patients[name], norms)
                    return

    def _make_report(
        self, session: Session, folder: WorkFolder, name: str, inputs: Inputs, norms: Result
    ) -> None:
        report = _reloaded(session, name) or Result(name=name)
        if report.wanted != (wanted := report_request(norms, inputs)):
            report.want(wanted)
            session.add(report)
            session.commit()
        if report.is_owed:
            job = ReportJob(
                study=self._study,
                folder=folder,
                visits=inputs.visits,
                norms_name=norms.name,
                norms_file=norms.summary["source"],
            )
            self._attempt(session, job, report, inputs, norms)
            if (made := _reloaded(session, name)) and made.made == wanted:
                for visit_id in inputs.visits:  # This is quick, as the takes are transcribed now.
                    request_words(session, visit_id)

    @contextmanager
    def _claim(self, session: Session, name: str) -> Iterator[WorkFolder | None]:
        """Yield the result's folder, or None if another process or node is making that result."""
        folder = WorkFolder.of(name)
        try:
            lock = folder.lock(timeout_s=0).acquire()
        except Timeout:
            yield None
            return
        with lock:
            if not self._runtime.is_shared:
                yield folder
                return
            with database.try_advisory_lock(session, f"result {name}") as is_ours:
                yield folder if is_ours else None

    def _attempt(
        self,
        session: Session,
        job: Job,
        result: Result,
        inputs: Inputs,
        norms: Result | None = None,
    ) -> None:
        name, wanted, n_attempts = result.name, result.wanted, result.n_attempts
        if n_attempts >= MAX_ATTEMPTS:
            error = (
                f"The work broke off {MAX_ATTEMPTS} times, as when the memory or the disk is full. "
                f"The last that is known of it: {result.progress or 'It had not begun.'}"
            )
            _note(session, name, wanted, error=error)
            return
        # The attempt is counted first, since it may take this server down with it.
        _note(session, name, wanted, n_attempts=n_attempts + 1, progress="Starting.")
        try:
            job.prepare(session)
            with running_worker(job) as process:
                follow = partial(_follow, session, job, name, wanted, job.folder.visits.keys())
                has_ended = self._watch(session, process, job, follow)
            if not has_ended:
                _note(session, name, wanted, n_attempts=n_attempts, progress="")
            elif job.file("outcome").exists():
                _record(session, job, name, wanted, inputs, norms)
        except OSError as error:
            session.rollback()
            _note(session, name, wanted, progress=f"A file could not be used ({error}).")
        finally:
            shutil.rmtree(job.run_folder, ignore_errors=True)

    def _watch(
        self, session: Session, process: subprocess.Popen, job: Job, is_wanted: Callable[[], bool]
    ) -> bool:
        """Make the worker yield to speakers until it ends. Return False if it is to be stopped."""
        # A patient's report is short work, and a busy study must not put it off for hours.
        yields = not isinstance(job, ReportJob)
        has_lowest_priority = False
        while process.poll() is None:
            # From the start, that priority would let any busy program stall the work.
            if yields and not has_lowest_priority and _is_anyone_recording(session):
                give_lowest_priority(process.pid)
                has_lowest_priority = True
            if yields and self._runtime.checks.busy:
                job.file("pause").touch()
            else:
                job.file("pause").unlink(missing_ok=True)
            if not is_wanted():
                return False
            session.commit()
            if self._stopping.wait(_POLL_S):
                return False
        # systemd stops a server by signalling all its processes, and the worker ends first.
        return not (process.returncode == -signal.SIGTERM and self._stopping.wait(_STOPS_WITHIN_S))

    def _ready_to_make(self, session: Session, name: str) -> Result | None:
        """Give the result if it is still owed, and the checks leave room for it."""
        result = _reloaded(session, name)
        if not (result and result.is_owed):
            return None
        if not self._runtime.checks.busy:
            return result
        if result.progress != WAITING:
            _note(session, name, result.wanted, progress=WAITING)
        return None


def _follow(session: Session, job: Job, name: str, wanted: str, visits: Set[str]) -> bool:
    """Pass on the worker's progress, and return whether its result is still wanted."""
    result = _reloaded(session, name)
    if not result or result.wanted != wanted or barred_visits(session) & visits:
        return False
    progress = result.progress
    with suppress(FileNotFoundError):
        progress = job.file("progress").read_text(encoding="utf-8") or progress
    if job.file("pause").exists():
        progress = WAITING
    if progress != result.progress:
        _note(session, name, wanted, progress=progress)
    return True


def _reloaded(session: Session, name: str) -> Result | None:
    return session.get(Result, name, populate_existing=True)


def _is_anyone_recording(session: Session) -> bool:
    return bool(recording_speakers(session, rest_s=_BETWEEN_TAKES_S))


def _note(session: Session, name: str, wanted: str, **values: object) -> None:
    """Describe the work on a request, unless another has replaced it."""
    session.execute(update(Result).filter_by(name=name, wanted=wanted).values(**values))
    session.commit()


def _record(
    session: Session, job: Job, name: str, wanted: str, inputs: Inputs, norms: Result | None
) -> None:
    summary = json.loads(job.file("outcome").read_bytes())
    if "error" in summary:
        _note(session, name, wanted, error=summary["error"])
        shutil.rmtree(job.folder.corpus, ignore_errors=True)  # It may be the cause.
        return
    if "crash" in summary:
        _note(session, name, wanted, progress=summary["crash"])
        return
    files = {path.name: path.read_bytes() for path in job.file("out").iterdir()}
    summary |= {"digest": inputs.digest, "files": sorted(files), "norms": norms and norms.name}
    norms_made = norms and norms.made
    # A withdrawal comes either before this commit, and is seen here, or after, and finds the files.
    database.advisory_lock(session, "withdrawal")
    ours = update(Result).filter_by(name=name, wanted=wanted)
    session.execute(ours.values(visit_ids=list(job.visits), summary=summary))
    result, current = _reloaded(session, name), norms and chosen_norms(session)
    is_wanted = result and result.wanted == wanted and (current and current.made) == norms_made
    if result and is_wanted and barred_visits(session).isdisjoint(job.visits):
        store_files(session, result, files)
        session.commit()
    session.rollback()
