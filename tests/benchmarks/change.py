"""Reliability against R's figures, and how often a speaker is called changed.

Run as `python -m tests.benchmarks.change DATA`, where DATA holds reliability/ and uci_parkinsons/.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from speechnorms.analysis.norms import build_norms, score
from speechnorms.analysis.norms.outputs import sheets
from tests.cohorts import STABLE_SHAPES, stable_visits


def against_r(folder):
    def read(name):
        return pd.read_csv(folder / f"{name}.csv")

    judged = read("shrout_fleiss").melt("target").set_axis(["speaker", "trial", "value"], axis=1)
    wines = read("pingouin_icc").set_axis(["speaker", "trial", "value"], axis=1)
    vowels = read("uci489_healthy").rename(columns={"ID": "speaker", "Recording": "trial"})
    tables = {"shrout_fleiss": judged, "pingouin_icc": wines.assign(trial=wines["trial"].map(ord))}
    expected = read("icc_expected").query("type == 'ICC2'").merge(read("sem_expected"), on="data")
    theirs = ["icc", "lower95", "upper95", "sem_agreement", "mdc95_agreement"]
    errors = []
    for row in expected.to_dict("records"):
        name, _, feature = row["data"].partition(":")
        table = tables.get(name, vowels)
        norms = build_norms(table, features=feature or "value", controls="all", by=[])
        ours = sheets(norms)["reliability"][["icc", "icc_ci_low", "icc_ci_high", "sem", "mdc95"]]
        errors.append(np.abs(ours.to_numpy()[0] / [row[each] for each in theirs] - 1).max())
    print(f"Largest relative difference from R, over {len(errors)} features: {max(errors):.1e}")


def simulated():
    for n_speakers in (20, 100, 1000):
        runs = [
            score(
                stable_visits(1000, 1000 + seed),
                build_norms(stable_visits(n_speakers, seed), features=list(STABLE_SHAPES)),
            )
            .changes.groupby("feature")["changed"]
            .mean()
            for seed in range(10, 50)
        ]
        shares = 100 * pd.concat(runs, axis=1).astype(float)
        low, high = np.percentile(shares, [5, 95])
        print(f"{n_speakers} speakers: {shares.mean(axis=1).round(1).to_dict()}")
        print(f"  Nine in ten single sets of norms give {low:.1f} to {high:.1f}%")


def followed(path):
    table = pd.read_csv(path).rename(columns={"subject#": "speaker", "test_time": "day"})
    table = table.drop(columns=["sex", "motor_UPDRS", "total_UPDRS"])
    found = []
    for half in (0, 1):
        is_reference = table["speaker"] % 2 == half
        norms = build_norms(table[is_reference], controls="all", by=[])
        found.append(score(table[~is_reference], norms).changes)
    changes = pd.concat(found)
    gaps = pd.cut(changes["days"], [0, 10, 60, 120, np.inf])
    print(changes.groupby(gaps, observed=True)["changed"].agg(["size", "mean"]))


if __name__ == "__main__":
    data = Path(sys.argv[1])
    against_r(data / "reliability")
    simulated()
    followed(data / "uci_parkinsons/parkinsons_updrs.csv")
