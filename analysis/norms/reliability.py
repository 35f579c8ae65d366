"""How far a healthy speaker's values vary from one recording to the next."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy import special

from speechnorms.analysis.norms.privacy import MIN_SHOWN
from speechnorms.analysis.norms.rounding import significant
from speechnorms.analysis.norms.trend import from_scale, to_scale

POOR_ICC = 0.7  # Under this, a single value says too little about one person.
MIN_SPEAKERS = 5
_MIN_DEGREES = 15  # An error with fewer degrees of freedom is too uncertain to judge a change by.
_FEW_DEGREES = 60  # Under this many, 1.96 would call too many stable speakers changed.
_MAX_OCCASIONS = 30
_Z = float(special.ndtri(0.975))
_LIKELIHOOD_MARGIN = 2  # Another scale must fit the errors this much better than the raw one.

Scale = Literal["raw", "sqrt", "log"]
Spacing = Literal["trials", "days apart", "visits"]  # The days between "visits" are unknown.
_POWERS: dict[Scale, float] = {"raw": 1, "sqrt": 0.5, "log": 0}


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """The ICC of single measurements with its 95% confidence interval, and their error."""

    icc: float = math.nan
    icc_ci_low: float = math.nan
    icc_ci_high: float = math.nan
    sem: float = math.nan  # This is the standard error of measurement, in the values' unit.

    @property
    def mdc95(self) -> float:
        """The minimal detectable change, which 95% of stable speakers do not exceed."""
        return _Z * math.sqrt(2) * self.sem


def agreement(
    values: np.ndarray, speakers: np.ndarray, occasions: np.ndarray | None = None
) -> Agreement:
    """Estimate the two-way ICC for absolute agreement, or the one-way ICC without `occasions`.

    Speakers and occasions are numbered from 0, without gaps. A speaker may lack occasions: the mean
    squares are then adjusted for each other, by Henderson's third method. The interval is McGraw
    and Wong's.

    Examples
    --------
    >>> agreement(np.array([1.0, 1, 2, 2]), np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])).icc
    1.0
    """
    n_values, n = len(values), speakers.max() + 1
    own, counts = _centred(values, speakers), np.bincount(speakers)
    within = float(own @ own)
    sem = math.sqrt(within / (n_values - n))
    if occasions is None:
        k, of_occasions, total = 1, 0.0, np.sum((values - values.mean()) ** 2)
        per_speaker = (n_values - counts @ counts / n_values) / (n - 1)
    else:
        k, total = occasions.max() + 1, np.sum(_centred(values, occasions) ** 2)
        present = np.zeros((n, k))
        present[speakers, occasions] = 1
        design = np.diag(present.sum(axis=0)) - present.T @ (present / counts[:, None])
        sums = np.bincount(occasions, own)
        of_occasions = float(sums @ np.linalg.pinv(design, rtol=1e-10, hermitian=True) @ sums)
        per_speaker = (n_values - k) / (n - 1)
    df_error, df_occasions = n_values - n - (k - 1), max(k - 1, 1)
    error = max(within - of_occasions, 0)
    if not np.ptp(values) or df_error < 1:
        return Agreement(sem=sem)
    ms_error, ms_speakers = error / df_error, (total - error) / (n - 1)
    ms_occasions = of_occasions / df_occasions if k > 1 else ms_error
    share = per_speaker * df_occasions / (n_values - n)
    noise = share * ms_occasions + (per_speaker - 1 - share) * ms_error

    def icc_at(f_ratio: float) -> float:
        return float((f_ratio * ms_speakers - ms_error) / (f_ratio * ms_speakers + noise))

    icc, df = icc_at(1), df_error
    if k > 1 and icc < 1:  # Satterthwaite's degrees of freedom allow for the occasions' variance.
        first = share * icc / (1 - icc) * ms_occasions
        second = (1 + (per_speaker - share) * icc / (1 - icc)) * ms_error
        df = (first + second) ** 2 / (first**2 / df_occasions + second**2 / df_error or 1)
    low, high = (icc_at(1 / special.fdtri(n - 1, df, tail)) for tail in (0.975, 0.025))
    return Agreement(icc=icc, icc_ci_low=low, icc_ci_high=high, sem=sem)


class Error(BaseModel):
    """What `score` needs to tell a change from the variation of a stable speaker."""

    is_across_days: bool
    icc: float | None
    degrees: int
    # Each scale has the variance of a visit itself, and that of one take within its visit.
    variances: dict[Scale, tuple[float, float]]
    scale: Scale

    def stable_range(
        self, start: np.ndarray, n_before: np.ndarray | int, n_after: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the range that holds a stable speaker's next value 95 times in 100.

        Each value is the mean of so many takes. One that its scale cannot hold is judged as it is.
        """

        critical = special.stdtrit(self.degrees, 0.975) if self.degrees < _FEW_DEGREES else _Z

        def on(scale: Scale) -> np.ndarray:
            of_visit, of_take = self.variances[scale]
            reach = critical * np.sqrt(2 * of_visit + of_take * (1 / n_before + 1 / n_after))
            ends = to_scale(scale, start) + np.multiply.outer([-1, 1], reach * np.ones_like(start))
            return from_scale(scale, np.maximum(ends, 0) if scale == "sqrt" else ends)

        with np.errstate(all="ignore"):
            lower, upper = np.where(_holds(start, self.scale), on(self.scale), on("raw"))
        return lower, upper


