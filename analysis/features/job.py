"""Measuring one file. This runs in a worker, so what goes in and comes out is plain data."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING

from speechnorms.analysis.errors import AudioError
from speechnorms.analysis.features.catalogue import GROUPS
from speechnorms.analysis.files import sha256_if_readable
from speechnorms.analysis.locations import Fetched, Location, at_hand
from speechnorms.analysis.prompts import Prompt

if TYPE_CHECKING:
    from speechnorms.analysis.features.take import Take
    from speechnorms.analysis.segments import Preset


@dataclass(frozen=True, kw_only=True)
class Job:
    path: Location | Fetched
    prompt: Prompt
    sex: str
    segmenter: "Preset"
    groups: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Result:
    """One group's answer for one file."""

    values: dict[str, float] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    stretch_s: tuple[float, float] | None = None  # of a group that measures an excerpt
    speech_s: tuple[float, float] | None = None  # from the first speech to the last
    failed: bool = False  # through our fault or the file's, so another run should try again


def failure(job: Job, reason: str, groups: tuple[str, ...] | None = None) -> dict[str, Result]:
    return {
        group: Result(
            missing={f.name: reason for f in GROUPS[group] if job.prompt.kind in f.kinds},
            failed=True,
        )
        for group in groups or job.groups
    }


def hash_and_measure(job: Job) -> tuple[str, dict[str, Result]]:
    """With the SHA-256 of what was measured, since only a worker sees the bytes that are in S3."""
    file = at_hand(job.path)
    return sha256_if_readable(file), measure_file(replace(job, path=file))


def measure_file(job: Job) -> dict[str, Result]:
    """A Result for each of the job's groups."""
    # Imported here, so that the process which hands out the jobs never loads the signal libraries.
    from speechnorms.analysis.audio import read_audio
    from speechnorms.analysis.features.take import Take

    try:
        recording = read_audio(job.path)
    except AudioError as error:
        return failure(job, str(error))
    take = Take(recording=recording, prompt=job.prompt, sex=job.sex, segmenter=job.segmenter)
    results = {}
    for group in job.groups:
        try:
            results[group] = _measure_group(group, take)
        except Exception as error:  # one odd recording must not cost the hours spent on the others
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            results |= failure(job, f"the analysis failed ({cause})", (group,))
    return results


def _measure_group(group: str, take: "Take") -> Result:
    measured = import_module(f"{__package__}.{group}").measure(take)
    stretch, span = measured.stretch, take.speech_span
    return Result(
        # Eight digits keep all that was measured and drop the dust of float arithmetic.
        values={name: float(f"{value:.8g}") for name, value in measured.values.items()},
        missing=measured.missing,
        stretch_s=stretch and (float(stretch.start_s), float(stretch.end_s)),
        speech_s=span and (float(span.start_s), float(span.end_s)),
    )
