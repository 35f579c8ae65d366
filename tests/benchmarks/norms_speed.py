"""The time of the command `norms`, beside the release's.

    python -m tests.benchmarks.norms_speed [--speakers 2000] [--tasks 11] [--features 60]

With `--speakers 8 --tasks 300 --features 20`, no row has limits.
"""

import argparse
import os
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from tests.benchmarks.interfaces.terminal import watch
from tests.benchmarks.large_table import NO_PYARROW
from tests.benchmarks.release import sides
from tests.collector.helpers import COMMAND


def feature_table(n_speakers, n_tasks, n_features):
    """Log-normal values. A third of the features differ by sex, and a quarter rise with age."""
    rng, columns = np.random.default_rng(1), np.arange(n_features)
    people = pd.DataFrame(
        {
            "speaker": [f"s{n}" for n in range(n_speakers)],
            "sex": rng.choice(["female", "male"], n_speakers),
            "age": rng.integers(18, 90, n_speakers),
        }
    )
    shift = np.outer(people["sex"] == "male", columns % 3 == 0)
    shift = shift + np.outer((people["age"] - 50) / 70, columns % 4 == 0)
    return pd.concat(
        people.assign(task=f"task{n}").join(
            pd.DataFrame(rng.lognormal(2 + 0.3 * shift, 0.2)).add_prefix("m")
        )
        for n in range(n_tasks)
    )


def main():
    parser = argparse.ArgumentParser()
    for name, default in {"speakers": 2000, "tasks": 11, "features": 60, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sides() as both:
        folder, times_s = Path(scratch), {side: [] for side in both}
        table = feature_table(asked.speakers, asked.tasks, asked.features)
        table.to_csv(folder / "features.csv", index=False, float_format="%.6g")
        (folder / "pyarrow.py").write_text(NO_PYARROW)
        for side in both * asked.runs:
            environment = {"PYTHONPATH": os.pathsep.join([str(side.tree), scratch])}
            run = watch([COMMAND, "norms", "features.csv", "-o", side.name], folder, environment)
            assert run.status == 0, run.output
            times_s[side].append(run.wall_s)
            sizes = {
                path.name: path.stat().st_size / 1e6 for path in (folder / side.name).iterdir()
            }
            written = f"{sum(sizes.values()):.1f} MB written, {sizes['report.html']:.1f} the report"
            print(f"{side.name:8} {run.cost}, {written}", flush=True)
        release_s, now_s = map(median, times_s.values())
        print(f"Medians: {release_s:.1f} s and {now_s:.1f} s, a ratio of {now_s / release_s:.2f}")


if __name__ == "__main__":
    main()
