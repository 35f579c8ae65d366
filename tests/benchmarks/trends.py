"""The share of new healthy speakers in each tail by sex and age, and how often alike groups split.

    python -m tests.benchmarks.trends [tails] [splits] [SPEAKERS [FIRST_SEED]]

The trends were developed on seeds below 100 and on the first list of shapes.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from speechnorms.analysis.norms import build_norms, score

TARGET = (0.01, 0.045)
AGE_GROUPS = [18, 30, 40, 50, 60, 70, 81]
N_RUNS, N_NEW = 10, 36_000


def speakers(n, rng, *, crowd=False):
    """A crowd is mostly young: about 4% of it is over 60, and 1% over 70."""
    ages = 18 + rng.gamma(2, 8.5, 2 * n) if crowd else rng.uniform(18, 81, 2 * n)
    table = pd.DataFrame({"speaker": range(n), "age": ages[ages < 81][:n].astype(int)})
    education = (rng.normal(15, 2.5, n) - (table["age"] - 18) / 30).round().clip(8, 20)
    return table.assign(sex=rng.choice(["female", "male"], n), education_years=education)


def tuned_shapes(table, rng):
    n, age, woman = len(table), table["age"].to_numpy(), (table["sex"] == "female").to_numpy()
    life, late, z = (age - 18) / 62, np.maximum(age - 50, 0) / 30, rng.normal(size=n)
    return {
        "no_effect": z,
        "linear": 20 - 2 * life + z,
        "bend_after_50": 20 - 2 * late + z,
        "opposite_by_sex": np.where(woman, 210 - 35 * late + 20 * z, 115 + 20 * late + 15 * z),
        "opposite_and_level": 20 + np.where(woman, -1.5, 1.5) * (life - 0.5) + z,
        "spread_grows": 20 + (1 + life) * z,
        "spread_by_sex": 20 + life + np.where(woman, 1, 2) * z,
        "log_normal": np.exp(0.7 * life + 0.5 * z),
        "heavy_tails": 2 * life + rng.standard_t(3, n),
        "education": 20 - life + 0.3 * table["education_years"].to_numpy() + z,
    }


def untuned_shapes(table, rng):
    n, age, woman = len(table), table["age"].to_numpy(), (table["sex"] == "female").to_numpy()
    life, late, z = (age - 18) / 62, np.maximum(age - 50, 0) / 30, rng.normal(size=n)
    return {
        "peak_at_45": 10 - ((age - 45) / 25) ** 2 + z,
        "step_in_women": 200 - 25 * woman * special.expit((age - 52) / 2.5) + 18 * z,
        "log_spread_grows": np.exp(0.5 * late + (0.3 + 0.3 * life) * z),
        "shifted_gamma": 2 * life + rng.gamma(3, 1, n),
        "proportion": rng.beta(2 + 4 * life, 10),
        "near_100_pct": 100 * rng.beta(20, 1.5 + 3 * late),
        "count": rng.negative_binomial(30, 30 / (30 + 22 - 8 * life)),
        "small_count": rng.poisson(1 + 2 * life),
        "gross_errors": 20 + 2 * late + z + 15 * (rng.random(n) < 0.01),
        "skew_grows": 20 + z + 2 * life * rng.exponential(size=n),
        "small_sex_effects": 20 + life + 0.3 * woman + np.where(woman, 1, 1.2) * z,
    }


def tails(n_speakers, seeds, shapes, *, crowd):
    """Give each run's share of new speakers in each tail, by shape, sex and age group."""
    rng = np.random.default_rng(seeds[0] + 10**6)
    new = speakers(N_NEW, rng)
    new = new.assign(**shapes(new, rng))
    runs = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        table = speakers(n_speakers, rng, crowd=crowd)
        values = shapes(table, rng)
        norms = build_norms(
            table.assign(**values), features=list(values), adjust="education_years", controls="all"
        )
        found = score(new, norms).features
        is_judged = found["position"] != ""
        found = found.assign(
            below=(found["position"] == "below").where(is_judged).astype(float),
            above=(found["position"] == "above").where(is_judged).astype(float),
            unjudged=~is_judged,
            ages=pd.cut(pd.to_numeric(found["age"]), AGE_GROUPS, right=False),
        )
        groups = found.groupby(["feature", "sex", "ages"], observed=True)
        runs.append(groups[["below", "above", "unjudged"]].mean())
    return pd.concat(runs, keys=seeds, names=["seed"])


def report(shares):
    for shape, rows in shares.groupby("feature"):
        both = rows[["below", "above"]]
        met = (both >= TARGET[0]) & (both <= TARGET[1])
        means = both.groupby(["sex", "ages"], observed=True).mean().to_numpy()
        young = met[[ages.right <= 70 for ages in met.index.get_level_values("ages")]]
        print(
            f"  {shape:20} on target: {met.to_numpy().mean():6.1%} of tails, "
            f"{young.to_numpy().mean():6.1%} under 70, all 24 in "
            f"{met.all(axis=1).groupby('seed').all().sum():2} runs; "
            f"mean tails {means.min():.1%} to {means.max():.1%}; "
            f"worst {both.min(axis=None):.1%} and {both.max(axis=None):.1%}; "
            f"not judged {rows['unjudged'].mean():.1%}"
        )


def false_splits(n_features=500):
    """Sex and age are independent of every feature, so each split is false."""
    rng = np.random.default_rng(100)
    draws = {
        "Gaussian": rng.standard_normal,
        "log-normal": lambda size: rng.lognormal(0, 0.7, size),
        "t(3)": lambda size: rng.standard_t(3, size),
        "Poisson(0.5)": lambda size: rng.poisson(0.5, size),
    }
    for n in (100, 240, 1000, 3000):
        found = []
        for draw in draws.values():
            values = pd.DataFrame(draw((n, n_features))).add_prefix("m")
            norms = build_norms(
                speakers(n, rng).join(values), features=list(values), controls="all"
            )
            for feature in norms.tasks[0].features:
                compared = list(filter(None, feature.comparisons.values()))
                found.append(
                    {
                        "any split": bool(feature.splits),
                        "by spread": any(each.spreads_differ for each in compared),
                        "within a group": any(each.within.values for each in compared),
                        "a trend": bool(feature.adjusted),
                    }
                )
        shares = pd.DataFrame(found).mean().items()
        print(f"  {n} speakers: {', '.join(f'{name} {share:.1%}' for name, share in shares)}")


if __name__ == "__main__":
    parts = [each for each in sys.argv[1:] if not each.isdigit()] or ["tails", "splits"]
    numbers = [int(each) for each in sys.argv[1:] if each.isdigit()]
    n_speakers, first_seed = [*numbers, *(3000, 100)[len(numbers) :]]
    seeds = list(range(first_seed, first_seed + N_RUNS))
    for crowd in (False, True) if "tails" in parts else ():
        for shapes in (tuned_shapes, untuned_shapes):
            print(f"{shapes.__name__}, {'a crowd' if crowd else 'even ages'}, {n_speakers}")
            report(tails(n_speakers, seeds, shapes, crowd=crowd))
    if "splits" in parts:
        print("Features of alike groups, of four distributions")
        false_splits()
