"""Norms against R's answers, their coverage in simulation, and their speed.

    python -m tests.benchmarks.norms DATA_FOLDER [r] [coverage] [speed]

`speed` also times R on the same table, if Rscript is on PATH.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from speechnorms.analysis.norms import Options, boxcox, build_norms, comparisons, outliers
from speechnorms.analysis.norms.limits import reference_interval
from speechnorms.analysis.norms.limits.percentile import ci_ranks
from speechnorms.analysis.norms.limits.resampling import Draws
from speechnorms.analysis.norms.limits.robust import robust_limits
from speechnorms.analysis.norms.sample import Sample
from tests.collector.helpers import COMMAND

CIS = ["lower_ci_low", "lower_ci_high", "upper_ci_low", "upper_ci_high"]
# R's name for each method: our options, and the tolerances in SDs of the limits and of their CIs.
METHODS = {
    "nonparametric": (Options(), 1e-8, 1e-8),
    "nonparametric_rounded_rank": (Options(method="rounded-rank"), 1e-8, 1e-8),
    "nonparametric_after_horn": (Options(drop_outliers=True), 1e-8, 1e-8),
    "parametric": (Options(method="parametric"), 1e-8, 1e-8),
    "boxcox_parametric": (Options(method="boxcox"), 1e-4, 1e-4),
    "robust": (Options(method="robust"), 1e-4, 0.05),
    "robust_bootstrap": (Options(method="robust"), 1e-4, 0.05),
}
R_SCRIPT = """
table <- read.csv(commandArgs(TRUE)[1])
cells <- unlist(lapply(split(table[startsWith(names(table), "m")], table$site), as.list), FALSE)
limits <- function(x, i) quantile(x[i], c(0.025, 0.975), type = 6, names = FALSE)
some <- cells[1:8]
time <- system.time(for (x in some) apply(boot::boot(x, limits, 5000)$t, 2, quantile, c(.05, .95)))
cat(time[["elapsed"]] * length(cells) / length(some))
"""


def against_r(folder):
    matches = defaultdict(list)

    def table_of(row):
        table = pd.read_csv(folder / f"{row.dataset}.csv")
        return table[table["category"] == "reference"] if "category" in table else table

    def sample_of(row, group):
        table = table_of(row)
        table = table if group == "all" else table[table["sex"] == group]
        return Sample.of(table[row.analyte].to_numpy(float))

    def note(what, ours, theirs, tolerance):
        if not pd.isna(theirs):
            matches[what].append(abs(ours - theirs) <= tolerance)
            if not matches[what][-1]:
                print(f"  {what}: {ours} against {theirs}")

    for n, low, high in pd.read_csv(folder / "expected_ci_ranks.csv").to_numpy():
        matches["CI ranks"].append(ci_ranks(n) == (low, high))

    for _, row in pd.read_csv(folder / "expected_limits.csv").iterrows():
        options, limit_tolerance, ci_tolerance = METHODS[row.method]
        sample = sample_of(row, row.group)
        if sample.n_speakers < 39:  # `norms` refuses so few, so the method is called directly
            limits = robust_limits(sample, Draws.of(sample), 0.025).ravel()
            found = {"lower": limits[0], "upper": limits[1], "n_speakers": sample.n_speakers}
        else:
            wanted = {"features": [row.analyte], "by": ["sex"], "row_per_speaker": True}
            ours = build_norms(table_of(row), options=options, **wanted).to_frame()
            partition = {"f": "sex=female", "m": "sex=male", "all": "all"}[row.group]
            found = ours.set_index("partition").loc[partition]
        note(row.method, found["n_speakers"], row.n, 0)
        for name in ("lower", "upper", *CIS):
            tolerance = ci_tolerance if name in CIS else limit_tolerance
            note(row.method, found.get(name), row[name], tolerance * sample.sd)
        if row.method == "boxcox_parametric":
            note("Box-Cox lambda", boxcox.ml_power(sample), row["lambda"], 1e-3)

    for row in pd.read_csv(
        folder / "expected_outliers.csv", dtype={"horn_values": str}
    ).itertuples():
        sample = sample_of(row, row.group)
        listed = [] if pd.isna(row.horn_values) else sorted(map(float, row.horn_values.split()))
        matches["outliers"].append(sample.values[outliers.horn(sample)].tolist() == listed)
        ours = (outliers.horn_power(sample), *outliers.reed_ratios(sample))
        theirs = (row.horn_lambda, row.reed_ratio_low, row.reed_ratio_high)
        for pair in zip(ours, theirs, strict=True):
            note("outliers", *pair, 1e-8)

    for _, row in pd.read_csv(folder / "expected_partition.csv").iterrows():
        samples = [sample_of(row, sex) for sex in "fm"]
        groups = [np.log(each.values) if row.scale == "log" else each.values for each in samples]
        moments = comparisons.centred_moments(groups)
        pair = comparisons.harris_boyd(*moments)
        ours = [pair.z, pair.z_critical, pair.sd_ratio, comparisons.ichihara_sdr(moments)]
        ours += [*np.ravel(comparisons.lahti(samples).shares), comparisons.mann_whitney_p(*groups)]
        for value, theirs in zip(ours, row["harris_boyd_z":], strict=True):
            note("partition statistics", value, theirs, 1e-8 * abs(theirs))

    for what, found in matches.items():
        print(f"{what}: {sum(found)} of {len(found)} match")


def coverage(runs=2000):
    """On skewed values: log-normal, with a log SD of 0.5."""
    rng, truth = np.random.default_rng(0), stats.lognorm(0.5)
    print("speakers, takes: lower CI holds / upper CI holds / new takes inside (ICC 0.7)")
    for n in (120, 200, 500):
        designs = {"1": 1, "1-3": rng.integers(1, 4, n), "5": 5}
        designs["5% give 30"] = np.where(np.arange(n) < n / 20, 30, 1)
        for name, takes in designs.items():
            speakers = np.repeat(np.arange(n), takes)
            held, inside = [], []
            for _ in range(runs):
                z = rng.normal(0, 0.7**0.5, n)[speakers] + rng.normal(0, 0.3**0.5, len(speakers))
                limits = reference_interval(Sample.of(np.exp(z / 2), speakers)).limits.values()
                ends = [(limit.ci_low, limit.ci_high) for limit in limits]
                held.append(ends)
                inside.append([limit.value for limit in limits])
            low, high = np.moveaxis(held, 2, 0)
            true = truth.ppf([0.025, 0.975])
            lower, upper = np.mean((low <= true) & (true <= high), axis=0)
            share = np.diff(truth.cdf(inside)).mean()
            print(f"  {n}, {name}: {lower:.1%} / {upper:.1%} / {share:.1%}")


def speed(n_features=40, n_partitions=4, n_each=500):
    rng, n = np.random.default_rng(0), n_partitions * n_each
    table = pd.DataFrame(rng.lognormal(0, 0.3, (n, n_features))).add_prefix("m")
    table = table.assign(speaker=table.index, site=table.index % n_partitions)
    table = table.assign(sex=rng.choice(["f", "m"], n), age=rng.integers(18, 82, n))
    cells = [
        rows[f"m{k}"].to_numpy() for _, rows in table.groupby("site") for k in range(n_features)
    ]

    def timed(what, work):
        start = time.perf_counter()
        work()
        print(f"  {what}: {time.perf_counter() - start:.3f} s")

    print(f"{n_features} features, {n_partitions} partitions of {n_each} speakers")
    for what, options in {
        "limits and rank CIs": Options(),
        "percentile bootstrap, 5,000 resamples": Options(bootstrap=True),
        "robust bootstrap, 5,000 resamples": Options(method="robust"),
    }.items():
        timed(what, lambda o=options: [reference_interval(Sample.of(each), o) for each in cells])
    timed("build_norms, with comparisons", lambda: build_norms(table, by=["site"]).to_frame())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        command = [COMMAND, "norms", path, "-o", Path(folder, "norms"), "--controls", "all"]
        for extra in (["--by", "site"], [], ["--by", "site", "--bootstrap"]):
            whole = [*command, *extra]
            timed(f"command {extra}", lambda c=whole: subprocess.check_output(c))
        if shutil.which("Rscript"):
            seconds = subprocess.check_output(["Rscript", "-e", R_SCRIPT, path], text=True)
            print(f"  R's boot for percentile limits, from 8 cells: {float(seconds):.1f} s")


if __name__ == "__main__":
    parts = sys.argv[2:] or ["r", "coverage", "speed"]
    if "r" in parts:
        against_r(Path(sys.argv[1], "reference_intervals"))
    if "coverage" in parts:
        coverage()
    if "speed" in parts:
        speed()
