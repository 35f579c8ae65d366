"""How far recording conditions move each feature, and whether `score` judges the moved values.

    python -m tests.benchmarks.conditions DATA_FOLDER [CACHE.csv]

The measuring takes about four minutes, so its results are kept in CACHE.csv if that is given.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import speechnorms as sn
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.features.catalogue import ACOUSTIC_GROUPS, GROUPS, group_of
from speechnorms.analysis.features.takes import measure_group, take_of
from tests.benchmarks.degraded import CLEAN, conditions, voices
from tests.benchmarks.takes import HALVES, _generator

FAR_PERCENTILES = 25
WATCHED = ["f0_mean_hz", "speech_rate_per_s", "cpps_mean_db", "hnr_db"]
COLUMNS = {
    "Booth": "booth",
    "Phone at the ear": "hhp",
    "Room": "binaural_(?:office|lecture)|hfrp|simulated",
    "Hiss 30 dB": "hiss, 30",
    "Hiss 15 dB": "hiss, 15",
    "Room tone 15 dB": "tone, 15",
    "ESC-10 15 dB": "esc10",
    "Microphone": "micirp",
    "Opus, MP3": "Opus|MP3",
    "Telephone": "telephone",
    "Clipped 5%": "5%",
}


def measured(folder):
    rows = []
    for half in HALVES:
        speakers = list(voices(folder, half))
        for (family, case), degrade in conditions(folder, half).items():
            for kind, speaker, sex, samples in speakers:
                heard = degrade(samples, _generator(speaker, case)).astype(np.float32)
                take = take_of(heard, RATE_HZ, kind, sex=sex)
                row = {"half": half, "family": family, "case": case, "kind": kind}
                row |= {"speaker": speaker, "sex": sex}
                for group in map(GROUPS.get, ACOUSTIC_GROUPS):
                    if any(kind in feature.kinds for feature in group.features):
                        row |= measure_group(group, take).values
                rows.append(row)
    return pd.DataFrame(rows)


def changes(takes, of):
    """Give the change from each speaker's own clean take, in what `of` makes of a feature."""
    clean = takes[takes["family"] == CLEAN].set_index("speaker")
    before, found = clean.loc[takes["speaker"]].set_axis(takes.index), {}
    for name in takes.columns:
        if group_of(name) not in (None, "quality") and clean[name].nunique() > 3:
            # Men's and women's pitch have separate norms. Elsewhere, 32 speakers would be too few.
            sexes = takes["sex"].unique() if name == "f0_mean_hz" else [takes["sex"].unique()]
            parts = []
            for sex in map(np.atleast_1d, sexes):
                at, usual = takes["sex"].isin(sex), clean[name][clean["sex"].isin(sex)].dropna()
                parts.append(of(takes[name][at], usual) - of(before[name][at], usual))
            found[name] = pd.concat(parts).abs()
    return pd.DataFrame(found)


def percentiles(values, usual):
    usual = np.sort(usual)
    ranks = np.searchsorted(usual, values) + np.searchsorted(usual, values, "right")
    return pd.Series(50 * ranks / len(usual), values.index).where(values.notna())


def shifts(takes):
    """The median size of each feature's change, in between-speaker SDs."""
    moved = changes(takes, lambda values, usual: values / usual.std())
    medians = {k: moved[takes["case"].str.contains(cases)].median() for k, cases in COLUMNS.items()}
    return pd.DataFrame(medians).round(1)


def judged(takes):
    """Score every take as a visit of its own, against norms of the clean takes."""
    table = takes.drop(columns=["half", "family", "case", "sex"]).assign(task=takes["kind"])
    table = table.dropna(axis=1, how="all").assign(speaker=[f"s{n}" for n in range(len(takes))])
    norms = sn.build_norms(table[takes["family"] == CLEAN], by=[], controls="all")
    print(*norms.notes, sep="\n")
    scores = sn.score(table, norms).features
    found = (scores["position"] != "").set_axis([scores["speaker"], scores["feature"]]).unstack()
    return found.loc[table["speaker"]].set_axis(takes.index)


def report(takes):
    is_judged = judged(takes)
    moved = changes(takes, percentiles).filter(is_judged.columns)
    is_far, is_judged = moved > FAR_PERCENTILES, is_judged[moved.columns] & moved.notna()
    counts = pd.DataFrame({"moved": is_far.sum(axis=1), "judged": is_judged.sum(axis=1)})
    counts["judged though moved"] = (is_far & is_judged).sum(axis=1)
    counts["values"] = moved.notna().sum(axis=1)
    for keys in (["half", "family", "case"], ["half", "family"]):
        by = [takes[key] for key in keys]
        sums = counts.groupby(by, sort=False).sum()
        shares = sums.div(sums.pop("values"), axis=0)
        shares["of judged"] = sums["judged though moved"] / sums["judged"]
        watched = is_judged.filter(WATCHED).groupby(by, sort=False).mean()
        print((100 * shares.join(watched)).round(1).to_string())


def patients(folder):
    """Print the share of measured values that conditions withhold in `voiced`."""
    norms = sn.build_norms(sn.measure_corpus(Path(folder, "healthy_vowels.csv"), jobs=1), by=[])
    scores = sn.score(sn.measure_corpus(Path(folder, "voiced"), jobs=1), norms).features
    withheld = (scores["unjudged"] == "conditions")[scores["value"].notna()]
    groups = np.where(scores["group"] == "healthy", "controls", "patients")
    print(withheld.groupby(groups[scores["value"].notna()]).agg(["sum", "size"]))


def main(folder, cache=None):
    if cache and Path(cache).exists():
        table = pd.read_csv(cache, dtype={"speaker": str}).fillna({"case": ""})
    else:
        table = measured(folder)
        table.to_csv(cache, index=False)
    # A vowel cannot tell its reverberation, and gets it from speech in the same room.
    speech = table[table["kind"] == "reading"].groupby(["half", "family", "case"])["decay_time_s"]
    for key, own in speech:
        at = (table[["half", "family", "case"]] == key).all(axis=1) & (table["kind"] == "vowel")
        table.loc[at, "decay_time_s"] = np.resize(own, at.sum())
    for kind, takes in table.groupby("kind"):
        print(f"\n{kind}\n{shifts(takes).to_string()}")
        report(takes)
    patients(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