@dataclass(frozen=True, kw_only=True)
class Reliability:
    """One feature's row of reliability.csv, in one task."""

    n_speakers: int
    repeats: Spacing
    days_apart: float = math.nan
    agreement: Agreement = Agreement()
    practice_shift: float = math.nan  # This is the mean of each second value less the first.
    error: Error | None = None  # There is none if too few repeats show it.

    @property
    def is_poor(self) -> bool:
        return self.agreement.icc < POOR_ICC

    @property
    def status(self) -> str:
        if self.n_speakers < MIN_SPEAKERS:
            return f"too few speakers with repeats ({self.n_speakers} of the {MIN_SPEAKERS} needed)"
        cautions = {
            "too unreliable to judge one person by": self.is_poor,
            "no speaker differs from another": math.isnan(self.agreement.icc),
            "too few repeats to judge a change by": not self.error,
            "trials understate the variation between days": self.repeats == "trials",
        }
        return "; ".join(words for words, holds in cautions.items() if holds) or "ok"


@dataclass(frozen=True, kw_only=True, eq=False)
class Repeats:
    """Which of one task's takes are of the same speaker and the same visit, and in what order."""

    speakers: np.ndarray
    visits: np.ndarray
    visit_order: np.ndarray  # This and the next two are NaN where the table does not say.
    trial_order: np.ndarray
    days: np.ndarray

    @classmethod
    def of(cls, timeline: pd.DataFrame) -> Self:
        """Take the rows of a `timeline` that are of one task."""
        return cls(
            speakers=pd.factorize(timeline["speaker"], sort=True)[0],
            visits=pd.factorize(timeline["visit"], sort=True)[0],
            visit_order=timeline["order"].to_numpy(float),
            trial_order=timeline["trial"].to_numpy(float),
            days=timeline["day"].to_numpy(float),
        )

    def trial_sd(self, values: np.ndarray) -> float:
        """Give the SD between the takes of one visit, pooled over the visits."""
        is_known = ~np.isnan(values)
        visits, places = np.unique(self.visits[is_known], return_inverse=True)
        own, degrees = _centred(values[is_known], places), len(places) - len(visits)
        return math.sqrt(own @ own / degrees) if degrees >= _MIN_DEGREES else math.nan

    def reliability(self, values: np.ndarray) -> Reliability | None:
        """Estimate it between visits if enough speakers came again, or else between trials."""
        rows = np.flatnonzero(~np.isnan(values))
        _, firsts, visits = np.unique(self.visits[rows], return_index=True, return_inverse=True)
        firsts, values = rows[firsts], values[rows]
        of_visits = _Series.of(self.speakers[firsts], self.visit_order[firsts])
        # A speaker's trials come from their first visit that has several.
        several = _Series.of(
            self.speakers[firsts], self.visit_order[firsts], np.bincount(visits) > 1
        )
        is_trial = np.isin(visits, several.firsts)
        of_trials = _Series.of(self.speakers[rows], self.trial_order[rows], is_trial)
        if of_visits.degrees < min(_MIN_DEGREES, of_trials.degrees):
            return _estimated(of_trials, values, np.arange(len(values)), "trials", 0)
        if not of_visits.degrees:
            return None
        gaps = np.abs(of_visits.steps(self.days[firsts]))
        days = float(np.median(gaps)) if len(gaps) and not np.isnan(gaps).any() else math.nan
        repeats: Spacing = "days apart" if days >= 1 else "trials" if days < 1 else "visits"
        return _estimated(of_visits, values, visits, repeats, days)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Series:
    """The measurements of the speakers who have several, each speaker's in order."""

    at: np.ndarray
    speakers: np.ndarray
    occasions: np.ndarray
    is_ordered: bool
    firsts: np.ndarray  # This has each speaker's first measurement, also if it is their only one.

    @classmethod
    def of(cls, speakers: np.ndarray, order: np.ndarray, used: np.ndarray | bool = True) -> Self:
        at = np.flatnonzero(np.broadcast_to(used, len(speakers)))
        at = at[np.lexsort((order[at], speakers[at]))]
        _, starts, counts = np.unique(speakers[at], return_index=True, return_counts=True)
        occasions = np.arange(len(at)) - starts.repeat(counts)
        is_kept = (counts > 1).repeat(counts) & (occasions < _MAX_OCCASIONS)
        kept, occasions = at[is_kept], occasions[is_kept]
        return cls(
            at=kept,
            speakers=np.cumsum(occasions == 0) - 1,
            occasions=occasions,
            is_ordered=bool(np.all(np.diff(order[kept])[occasions[1:] > 0] > 0)),
            firsts=at[starts],
        )

    @property
    def n_speakers(self) -> int:
        return int(np.sum(self.occasions == 0))

    @property
    def degrees(self) -> int:
        return len(self.at) - self.n_speakers

    def steps(self, values: np.ndarray) -> np.ndarray:
        """Give each speaker's second value less their first."""
        return np.diff(values[self.at])[self.occasions[1:] == 1]


