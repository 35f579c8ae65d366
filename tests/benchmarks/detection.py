"""`classify`: its speed, what random labels give, and the worked examples.

python -m tests.benchmarks.detection DATA_FOLDER
"""

import json
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from speechnorms.analysis.detection import classify
from speechnorms.analysis.detection.options import CHOICES
from tests.cohorts import cohort


def speechnorms(*arguments):
    """Seconds that the command took, start-up included."""
    start = time.perf_counter()
    program = Path(sys.executable).with_name("speechnorms")
    subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def speed(scratch):
    cohort(200, takes=5, features=60, shift=1).to_csv(scratch / "200.csv", index=False)
    for model, target_s in (("logistic", 20), ("additive", 120))[: 2 if find_spec("torch") else 1]:
        options = ("--target", "group", "--model", model, "-o", scratch / model)
        seconds = speechnorms("classify", scratch / "200.csv", *options)
        print(f"200 speakers, 5 takes, 60 features, {model}: {seconds:.1f} s (target {target_s})")


def random_labels():
    absent = {"ridge", "logistic", *([] if find_spec("torch") else ["additive"])}
    runs = [(40, {}), (15, {"leave_one_out": True})]
    runs += [(8, {"model": name, "folds": 3}) for name in CHOICES["model"] if name not in absent]
    for seeds, options in runs:
        tables = (cohort(40, takes=10, features=8, seed=n, patients=0.4) for n in range(seeds))
        found = [classify(table, "group", **options).metrics for table in tables]
        aucs = [each["auc"] for each in found]
        above = sum(each["auc_ci"][0] > 0.5 for each in found)
        print(
            f"Random labels, {options or 'default'}: mean AUC {np.mean(aucs):.2f}, SD "
            f"{np.std(aucs, ddof=1):.2f}; interval above 0.5 in {above} of {seeds}"
        )


def examples(data, scratch):
    runs = {}
    for name in ("voiced", "parkinson_ah"):
        speechnorms("measure", data / name, "-o", scratch / f"{name}.csv")
        runs[scratch / f"{name}.csv"] = ["group"]
    uci, by_name = data / "uci_parkinsons", ("--speaker", "name", "--speaker-pattern", r"S\d+")
    runs[uci / "parkinsons.data"] = ["status", *by_name]
    runs[uci / "parkinsons_updrs.csv"] = ["motor_UPDRS", "--speaker", "subject#"]
    for table, options in runs.items():
        speechnorms("classify", table, "-o", scratch / table.stem, "--target", *options)
        metrics = json.loads((scratch / table.stem / "metrics.json").read_text())
        print(f"{table.name}: {' '.join(metrics['findings'])}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        speed(Path(folder))
        random_labels()
        examples(Path(sys.argv[1]), Path(folder))
