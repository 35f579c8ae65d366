"""Segments, syllables and repetitions as Praat TextGrids."""

import math
import os
import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

import parselmouth
from parselmouth.praat import call

from speechnorms.analysis.acoustics.take import AnalysedTake
from speechnorms.analysis.corpus import Corpora, Entry, read_corpus
from speechnorms.analysis.errors import StorageError, TableError
from speechnorms.analysis.features.takes import analysed, own_turns
from speechnorms.analysis.files.atomic import replacing
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.jobs.executor import CRASHED, AudioJob, Executor, cause_of
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.parts.part import WHOLE, Part, read_part
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.reports.landmarks import landmarks
from speechnorms.analysis.tables.outputs import check_writable


@dataclass(frozen=True, kw_only=True)
class _Job(AudioJob):
    part: Part
    prompt: Prompt


@dataclass(frozen=True, kw_only=True)
class TextGrids:
    written: list[Path]
    kept: list[Path]  # there already, and perhaps corrected by hand
    problems: list[str]


def textgrid(whole: AnalysedTake, part: Part = WHOLE) -> parselmouth.TextGrid:
    """Make interval tiers for speech and the kind's landmarks, and a point tier for syllables.

    The take holds `part` of a file, and the times are that file's.
    """
    own, (_, end_s) = own_turns(whole, part), part.in_file(0, whole.recording.duration_s)
    found = landmarks(own.take)
    grid = parselmouth.TextGrid(0, end_s, [*found.intervals, "syllables"], ["syllables"])
    for tier, (name, segments) in enumerate(found.intervals.items(), 1):
        pieces = [
            (number, piece)
            for number, segment in enumerate(segments, 1)
            for piece in own.part.pieces_in_file(*segment)
        ]
        for time_s in {time_s for _, piece in pieces for time_s in piece if 0 < time_s < end_s}:
            call(grid, "Insert boundary", tier, time_s)
        for number, piece in pieces:
            interval = call(grid, "Get interval at time", tier, sum(piece) / 2)
            label = str(number) if name in found.numbered else name
            call(grid, "Set interval text", tier, interval, label)
    for number, time_s in enumerate(found.syllables_s, 1):
        file_s, _ = own.part.in_file(time_s, time_s)
        call(grid, "Insert point", len(found.intervals) + 1, file_s, str(number))
    return grid


def write_textgrids(
    corpus: Corpora,
    folder: Path | str,
    *,
    jobs: int | None = None,
    channel: Given = None,
) -> TextGrids:
    """Write a TextGrid for each recording, laid out as the audio is. Overwrites none.

    A part of a recording gets a file of its own, such as `a.12.5-30s.channel-2.TextGrid`.

    Parameters
    ----------
    corpus, jobs, channel
        As for `measure_corpus`.
    folder
        The folder to write to. The corpus's own folder puts each beside its audio.

    Returns
    -------
    The files that were `written`, those that were `kept`, and the recordings' `problems`.

    Examples
    --------
    >>> sn.write_textgrids("corpus", "grids").problems
    []
    """
    corpus = read_corpus(corpus, channel=channel)
    entries = [entry for entry in corpus.entries if entry.has_audio]
    if not entries:
        raise TableError(f"{corpus.manifest} lists only transcripts. TextGrids need recordings.")
    check_writable(Path(folder, "any.TextGrid"))
    done, todo = TextGrids(written=[], kept=[], problems=[]), {}
    with working("Looking for earlier TextGrids"):
        paths = _destinations(entries, corpus.manifest.parent, Path(folder))
        for path, entry in dict(zip(paths, entries, strict=True)).items():
            if path.exists():
                done.kept.append(path)
            else:
                todo[path] = _Job(path=entry.path, part=entry.part, prompt=entry.prompt)
    # This process writes the files, since a worker that is stopped could leave half a file.
    with closing(Executor(jobs=jobs).run(_content, todo.items(), len(todo))) as answers:
        for path, answer in counted(answers, "Segmenting", unit="take", total=len(todo)):
            if isinstance(answer, bytes):
                with replacing(path) as scratch:
                    scratch.write_bytes(answer)
                done.written.append(path)
            else:
                done.problems.append(
                    f"{todo[path].part.named(todo[path].path)}: {answer or CRASHED}"
                )
    return done


def _destinations(entries: list[Entry], home: Location, folder: Path) -> Iterator[Path]:
    root, audio = _absolute(home.resolve()), [entry.path for entry in entries]
    places = {parent: _place(parent, root) for parent in {path.parent for path in audio}}
    recordings = [places[path.parent] / path.name for path in audio]
    # Audio may lie outside the manifest's folder; its TextGrid must not leave ours.
    parents = set(places.values())
    while root != root.parent and not all(each.is_relative_to(root) for each in parents):
        root = root.parent
    namesakes = Counter(path.with_suffix("") for path in set(recordings))
    for path, entry in zip(recordings, entries, strict=True):
        name = path.name if namesakes[path.with_suffix("")] > 1 else path.stem
        yield folder.joinpath(*path.parent.parts[len(root.parts) :], name + _ending(entry.part))


def _ending(part: Part) -> str:
    """End a file's name so that no two parts of one recording share it."""
    start, end = (f"{round(time_s, 3):.10g}" for time_s in (part.start_s, part.end_s))
    words = [f"{start}s-end" if math.isinf(part.end_s) else f"{start}-{end}s"] * part.is_stretch
    if part.channel is not None:
        words.append(re.sub(r"\W+", "-", f"channel {part.channel}"))
    if part.problem:  # An earlier TextGrid of the whole file must not pass for this row's.
        words.append("unknown")
    return ".".join(["", *words, "TextGrid"])


def _place(folder: Location, home: PurePath) -> PurePath:
    """A manifest's absolute paths may reach its own folder through a link, as /tmp is on macOS."""
    written, real = _absolute(folder), _absolute(folder.resolve())
    return real if real.is_relative_to(home) and not written.is_relative_to(home) else written


def _absolute(path: Location) -> PurePath:
    if isinstance(path, Path):
        return PurePath(os.path.normpath(path))  # a link to audio stands where the link is
    return PurePosixPath(posixpath.normpath(f"/{path.key}"))


def _content(job: _Job) -> bytes | str:
    """Return the file as Praat writes it, or else what is wrong with the recording."""
    assert job.path is not None
    try:
        recording = read_part(job.path, job.part, low_memory=True)
        grid = textgrid(analysed(recording, job.prompt), job.part)
    except StorageError:
        raise
    except Exception as error:  # one odd recording must not stop the others
        return cause_of(error)
    with tempfile.TemporaryDirectory() as scratch:
        grid.save(str(file := Path(scratch, "grid")))
        return file.read_bytes()
