"""Reference limits and their confidence intervals, by each method."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from speechnorms.analysis.norms import boxcox
from speechnorms.analysis.norms.limits import gaussian, percentile
from speechnorms.analysis.norms.limits.interval import Interval, Limit, NoLimitsError, min_speakers
from speechnorms.analysis.norms.limits.resampling import Draws, Estimator, bootstrap
from speechnorms.analysis.norms.limits.robust import robust_limits
from speechnorms.analysis.norms.options import Method, Options, Sides
from speechnorms.analysis.norms.sample import Sample

_NOT_GAUSSIAN = "not Gaussian, as this method assumes"
# A sample is skewed if its median lies this far from midway between the outer deciles.
_MAX_DECILE_SKEW = 0.2


@dataclass(frozen=True, kw_only=True)
class _Fit:
    name: str
    limits: list[float]
    estimator: Estimator
    ci_name: str = ""  # empty where only the bootstrap gives a confidence interval
    cis: Callable[[], tuple[list[float], list[float]] | np.ndarray] = lambda: ([], [])
    reaches_past_sample: bool = True
    cautions: tuple[str, ...] = ()


def reference_interval(
    sample: Sample, options: Options | None = None, sides: Sides = "both", *, cis: bool = True
) -> Interval:
    """Compute the limits that hold 95% of takes, with 90% confidence intervals if `cis`.

    Raises NoLimitsError with too few speakers, or if the method cannot be used on these values.
    """
    options, n = options or Options(), sample.n_speakers
    if n < (least := min_speakers(options.method)):
        raise NoLimitsError(f"too few speakers for limits ({n} of the {least} needed)")
    tail = 0.025 if sides == "both" else 0.05
    fit = _FITS[options.method](sample, tail)
    if not cis:
        ci_name, below, above = "no", [], []
    elif fit.ci_name and not options.bootstrap:
        ci_name, (below, above) = fit.ci_name, fit.cis()
    else:
        ci_name = "speaker bootstrap"
        below, above = bootstrap(
            sample, fit.estimator, resamples=options.resamples, seed=options.seed
        )
        if not fit.reaches_past_sample and percentile.is_unbounded(n, tail):
            below[0] = above[1] = math.nan
    lower = Limit() if sides == "upper" else Limit(fit.limits[0], *map(float, below))
    upper = Limit() if sides == "lower" else Limit(fit.limits[1], *map(float, above))
    if math.isinf(upper.value):
        raise NoLimitsError("no upper limit: the fitted distribution's tail is too long")
    weighted = "speaker-weighted " if sample.has_repeats else ""
    one_sided = "" if sides == "both" else "one-sided "
    impossible = lower.value < 0 <= sample.values[0]
    return Interval(
        lower=lower,
        upper=upper,
        method=f"{one_sided}{weighted}{fit.name}, {ci_name} CI",
        cautions=fit.cautions + (("lower limit is below zero",) if impossible else ()),
    )


def _percentile(sample: Sample, tail: float, *, rounded: bool) -> _Fit:
    return _Fit(
        name="rounded-rank percentile" if rounded else "percentile",
        limits=percentile.percentile_limits(sample, tail, rounded=rounded),
        estimator=partial(percentile.resampled_percentiles, tail=tail, rounded=rounded),
        ci_name="effective-n" if sample.has_repeats else "rank",
        cis=partial(percentile.percentile_cis, sample, tail),
        reaches_past_sample=False,
    )


def _parametric(sample: Sample, tail: float) -> _Fit:
    estimator = partial(gaussian.gaussian_limits, tail=tail)
    return _Fit(
        name="parametric",
        limits=estimator(sample, Draws.of(sample)).ravel().tolist(),
        estimator=estimator,
        ci_name="" if sample.has_repeats else "normal",
        cis=partial(gaussian.gaussian_cis, sample.values, tail),
        cautions=()
        if gaussian.passes_anderson_darling(sample, sample.values)
        else (_NOT_GAUSSIAN,),
    )


def _boxcox(sample: Sample, tail: float) -> _Fit:
    if sample.values[0] <= 0:
        raise NoLimitsError("no limits: Box-Cox needs every value above zero")
    power = boxcox.ml_power(sample)
    values = boxcox.transform(sample, power)
    limits = gaussian.boxcox_limits(sample, Draws.of(sample), tail, np.array([power]))
    # Each resample refits the power, so that the CIs allow for its uncertainty.
    nearby = power + np.linspace(-2, 2, 41)
    return _Fit(
        name=f"Box-Cox (lambda {power:z.2f})",
        limits=limits.ravel().tolist(),
        estimator=partial(gaussian.boxcox_limits, tail=tail, powers=nearby),
        ci_name="" if sample.has_repeats else "normal",
        cis=lambda: boxcox.inverse_transform(sample, gaussian.gaussian_cis(values, tail), power),
        cautions=() if gaussian.passes_anderson_darling(sample, values) else (_NOT_GAUSSIAN,),
    )


def _robust(sample: Sample, tail: float) -> _Fit:
    estimator = partial(robust_limits, tail=tail)
    limits = estimator(sample, Draws.of(sample)).ravel()
    if np.isnan(limits).any():
        raise NoLimitsError("no robust limits: half the speakers have the same value")
    low, high = sample.quantile(0.1), sample.quantile(0.9)
    skewed = abs(high + low - 2 * sample.median) > _MAX_DECILE_SKEW * (high - low)
    return _Fit(
        name="robust",
        limits=limits.tolist(),
        estimator=estimator,
        cautions=("not symmetric, as this method assumes",) if skewed else (),
    )


_FITS: dict[Method, Callable[[Sample, float], _Fit]] = {
    "percentile": partial(_percentile, rounded=False),
    "rounded-rank": partial(_percentile, rounded=True),
    "parametric": _parametric,
    "boxcox": _boxcox,
    "robust": _robust,
}
