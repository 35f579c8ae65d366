"""The time and peak memory of `norms` and `score` on a large table, beside the release's.

    python -m tests.benchmarks.large_table [--speakers 5000]

Both sides read the same table, and each scores all its speakers against that side's own norms.
"""

import argparse
import os
import tempfile
from pathlib import Path

from speechnorms.collector.study import create_study, load_study
from tests.benchmarks.interfaces.inputs import write_tables
from tests.benchmarks.interfaces.terminal import watch
from tests.benchmarks.release import sides
from tests.collector.helpers import COMMAND

# pandas uses pyarrow wherever it is installed, but speechnorms does not install it.
NO_PYARROW = 'raise ModuleNotFoundError("No module named \'pyarrow\'", name="pyarrow")\n'
RUNS = [
    ("norms", ["-o", "norms"], "norms/norms.csv"),
    ("score", ["--norms", "norms", "-o", "scores"], "scores/scores.csv"),
]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--speakers", type=int, default=5000)
    n_speakers = parser.parse_args().speakers
    with tempfile.TemporaryDirectory() as scratch, sides() as both:
        folder = Path(scratch)
        create_study(folder / "study")
        write_tables(folder, load_study(folder / "study"), n_speakers)
        (folder / "pyarrow.py").write_text(NO_PYARROW)
        print(f"{n_speakers} speakers, {(folder / 'features.csv').stat().st_size / 1e6:.0f} MB")
        for side in both:
            (out := folder / side.name).mkdir()
            environment = {"PYTHONPATH": os.pathsep.join([str(side.tree), scratch])}
            for command, arguments, table in RUNS:
                run = watch([COMMAND, command, "../features.csv", *arguments], out, environment)
                assert run.status == 0, run.output
                with (out / table).open("rb") as lines:
                    written = f"{sum(1 for _ in lines) - 1:,} rows in {table}"
                print(f"{side.name:8} {command} {run.cost}, {written}", flush=True)


if __name__ == "__main__":
    main()
