"""What single features contribute: importance, group tests and correlations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from speechnorms.analysis.detection.evaluation import metrics
from speechnorms.analysis.detection.models.fitting import Fitted

_SHUFFLES = 5
_CELLS_AT_ONCE = 1_000_000


def importance(
    values: pd.DataFrame,
    truth: np.ndarray,
    tested: Sequence[tuple[Fitted, np.ndarray]],
    regression: bool,
    seed: int,
) -> pd.DataFrame:
    """How much AUC falls, or RMSE rises, on tested speakers when a feature is shuffled."""
    table, rng = values.to_numpy(), np.random.default_rng(seed)
    width = table.shape[1]
    order = np.concatenate([test for _, test in tested])
    truth, sign, measure = truth[order], *((1, metrics.rmse) if regression else (-1, metrics.auc))
    intact = measure(truth, np.concatenate([model.predict(table[at]) for model, at in tested]))
    losses = []
    for _ in range(_SHUFFLES):
        shuffled = table.copy()
        shuffled[order] = table[rng.permutation(order)]
        scores = np.empty((width, len(table)))
        for model, test in tested:
            step = max(1, _CELLS_AT_ONCE // (len(test) * max(width, len(table))))
            for start in range(0, width, step):
                chosen = np.arange(width)[start : start + step, None, None] == np.arange(width)
                mixed = np.where(chosen, shuffled[test], table[test]).reshape(-1, width)
                scores[start : start + step, test] = model.predict(mixed).reshape(-1, len(test))
        losses.append(sign * (measure(truth, scores[:, order]) - intact))
    found = {"importance": np.mean(losses, axis=0), "sd": np.std(losses, axis=0, ddof=1)}
    frame = pd.DataFrame({"feature": values.columns, **found})
    return frame.sort_values("importance", ascending=False)


def group_tests(values: pd.DataFrame, positive: pd.Series, name: str) -> list[dict]:
    """Mann-Whitney for each feature. The effect is that feature's own AUC."""
    rows = []
    for feature, column in values.items():
        ones, others = (column[positive == group].dropna() for group in (1, 0))
        test = stats.mannwhitneyu(ones, others)
        effect = test.statistic / (len(ones) * len(others))
        rows.append(_row(name, feature, "Mann-Whitney", column.count(), effect, test.pvalue))
    return rows


def correlations(values: pd.DataFrame, scores: pd.Series) -> list[dict]:
    rows = []
    for feature, column in values.items():
        pairs = pd.DataFrame({"feature": column, "score": scores}).dropna()
        if len(pairs) > 3 and pairs.nunique().min() > 1:
            test = stats.spearmanr(pairs["feature"], pairs["score"])
            rows.append(_row(scores.name, feature, "Spearman", len(pairs), *test))
    return rows


def corrected(rows: list[dict]) -> pd.DataFrame:
    """With Benjamini and Hochberg's correction over all the tests of a run."""
    tests = pd.DataFrame(rows, columns=list(_row(*[None] * 6)))
    tests["p_corrected"] = stats.false_discovery_control(tests["p"].astype(float).fillna(1))
    return tests.sort_values("p", kind="stable")


def _row(*cells: object) -> dict:
    return dict(
        zip(("against", "feature", "test", "n_speakers", "effect", "p"), cells, strict=True)
    )
