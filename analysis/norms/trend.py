"""How a feature's level and spread change with age and other covariates.

A trend maps each value to its *adjusted value*: the one that has the same centile in a speaker with
typical covariates. Limits and scores are those of the adjusted values, mapped back to each speaker.
"""

from collections.abc import Iterable, Mapping
from typing import Literal, get_args

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import possible_ages

Covariates = Mapping[str, np.ndarray]  # Each has a number for each take, or NaN.
Scale = Literal["raw", "sqrt", "log", "logit", "logit-percent"]
SCALES: tuple[Scale, ...] = get_args(Scale)
LEAST_SPREAD = 0.2  # No speaker's spread is taken to be under this share of the typical one.
_REACH_YEARS = 5  # Someone this close to the ages of a trend is compared with the nearest of them.
# Each scale but the first two is defined only between zero and its ceiling.
_CEILINGS = {"log": np.inf, "logit": 1.0, "logit-percent": 100.0}


def covariates_of(table: pd.DataFrame, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Read columns as numbers. An absent column, and an age that is only a band, give NaN."""
    found = {}
    for name in names:
        if name == "age":
            youngest, oldest = possible_ages(table).T
            found[name] = np.where(youngest == oldest, youngest, np.nan)
        elif column := tables.find_column(table, name):
            found[name] = tables.numbers(table, column).to_numpy()
        else:
            found[name] = np.full(len(table), np.nan)
    return found


def of_takes(covariates: Covariates, at: np.ndarray) -> dict[str, np.ndarray]:
    return {name: values[at] for name, values in covariates.items()}


def is_defined(scale: Scale, values: np.ndarray) -> np.ndarray:
    if scale not in _CEILINGS:
        return np.isfinite(values)
    return (values > 0) & (values < _CEILINGS[scale])


def to_scale(scale: Scale, values: np.ndarray) -> np.ndarray:
    if scale not in _CEILINGS:
        return values if scale == "raw" else np.sign(values) * np.sqrt(np.abs(values))
    with np.errstate(all="ignore"):
        return np.log(values) if scale == "log" else special.logit(values / _CEILINGS[scale])


def from_scale(scale: Scale, values: np.ndarray) -> np.ndarray:
    if scale not in _CEILINGS:
        return values if scale == "raw" else values * np.abs(values)
    with np.errstate(over="ignore"):
        return np.exp(values) if scale == "log" else _CEILINGS[scale] * special.expit(values)


class Term(BaseModel):
    """One covariate's effect, which runs straight from each knot to the next."""

    covariate: str
    typical: float  # The effects are zero here.
    knots: list[float]  # The trend holds only from the first to the last.
    empty: list[tuple[int, int]] = []  # Nor does it hold strictly within these stretches.
    level: list[float]  # what is added at each knot, on the trend's scale
    spread: list[float]  # what is added at each knot, as a share of the typical spread

    def covers(self, values: np.ndarray) -> np.ndarray:
        is_inside = (values >= self.knots[0]) & (values <= self.knots[-1])
        for low, high in self.empty:
            is_inside &= (values <= low) | (values >= high)
        return is_inside

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """Move each age that is just outside the range to the range's nearest end."""
        ends = np.array(self._ends)
        nearest = ends[np.abs(values[:, None] - ends).argmin(axis=1)]
        is_near = (np.abs(values - nearest) <= _REACH_YEARS) & (self.covariate == "age")
        return np.where(is_near & ~self.covers(values), nearest, values)

    @property
    def range_in_words(self) -> str:
        spans = zip(self._ends[::2], self._ends[1::2], strict=True)
        return " and ".join(f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in spans)

    @property
    def _ends(self) -> list[float]:
        return [self.knots[0], *(end for stretch in self.empty for end in stretch), self.knots[-1]]


class Trend(BaseModel):
    """The stored model. Without terms, it changes nothing."""

    scale: Scale = "raw"
    level: float = 0  # of a speaker with typical covariates, on that scale
    terms: list[Term] = []
    decimals: int = 0  # Centiles are rounded as the values were, so a count's are whole.
    is_signed: bool = True  # If no value was negative, no centile is.

    @property
    def names(self) -> list[str]:
        return [term.covariate for term in self.terms]

    def nearest(self, covariates: Covariates) -> Covariates:
        """Give the covariates of the speakers whom each take is compared with."""
        return {each.covariate: each.nearest(covariates[each.covariate]) for each in self.terms}

    def gaps(self, covariates: Covariates) -> np.ndarray:
        """Say for each take why the trend does not cover it, or give an empty text if it does."""
        notes = np.array("", object)
        for term in reversed(self.terms):
            own = covariates[term.covariate]
            start = f"not adjusted for {' or '.join(self.names)}: {term.covariate} is"
            why = np.where(
                np.isnan(own),
                f"{start} not given as a number",
                f"{start} outside the reference's usable range, {term.range_in_words}",
            )
            notes = np.where(term.covers(own), notes, why)
        return notes

    def adjusted(self, values: np.ndarray, covariates: Covariates) -> np.ndarray:
        """Map takes' own values to a typical speaker's, or to NaN where they are not covered."""
        if not self.terms:
            return values
        shift, stretch = self._effects(covariates)
        moved = self._moved(values, self.level + shift, self.level, 1 / stretch)
        return np.where(np.isnan(shift), np.nan, moved)

    def restored(self, adjusted: np.ndarray, covariates: Covariates) -> np.ndarray:
        """Undo `adjusted`."""
        if not self.terms:
            return adjusted
        shift, stretch = self._effects(covariates)
        return self._moved(adjusted, self.level, self.level + shift, stretch)

    def centiles(self, adjusted: np.ndarray, covariates: Covariates) -> np.ndarray:
        """Give a row for each centile of the adjusted values, with a column for each take."""
        if not self.terms:
            return adjusted[:, None]
        own = self.restored(adjusted[:, None], covariates).round(self.decimals)
        return own if self.is_signed else np.maximum(own, 0) + 0.0  # Adding zero turns -0 into 0.

    def _effects(self, covariates: Covariates) -> tuple[np.ndarray, np.ndarray]:
        shift, stretch = np.array(0.0), np.array(1.0)
        for term in self.terms:
            own = covariates[term.covariate]
            own = np.where(term.covers(own), own, np.nan)
            shift = shift + np.interp(own, term.knots, term.level)
            stretch = stretch + np.interp(own, term.knots, term.spread)
        return shift, np.maximum(stretch, LEAST_SPREAD)

    def _moved(
        self,
        values: np.ndarray,
        old: np.ndarray | float,
        new: np.ndarray | float,
        stretch: np.ndarray,
    ) -> np.ndarray:
        """Move values to a new level. One beyond the scale's ends is beyond everyone as it is."""
        moved = from_scale(self.scale, new + (to_scale(self.scale, values) - old) * stretch)
        return np.where(is_defined(self.scale, values), moved, values)
