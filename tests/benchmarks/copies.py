"""`export`, `backup`, `restore` and `verify`, of the release and of this checkout, on one study.

python -m tests.benchmarks.copies [--speakers 5000] [--seconds 0.1]
"""

import argparse
import hashlib
import io
import os
import resource
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import soundfile

from tests.benchmarks.release import sides

STEPS = ("export study -o corpus", "backup study -o backup", "restore backup new", "verify study")
COMMAND = "from speechnorms.collector.cli import main; main()"
FILL = """
import pathlib, sys
from tests.benchmarks.interfaces.inputs import filled_study
filled_study(pathlib.Path("study"), int(sys.argv[1]))
"""


def lengthen(study, seconds):
    """Give every take a file of this length."""
    flac, noise = io.BytesIO(), np.random.default_rng(0).normal(0, 0.005, int(48_000 * seconds))
    soundfile.write(flac, noise, 48_000, format="FLAC")
    for path in study.glob("data/audio/*/*.flac"):
        path.write_bytes(flac.getvalue())
    with closing(sqlite3.connect(study / "data/study.db")) as database, database:
        checksum = hashlib.sha256(flac.getvalue()).hexdigest()
        database.execute("UPDATE takes SET file_sha256 = ?", (checksum,))


def timed(side, step, folder):
    """Return a command's wall and CPU seconds, with nothing earlier left for the disk to write."""
    os.sync()
    cpu_s, wall_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    side.run("-c", COMMAND, *step.split(), cwd=folder, capture_output=True)
    wall_s = time.monotonic() - wall_s
    return wall_s, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--speakers", type=int, default=5000)
    parser.add_argument("--seconds", type=float, help="of each take, in place of a tenth")
    asked = parser.parse_args()
    with sides() as (release, now), tempfile.TemporaryDirectory() as scratch:
        (earlier := Path(scratch, "release")).mkdir()
        release.run("-c", FILL, asked.speakers, cwd=earlier)
        if asked.seconds:
            lengthen(earlier / "study", asked.seconds)
        later = shutil.copytree(earlier, Path(scratch, "now"))
        timed(now, "withdraw study --list", later)  # This migrates the study off the clock.
        for step in STEPS:
            before, after = timed(release, step, earlier), timed(now, step, later)
            print(
                f"{step.split()[0]:8} {release.name} {before[0]:5.1f} s (CPU {before[1]:5.1f}), "
                f"now {after[0]:5.1f} s (CPU {after[1]:5.1f}): {after[0] / before[0]:.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
