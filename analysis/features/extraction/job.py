"""Measuring one file. This runs in a worker, so what goes in and comes out is plain data."""

import pickle
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from speechnorms.analysis.choices import DEFAULT_ENCODER, Preset
from speechnorms.analysis.errors import AudioError
from speechnorms.analysis.feature_group import FeatureGroup
from speechnorms.analysis.features.takes import OwnTurns, analysed, own_turns
from speechnorms.analysis.files.atomic import sha256_if_readable
from speechnorms.analysis.files.locations import fetch_if_remote
from speechnorms.analysis.jobs.executor import AudioJob, cause_of
from speechnorms.analysis.language.text import Text, TimedWord
from speechnorms.analysis.parts.part import Part, Span, read_part
from speechnorms.analysis.prompts import Prompt


@dataclass(frozen=True, kw_only=True)
class GroupJob:
    """One group's part of a job."""

    name: str
    features: tuple[str, ...]  # those that the take's kind gets
    pickled: bytes  # This is the FeatureGroup, which a worker may have no other way to find.
    code_identity: str = ""  # Only a registered group has one; see `jobs.installation` for ours.
    setting_identity: str = ""  # Only a group with an `own_setting` has one.


@dataclass(frozen=True, kw_only=True)
class Job(AudioJob):
    part: Part
    prompt: Prompt
    sex: str
    segmenter: Preset
    encoder: str = DEFAULT_ENCODER
    groups: tuple[GroupJob, ...]
    text: Text | None = None  # The language groups need this.
    left_out_s: tuple[Span, ...] = ()  # an interviewer's turns, in the file's time


@dataclass(frozen=True, kw_only=True)
class Result:
    """One group's answer for one file."""

    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    stretch_s: Span | None = None  # of a group that measures an excerpt
    speech_s: Span | None = None  # from the first speech to the last
    pitch_range_hz: tuple[int, int] | None = None
    responses: list[dict[str, Any]] = field(default_factory=list)
    failed: str = ""  # A result with a reason here is not cached, so the next run tries again.
    had_input: bool = True  # This is False if the recording or transcript could not be read.


def failure(
    groups: Iterable[GroupJob], reason: str, *, had_input: bool = False
) -> dict[str, Result]:
    return {group.name: Result(failed=reason, had_input=had_input) for group in groups}


def hash_and_measure(job: Job) -> tuple[str, dict[str, Result]]:
    """Measure a file and give its SHA-256, since only a worker sees the bytes that are in S3."""
    if job.path is None:
        return "", measure_file(job)
    file = fetch_if_remote(job.path)
    return sha256_if_readable(file), measure_file(replace(job, path=file))


def measure_file(job: Job) -> dict[str, Result]:
    """Give a Result for each of the job's groups."""
    whole, own, unreadable = None, None, "there is no recording"
    if job.path is not None:
        try:
            recording = read_part(job.path, job.part, low_memory=True)
            whole = analysed(recording, job.prompt, sex=job.sex, segmenter=job.segmenter)
            whole = replace(whole, encoder=job.encoder)
            own = own_turns(whole, job.part, job.left_out_s)
        except (AudioError, MemoryError) as error:
            unreadable = cause_of(error)
    results = {}
    for part in job.groups:
        try:
            group = _unpickled(part.pickled)
            if job.text and group.reads == "transcript":
                text = _with_sound(job.text, own) if own else job.text
                text = replace(text, wanted=part.features)
                results[part.name] = _measure(group, part, text, own)
            elif own:
                take = whole if group.reads == "recording" else own.take
                results[part.name] = _measure(group, part, take, own)
            else:
                results |= failure([part], unreadable)
        except Exception as error:  # One odd recording must not cost the hours spent on the others.
            results |= failure([part], cause_of(error), had_input=bool(own or job.text))
    return results


def _with_sound(text: Text, own: OwnTurns) -> Text:
    """Give a transcript its take, and convert its times from the file's to the take's."""
    in_part, span, cue_s = own.part.in_part, own.take.speech_span, text.prompt.cue_s
    words = (TimedWord(word, in_part(start), in_part(end)) for word, start, end in text.timed_words)
    if cue_s is not None:  # A cue before the take's start gets a negative time.
        cue_s = min(0, cue_s - own.part.start_s) + in_part(cue_s)
    return replace(
        text,
        take=own.take,
        prompt=replace(text.prompt, cue_s=cue_s),
        timed_words=tuple(words),
        duration_s=float(span.duration_s) if span else text.duration_s,
    )


@lru_cache(maxsize=64)
def _unpickled(pickled: bytes) -> FeatureGroup:
    return pickle.loads(pickled)


def _measure(group: FeatureGroup, part: GroupJob, given: object, own: OwnTurns | None) -> Result:
    # A registered group gets a copy, since it may change the samples in place.
    measured = group.run(deepcopy(given) if part.code_identity else given).only(part.features)
    stretch, span = measured.stretch, own.take.speech_span if own else None
    return Result(
        # Eight digits keep all that was measured, and drop the rounding errors.
        values={name: float(f"{value:.8g}") for name, value in measured.values.items()},
        missing=measured.missing,
        stretch_s=own.part.in_file(*stretch) if own and stretch else None,
        speech_s=own.part.in_file(*span) if own and span else None,
        pitch_range_hz=measured.pitch_range_hz,
        responses=measured.responses,
    )
