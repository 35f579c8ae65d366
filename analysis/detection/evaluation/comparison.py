"""One question put to the speakers: the model, and the age-and-sex model, on the same splits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.detection.evaluation import metrics
from speechnorms.analysis.detection.inputs import speakers
from speechnorms.analysis.detection.inputs.cohort import MIN_GROUP, Cohort, enough
from speechnorms.analysis.detection.inputs.labels import FLAGS_OFF
from speechnorms.analysis.detection.models import splits
from speechnorms.analysis.detection.models.fitting import Fitted, fit
from speechnorms.analysis.detection.options import Options
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    metrics: dict[str, Any]
    predictions: pd.DataFrame  # a row for each tested speaker
    truth: pd.Series  # of all its speakers: 0 and 1, or scores
    tested: list[tuple[Fitted, np.ndarray]]  # each fold's model, and positions in `truth`


def compare(
    cohort: Cohort,
    truth: pd.Series,
    values: pd.DataFrame,
    sides: tuple[str, str] | None,
    options: Options,
) -> Comparison:
    """`sides` names the negative and the positive group. It is None for a score."""
    regression, seed = sides is None, options.seed
    name = f"{sides[1]} against {sides[0]}" if sides else str(cohort.target.name)
    if sides and sides[0].lower() in FLAGS_OFF:  # "1 against 0" would not say of what
        name = f"{cohort.target.name} {name}"
    table, target = values.to_numpy(), truth.to_numpy(float)
    covariates = cohort.covariates.loc[truth.index]
    coded = (pd.get_dummies(covariates) if covariates.size else covariates).to_numpy(float)
    plain = Options(model="ridge" if regression else "logistic")
    found = {key: np.full(len(truth), np.nan) for key in ("fold", "score", "age_sex_score", "mean")}
    tested = []
    parts = _splits(cohort, truth, options, regression)
    for number, (train, test) in enumerate(counted(parts, name, unit="fold"), 1):
        model = fit(table[train], target[train], options, regression=regression)
        tested.append((model, test))
        found["fold"][test], found["mean"][test] = number, target[train].mean()
        found["score"][test] = model.predict(table[test])
        if coded.size:
            rival = fit(coded[train], target[train], plain, regression=regression, tune=False)
            found["age_sex_score"][test] = rival.predict(coded[test])
    frame = pd.DataFrame({"truth": target, **found}, truth.index).dropna(subset="fold")
    known, scores = frame["truth"].to_numpy(), frame["score"].to_numpy()

    widening = 1 if options.holdout else metrics.CROSS_VALIDATED

    def beside(column: str) -> dict[str, Any]:
        theirs = frame[column].to_numpy()
        gap = metrics.difference(known, scores, theirs, regression, seed, widening)
        return metrics.summary(known, theirs, regression, seed, widening) | gap

    results = {"name": name, **metrics.summary(known, scores, regression, seed, widening)}
    results["age_sex"] = None
    if coded.size:
        # A model that does worse than a guess was unlucky, and beating it would show nothing.
        guess = frame["mean"].to_numpy() if regression else np.full(len(frame), 0.5)
        found_by_age = beside("age_sex_score")
        to_guess = metrics.difference(known, scores, guess, regression, seed, widening)
        ahead = to_guess["difference"] - found_by_age["difference"]
        unlucky = ahead > 0 if regression else ahead < 0
        results["age_sex"] = found_by_age | (to_guess if unlucky else {})
        results["age_sex"] |= {"saw": [*covariates], "worse_than_guessing": unlucky}
    results["subgroups"] = _subgroups(cohort, frame, options, regression, widening)
    rows = frame.drop(columns=["truth", "mean"]).astype({"fold": int})
    if sides:
        results |= {"negative": sides[0], "positive": sides[1], "n_positive": int(known.sum())}
        results["age_alone"] = _age_alone(covariates, truth, seed)
        rows.insert(0, "predicted", np.where(scores > 0.5, sides[1], sides[0]))
        rows.insert(0, "actual", np.where(known == 1, sides[1], sides[0]))
    else:
        results["mean_only"] = beside("mean")
        rows = rows.rename(columns={"score": "predicted", "age_sex_score": "age_sex_predicted"})
        rows.insert(0, "actual", known)
    rows.insert(0, "comparison", name)
    predictions = rows.rename_axis("speaker").reset_index()
    return Comparison(metrics=results, predictions=predictions, truth=truth, tested=tested)


def _splits(
    cohort: Cohort, truth: pd.Series, options: Options, regression: bool
) -> list[splits.Split]:
    rng, target = np.random.default_rng(options.seed), truth.to_numpy(float)
    if not options.holdout:
        count = len(truth) if options.leave_one_out else options.folds
        return splits.folds(target, count, rng, groups=not regression)
    column, _, value = options.holdout.rpartition("=")
    if column:
        rows = cohort.source.table
        marked = tables.labels(rows, tables.require_column(rows, column)) == value.strip().lower()
        out = truth.index.isin(rows["speaker"][marked])  # one such take holds the speaker out
    else:
        out = splits.held_out(target, value, rng)
    if not all(enough(truth[side], regression=regression) for side in (out, ~out)):
        raise TooFew(
            f"--holdout {options.holdout} holds out {out.sum()} of {len(out)} speakers. Both "
            f"parts need {MIN_GROUP} of each group, or {2 * MIN_GROUP} for a score. Use folds."
        )
    return [(np.flatnonzero(~out), np.flatnonzero(out))]


class TooFew(SpeechnormsError):
    """A split that leaves too few speakers on one side."""


def _age_alone(covariates: pd.DataFrame, truth: pd.Series, seed: int) -> dict[str, Any] | None:
    ages = covariates["age"].dropna() if "age" in covariates else pd.Series()
    known = truth[truth.index.isin(ages.index)]
    if not enough(known, regression=False):
        return None
    years, target = ages.to_numpy(), known.to_numpy()
    sign = 1 if metrics.auc(target, years) >= 0.5 else -1
    found = metrics.summary(target, sign * years, False, seed, widening=1)
    gap = float(years[target == 1].mean() - years[target == 0].mean())
    return {"auc": found["auc"], "auc_ci": found["auc_ci"], "older_by_years": gap}


def _subgroups(
    cohort: Cohort, frame: pd.DataFrame, options: Options, regression: bool, widening: float
) -> list[dict[str, Any]]:
    rows, divisions = cohort.source.table, dict(cohort.covariates.items())
    for name in options.subgroups or ():
        column = tables.require_column(rows, name)
        divisions.setdefault(column, speakers.label_by_speaker(rows, column))
    if "age" in cohort.covariates:
        ages = divisions["age"].dropna()
        cut = round(ages.median())
        divisions["age"] = (ages < cut).map({True: f"under {cut}", False: f"{cut} and over"})
    found = []
    for by, labels in divisions.items():
        for label, part in frame.groupby(labels):
            entry = {"name": f"{by} {label}", "n_speakers": len(part)}
            if enough(part["truth"], regression=regression):
                known, scores = part["truth"].to_numpy(), part["score"].to_numpy()
                entry |= metrics.summary(known, scores, regression, options.seed, widening)
            found.append(entry)
    return found
