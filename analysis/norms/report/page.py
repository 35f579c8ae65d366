"""The report of a set of norms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from speechnorms.analysis.dataset.ages import MAX_AGE, age_range
from speechnorms.analysis.features.catalogue import CATALOGUE, label_of
from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS, min_speakers
from speechnorms.analysis.norms.privacy import MIN_SHOWN
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.reliability import POOR_ICC
from speechnorms.analysis.norms.report import charts
from speechnorms.analysis.norms.report.cards import Card, Groups, card_of
from speechnorms.analysis.norms.report.methods import methods_paragraph
from speechnorms.analysis.norms.results import Cell, Norms, TaskNorms
from speechnorms.analysis.pages import capitalised, render

_OF_A_RARE_FEATURE = "among all speakers"


@dataclass(frozen=True, kw_only=True)
class _Need:
    """The speakers that a group still needs, in whichever of some features has fewest."""

    name: str
    remark: str
    n_speakers: int
    for_limits: int
    for_advised: int
    for_narrow_cis: int | None  # the median over the features


@dataclass(frozen=True, kw_only=True, eq=False)
class _Section:
    name: str
    norms: TaskNorms
    cards: list[Card]
    needs: list[_Need]
    conditions: list[str]
    correlations: str  # the URL of an image

    @property
    def by_reliability(self) -> list[Card]:
        """The cards of the features that speakers repeated, with the most reliable first."""
        iccs = [
            (np.nan_to_num(card.feature.reliability.agreement.icc, nan=-np.inf), card)
            for card in self.cards
            if card.feature.reliability
        ]
        return [card for _, card in sorted(iccs, key=lambda pair: -pair[0])]


def norms_report(norms: Norms, reference: Reference | None = None) -> str:
    """Render the report as one self-contained HTML page. `reference` saves making it again."""
    reference = reference or Reference.of(norms)
    stored = {task.name: task for task in reference.tasks}
    groups = _groups(norms)
    spans = [task.ages for task in reference.tasks if task.ages]
    ages = (np.min(spans), np.max(spans)) if spans and np.max(spans) < MAX_AGE else None
    sections = [_section(task, stored.get(task.name), groups) for task in norms.tasks]
    choices = {column: list(_options(values)) for column, values in groups.items()}
    if any(card.follows_age for section in sections for card in section.cards):
        youngest, oldest = ages or (np.min(spans), 100)
        choices["age"] = list(_years(range(int(youngest), int(oldest) + 1), groups.get("age", ())))
    return render(
        "norms.html",
        norms=norms,
        provenance=norms.provenance,
        tasks=sections,
        choices=choices,
        ages=ages,
        has_limits=any(cell.interval for cell in norms.cells),
        methods=methods_paragraph(norms),
        min_speakers=min_speakers(norms.options.method),
        min_shown=MIN_SHOWN,
        poor_icc=POOR_ICC,
        advised_speakers=ADVISED_SPEAKERS,
    )


def _groups(norms: Norms) -> Groups:
    """List each partition column's values, with age bands in the order of age."""
    cells = [cell for task in norms.tasks for each in task.features[:1] for cell in each.cells]
    pairs = sorted({pair for cell in cells for pair in cell.partition.values})
    pairs.sort(key=lambda pair: np.nan_to_num(age_range(pair[1].lower())[1]) * (pair[0] == "age"))
    found = {column: [value for name, value in pairs if name == column] for column in norms.by}
    return {column: values or [""] for column, values in found.items()}


def _options(values: Sequence[str]) -> Iterator[dict[str, object]]:
    for position, value in enumerate(values):
        yield {"group": position, "label": capitalised(value) or "Not known", "year": ""}


def _years(years: range, bands: Sequence[str]) -> Iterator[dict[str, object]]:
    """Offer each year of age, with its band for the features that follow no curve."""
    ranges = [age_range(band.lower()) for band in bands]
    for year in years:
        band = next((n for n, (first, last) in enumerate(ranges) if first <= year <= last), "")
        yield {"group": band, "label": year, "year": year}


def _section(task: TaskNorms, stored: ReferenceTask | None, groups: Groups) -> _Section:
    order = [member for cluster in task.clusters for member in cluster]
    pairs = zip(task.features, stored.features if stored else (), strict=True)
    return _Section(
        name=task.name,
        norms=task,
        cards=[card_of(feature, each, groups) for feature, each in pairs],
        needs=list(_needs(task)),
        conditions=[
            f"{label_of(name).lower()} {value:g}\N{NO-BREAK SPACE}{CATALOGUE[name].unit}"
            for name, value in (stored.conditions if stored else {}).items()
        ],
        correlations=charts.correlation_image(task.joint.pearson[np.ix_(order, order)])
        if order
        else "",
    )


def neediest_tasks(norms: Norms) -> list[tuple[str, _Need]]:
    """Give each group's needs in the task in which it has fewest speakers, with that task."""
    found: dict[str, tuple[str, _Need]] = {}
    for task in norms.tasks:
        for need in _needs(task) if task.features else ():
            is_fewer = need.name not in found or need.n_speakers < found[need.name][1].n_speakers
            if is_fewer and need.remark != _OF_A_RARE_FEATURE:
                found[need.name] = task.name, need
    return list(found.values())


def _needs(task: TaskNorms) -> Iterator[_Need]:
    """Give each group's needs. Features that few speakers have would swamp those, so come apart."""
    sizes = [feature.cells[0].sample.n_speakers for feature in task.features]
    is_rare = [2 * size < max(sizes) and size < ADVISED_SPEAKERS for size in sizes]
    common = [feature for feature, rare in zip(task.features, is_rare, strict=True) if not rare]
    for feature in compress(task.features, is_rare):
        yield _need(label_of(feature.name), _OF_A_RARE_FEATURE, feature.cells[:1])
    for cells in zip(*(feature.cells for feature in common), strict=True):
        counts = [cell.sample.n_speakers for cell in cells]
        remarks = ["in the other measures"] * any(is_rare)
        if min(counts) < min(max(counts), ADVISED_SPEAKERS):
            remarks.append(f"fewest in {label_of(common[counts.index(min(counts))].name)}")
        yield _need(capitalised(cells[0].partition.in_words), "; ".join(remarks), cells)


def _need(name: str, remark: str, cells: Sequence[Cell]) -> _Need:
    neediest = min(cells, key=lambda cell: cell.sample.n_speakers)
    estimates = [n for cell in cells if (n := cell.shortfall.for_narrow_cis) is not None]
    return _Need(
        name=name,
        remark=remark,
        n_speakers=neediest.sample.n_speakers,
        for_limits=neediest.shortfall.for_limits,
        for_advised=neediest.shortfall.for_advised,
        for_narrow_cis=int(np.median(estimates)) if estimates else None,
    )
