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

    measured = measured.without(
        np.isnan(ages[measured.rows]) | ~np.isin(measured.rows, adjusted.rows)
    )
    own = of_takes(covariates, measured.rows)
    lower, upper = trend.centiles(quantiles[[0, -1]], own)
    thirds = np.searchsorted(np.quantile(own["age"], [1 / 3, 2 / 3]), own["age"])
    checks = [
        TailCheck(
            youngest=float(max(years[0], own["age"][at].min())),
            oldest=float(min(years[-1], own["age"][at].max())),
            below=float(np.average((measured.values < lower)[at], weights=measured.weights[at])),
            above=float(np.average((measured.values > upper)[at], weights=measured.weights[at])),
        )
        for at in (thirds == third for third in np.unique(thirds))
    ]
    return Centiles(
        ages=years,
        values=np.broadcast_to(trend.centiles(quantiles, at_years), (len(quantiles), len(years))),
        held_at=held_at,
        checks=checks,
    )
