"""The tables of `score --compare`. Each speaker counts once, however many takes they have."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

from speechnorms.analysis.dataset.ages import ages_of
from speechnorms.analysis.dataset.health import is_plain_control
from speechnorms.analysis.dataset.table import Dataset, listing
from speechnorms.analysis.errors import TableError, first_few
from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.norms.results import Row, tidy_frame
from speechnorms.analysis.norms.scoring.groups import estimates
from speechnorms.analysis.norms.scoring.groups.estimates import Estimate
from speechnorms.analysis.norms.scoring.task_scores import Unjudged
from speechnorms.analysis.pages import summary_html
from speechnorms.analysis.sexes import SEXES

MAX_GROUPS = 12
MEASURES = {
    "share_outside": "Values outside the limits",
    "share_outside_or_unmeasured": "Values outside or not measurable",
    "mean_distance": "Distance beyond the limits",
}
_KEYS = ["task", "group", "speaker"]
_OF_AGE = {"mean": "mean", "sd": "std", "min": "min", "max": "max"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """The scores by group. Each table is the CSV file of the same name."""

    column: str
    participants: pd.DataFrame  # a row for each group
    groups: pd.DataFrame  # a row for each task and group
    differences: pd.DataFrame  # a row for each task, pair of groups and measure
    features: pd.DataFrame  # a row for each task, feature and group
    speakers: pd.DataFrame  # a row for each task, group and speaker
    deviations: pd.DataFrame  # a row for each task, group, speaker and feature
    notes: list[str]

    @property
    def summary(self) -> list[str]:
        """The lines that the command prints."""
        return [*map(_sentence, self.groups.to_dict("records")), *self.notes]

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.participants)} groups by {self.column}>"

    def _repr_html_(self) -> str:
        simulated = "simulated" in self.groups
        return summary_html(
            f"Groups by {self.column}", self.notes, self.groups, simulated=simulated
        )


def groups_of(dataset: Dataset, name: str) -> pd.Series:
    """Give each row's group, which is empty if unknown. Refuse a column that makes no groups."""
    column = dataset.column(name, "Name the column that holds the groups in `compare`.")
    groups = dataset.answers(column).rename(column)
    n_groups = groups[groups != ""].nunique()
    if not n_groups:
        raise TableError(f"{dataset.name}: {column} is empty. Name another column in `compare`.")
    if n_groups > MAX_GROUPS:
        raise TableError(
            f"{dataset.name}: {column} has {n_groups} different values, and `compare` takes "
            f"{MAX_GROUPS} at most. Add a column that puts them in fewer groups."
        )
    return groups


def compare_groups(
    dataset: Dataset,
    name: str,
    features: Iterable[pd.DataFrame],
    takes: pd.DataFrame,
    *,
    simulated: bool,
) -> Comparison:
    """Sum up the rows of scores.csv and summary.csv. `dataset` also has the unscored takes."""
    labels = groups_of(dataset, name)
    order = sorted(set(labels) - {""}, key=_place)
    who = dataset.table[["task", "speaker"]].assign(
        group=pd.Categorical(labels.mask(labels == ""), order)
    )
    who = who.dropna(subset="group")
    scored = who[who.index.isin(takes.index)]
    if scored.empty:
        raise TableError(
            f"{dataset.name}: {labels.name} is empty in every take that was scored. Name another "
            "column in `compare`."
        )
    values = pd.concat(map(_values, features)).join(scored, how="inner")
    speakers = _speakers(
        values, takes[["incomplete", "expected_outside", "n_scored"]].join(scored, how="inner")
    )
    deviations = _deviations(values)
    found = {
        "participants": tidy_frame(_participants(dataset, who, scored)),
        "groups": tidy_frame(_groups(speakers)),
        "differences": _differences(speakers),
        "features": tidy_frame(_features(deviations)),
        "speakers": speakers.astype({"group": str}),
        "deviations": deviations.astype({"group": str}),
    }
    notes = list(_notes(dataset, labels, who, scored, speakers))
    marked = {"simulated": True} if simulated else {}
    found = {key: table.assign(**marked) for key, table in found.items()}
    return Comparison(column=str(labels.name), notes=notes, **found)


def _place(group: str) -> tuple[bool, str]:
    """Put controls first, and `stage 2` before `stage 10`."""
    return not is_plain_control(group), re.sub(r"\d+", lambda n: n[0].zfill(12), group.lower())