def _estimated(
    series: _Series,
    takes: np.ndarray,
    sittings: np.ndarray,
    repeats: Spacing,
    days: float,
) -> Reliability:
    """Estimate from the mean of each sitting's takes. `series` lists the sittings."""
    if (n := series.n_speakers) < MIN_SPEAKERS:
        return Reliability(n_speakers=n, repeats=repeats)
    n_takes = np.bincount(sittings)
    means = np.bincount(sittings, takes) / n_takes
    values = means[series.at]
    found = agreement(values, series.speakers, series.occasions if series.is_ordered else None)

    def variances(scale: Scale) -> tuple[float, float]:
        """Split the means' variance into a visit's own, and what more takes would lessen."""
        whole = np.sum(_centred(to_scale(scale, values), series.speakers) ** 2) / series.degrees
        if repeats == "trials":
            return 0, _rounded(whole / np.mean(1 / n_takes[series.at]))
        of_take, inverse = 0.0, np.mean(1 / n_takes[series.at])
        if (degrees := len(takes) - len(means)) >= _MIN_DEGREES and _holds(takes, scale).all():
            of_take = np.sum(_centred(to_scale(scale, takes), sittings) ** 2) / degrees
            of_take = min(of_take, whole / inverse)
        return _rounded(whole - of_take * inverse), _rounded(of_take)

    error = None
    if series.degrees >= _MIN_DEGREES and n >= MIN_SHOWN:
        scale = _evenest_scale(values, series.speakers)
        error = Error(
            is_across_days=repeats != "trials",
            icc=None if math.isnan(found.icc) else round(found.icc, 4),
            degrees=series.degrees,
            variances={"raw": variances("raw"), scale: variances(scale)},
            scale=scale,
        )
    is_shift_known = series.is_ordered and n >= MIN_SHOWN
    return Reliability(
        n_speakers=n,
        repeats=repeats,
        days_apart=days,
        agreement=found,
        practice_shift=float(series.steps(means).mean()) if is_shift_known else math.nan,
        error=error,
    )


def _evenest_scale(values: np.ndarray, speakers: np.ndarray) -> Scale:
    """Choose the scale on which the error is most alike at all values, by Box and Cox's test."""
    counts = np.bincount(speakers)
    levels = np.bincount(speakers, values) / counts
    degrees = np.where(levels > 0, counts - 1, 0)
    log_level = degrees @ np.log(np.where(levels > 0, levels, 1))
    likelihoods: dict[Scale, float] = {"raw": -math.inf}
    for scale, power in _POWERS.items():
        if _holds(values, scale).all():
            own = _centred(to_scale(scale, values), speakers) / (power or 1)
            if squares := own @ own:
                likelihoods[scale] = (power - 1) * log_level - degrees.sum() / 2 * math.log(squares)
    likelihoods["raw"] += _LIKELIHOOD_MARGIN
    return max(likelihoods, key=likelihoods.__getitem__)


def _holds(values: np.ndarray, scale: Scale) -> np.ndarray:
    return {"log": values > 0, "sqrt": values >= 0}.get(scale, np.ones(len(values), bool))


def _centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]


def _rounded(variance: float) -> float:
    return max(0, significant(variance))
