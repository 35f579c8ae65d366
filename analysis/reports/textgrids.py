"""Segments, syllables and repetitions as Praat TextGrids."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

import joblib
import parselmouth
from parselmouth.praat import call

from speechnorms.analysis.audio import read_audio
from speechnorms.analysis.corpus import Corpus, Entry, read_corpus
from speechnorms.analysis.errors import AudioError
from speechnorms.analysis.features.take import Take
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.whole import replacing
from speechnorms.analysis.jobs.workers import in_workers
from speechnorms.analysis.progress import counted
from speechnorms.analysis.reports.landmarks import landmarks


@dataclass(frozen=True, kw_only=True)
class TextGrids:
    written: list[Path]
    kept: list[Path]  # there already, and perhaps corrected by hand
    problems: list[str]


def textgrid(take: Take) -> parselmouth.TextGrid:
    """Interval tiers for speech and, by kind, `stable` or `repetitions`; points for syllables."""
    found, end_s = landmarks(take), take.recording.duration_s
    grid = parselmouth.TextGrid(0, end_s, [*found.intervals, "syllables"], ["syllables"])
    for tier, (name, segments) in enumerate(found.intervals.items(), 1):
        for time_s in {time_s for segment in segments for time_s in segment if 0 < time_s < end_s}:
            call(grid, "Insert boundary", tier, time_s)
        for number, segment in enumerate(segments, 1):
            interval = call(grid, "Get interval at time", tier, sum(segment) / 2)
            label = str(number) if name == "repetitions" else name
            call(grid, "Set interval text", tier, interval, label)
    for number, time_s in enumerate(found.syllables_s, 1):
        call(grid, "Insert point", len(found.intervals) + 1, float(time_s), str(number))
    return grid


def write_textgrids(
    corpus: Corpus | Path | str,
    folder: Path | str,
    *,
    jobs: int | None = None,
) -> TextGrids:
    """Write a TextGrid for each recording, laid out as the audio is. Overwrites none."""
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    planned = dict(zip(_destinations(corpus, Path(folder)), corpus.entries, strict=True))
    done = TextGrids(written=[], kept=[path for path in planned if path.exists()], problems=[])
    todo = [(path, (entry, path)) for path, entry in planned.items() if not path.exists()]
    answers = in_workers(_write, todo, min(jobs or joblib.cpu_count(), len(todo)))
    for path, problem in counted(answers, "Segmenting", unit="take", total=len(todo)):
        if problem == "":
            done.written.append(path)
        else:
            done.problems.append(f"{planned[path].path}: {problem or 'it crashed the analysis'}")
    return done


def _destinations(corpus: Corpus, folder: Path) -> Iterator[Path]:
    recordings = [_absolute(entry.path) for entry in corpus.entries]
    # Audio may lie outside the manifest's folder; its TextGrid must not leave ours.
    root = _absolute(corpus.manifest.parent)
    while root != root.parent and not all(path.is_relative_to(root) for path in recordings):
        root = root.parent
    namesakes = Counter(path.with_suffix("") for path in set(recordings))
    for path in recordings:
        name = path.name if namesakes[path.with_suffix("")] > 1 else path.stem
        yield folder.joinpath(*path.parent.parts[len(root.parts) :], f"{name}.TextGrid")


def _absolute(path: Location) -> PurePath:
    if isinstance(path, Path):
        return path.resolve()
    return PurePosixPath(posixpath.normpath(f"/{path.key}"))


def _write(job: tuple[Entry, Path]) -> str:
    """Returns what is wrong with the recording, or nothing."""
    entry, path = job
    if not entry.has_audio:
        return "a transcript alone has no sound to segment"
    try:
        grid = textgrid(Take(recording=read_audio(entry.path), prompt=entry.prompt))
    except AudioError as error:
        return str(error)
    with replacing(path) as scratch:
        grid.save(str(scratch))
    return ""
