"""Fitted models as plain arrays. What is tested is then exactly what is saved."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from speechnorms.analysis.detection.models.preparation import Arrays


def predicted(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    """A clinical score, or a score from 0 to 1 that is over a half for the positive group."""
    if "coefficients" in arrays:
        raw = inputs @ arrays["coefficients"]
    elif "roots" in arrays:
        raw = _trees(arrays, inputs)
    elif "dual" in arrays:
        raw = _kernel(arrays, inputs) @ arrays["dual"]
    elif "neighbours" in arrays:
        distances = cdist(inputs, arrays["points"])
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : int(arrays["neighbours"])]
        raw = np.average(arrays["targets"][nearest], axis=1, weights=arrays["weights"][nearest])
    else:
        raw = contributions(arrays, inputs).sum(axis=1)
    raw = raw + arrays["intercept"]
    return expit(raw) if arrays["squashed"] else raw * arrays["spread"] + arrays["level"]


def contributions(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    """What each input adds, by an additive model's curves."""
    curves = zip(inputs.T, arrays["knots"], arrays["effect"], strict=True)
    return np.column_stack([np.interp(*curve) for curve in curves])


def _kernel(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    if "degree" in arrays:
        return (arrays["gamma"] * inputs @ arrays["points"].T + 1) ** arrays["degree"]
    return np.exp(-arrays["gamma"] * cdist(inputs, arrays["points"], "sqeuclidean"))


def _trees(arrays: Arrays, inputs: np.ndarray) -> np.ndarray:
    """All trees walked at once. A leaf is its own child."""
    single = inputs.astype(np.float32)  # as scikit-learn compares them
    nodes = np.tile(arrays["roots"], (len(inputs), 1))
    for _ in range(min(int(arrays["depth"]), len(arrays["left"]))):
        asked = np.take_along_axis(single, arrays["feature"][nodes], axis=1)
        nodes = np.where(
            asked <= arrays["threshold"][nodes], arrays["left"][nodes], arrays["right"][nodes]
        )
    return arrays["leaf"][nodes].sum(axis=1)
