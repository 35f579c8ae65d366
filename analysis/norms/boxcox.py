"""The Box-Cox transform, and the maximum-likelihood estimate of its power.

`scipy.stats.boxcox` takes no weights, so it cannot count each speaker once.
"""

import numpy as np
from scipy import special

from speechnorms.analysis.norms.sample import Sample, recent

_MAX_POWER = 5
_LEAST_POWER = 2.0**-80  # A power this small gives the logarithms exactly.


@np.errstate(over="ignore")
def transform(sample: Sample, power: np.ndarray | float) -> np.ndarray:
    """Transform the values divided by their median, which keeps high powers finite."""
    # This is `special.boxcox`, with each logarithm taken only once. It has the same limit at 0.
    power = np.where(np.abs(power) < _LEAST_POWER, _LEAST_POWER, power)
    return np.expm1(power * _logs(sample)) / power


def inverse_transform(sample: Sample, values: np.ndarray, power: np.ndarray | float) -> np.ndarray:
    """Undo `transform`. Values outside its range give 0 for a positive power, else infinity."""
    beyond = np.where(np.asarray(power) > 0, 0, np.inf)
    inverse = special.inv_boxcox(values, power)
    return sample.median * np.where(np.isnan(inverse), beyond, inverse)


@recent
def _logs(sample: Sample) -> np.ndarray:
    return np.log(sample.values / sample.median)


def fit(sample: Sample, powers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the likeliest of `powers`, with its mean and variance, for each column of weights."""
    n = sample.n_speakers
    logs, column = _logs(sample), powers[:, None]
    with np.errstate(all="ignore"):
        values = transform(sample, column)
        means = values @ weights / n
        variances = np.maximum(values**2 @ weights / n - means**2, 1e-300)
        likelihoods = -n / 2 * np.log(variances) + (column - 1) * (logs @ weights)
    likelihoods[np.isnan(likelihoods)] = -np.inf
    best = likelihoods.argmax(axis=0), np.arange(weights.shape[1])
    return powers[best[0]], means[best], variances[best]


def rough_power(sample: Sample) -> float:
    """Approximate the likeliest power, by one step of Newton's method from the logarithms."""
    shares = sample.weights / sample.n_speakers
    logs = _logs(sample) - shares @ _logs(sample)
    squares = logs * logs
    weighted = shares * squares
    second, third, fourth = shares @ squares, weighted @ logs, weighted @ squares
    return float(-6 * third / (7 * fourth - 3 * second**2)) if fourth else 0.0


def ml_power_on_grid(sample: Sample, powers: np.ndarray) -> float:
    return float(fit(sample, powers, sample.weights[:, None])[0][0])


def ml_power(sample: Sample) -> float:
    """Find the maximum-likelihood power between -5 and 5, to six decimals."""
    power = 0.0
    for reach in _MAX_POWER * 0.1 ** np.arange(7):
        powers = np.clip(power + reach * np.linspace(-1, 1, 21), -_MAX_POWER, _MAX_POWER)
        power = ml_power_on_grid(sample, powers)
    return power
