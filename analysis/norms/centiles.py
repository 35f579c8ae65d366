"""A group's centiles at each year of age, as centiles.csv and the report give them."""

from dataclasses import dataclass

import numpy as np

from speechnorms.analysis.norms.limits.interval import Interval
from speechnorms.analysis.norms.regression import range_of
from speechnorms.analysis.norms.sample import Sample
from speechnorms.analysis.norms.trend import Covariates, Trend, of_takes

PROBABILITIES = np.array([0.025, 0.1, 0.5, 0.9, 0.975])


@dataclass(frozen=True, kw_only=True)
class TailCheck:
    """The shares of an age band's reference speakers that lie beyond the outer curves."""

    youngest: float
    oldest: float
    below: float
    above: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Centiles:
    ages: np.ndarray  # whole years
    values: np.ndarray  # a row for each of PROBABILITIES
    held_at: dict[str, float]  # The curves are for speakers with these other covariates.
    checks: list[TailCheck]


def age_centiles(
    measured: Sample, adjusted: Sample, interval: Interval, trend: Trend, covariates: Covariates
) -> Centiles | None:
    """Draw the curves that `score` judges by. Return None if too few speakers have an age."""
    ages = covariates.get("age")
    bounds = None if ages is None else range_of(measured, "age", ages)
    if ages is None or bounds is None:
        return None
    years = np.arange(round(bounds[0]), round(bounds[1]) + 1)
    quantiles = adjusted.quantiles(PROBABILITIES)
    if interval.lower.exists and interval.upper.exists:
        quantiles[[0, -1]] = interval.lower.value, interval.upper.value
    for term in trend.terms:
        years = years[term.covers(years)] if term.covariate == "age" else years
    held_at = {term.covariate: term.typical for term in trend.terms if term.covariate != "age"}
    at_years = {name: np.array([value]) for name, value in held_at.items()} | {"age": years}

    measured = measured.without(np.isnan(ages[measured.rows]) | ~measured.is_in(adjusted))
    own = of_takes(covariates, measured.rows)
    lower, upper = trend.centiles(quantiles[[0, -1]], own)
    last = len(measured.values) - 1
    thirds = np.sort(own["age"])[[last // 3, 2 * last // 3]].searchsorted(own["age"])
    weights = measured.weights
    sizes, below, above = (
        np.bincount(thirds, weights * counts)
        for counts in (1, measured.values < lower, measured.values > upper)
    )
    checks = [
        TailCheck(
            youngest=float(max(years[0], theirs.min())),
            oldest=float(min(years[-1], theirs.max())),
            below=float(below[third] / sizes[third]),
            above=float(above[third] / sizes[third]),
        )
        for third in np.flatnonzero(sizes)
        for theirs in [own["age"][thirds == third]]
    ]
    return Centiles(
        ages=years,
        values=np.broadcast_to(trend.centiles(quantiles, at_years), (len(quantiles), len(years))),
        held_at=held_at,
        checks=checks,
    )
