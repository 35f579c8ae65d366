"""What a worker is told, and starting, slowing and ending its process."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

_LOWEST_PRIORITY = 19


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the worker is told. It answers through the files that are named here."""

    study: str
    folder: str
    visit_ids: list[str]
    options: dict[str, Any]
    norms: str | None = None  # A patient's job has the path of the norms to score against.
    # A job on words or measures has the work folder that may hold its transcripts already.
    transcribed_in: str | None = None
    take_ids: list[str] | None = None  # A job that only measures has these.

    def file(self, name: str) -> Path:
        """The run's `progress`, `pause` or `outcome`, or its folder `out`."""
        return Path(self.folder, "run", name)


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
            process.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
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
