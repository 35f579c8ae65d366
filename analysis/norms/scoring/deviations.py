"""How far values lie from a reference distribution. The scores are Botelho et al.'s, appendix D."""

import numpy as np

from speechnorms.analysis.norms.limits.interval import width
from speechnorms.analysis.norms.reference import SHARES, Distribution


def deviations(values: np.ndarray, reference: Distribution) -> dict[str, np.ndarray]:
    """A score whose divisor is zero is NaN, except that inside its interval it is still 0."""
    lower, upper = np.array([reference.lower, reference.upper], float)  # NaN on an open side
    first, median, third = map(reference.quantile, (0.25, 0.5, 0.75))
    sds = np.abs(values - reference.mean) / (reference.sd or np.nan)
    return {
        "percentile": percentiles(values, reference),
        "position": np.select([values < lower, values > upper], ["below", "above"], "within"),
        "ds_mstd": 1 - 1 / np.maximum(sds, 1),
        "ds_mstd_no_cap": sds,
        "ds_q123": _beyond(values, first, third, third - first),
        "ds_ri": _beyond(values, lower, upper, width(lower, upper, median)),
    }


def percentiles(values: np.ndarray, reference: Distribution) -> np.ndarray:
    """0 or 100 beyond every reference take. A value that many share gets the middle of them."""
    quantiles = np.array(reference.quantiles)
    from_below = np.interp(values, quantiles, SHARES)
    from_above = np.interp(-values, -quantiles[::-1], SHARES[::-1])
    return 50 * (from_below + from_above)


def _beyond(values: np.ndarray, lower: float, upper: float, span: float) -> np.ndarray:
    """In half-spans outside the interval, negative below it."""
    excess = np.select([values < lower, values > upper], [values - lower, values - upper])
    return np.where(excess == 0, 0, 2 * excess / (span or np.nan))
