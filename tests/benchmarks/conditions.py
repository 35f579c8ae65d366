"""How far recording conditions move each feature, and whether `score` judges the moved values.

    python -m tests.benchmarks.conditions DATA_FOLDER [CACHE.csv]

The measuring takes about six minutes, so its results are kept in CACHE.csv if that is given.
"""

import sys
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

import speechnorms as sn
from speechnorms.analysis.audio import RATE_HZ, read_audio, resample
from speechnorms.analysis.features.catalogue import ACOUSTIC_GROUPS, GROUPS, group_of
from speechnorms.analysis.features.takes import measure_group, take_of
from tests.benchmarks.degraded import CLEAN, _at_8_khz, conditions, voices
from tests.benchmarks.takes import HALVES, _generator, _with_noise

BESIDE = "beside_"  # This marks the quality of the speech in a vowel's visit.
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


def measured(folder, halves=HALVES):
    """Measure each voice in each condition. A vowel's visit also has some speech, made alike."""
    rows = []
    for half in halves:
        speakers = list(voices(folder, half))
        for (family, case), degrade in conditions(folder, half).items():
            readings = cycle(samples for kind, *_, samples in speakers if kind == "reading")
            for kind, speaker, sex, samples in speakers:
                row = {"half": half, "family": family, "case": case, "kind": kind}
                row |= {"speaker": speaker, "sex": sex}
                row |= _values(degrade(samples, _generator(speaker, case)), kind, sex)
                if kind == "vowel":
                    speech = degrade(next(readings), _generator(speaker, case))
                    quality = _values(speech, "reading", sex, ["quality"])
                    row |= {BESIDE + name: value for name, value in quality.items()}
                rows.append(row)
    return pd.DataFrame(rows)


def _values(samples, kind, sex, groups=ACOUSTIC_GROUPS):
    take, values = take_of(samples.astype(np.float32), RATE_HZ, kind, sex=sex), {}
    for group in map(GROUPS.get, groups):
        if any(kind in feature.kinds for feature in group.features):
            values |= measure_group(group, take).values
    return values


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
    """Tabulate the median size of each feature's change, in between-speaker SDs."""
    moved = changes(takes, lambda values, usual: values / usual.std())
    medians = {k: moved[takes["case"].str.contains(cases)].median() for k, cases in COLUMNS.items()}
    cells = pd.DataFrame(medians).map("{:.1f}".format).replace("nan", "-")
    lines = [f"| `{name}` | {' | '.join(row)} |" for name, row in cells.iterrows()]
    head = [f"| Feature | {' | '.join(cells)} |", "|---" * (1 + len(COLUMNS)) + "|"]
    return "\n".join([*head, *lines])


def judged(takes):
    """Score every take as a visit of its own, against norms of the clean takes."""
    table = takes.drop(columns=["half", "family", "case", "sex"]).assign(task=takes["kind"])
    table = table.assign(speaker=[f"s{n}" for n in range(len(takes))])
    beside = table.filter(like=BESIDE)
    table = table.drop(columns=beside.columns).dropna(axis=1, how="all")
    speech = beside.dropna(how="all").rename(columns=lambda name: name.removeprefix(BESIDE))
    visits = pd.concat(
        [table, speech.assign(speaker=table["speaker"], task="speech", kind="reading")]
    )
    is_clean = (takes["family"] == CLEAN).loc[visits.index].to_numpy()
    visits = visits.reset_index(drop=True)
    norms = sn.build_norms(visits[is_clean], by=[], controls="all")
    print(*norms.notes, sep="\n")
    scores = sn.score(visits, norms).features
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
    """Print the share of measured values that conditions withhold in `voiced`.

    Its vowels are trimmed and show no noise, so they are also tried with a quiet room around them.
    """
    manifest = pd.read_csv(Path(folder, "voiced", "manifest.csv"), dtype=str).assign(task="vowel")
    tables = defaultdict(list)
    for row in manifest.filter(["path", "speaker", "task", "kind", "sex", "group"]).to_dict(
        "records"
    ):
        audio = read_audio(Path(folder, "voiced", row.pop("path")))
        vowel = resample(audio.samples, audio.rate_hz)
        hiss = _generator(row["speaker"]).standard_normal(len(vowel) + RATE_HZ)
        in_room = _at_8_khz(_with_noise(np.pad(vowel, RATE_HZ // 2), hiss, 35))
        for name, samples in {"as published": vowel, "with hiss at 35 dB": in_room}.items():
            tables[name].append(row | _values(samples, "vowel", row["sex"]))
    for name, rows in tables.items():
        table = pd.DataFrame(rows)
        norms = sn.build_norms(table.drop(columns="group"), by=[], controls="all")
        scores = sn.score(table, norms).features.dropna(subset="value")
        groups = np.where(scores["group"] == "healthy", "controls", "patients")
        withheld = (scores["unjudged"] == "conditions").groupby(groups).agg(["sum", "size"])
        print(f"\nvoiced, {name}; SNR known in {table['snr_db'].count()} takes\n{withheld}")


def main(folder, cache=None):
    if cache and Path(cache).exists():
        table = pd.read_csv(cache, dtype={"speaker": str}).fillna({"case": ""})
    else:
        table = measured(folder)
        table.to_csv(cache, index=False)
    # The vowels were sampled at 8 kHz, so a noise that reaches higher must not give itself away.
    table.loc[table["kind"] == "vowel", "bandwidth_hz"] = table["bandwidth_hz"].clip(upper=4000)
    for kind, takes in table.groupby("kind"):
        print(f"\n{kind}\n{shifts(takes)}")
        report(takes)
    print("\nvowel, without speech in its visit")
    report(table[table["kind"] == "vowel"].filter(regex=f"^(?!{BESIDE})"))
    patients(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
