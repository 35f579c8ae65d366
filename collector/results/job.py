"""What a worker is told, and starting, slowing and ending its process."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.orm import Session

from speechnorms.collector.models import OWN_NORMS
from speechnorms.collector.results.norms import files_of
from speechnorms.collector.retraction import WorkFolder, barred_visits

_LOWEST_PRIORITY = 19


@dataclass(frozen=True, kw_only=True)
class Job:
    """What every worker is told. It answers through the files that are named here."""

    study: Path
    folder: WorkFolder
    visits: dict[str, str]  # Each visit's ID gives its speaker.

    @property
    def run_folder(self) -> Path:
        return self.folder.path / "run"

    def file(self, name: str) -> Path:
        """A file of this run alone, such as `progress`, `pause`, `outcome` or the folder `out`."""
        return self.run_folder / name

    def prepare(self, session: Session) -> None:
        """Make the work folder ready for the worker. Hold its lock."""
        if (barred := barred_visits(session)) & self.folder.visits.keys():
            self.folder.sweep(barred)
        self.folder.admit(self.visits)
        shutil.rmtree(self.run_folder, ignore_errors=True)
        self.file("out").mkdir(parents=True)


@dataclass(frozen=True, kw_only=True)
class MeasuresJob(Job):
    """Measure takes of finished visits ahead of need."""

    take_ids: list[str]
    model: str | None
    transcript_cache: Path  # Another job's cache may hold these transcripts already.
    n_processes: int


@dataclass(frozen=True, kw_only=True)
class NormsJob(Job):
    """Make the study's norms."""

    model: str | None
    controls: str | None
    include_rehearsal: bool


@dataclass(frozen=True, kw_only=True)
class ReportJob(Job):
    """Score a patient's visits."""

    norms_name: str  # This names the result that holds the norms.
    norms_file: str

    @property
    def norms(self) -> Path:
        # The report calls the norms by their folder's name.
        label = "this study" if self.norms_name == OWN_NORMS else "imported"
        return self.file(label) / self.norms_file

    def prepare(self, session: Session) -> None:
        super().prepare(session)
        self.norms.parent.mkdir()
        self.norms.write_bytes(files_of(session, self.norms_name).get(self.norms.name, b""))


@dataclass(frozen=True, kw_only=True)
class WordsJob(Job):
    """Recognise and score one visit's answers."""

    model: str | None
    transcript_cache: Path  # This is the cache of the result that the visit counts in.


@contextmanager
def running_worker(job: Job) -> Iterator[subprocess.Popen]:
    """Run the worker while the block runs. If this process dies, its input closes and it ends."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # Its warnings name speakers, and the server's log must not.
        process_group=0 if os.name == "posix" else None,
        creationflags=getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
    ) as process:
        try:
            assert process.stdin
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            yield process
        finally:
            end_with_children(process.pid)
            process.kill()


def give_lowest_priority(pid: int) -> None:
    """Leave a worker's process group only spare time. On Windows it has no more from the start."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.setpriority(os.PRIO_PGRP, pid, _LOWEST_PRIORITY)


def end_with_children(pid: int) -> None:
    """End a worker's process group. Windows has none, and there its children end when idle."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGTERM)
