"""How good predictions are, with 95% intervals from resampling speakers."""

from typing import Any

import numpy as np
from scipy import stats

_RESAMPLES = 1000
# Folds share training speakers, so their errors go together, which resampling cannot see. With
# the variance doubled, 95% intervals of AUC hold 0.5 for random labels about as often as they say.
CROSS_VALIDATED = 2**0.5


def auc(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Along the last axis. A tie counts a half."""
    positives = truth.sum(axis=-1)
    ranks = (stats.rankdata(scores, axis=-1) * truth).sum(axis=-1)
    return (ranks - positives * (positives + 1) / 2) / (positives * (truth.shape[-1] - positives))


def rmse(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return np.sqrt(((scores - truth) ** 2).mean(axis=-1))


def summary(
    truth: np.ndarray, scores: np.ndarray, regression: bool, seed: int, widening: float
) -> dict[str, Any]:
    """Each measure, and its interval under `NAME_ci`."""
    drawn = _resamples(truth, regression, seed)
    spread = _measures(truth[drawn], scores[drawn], regression)
    found: dict[str, Any] = {"n_speakers": len(truth)}
    for name, value in _measures(truth, scores, regression).items():
        found |= {name: float(value), f"{name}_ci": _interval(spread[name])}
    if not regression:  # resampling gives no width where nobody, or everybody, is right
        for name, group in (("sensitivity", 1), ("specificity", 0)):
            right = (scores[truth == group] > 0.5) == group
            exact = stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
            found[f"{name}_ci"] = [float(exact.low), float(exact.high)]
    for name in spread:
        ends = _widened(found[name], found[f"{name}_ci"], widening)
        found[f"{name}_ci"] = ends.clip(0, None if regression else 1).tolist()
    return found


def difference(
    truth: np.ndarray,
    scores: np.ndarray,
    rival: np.ndarray,
    regression: bool,
    seed: int,
    widening: float,
) -> dict[str, Any]:
    """AUC or RMSE, less the rival's on the same speakers."""
    measure, drawn = rmse if regression else auc, _resamples(truth, regression, seed)
    spread = measure(truth[drawn], scores[drawn]) - measure(truth[drawn], rival[drawn])
    gap = float(measure(truth, scores) - measure(truth, rival))
    return {"difference": gap, "difference_ci": _widened(gap, _interval(spread), widening).tolist()}


def _measures(truth: np.ndarray, scores: np.ndarray, regression: bool) -> dict[str, np.ndarray]:
    if regression:
        return {"rmse": rmse(truth, scores), "mae": np.abs(scores - truth).mean(axis=-1)}
    sensitivity = np.average(scores > 0.5, axis=-1, weights=truth)
    specificity = np.average(scores <= 0.5, axis=-1, weights=1 - truth)
    return {
        "auc": auc(truth, scores),
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "specificity": specificity,
    }


def _resamples(truth: np.ndarray, regression: bool, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    pools = [np.arange(len(truth))] if regression else [np.flatnonzero(truth == g) for g in (0, 1)]
    return np.hstack([rng.choice(pool, (_RESAMPLES, len(pool))) for pool in pools])


def _widened(value: float, ends: list[float], widening: float) -> np.ndarray:
    return value + widening * (np.array(ends) - value)


def _interval(values: np.ndarray) -> list[float]:
    return np.percentile(values, [2.5, 97.5]).tolist()
