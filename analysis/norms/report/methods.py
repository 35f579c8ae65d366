"""A methods paragraph, written from what was run."""

from collections.abc import Iterator

from speechnorms.analysis.norms import comparisons, joint, regression
from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS, WIDE_CI, min_speakers
from speechnorms.analysis.norms.options import OutlierRule
from speechnorms.analysis.norms.repeats import plan_notes
from speechnorms.analysis.norms.results import Norms

_LIMITS = {
    "percentile": "the 2.5th and 97.5th percentiles, interpolated at rank p(n + 1) after CLSI EP28",
    "rounded-rank": "the 2.5th and 97.5th percentiles, at the whole rank nearest to p(n + 1)",
    "parametric": "the mean ± 1.96 SD",
    "boxcox": "the mean ± 1.96 SD after a Box-Cox transform fitted by maximum likelihood",
    "robust": "those of Horn and Pesce’s robust method for the central 95%",
}
_CIS = {
    "rank CI": "binomial ranks",
    "effective-n CI": "the effective sample size in each tail, where speakers gave several takes",
    "normal CI": "normal theory",
    "speaker bootstrap CI": "resampling speakers ({resamples:,} resamples, seed {seed})",
}
OUTLIER_RULES: dict[OutlierRule, str] = {
    "horn": "Horn’s rule (Tukey’s fences after a Box-Cox transform)",
    "tukey": "Tukey’s fences",
    "reed": "the Dixon-Reed rule",
    "mahalanobis": f"a robust Mahalanobis distance (chi-squared, p < {joint.OUTLIER_SHARE})",
}


def methods_paragraph(norms: Norms) -> str:
    return " ".join([*_population(norms), *_limits(norms), *_partitions(norms), *_joint(norms)])


def _population(norms: Norms) -> Iterator[str]:
    n_takes = sum(task.n_takes for task in norms.tasks)
    simulated = ", including simulated ones" if norms.provenance.simulated else ""
    yield (
        f"Reference intervals were made with speechnorms {norms.provenance.version} from "
        f"{n_takes:,} takes by {norms.n_speakers:,} speakers{simulated}."
    )
    if norms.exclusions:
        reasons = "; ".join(f"{out.reason.lower()}: {out.n_takes:,}" for out in norms.exclusions)
        yield f"Other takes were left out ({reasons})."
    if combined := list(plan_notes(norms.tasks)):
        yield "A visit’s items and trials of one task count as one take."
        yield from combined
    if any(cell.sample.has_repeats for cell in norms.cells):
        yield "Where a speaker gave several takes, those shared one unit of weight."


def _limits(norms: Norms) -> Iterator[str]:
    options = norms.options
    used = {cell.interval.method.rpartition(", ")[2] for cell in norms.cells if cell.interval}
    if used:
        yield f"Limits are {_LIMITS[options.method]}."
        cis = [text.format(**vars(options)) for name, text in _CIS.items() if name in used]
        yield f"Their 90% confidence intervals come from {' or '.join(cis)}."
    for side, rank, names in (
        ("upper", "95th", options.upper_only),
        ("lower", "5th", options.lower_only),
    ):
        if names:
            which = "all features" if "all" in names else ", ".join(names)
            yield f"Only the {side} limit, for the {rank} percentile, is given for {which}."
    yield (
        f"Limits need {min_speakers(options.method)} speakers and are provisional under "
        f"{ADVISED_SPEAKERS}; a confidence interval is called wide if it spans over "
        f"{WIDE_CI:.0%} of the reference interval."
    )
    cells = [cell for cell in norms.cells if cell.recommended]
    yield (
        f"Of the {sum(len(cell.takes.values) for cell in cells):,} values in the recommended "
        f"partitions, {sum(cell.n_outliers for cell in cells):,} were flagged by "
        f"{OUTLIER_RULES[options.outliers]} and {'removed' if options.drop_outliers else 'kept'}."
    )


def _partitions(norms: Norms) -> Iterator[str]:
    features = [feature for task in norms.tasks for feature in task.features]
    if any(any(feature.comparisons.values()) for feature in features):
        yield (
            f"Partitions by {' and '.join(norms.by)} were recommended where two criteria agreed: "
            f"Harris and Boyd’s (z above 3√(N/240), or one SD over {comparisons.MAX_SD_RATIO} "
            f"times the other) and Ichihara’s SD ratio of {comparisons.MAX_SDR} or more. "
            "Both used each speaker’s mean, in logarithms where those were less skewed, in "
            f"groups of {comparisons.MIN_COMPARED} speakers or more. "
            "Groups were also split where one "
            f"spread over {comparisons.MAX_SPREAD_RATIO} times as widely as another (Brown and "
            f"Forsythe’s test, p < {comparisons.SIGNIFICANCE})."
        )
        if len(norms.by) > 1:
            yield (
                "Once a column was chosen, the others were judged with its effect taken out, and "
                "then within each of its groups and each sex."
            )
    if any(feature.trend_cells for feature in features):
        yield (
            f"In groups of {regression.MIN_SPEAKERS} speakers or more, centiles follow "
            f"{' and '.join(['age', *norms.adjust])} where a test showed an effect on level or "
            f"spread (p < {comparisons.SIGNIFICANCE}). After Altman, the level and the absolute "
            "residuals were each fitted as a penalised linear spline, by ridge "
            "regression, and the centiles are those of the scaled residuals. They are not "
            "extrapolated."
        )


def _joint(norms: Norms) -> Iterator[str]:
    if any(len(task.features) > 1 for task in norms.tasks):
        yield (
            "Features were clustered by complete linkage on their Pearson correlations within "
            f"partitions, at |r| ≥ {norms.options.cluster_threshold:g}, with each cluster’s most "
            "central feature as its prototype."
        )
