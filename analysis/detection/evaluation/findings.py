"""A comparison's figures in plain words."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from speechnorms.analysis.pages import figure, summary_html

MEASURES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
}
VOTE_MEASURES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
VOTES = {"with_voting": "With voting", "without_voting": "Without voting", "logistic": "Logistic"}


def with_interval(figures: dict[str, Any], name: str) -> str:
    """Format a measure with its interval, such as `0.81 (0.72 to 0.90)`."""
    scale = figures.get("rmse", 1)
    value, low, high = (figure(each, scale) for each in (figures[name], *figures[f"{name}_ci"]))
    return f"{value} ({low} to {high})"


def age_separates(results: dict[str, Any]) -> bool:
    """Say whether age alone tells a comparison's groups apart, beyond chance."""
    age = results.get("age_alone")
    return age is not None and age["auc_ci"][0] > 0.5


def title_of(metrics: dict[str, Any]) -> str:
    """Name a comparison, with its corpus if the run has several."""
    is_one_of_many = len(metrics.get("corpora", ())) > 1
    return f"{metrics['disease']}, {metrics['name']}" if is_one_of_many else metrics["name"]


def headline(metrics: dict[str, Any]) -> str:
    """Describe a run in one line."""
    mark = " (simulated data)" if metrics["simulated"] else ""
    first = " ".join(metrics["findings"][: 2 if metrics.get("audit") else 1])
    return f"{title_of(metrics)}{mark}, {metrics['model']} model. {first}"


def summary(metrics: dict[str, Any]) -> str:
    """Describe a run in a few lines of HTML, for Jupyter."""
    models = {"Speech": metrics, "Age and sex only": metrics["age_sex"]}
    rows = [
        {"Measure (95% CI)": label} | {k: with_interval(v, name) for k, v in models.items() if v}
        for name, label in MEASURES.items()
        if name in metrics
    ]
    title = f"{title_of(metrics)}: {metrics['model']} model, {metrics['split']}"
    lines = [*metrics["findings"], *metrics["notes"]]
    return summary_html(title, lines, pd.DataFrame(rows), simulated=metrics["simulated"])


def findings(results: dict[str, Any]) -> Iterator[str]:
    """Say whether the model beats a guess and the baselines, and what age does alone."""
    if audit := results.get("audit"):
        yield audit["answer"]
    regression = "rmse" in results
    key = "rmse" if regression else "auc"
    ours = f"{key.upper()} {with_interval(results, key)} on {results['n_speakers']} unseen speakers"
    if regression:
        guess = results["mean_only"]
        beats_guess = guess["difference_ci"][1] < 0
        verdict = "is better" if beats_guess else "is not shown to be better"
        yield f"{ours}. That {verdict} than guessing the mean, at {with_interval(guess, key)}."
    else:
        beats_guess = results["auc_ci"][0] > 0.5
        yield f"{ours}." + ("" if beats_guess else " Chance could give that.")
    if baseline := results["age_sex"]:
        low, high = baseline["difference_ci"]
        better, worse = (high < 0, low > 0) if regression else (low > 0, high < 0)
        verdict = "does worse" if worse else "is not shown to do better"
        verdict = "does better" if better and beats_guess else verdict
        theirs = f"{key.upper()} {with_interval(baseline, key)}"
        if baseline["worse_than_guessing"]:
            theirs += ", which is worse than guessing"
            verdict += " than guessing"
        yield (
            f"A model that sees only {' and '.join(baseline['saw'])} has {theirs}. The speech "
            f"model {verdict}: the difference is {with_interval(baseline, 'difference')}."
        )
    else:
        yield "The table has no age or sex to compare with. Either could be behind this result."
    if logistic := results.get("logistic"):
        low, high = logistic["difference_ci"]
        verdict = "does worse" if high < 0 else "is not shown to do better"
        verdict = "does better" if low > 0 and beats_guess else verdict
        yield (
            f"The logistic model of measured features has AUC {with_interval(logistic, 'auc')} on "
            f"the same splits. The network {verdict}: "
            f"the difference is {with_interval(logistic, 'difference')}."
        )
    yield from _age_caution(results)


def cautions(results: dict[str, Any]) -> list[str]:
    """List the `findings` which say that something other than speech may be behind a result."""
    audit = results.get("audit")
    of_audit = [audit["answer"]] if audit and audit["confounded"] is not False else []
    return [*of_audit, *_age_caution(results)]


def _age_caution(results: dict[str, Any]) -> Iterator[str]:
    if age_separates(results):
        age = results["age_alone"]
        years = age["older_by_years"]
        yield (
            f"Age alone {'separates' if age['auc'] >= 0.7 else 'partly separates'} the groups, "
            f"with AUC {with_interval(age, 'auc')}: the group “{results['positive']}” is "
            f"{abs(years):.0f} years {'older' if years > 0 else 'younger'} on average. Voices "
            "change with age, so the model may be hearing age. Compare groups of the same ages."
        )
