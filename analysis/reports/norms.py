"""The report of a set of norms."""

from speechnorms.analysis.norms import comparisons, limits, statuses
from speechnorms.analysis.norms.results import FeatureNorms, Norms
from speechnorms.analysis.reports.pages import render
from speechnorms.analysis.reports.plots import Axis


def norms_report(norms: Norms) -> str:
    """One HTML page that needs no other file and no network."""
    cells = norms.cells
    with_limits = [cell for cell in cells if cell.interval]
    return render(
        "norms.html",
        norms=norms,
        provenance=norms.provenance,
        n_cells=len(cells),
        n_with_limits=len(with_limits),
        n_features=len({feature.name for task in norms.tasks for feature in task.features}),
        repeats={cell.sample.has_repeats for cell in with_limits},
        axis_of=_axis,
        limits=limits,
        comparisons=comparisons,
        statuses=statuses,
    )


def _axis(feature: FeatureNorms) -> Axis:
    marks = [cell.median for cell in feature.cells if cell.sample.n_speakers]
    for cell in feature.cells:
        if cell.interval:
            marks += [cell.interval.lower.value, cell.interval.upper.value]
    return Axis.around(feature.cells[0].sample, marks)
