"""The report of a set of norms."""

import numpy as np

from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS, min_speakers
from speechnorms.analysis.norms.report import charts
from speechnorms.analysis.norms.report.methods import OUTLIER_RULES, methods_paragraph
from speechnorms.analysis.norms.results import FeatureNorms, Norms, TaskNorms
from speechnorms.analysis.pages import render


def norms_report(norms: Norms) -> str:
    """Render the report as one self-contained HTML page."""
    cells = norms.cells
    return render(
        "norms.html",
        norms=norms,
        provenance=norms.provenance,
        n_cells=len(cells),
        n_with_limits=sum(cell.interval is not None for cell in cells),
        n_features=len({feature.name for task in norms.tasks for feature in task.features}),
        methods=methods_paragraph(norms),
        outlier_rule=OUTLIER_RULES[norms.options.outliers],
        min_speakers=min_speakers(norms.options.method),
        advised_speakers=ADVISED_SPEAKERS,
        axis_of=_axis,
        centile_chart=charts.centile_chart,
        correlations_of=_correlations,
        outliers_of=_outlier_counts,
        speakers_needed_in=_speakers_needed,
    )


def _axis(feature: FeatureNorms) -> charts.Axis:
    marks = [cell.sample.median for cell in feature.cells if cell.sample.n_speakers]
    for cell in feature.cells:
        marks += [limit.value for limit in cell.interval.limits.values()] if cell.interval else []
    return charts.Axis.around(feature.cells[0].takes, marks)


def _correlations(task: TaskNorms) -> str:
    order = [member for cluster in task.clusters for member in cluster]
    return charts.correlation_image(task.joint.pearson[np.ix_(order, order)])


def _outlier_counts(task: TaskNorms) -> dict[str, int]:
    """Count the values that each rule flags in the recommended partitions."""
    cells = [cell for feature in task.features for cell in feature.recommended]
    rules = cells[0].flags if cells else ()
    return {rule.title(): sum(int(cell.flags[rule].sum()) for cell in cells) for rule in rules}


def _speakers_needed(task: TaskNorms) -> list[dict[str, object]]:
    """List each partition's shortfall, in the feature for which it has most speakers."""
    rows = []
    for cells in zip(*(feature.cells for feature in task.features), strict=True):
        fullest = max(cells, key=lambda cell: cell.sample.n_speakers)
        estimates = [n for cell in cells if (n := cell.shortfall.for_narrow_cis) is not None]
        rows.append(
            {
                "cell": fullest,
                "n_recommended": sum(cell.recommended for cell in cells),
                "for_narrow_cis": int(np.median(estimates)) if estimates else None,
            }
        )
    return rows
