"""Transcribing the recordings that have no transcript, once."""

import logging
from collections.abc import Collection, Generator
from contextlib import closing
from dataclasses import dataclass

from speechnorms.analysis.corpus import Corpus
from speechnorms.analysis.errors import AudioError, SpeechnormsError
from speechnorms.analysis.features.running.saved import SavedResults
from speechnorms.analysis.files.locations import at_hand
from speechnorms.analysis.files.whole import sha256_if_readable
from speechnorms.analysis.jobs.dispatch import CRASHED, AudioJob, Workforce, cause_of
from speechnorms.analysis.progress import counted
from speechnorms.analysis.transcripts.supplied import Said
from speechnorms.analysis.transcripts.transcript import SPOKEN_KINDS, Transcript

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class _Job(AudioJob):
    language: str
    model: str


def recognise(
    corpus: Corpus,
    supplied: list[Said],
    saved: SavedResults,
    model: str | None,
    workforce: Workforce,
    kinds: Collection[str] = SPOKEN_KINDS,
) -> list[Said]:
    """`supplied`, with each gap filled from the saved transcripts or by the recogniser."""
    said = list(supplied)
    lacking = [
        index
        for index, (entry, each) in enumerate(zip(corpus.entries, said, strict=True))
        if entry.prompt.kind in kinds and entry.has_audio
        if not (each.transcript or each.reason)
    ]
    if not lacking:
        return said
    model, jobs = model or default_model(), {}
    for index in lacking:
        entry = corpus.entries[index]
        job = _Job(path=entry.path, language=entry.prompt.language, model=model)
        sha256 = saved.sha256_of(entry.path)
        if known := saved.transcript(sha256, job.model, job.language):
            said[index] = Said(transcript=known)
        elif sha256 or entry.path.is_file():
            jobs[index] = job
        else:
            said[index] = Said(reason="the file does not exist; correct its path")
    with closing(_transcribed(jobs, model, workforce)) as answers:
        for index, (sha256, answer) in counted(
            answers, "Transcribing", unit="take", total=len(jobs)
        ):
            saved.put_sha256(corpus.entries[index].path, sha256)
            if isinstance(answer, Transcript):
                saved.put_transcript(sha256, model, jobs[index].language, answer)
                said[index] = Said(transcript=answer)
            else:
                said[index] = Said(reason=answer)
    return said


def default_model() -> str:
    from speechnorms.analysis.transcribe.whole import DEFAULT_MODEL

    return DEFAULT_MODEL


def _transcribed(
    jobs: dict[int, _Job], model: str, workforce: Workforce
) -> Generator[tuple[int, tuple[str, Transcript | str]], None, None]:
    if not jobs:
        return
    from speechnorms.analysis.transcribe import whole

    at_most = len(jobs)
    if workforce.cluster is None:  # a cluster's workers fetch the model themselves
        try:
            whole.prepare(model)
        except SpeechnormsError as error:
            _log.warning("Nothing was transcribed: %s", cause_of(error))
            yield from ((index, ("", cause_of(error))) for index in jobs)
            return
        at_most = 1 if whole.has_gpu() else at_most
    told = set()
    with closing(workforce.run(_transcribe, jobs.items(), at_most)) as answers:
        for index, answer in answers:
            sha256, result, is_ours = answer or ("", CRASHED, False)
            if is_ours and result not in told:
                told.add(result)
                _log.warning("Some recordings were not transcribed: %s", result)
            yield index, (sha256, result)


def _transcribe(job: _Job) -> tuple[str, Transcript | str, bool]:
    """The audio's hash, its transcript or why there is none, and whether that is not its fault."""
    from speechnorms.analysis.audio import read_audio, resample
    from speechnorms.analysis.transcribe.whole import transcribe_whole

    assert job.path is not None
    file = at_hand(job.path)
    sha256 = sha256_if_readable(file)
    try:
        recording = read_audio(file)
        samples = resample(recording.samples, recording.rate_hz)
        return sha256, transcribe_whole(samples, job.language, job.model), False
    except Exception as error:  # one odd recording must not cost the hours spent on the others
        return sha256, cause_of(error), not isinstance(error, AudioError)
