"""Running Whisper on the recordings of a corpus that have no transcript, once for each."""

import logging
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from speechnorms.analysis.audio import is_plain, resample
from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.errors import AudioError, SpeechnormsError
from speechnorms.analysis.files.atomic import sha256_if_readable
from speechnorms.analysis.files.locations import Location, fetch_if_remote
from speechnorms.analysis.jobs.cache import ResultCache
from speechnorms.analysis.jobs.executor import CRASHED, AudioJob, Executor, cause_of
from speechnorms.analysis.jobs.installation import ANSWERS, TRANSCRIBING, digest, model_identity
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.language.text import TimedWord
from speechnorms.analysis.parts.part import Part, read_part
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.prompts import language_code
from speechnorms.analysis.transcribe.timing import timed_like
from speechnorms.analysis.transcribe.transcript import (
    CLAC,
    DEFAULT_MODEL,
    Transcript,
    TranscriptResult,
)

SPOKEN_KINDS = tuple(name for name, kind in TASK_KINDS.items() if kind.is_transcribed)

_log = logging.getLogger(__name__)
_ON_TIMELINE = True  # This marks a cached transcript whose audio kept its channel and its times.


@dataclass(frozen=True, kw_only=True)
class _Job(AudioJob):
    part: Part
    language: str
    model: str
    is_answer: bool  # to a task that is scored for correctness
    cache_key: str


class _Outcome(NamedTuple):
    result: TranscriptResult
    audio_sha256: str = ""
    is_our_fault: bool = False  # whether a failure was the recogniser's, and not the recording's


def recognise(
    corpus: Corpus,
    supplied: list[TranscriptResult],
    cache: ResultCache,
    nearby: list[Path],
    *,
    model: str | None,
    executor: Executor,
    kinds: Collection[str] = SPOKEN_KINDS,
    needs_model: bool = False,
) -> list[TranscriptResult]:
    """Fill the gaps in `supplied` from `cache`, then from the `nearby` caches, then by Whisper.

    Naming a `model` also replaces CLAC's transcripts. If the model cannot be loaded, its rows get
    a reason; with `needs_model`, that is an error. The supplied words of a scored task stay as
    they are, and get their times from Whisper if it can be run.
    """
    jobs = _plan(corpus, supplied, kinds, model)
    found = _read_cached(jobs, cache, nearby)
    for row in jobs.keys() - found.keys():
        if not corpus.entries[row].path.is_file():
            found[row] = TranscriptResult(reason="the file does not exist; correct its path")
    if jobs := {row: job for row, job in jobs.items() if row not in found}:
        try:
            max_workers = _prepare(jobs.values(), executor)
        except SpeechnormsError as error:
            lacks_words = any(not supplied[row].transcript for row in jobs)
            if needs_model and lacks_words:
                raise
            failure = "Nothing was transcribed" if lacks_words else "The words got no times"
            _log.warning("%s: %s", failure, cause_of(error))
            found |= dict.fromkeys(jobs, TranscriptResult(reason=cause_of(error)))
        else:
            found |= _run(jobs, cache, executor, max_workers)
    for row in found:
        given, heard = supplied[row].transcript, found[row].transcript
        prompt = corpus.entries[row].prompt
        if given and TASK_KINDS[prompt.kind].is_scored:
            words = timed_like(given.text, heard.words, prompt.language) if heard else ()
            found[row] = replace(supplied[row], transcript=replace(given, words=words))
    return [found.get(row, result) for row, result in enumerate(supplied)]


def _plan(
    corpus: Corpus, supplied: list[TranscriptResult], kinds: Collection[str], model: str | None
) -> dict[int, _Job]:
    """Make a job for each row that needs the recogniser."""
    # Norms name CLAC's recogniser as their model, but nobody can run it.
    is_named = bool(model) and model != CLAC
    entries = {
        row: entry
        for row, (entry, given) in enumerate(zip(corpus.entries, supplied, strict=True))
        if entry.prompt.kind in kinds and entry.has_audio and not given.reason
        if not given.transcript
        or (is_named and given.transcript.source == CLAC)
        or (TASK_KINDS[entry.prompt.kind].is_scored and given.transcript.text)
    }
    if not entries:
        return {}
    model = model if model and is_named else DEFAULT_MODEL
    with working("Loading the speech model"):
        identity = model_identity(model)
    jobs = {}
    for row, entry in entries.items():
        is_answer = TASK_KINDS[entry.prompt.kind].is_scored
        method = digest((identity, (ANSWERS if is_answer else TRANSCRIBING).identity))
        jobs[row] = _Job(
            path=entry.path,
            part=entry.part,
            language=entry.prompt.language,
            model=model,
            is_answer=is_answer,
            cache_key=f"words {method} {language_code(entry.prompt.language)}",
        )
    return jobs


