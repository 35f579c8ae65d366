"""Norms against R's answers, their coverage in simulation, and the time of a large report.

python -m tests.benchmarks.norms DATA_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.comparisons import harris_boyd, ichihara_sdr
from speechnorms.analysis.norms.folder import write_norms
from speechnorms.analysis.norms.limits import ci_ranks, percentile_interval
from speechnorms.analysis.norms.sample import Sample

LIMITS = ["lower", "upper", "lower_ci_low", "lower_ci_high", "upper_ci_low", "upper_ci_high"]


def against_r(folder):
    def dataset(name):
        table = pd.read_csv(folder / f"{name}.csv")
        return table[table["category"] == "reference"] if "category" in table else table

    ranks = pd.read_csv(folder / "expected_ci_ranks.csv").to_numpy()
    matched = sum(ci_ranks(n) == (low, high) for n, low, high in ranks)
    print(f"CI ranks: {matched} of {len(ranks)} match")

    errors = []
    expected = pd.read_csv(folder / "expected_limits.csv").query("method == 'nonparametric'")
    for _, row in expected.iterrows():
        table = dataset(row["dataset"])
        ours = build_norms(table, row_per_speaker=True).to_frame()
        partition = {"f": "sex=female", "m": "sex=male", "all": "all"}[row["group"]]
        found = ours.set_index(["feature", "partition"]).loc[row["analyte"], partition]
        errors += [abs(found[name] - row[name]) / table[row["analyte"]].std() for name in LIMITS]
    print(f"Limits and CIs: {len(errors)} values, worst error {np.max(errors):.1e} SD")

    errors = []
    for row in pd.read_csv(folder / "expected_partition.csv").itertuples():
        scale = np.log if row.scale == "log" else np.asarray
        by_sex = dataset(row.dataset).groupby("sex")[row.analyte]
        groups = [scale(values.to_numpy(float)) for _, values in by_sex]
        pair = harris_boyd(*groups)
        ours = [pair.z, pair.z_critical, pair.sd_ratio, ichihara_sdr(groups)]
        errors += list(
            np.subtract(ours, [row.harris_boyd_z, row.z_critical, row.sd_ratio, row.sdr])
        )
    print(f"Partition statistics: {len(errors)} values, worst error {np.abs(errors).max():.1e}")


def coverage(runs=1000):
    rng = np.random.default_rng(0)
    truth = stats.norm.ppf(0.975)
    print("speakers, takes: the upper limit's CI holds it / new takes inside (ICC 0.7)")
    for n in (40, 60, 120, 500):
        designs = {"1": 1, "1-3": rng.integers(1, 4, n), "5": 5}
        designs["5% give 30"] = np.where(np.arange(n) < n / 20, 30, 1)
        for name, takes in designs.items():
            speakers = np.repeat(np.arange(n), takes)
            held, inside = [], []
            for _ in range(runs):
                values = rng.normal(0, 0.7**0.5, n)[speakers]
                values += rng.normal(0, 0.3**0.5, len(speakers))
                interval = percentile_interval(Sample.of(values, speakers))
                upper = interval.upper
                held.append(not (truth < upper.ci_low or truth > upper.ci_high))  # NaN is open
                inside.append([interval.lower.value, upper.value])
            share = np.diff(stats.norm.cdf(inside)).mean()
            print(f"  {n}, {name}: {np.mean(held):.1%} / {share:.1%}")


def speed(n_speakers=1800, n_tasks=11, n_features=40):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(size=(n_speakers * n_tasks, n_features))).add_prefix("m")
    table["speaker"], table["task"] = np.divmod(table.index, n_tasks)
    table["sex"] = np.where(table["speaker"] % 2, "f", "m")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "features.csv"), index=False)
        start = time.process_time()
        norms = build_norms(Path(folder, "features.csv"))
        built = time.process_time()
        write_norms(norms, folder)
        print(
            f"{n_speakers} speakers, {n_tasks} tasks, {n_features} features, CPU time: "
            f"read and build {built - start:.1f} s, write {time.process_time() - built:.1f} s"
        )


if __name__ == "__main__":
    against_r(Path(sys.argv[1], "reference_intervals"))
    coverage()
    speed()
