"""Rules that flag outliers. No rule is right everywhere, so flagged values are kept by default."""

import numpy as np

from speechnorms.analysis.norms import boxcox
from speechnorms.analysis.norms.sample import Sample

_HORN_POWERS = np.arange(-20, 21) / 10
_FENCE_IQRS = 1.5
_QUARTILES = np.array([0.25, 0.75])


def tukey(sample: Sample) -> np.ndarray:
    """Flag takes on or beyond fences 1.5 interquartile ranges outside the quartiles."""
    return _outside_fences(sample, sample.values)


def horn(sample: Sample) -> np.ndarray:
    """Apply Tukey's rule after a Box-Cox transform, so that skew is not mistaken for outliers."""
    return _outside_fences(sample, horn_transform(sample))


def reed(sample: Sample) -> np.ndarray:
    """Flag an extreme value whose gap to its neighbour is a third of the range or more."""
    flagged = np.zeros(len(sample.values), bool)
    if sample.quantile(0.25) < sample.quantile(0.75):
        flagged[[0, -1]] = np.array(reed_ratios(sample)) >= 1 / 3
    return flagged


def reed_ratios(sample: Sample) -> tuple[float, float]:
    values = sample.values
    return (values[1] - values[0]) / np.ptp(values), (values[-1] - values[-2]) / np.ptp(values)


def horn_power(sample: Sample) -> float:
    """Find the likeliest power on Horn's grid.

    The likelihood has one peak, so the search starts at an estimate and widens until it holds it.
    """
    last = len(_HORN_POWERS) - 1
    at, reach = int(np.abs(_HORN_POWERS - boxcox.rough_power(sample)).argmin()), 1
    while True:
        low, high = max(0, at - reach), min(last, at + reach)
        power = boxcox.ml_power_on_grid(sample, _HORN_POWERS[low : high + 1])
        at, reach = int(_HORN_POWERS.searchsorted(power)), 2 * reach
        if (at > low or low == 0) and (at < high or high == last):
            return power


def horn_transform(sample: Sample) -> np.ndarray:
    """Apply the Box-Cox transform if all values are above zero, and else leave them unchanged."""
    return boxcox.transform(sample, horn_power(sample)) if sample.values[0] > 0 else sample.values


def _outside_fences(sample: Sample, values: np.ndarray) -> np.ndarray:
    # The quartiles are R's type 7, as in the published rule, but weighted by speaker.
    weights = sample.weights
    middles = weights.cumsum() - weights / 2
    first, third = np.interp(middles[0] + (middles[-1] - middles[0]) * _QUARTILES, middles, values)
    reach = _FENCE_IQRS * (third - first) * (1 - 1e-12)
    # If the IQR is zero, nothing is flagged, since every other value would be.
    return ((values <= first - reach) | (values >= third + reach)) & (reach > 0)