def _values(features: pd.DataFrame) -> pd.DataFrame:
    """Say what became of each value, and where a judged one lies on its interval."""
    is_judged = features["position"] != ""
    is_unmeasured = features["unjudged"] == Unjudged.unmeasured
    value = features["normalised" if "normalised" in features else "value"]
    lower, upper = features["lower"], features["upper"]
    middle = features["median"].fillna((lower + upper) / 2)
    below, above = middle - lower, upper - middle
    has_width = below.fillna(above) + above.fillna(below) > 0
    # A side that has no limit or no width borrows the other's scale.
    below, above = below.where(below > 0, above), above.where(above > 0, below)
    place = (value - middle) / below.where(value < middle, above)
    # Only a value outside its limits is placed outside them.
    side = features["position"].map({"below": -1, "above": 1})
    place = (side * place.abs().clip(lower=1)).where(side.notna(), place.clip(-1, 1))
    distance = (features["ds_ri"].abs() / 2).where(features["counted"], 0)
    return features[["feature", "unit", "value"]].assign(
        n_judged=is_judged,
        n_outside=features["counted"],
        n_harmless=side.notna() & ~features["counted"],
        n_unmeasured=is_unmeasured,
        n_unjudged=~is_judged & ~is_unmeasured,
        distance=distance.where(is_judged & has_width),
        place=place.where(is_judged & has_width),
    )


def _speakers(values: pd.DataFrame, takes: pd.DataFrame) -> pd.DataFrame:
    of_values = values.groupby(_KEYS, observed=True)
    takes = takes.assign(
        expected=takes["expected_outside"] / takes["n_scored"],
    )
    of_takes = takes.groupby(_KEYS, observed=True)
    found = of_values[list(values.filter(regex="^n_"))].sum()
    found.insert(0, "n_takes", of_takes.size())
    return found.assign(
        incomplete=of_takes["incomplete"].any(),
        share_outside=found["n_outside"] / found["n_judged"],
        share_outside_or_unmeasured=(found["n_outside"] + found["n_unmeasured"])
        / (found["n_judged"] + found["n_unmeasured"]),
        # What is left of a voice that cannot be measured would lie close to the limits.
        mean_distance=of_values["distance"].mean().mask(of_takes["incomplete"].any()),
        expected_share=of_takes["expected"].mean(),
    ).reset_index()


def _deviations(values: pd.DataFrame) -> pd.DataFrame:
    ranks = {name: rank for rank, name in enumerate(values["feature"].unique())}
    grouped = values.groupby([*_KEYS, "feature", "unit"], observed=True)
    found = (
        grouped[list(values.filter(regex="^n_"))].sum().join(grouped[["value", "place"]].median())
    )
    found = found.reset_index()
    return found.sort_values(
        [*_KEYS, "feature"],
        key=lambda c: c.map(ranks) if c.name == "feature" else c,
        ignore_index=True,
    )


def _participants(dataset: Dataset, who: pd.DataFrame, scored: pd.DataFrame) -> Iterator[Row]:
    sexes = dataset.answers(dataset.sex_column) if dataset.sex_column else ""
    people = scored.assign(sex=sexes, age=ages_of(dataset.table))
    for group, everyone in who.groupby("group", observed=True):
        theirs = people[people["group"] == group].groupby("speaker")
        sex, age = theirs["sex"].first(), theirs["age"].min().dropna()
        yield {
            "group": str(group),
            "n_speakers": len(sex),
            **{f"n_{each}": int((sex == each).sum()) for each in SEXES},
            "n_other_or_unknown_sex": int((~sex.isin(SEXES)).sum()),
            "n_with_age": len(age),
            **{f"age_{name}": age.agg(how) for name, how in _OF_AGE.items()},
            "n_takes": (n_takes := int(theirs.size().sum())),
            "n_takes_left_out": len(everyone) - n_takes,
            "n_speakers_left_out": everyone["speaker"].nunique() - len(sex),
        }


def _estimates(speakers: pd.DataFrame) -> dict[str, Estimate]:
    n_judged, n_unmeasured = speakers["n_judged"].sum(), speakers["n_unmeasured"].sum()
    outside, either, distance = speakers[list(MEASURES)].to_numpy(float).T
    found = (
        estimates.mean_share(outside, n_judged),
        estimates.mean_share(either, n_judged + n_unmeasured),
        estimates.mean_distance(distance),
    )
    return dict(zip(MEASURES, found, strict=True))