def _read_cached(
    jobs: dict[int, _Job], cache: ResultCache, nearby: list[Path]
) -> dict[int, TranscriptResult]:
    values = {}
    for row, job in counted(jobs.items(), "Reading", unit="take"):
        if cached := cache.get(row, [job.cache_key], nearby):
            values[row] = cached[job.cache_key]
    # 0.1.0 averaged channels and closed gaps, so its transcripts hold only for plain files.
    for row in counted([row for row in values if not values[row][2:]], "Reading", unit="take"):
        path, cached = jobs[row].path, values.pop(row)
        if isinstance(path, Location) and is_plain(path):
            values[row] = [*cached, _ON_TIMELINE]
            cache.put(row, "", {jobs[row].cache_key: values[row]})
    return {
        row: TranscriptResult(
            transcript=Transcript(
                text=text, source=jobs[row].model, words=tuple(map(TimedWord._make, words))
            )
        )
        for row, (text, words, _) in values.items()
    }


def _prepare(jobs: Collection[_Job], executor: Executor) -> int:
    """Download the jobs' model if need be. Return how many processes may use it at once."""
    if executor.cluster is not None:  # A cluster's workers download the model themselves.
        return len(jobs)
    with working("Loading the speech model"):
        from speechnorms.analysis.transcribe import models

        models.prepare(next(iter(jobs)).model)
        return 1 if models.has_gpu() else len(jobs)


def _run(
    jobs: dict[int, _Job], cache: ResultCache, executor: Executor, max_workers: int
) -> dict[int, TranscriptResult]:
    """Transcribe in worker processes, and cache each transcript as it arrives."""
    results, logged = {}, set()
    with closing(executor.run(_transcribe, jobs.items(), max_workers)) as outcomes:
        for row, outcome in counted(outcomes, "Transcribing", unit="take", total=len(jobs)):
            result, sha256, is_our_fault = outcome or _Outcome(TranscriptResult(reason=CRASHED))
            results[row] = result
            if transcript := result.transcript:
                cached = [transcript.text, transcript.words, _ON_TIMELINE]
                cache.put(row, sha256, {jobs[row].cache_key: cached})
            elif is_our_fault and result.reason not in logged:
                logged.add(result.reason)
                _log.warning("Some recordings were not transcribed: %s", result.reason)
    return results


def _transcribe(job: _Job) -> _Outcome:
    """Transcribe one recording. This runs in a worker."""
    assert job.path is not None
    file = fetch_if_remote(job.path)
    sha256 = sha256_if_readable(file)
    try:
        from speechnorms.analysis.transcribe.answers import transcribe_answer
        from speechnorms.analysis.transcribe.decoding import transcribe_take

        recording = read_part(file, job.part, low_memory=True)
        samples = resample(recording.samples, recording.rate_hz)
        transcribe = transcribe_answer if job.is_answer else transcribe_take
        transcript = transcribe(samples, job.language, job.model)
    except Exception as error:  # One odd recording must not cost the hours spent on the others.
        failure = TranscriptResult(reason=cause_of(error))
        return _Outcome(failure, is_our_fault=not isinstance(error, AudioError))
    words = tuple(_in_file(word, job.part) for word in transcript.words)
    return _Outcome(TranscriptResult(transcript=replace(transcript, words=words)), sha256)


def _in_file(word: TimedWord, part: Part) -> TimedWord:
    """A word that is heard across a join is put on the side that has more of it."""
    pieces = part.pieces_in_file(word.start_s, word.end_s)
    return TimedWord(word.text, *max(pieces, key=lambda piece: piece[1] - piece[0]))
