"""What single features contribute: importance, group tests and correlations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from speechnorms.analysis.detection.evaluation import metrics
from speechnorms.analysis.detection.models.predictors import FittedModel
from speechnorms.analysis.features.conditions import CONDITIONS
from speechnorms.analysis.norms.conditions import conditions_of
from speechnorms.analysis.progress import counted

_SHUFFLES = 5


class FeatureTest(NamedTuple):
    against: str
    feature: str
    test: str
    n_speakers: int
    effect: float
    p: float


def importance(
    values: pd.DataFrame,
    truth: np.ndarray,
    tested: Sequence[tuple[FittedModel, np.ndarray]],
    regression: bool,
    seed: int,
) -> pd.DataFrame:
    """Measure how much AUC falls, or RMSE rises, on tested speakers when a feature is shuffled.

    Unlike scikit-learn's `permutation_importance`, this pools the folds, which may be as small as
    one speaker.
    """
    table, rng = values.to_numpy(), np.random.default_rng(seed)
    order = np.concatenate([test for _, test in tested])
    truth = truth[order]
    sign, measure = (1, metrics.rmse) if regression else (-1, metrics.auc)
    intact = measure(truth, np.concatenate([model.predict(table[at]) for model, at in tested]))
    losses = []
    for _ in counted(range(_SHUFFLES), "Importance", unit="shuffle"):
        shuffled = table.copy()
        shuffled[order] = table[rng.permutation(order)]
        scores = [model.predict_swapped(table[at], shuffled[at]) for model, at in tested]
        losses.append(sign * (measure(truth, np.hstack(scores)) - intact))
    found = {"importance": np.mean(losses, axis=0), "sd": np.std(losses, axis=0, ddof=1)}
    frame = pd.DataFrame({"feature": values.columns, **found})
    return frame.sort_values("importance", ascending=False)


def differing_conditions(takes: pd.DataFrame, positive: pd.Series) -> list[str]:
    """Name the recording conditions in which two groups of speakers differ.

    The medians must differ by more than like recordings do, and by more than chance. Speakers and
    conditions for which the table has no quality features are passed over.
    """
    conditions = conditions_of(takes).groupby("speaker").median().reindex(positive.index)
    differing = []
    for each in CONDITIONS:
        ones, others = (conditions[each.column][positive == side].dropna() for side in (1, 0))
        if (
            min(len(ones), len(others))
            and abs(ones.median() - others.median()) > each.margin
            and stats.mannwhitneyu(ones, others).pvalue < 0.05 / len(CONDITIONS)
        ):
            differing.append(each.name)
    return differing


def group_tests(values: pd.DataFrame, positive: pd.Series, name: str) -> list[FeatureTest]:
    """Run a Mann-Whitney test on each feature. The effect is that feature's own AUC."""
    rows, is_positive = [], positive.to_numpy(bool)
    for feature, column in zip(values.columns, values.to_numpy().T, strict=True):
        known = ~np.isnan(column)
        ones, others = column[known & is_positive], column[known & ~is_positive]
        test = stats.mannwhitneyu(ones, others)
        effect = test.statistic / (len(ones) * len(others))
        rows.append(FeatureTest(name, feature, "Mann-Whitney", known.sum(), effect, test.pvalue))
    return rows


def correlations(values: pd.DataFrame, scores: pd.Series) -> list[FeatureTest]:
    rows = []
    for feature, column in values.items():
        pairs = pd.DataFrame({"feature": column, "score": scores}).dropna()
        if len(pairs) > 3 and pairs.nunique().min() > 1:
            test = stats.spearmanr(pairs["feature"], pairs["score"])
            rows.append(FeatureTest(str(scores.name), str(feature), "Spearman", len(pairs), *test))
    return rows


def corrected(rows: list[FeatureTest]) -> pd.DataFrame:
    """Tabulate all the tests of a run, with Benjamini and Hochberg's correction."""
    tests = pd.DataFrame(rows, columns=FeatureTest._fields)
    tests["p_corrected"] = stats.false_discovery_control(tests["p"].astype(float).fillna(1))
    return tests.sort_values("p", kind="stable")
