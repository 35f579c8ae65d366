"""What the report shows of one feature. Its plots are drawn from the stored quantiles alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product

import numpy as np

from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.norms.distribution import Distribution
from speechnorms.analysis.norms.limits.interval import Limit, width
from speechnorms.analysis.norms.partitions import Partition
from speechnorms.analysis.norms.reference import ReferenceCell, ReferenceFeature
from speechnorms.analysis.norms.report.charts import Axis, CentileChart, centile_chart
from speechnorms.analysis.norms.results import SIMULATED, Cell, FeatureNorms
from speechnorms.analysis.norms.scoring.cells import cells_of
from speechnorms.analysis.norms.trend import Trend
from speechnorms.analysis.pages import counted, figure, sentence
from speechnorms.analysis.sexes import SEX_COLUMNS

Groups = Mapping[str, Sequence[str]]  # These are the values of each partition column.
_NONE = "–"
_BINS = 25


@dataclass(frozen=True, kw_only=True)
class GroupRow:
    group: str
    n_speakers: int
    status: str
    median: str = _NONE
    limits: Sequence[tuple[str, str]] = ((_NONE, ""), (_NONE, ""))  # each with its CI
    remark: str = ""
    plot: dict[str, str] = field(default_factory=dict)  # SVG paths by their class
    stands_for: str = ""  # the kinds of speaker, as norms.js reads them
    by_year: str = ""  # `year:median:lower:upper` for each year of a curve, for norms.js to fill in


@dataclass(frozen=True, kw_only=True, eq=False)
class Card:
    feature: FeatureNorms
    label: str
    rows: list[GroupRow]  # the groups that `score` compares speakers with
    other_rows: list[GroupRow]
    axis: Axis | None  # None if no row has limits
    centiles: list[CentileChart]
    follows: list[str]  # the covariates that `score` adjusts the limits for

    @property
    def follows_age(self) -> bool:
        return any(row.by_year for row in self.rows)


def card_of(feature: FeatureNorms, stored: ReferenceFeature, groups: Groups) -> Card:
    cells = {str(cell.partition): cell for cell in feature.cells}
    picked, scale = _picked(stored, groups), _scale(feature)
    curves = [
        (each, kinds, _by_year(each.trend, each.distribution))
        for each, kinds in picked
        if each.trend and each.distribution and "age" in each.trend.names
    ]
    partitions = [(each, kinds) for each, kinds in picked if not each.trend]
    marks = [mark for each, _ in partitions for mark in _marks(each.distribution)]
    marks += [mark for *_, years in curves for row in years.values() for mark in row]
    axis = _axis(marks, feature.is_count) if marks else None
    rows = []
    for each, kinds in partitions:
        if cell := cells.pop(each.name, None):
            row = _row(cell, scale, feature.is_count)
        else:
            row = GroupRow(group=_in_words(each), n_speakers=0, status="No such speakers.")
        if cell and axis and each.distribution:
            remark = _other_limits(cell, scale, feature.is_count)
            row = replace(row, plot=_plot(cell, each.distribution, axis), remark=remark)
        rows.append(replace(row, stands_for=" ".join(kinds)))
    rows += [_curve_row(*curve, scale, feature.is_count) for curve in curves]
    return Card(
        feature=feature,
        label=label_of(feature.name),
        rows=rows,
        other_rows=[_row(cell, scale, feature.is_count) for cell in cells.values()],
        axis=axis,
        centiles=[
            centile_chart(feature.centiles[cell.partition], cell.partition)
            for cell in feature.adjusted
            if cell.partition in feature.centiles and "age" in cell.trend.names
        ],
        follows=list(dict.fromkeys(name for cell in feature.adjusted for name in cell.trend.names)),
    )


def _picked(stored: ReferenceFeature, groups: Groups) -> list[tuple[ReferenceCell, list[str]]]:
    """Ask `score` for the cells of each kind of speaker, and list the kinds that each cell got.

    A kind is written as the position of its value in each column, or "*" where any will do.
    """
    options = [
        [(str(n), value.lower()) for n, value in enumerate(values)]
        if column in stored.splits or column in SEX_COLUMNS
        else [("*", "")]
        for column, values in groups.items()
    ]
    # A take whose covariates are unknown is offered its group's trend, and gets its partition.
    trends = [cell.trend for cell in stored.adjusted if cell.trend]
    unknown = {name: np.array([np.nan]) for trend in trends for name in trend.names}
    found: dict[tuple[str, bool], tuple[ReferenceCell, list[str]]] = {}
    for kind in product(*options):
        speaker = {column: value for column, (_, value) in zip(groups, kind, strict=True)}
        for cell, _, _ in cells_of(stored, speaker, np.array([0]), unknown, None):
            _, kinds = found.setdefault((cell.name, cell.trend is None), (cell, []))
            kinds.append(",".join(position for position, _ in kind) or "*")
    return list(found.values())


def _by_year(trend: Trend, distribution: Distribution) -> dict[int, list[float]]:
    """Give the median and both limits at each year of age, with other covariates typical."""
    age = next(term for term in trend.terms if term.covariate == "age")
    years = np.arange(math.ceil(age.knots[0]), math.floor(age.knots[-1]) + 1)
    years = years[age.covers(years)]
    typical = {term.covariate: np.array([term.typical]) for term in trend.terms}
    marks = np.array([distribution.quantile(0.5), distribution.lower, distribution.upper], float)
    centiles = trend.centiles(marks, typical | {"age": years})
    return dict(zip(years.tolist(), centiles.T.tolist(), strict=True))


def _curve_row(
    cell: ReferenceCell,
    kinds: list[str],
    years: dict[int, list[float]],
    scale: float,
    is_count: bool,
) -> GroupRow:
    others = [term for term in (cell.trend or Trend()).terms if term.covariate != "age"]
    held = "".join(f", at {term.covariate} {term.typical:g}" for term in others)
    return GroupRow(
        group=_in_words(cell).removeprefix("all "),
        n_speakers=cell.n_speakers,
        status=_cautions(cell.status),
        remark=f"From a curve through speakers of all ages{held}.",
        plot=dict.fromkeys(("band", "limit", "median"), "M0 0"),
        stands_for=" ".join(kinds),
        by_year=" ".join(
            ":".join([str(year), *(_figure(mark, scale, is_count) for mark in marks)])
            for year, marks in years.items()
        ),
    )


def _in_words(cell: ReferenceCell) -> str:
    return Partition(tuple(cell.partition.items())).in_words


def _figure(value: float, scale: float, is_count: bool) -> str:
    return _NONE if math.isnan(value) else figure(value, scale, is_count)


@lru_cache(maxsize=1000)
def _cautions(status: str) -> str:
    return sentence("; ".join(part for part in status.split("; ") if part not in ("ok", SIMULATED)))


def _scale(feature: FeatureNorms) -> float:
    """Give the size of which the figures show three digits."""
    everyone = feature.cells[0]
    lower, upper = everyone.used.limits
    if everyone.interval:
        return width(lower.value, upper.value, everyone.median) / 2
    return 2 * everyone.sample.sd


def _row(cell: Cell, scale: float, is_count: bool) -> GroupRow:
    def limit(each: Limit) -> tuple[str, str]:
        if not each.exists:
            return _NONE, ""
        value, low, high = (figure(end, scale, is_count) for end in vars(each).values())
        return value, f"{low} to {high}"

    return GroupRow(
        group=cell.partition.in_words,
        n_speakers=cell.sample.n_speakers,
        median=_figure(cell.median, scale, is_count),
        limits=[limit(each) for each in cell.used.limits],
        status=_cautions(cell.status),
    )


def _other_limits(cell: Cell, scale: float, is_count: bool) -> str:
    """Say what the limits would be with the outliers, if they were dropped, or else without."""
    drops = cell.options.drop_outliers
    other = (cell.with_outliers if drops else cell.without_outliers).interval
    if not (cell.n_outliers and other):
        return ""
    limits = " to ".join(figure(each.value, scale, is_count) for each in other.limits.values())
    return f"{'With' if drops else 'Without'} {counted(cell.n_outliers, 'outlier')}: {limits}."


def _marks(distribution: Distribution | None) -> list[float]:
    if distribution is None:
        return []
    limits = [limit for limit in (distribution.lower, distribution.upper) if limit is not None]
    return [*limits, distribution.quantile(0.025), distribution.quantile(0.975)]


def _axis(marks: list[float], is_count: bool) -> Axis:
    known = [mark for mark in marks if not math.isnan(mark)]
    low, high = min(known), max(known)
    if is_count and high - low < _BINS and abs(high) < 1e6:  # Each whole number gets a bar.
        low, high = math.floor(low) - 1.5, math.ceil(high) + 1.5
        return Axis(low=low, high=high, bins=round(high - low))
    margin = max((high - low) * 0.15, abs(high) * 1e-6) if high > low else abs(high) * 0.1 or 1
    return Axis(low=low - margin, high=high + margin, bins=_BINS)


def _plot(cell: Cell, distribution: Distribution, axis: Axis) -> dict[str, str]:
    """Draw a row in a box 100 wide. The bars stand on 100, and the CIs lie beneath them."""

    def at(value: float, edge: int = 0) -> str:
        return f"{edge if math.isnan(value) else axis.percent(value):.3g}"

    lower, upper = cell.used.limits
    paths = {"band": f"M{at(lower.value)} 0V100H{at(upper.value, 100)}V0Z"}
    edges = np.linspace(axis.low, axis.high, axis.bins + 1)
    paths["bars"] = axis.outline(np.diff(distribution.percentiles(edges)))
    paths |= {"limit": "", "ci": "", "open": "", "median": f"M{at(cell.median)} 0V100"}
    for limit in (each for each in (lower, upper) if each.exists):
        paths["limit"] += f"M{at(limit.value)} 0V112"
        for end, edge in ((limit.ci_low, 0), (limit.ci_high, 100)):
            paths["open" if math.isnan(end) else "ci"] += f"M{at(limit.value)} 112H{at(end, edge)}"
    return paths