def _groups(speakers: pd.DataFrame) -> Iterator[Row]:
    for (task, group), theirs in speakers.groupby(_KEYS[:2], observed=True):
        row: Row = {"task": str(task), "group": str(group), "n_speakers": len(theirs)}
        row["n_speakers_judged"] = int((theirs["n_judged"] > 0).sum())
        row["n_speakers_incomplete"] = int(theirs["incomplete"].sum())
        row |= {str(name): int(n) for name, n in theirs.filter(regex="^n_").sum().items()}
        for name, estimate in _estimates(theirs).items():
            row |= estimate.columns(name)
        yield row | {"expected_share": theirs["expected_share"].mean()}


def _differences(speakers: pd.DataFrame) -> pd.DataFrame:
    rows: list[Row] = []
    for task, of_task in speakers.groupby("task"):
        groups = [
            (str(g), each, _estimates(each)) for g, each in of_task.groupby("group", observed=True)
        ]
        for (base, theirs, of_base), (group, ours, of_group) in combinations(groups, 2):
            are_independent = not ours["speaker"].isin(theirs["speaker"]).any()
            for name in MEASURES:
                found, p = estimates.difference(of_group[name], of_base[name]), np.nan
                samples = ours[name].dropna(), theirs[name].dropna()
                if not are_independent:
                    found = Estimate(found.value)
                elif min(map(len, samples)) and pd.concat(samples).nunique() > 1:
                    p = scipy.stats.mannwhitneyu(*samples).pvalue
                key: Row = {"task": str(task), "group": group, "minus": base, "measure": name}
                rows.append(key | found.columns("difference") | {"mann_whitney_p": p})
    columns = [
        "task",
        "group",
        "minus",
        "measure",
        *Estimate().columns("difference"),
        "mann_whitney_p",
    ]
    table = tidy_frame(rows).reindex(columns=columns)
    return table.assign(holm_p=table.groupby("measure")["mann_whitney_p"].transform(estimates.holm))


def _features(deviations: pd.DataFrame) -> Iterator[Row]:
    for (task, feature, unit), of_feature in deviations.groupby(
        ["task", "feature", "unit"], sort=False
    ):
        for group, theirs in of_feature.groupby("group", observed=True):
            judged = theirs[theirs["n_judged"] > 0]
            shares = (judged["n_outside"] / judged["n_judged"]).to_numpy()
            counts = (theirs.filter(regex="^n_") > 0).sum()
            quartiles = theirs["value"].quantile([0.5, 0.25, 0.75])
            yield {
                "task": str(task),
                "feature": str(feature),
                "label": label_of(str(feature)),
                "unit": str(unit),
                "group": str(group),
                "n_speakers": len(theirs),
                **{str(name).replace("n_", "n_speakers_", 1): int(n) for name, n in counts.items()},
                **estimates.mean_share(shares, len(shares)).columns("share_outside"),
                **dict(zip(("median", "q1", "q3"), quartiles, strict=True)),
            }


def _notes(
    dataset: Dataset,
    labels: pd.Series,
    who: pd.DataFrame,
    scored: pd.DataFrame,
    speakers: pd.DataFrame,
) -> Iterator[str]:
    def by_group(rows: pd.DataFrame) -> str:
        return listing(rows["group"].astype(str), rows["speaker"])

    if len(incomplete := speakers[speakers["incomplete"]]):
        yield (
            f"Speakers with a take that could only partly be measured: {by_group(incomplete)}. "
            "The share outside may understate their groups, and they have no mean distance."
        )
    if len(left_out := who.drop(index=scored.index)):
        yield f"Speakers with a take that was not scored: {by_group(left_out)}."
    if unknown := dataset.table["speaker"][labels == ""].unique().tolist():
        yield f"Speakers with a take that has no {labels.name}: {first_few(unknown)}."
    if n_shared := int((scored.groupby("speaker")["group"].nunique() > 1).sum()):
        yield (
            f"Speakers who are in several groups: {n_shared}. Groups that share a speaker are not "
            "independent, so their difference has no interval and no test."
        )


def _sentence(row: dict) -> str:
    name = ", ".join(filter(None, [row["task"], row["group"]]))
    share, low, high = (row[f"share_outside{part}"] for part in ("", "_ci_low", "_ci_high"))
    finding = f"{share:.1%} of judged values outside (95% CI {low:.1%} to {high:.1%})"
    return (
        f"{name} (n = {row['n_speakers']}): {finding if row['n_judged'] else 'no value judged'}; "
        f"{row['n_unmeasured']} not measurable, {row['n_unjudged']} not judged."
    )
