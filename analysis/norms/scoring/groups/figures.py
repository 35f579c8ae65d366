"""The figures of `score --compare`, after figures 4, 5 and 10 of Botelho et al."""

import io
import logging
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from speechnorms.analysis.features.catalogue import label_of
from speechnorms.analysis.norms.feature_table import main_measures
from speechnorms.analysis.norms.reference import ReferenceTask
from speechnorms.analysis.norms.scoring.groups.comparison import Comparison

_log = logging.getLogger(__name__)

_WIDTH_IN = 7.1  # This spans both columns of a journal's page.
_ROWS_IN = 6.2  # Rows of measures fill this height at most, which leaves room for a caption.
_MAX_SPOKES, _MAX_LINES = 12, 200
_CENTRE, _RIM = -2.5, 3.0  # On a radar's spoke, the limits lie at -1 and 1.
# These are Okabe and Ito's colours. The markers tell groups apart in grey print too.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # A group may be called `$5 to $10`.
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.04,
    "svg.fonttype": "none",
    "svg.hashsalt": "speechnorms",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@dataclass(frozen=True, kw_only=True)
class Drawing:
    name: str
    caption: str
    files: dict[str, bytes]  # Each format has its content.


def drawings(
    comparison: Comparison, name: str, task: ReferenceTask, formats: Sequence[str]
) -> list[Drawing]:
    """Draw the figures of one task, whose name in the takes is `name`."""
    found = []
    with matplotlib.style.context(["default", _STYLE]):
        for kind, figure, caption in _TaskFigures(comparison, name, task):
            if "simulated" in comparison.groups:
                figure.suptitle("Simulated data", color="#b4471b", fontweight="bold")
            files = {each: _saved(figure, each) for each in formats}
            found.append(Drawing(name=kind, caption=caption, files=files))
    return found


def _saved(figure: Figure, file_format: str) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure.savefig(file, format=file_format, metadata=_UNDATED[file_format])
    # An SVG holds its text as text, which the viewer draws with its own fonts.
    if file_format == "pdf" and any("missing from" in str(each.message) for each in caught):
        _log.warning("The PDF's font lacks letters of some names. SVG figures keep them.")
    return file.getvalue()


def _wrapped(text: str, width: int) -> str:
    printable = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text)
    # A long name may also break after an underscore.
    lines = textwrap.fill(printable.replace("_", "_\0 "), width + 2, max_lines=3, placeholder="…")
    return re.sub("\0 ?", "", lines)


class _TaskFigures:
    def __init__(self, comparison: Comparison, name: str, task: ReferenceTask) -> None:
        def of_task(table: pd.DataFrame) -> pd.DataFrame:
            return table[table["task"] == name]

        self.groups = of_task(comparison.groups).set_index("group")
        self.features = of_task(comparison.features)
        self.speakers = of_task(comparison.speakers)
        self.deviations = of_task(comparison.deviations)
        self.styles: dict[str, dict[str, Any]] = {
            group: {"color": _COLOURS[at % len(_COLOURS)], "marker": _MARKERS[at % len(_MARKERS)]}
            for at, group in enumerate(comparison.participants["group"])
        }
        # The order does not depend on the results, so that no figure shows only the best ones.
        names = [feature.name for feature in task.features]
        firsts = [names[min(cluster)] for cluster in sorted(task.clusters, key=min)]
        self.main = main_measures(names, task.kind)
        self.leading = list(dict.fromkeys([*self.main, *firsts]))
        self.order = list(dict.fromkeys([*self.leading, *names]))

    def __iter__(self) -> Iterator[tuple[str, Figure, str]]:
        yield "outside", *self._outside()
        if radar := self._radar():
            yield "radar", *radar
        yield "deviations", *self._deviations()

    def _name(self, group: str, width: int) -> str:
        return f"{_wrapped(group, width)} (n = {self.groups['n_speakers'][group]})"

    def _outside(self) -> tuple[Figure, str]:
        present, n_groups = set(self.features["feature"]), len(self.groups)
        telling = self.features.query("n_speakers_judged + n_speakers_unmeasured > 0")["feature"]
        # A main measure is shown even if nobody was judged on it.
        kept = {*telling, *present.intersection(self.main)} or present
        row_in = max(0.3, 0.08 + 0.075 * n_groups)
        shown = [name for name in self.order if name in kept][: int(_ROWS_IN / row_in)]
        height = 0.9 + len(shown) * row_in + 0.2 * math.ceil(n_groups / 3)
        figure = Figure((_WIDTH_IN, height), layout="constrained")
        axes = figure.subplots(
            1, 3, sharey=True, width_ratios=[3, 1, 1], gridspec_kw={"wspace": 0.06}
        )
        step = 0.8 / n_groups
        for at, group in enumerate(self.groups.index):
            rows = (
                self.features[self.features["group"] == group].set_index("feature").reindex(shown)
            )
            y, style = np.arange(len(shown)) + (at + 0.5) * step - 0.4, self.styles[group]
            axes[0].hlines(
                y, rows["share_outside_ci_low"], rows["share_outside_ci_high"], style["color"], lw=1
            )
            axes[0].plot(rows["share_outside"], y, ls="", ms=3.5, clip_on=False, **style)
            for panel, count in zip(axes[1:], ("unmeasured", "unjudged"), strict=True):
                panel.barh(
                    y, rows[f"n_speakers_{count}"] / rows["n_speakers"], step, color=style["color"]
                )
        axes[0].set_yticks(range(len(shown)), [_wrapped(label_of(name), 30) for name in shown])
        axes[0].set_ylim(len(shown) - 0.5, -0.5)
        titles = ("Outside the limits, of those judged", "Not measurable", "Not judged")
        for panel, title in zip(axes, titles, strict=True):
            for row in range(0, len(shown), 2):
                panel.axhspan(row - 0.5, row + 0.5, color="0.95", lw=0, zorder=0)
            panel.set(title=title, xlim=(0, 1), xlabel="Speakers")
            panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            panel.tick_params(axis="y", length=0)
        handles = [Line2D([], [], ms=4, lw=1, **self.styles[group]) for group in self.groups.index]
        legend = figure.legend(
            handles,
            ["-"] * n_groups,
            loc="outside lower center",
            ncols=min(3, n_groups),
            frameon=False,
        )
        # Matplotlib would drop a label that starts with an underscore.
        for text, group in zip(legend.get_texts(), self.groups.index, strict=True):
            text.set_text(self._name(group, 26))
        rest = (
            f" These are {len(shown)} of {len(present)} measures."
            if len(present) > len(shown)
            else ""
        )
        return figure, (
            "The share of each group's judged speakers who lie outside the limits in a direction "
            "that counts, with 95% confidence intervals. Beside it are the shares with a value "
            f"that could not be measured or was not judged.{rest}"
        )

    def _radar(self) -> tuple[Figure, str] | None:
        placed = set(self.deviations.dropna(subset="place")["feature"])
        spokes = [name for name in self.leading if name in placed][:_MAX_SPOKES]
        if len(spokes) < 3:
            spokes = [name for name in self.order if name in placed][:_MAX_SPOKES]
        if len(spokes) < 3:
            return None
        n_columns = min(2, len(self.groups))
        n_rows = math.ceil(len(self.groups) / n_columns)
        figure = Figure((_WIDTH_IN / 2 * n_columns, 3.05 * n_rows), layout="constrained")
        for at, group in enumerate(self.groups.index, 1):
            theirs = self.deviations[self.deviations["group"] == group]
            places = theirs.pivot(index="speaker", columns="feature", values="place")
            axes = figure.add_subplot(n_rows, n_columns, at)
            _draw_radar(axes, places.reindex(columns=spokes), self.styles[group]["color"])
            n_incomplete = self.groups["n_speakers_incomplete"][group]
            partly = f"\n{n_incomplete} only partly measurable" if n_incomplete else "\n"
            axes.set_title(self._name(group, 40) + partly)
        many = (
            f" At most {_MAX_LINES} are drawn."
            if self.groups["n_speakers"].max() > _MAX_LINES
            else ""
        )
        return figure, (
            "Each thin line is a speaker, and the thick line is the group's median. The grey band "
            "is each speaker's own reference interval, with its middle dashed. Larger values lie "
            "further out, and extreme ones stop at the rim. A line has a gap where a value was "
            f"not measured or not judged.{many}"
        )

    def _deviations(self) -> tuple[Figure, str]:
        figure = Figure((_WIDTH_IN, 0.9 + 0.55 * len(self.groups)), layout="constrained")
        left, right = figure.subplots(1, 2, sharey=True)
        rng = np.random.default_rng(0)
        for y, group in enumerate(self.groups.index):
            theirs, style = self.speakers[self.speakers["group"] == group], self.styles[group]
            heights = y + rng.uniform(-0.3, 0.15, len(theirs))
            faces = np.where(theirs["incomplete"], "white", style["color"])
            for axes, name in ((left, "share_outside"), (right, "mean_distance")):
                axes.scatter(
                    theirs[name],
                    heights,
                    11,
                    facecolors=faces,
                    edgecolors=style["color"],
                    lw=0.6,
                    alpha=0.65,
                    clip_on=False,
                )
                mean, low, high = self.groups.loc[
                    group, [name, f"{name}_ci_low", f"{name}_ci_high"]
                ]
                axes.plot([low, high], [y + 0.32] * 2, "k", lw=1.2)
                axes.plot(mean, y + 0.32, "kD", ms=3, clip_on=False)
            if n_lacking := theirs["mean_distance"].isna().sum():
                right.text(
                    1,
                    y + 0.32,
                    f"{n_lacking} not shown",
                    transform=right.get_yaxis_transform(),
                    ha="right",
                    va="center",
                    size=7,
                    color="0.35",
                )
        left.set_yticks(
            range(len(self.groups)),
            [self._name(g, 24).replace(" (n =", "\n(n =") for g in self.groups.index],
        )
        left.set(
            xlim=(0, 1),
            ylim=(len(self.groups) - 0.45, -0.5),
            xlabel="A speaker's values outside the limits",
        )
        left.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        # A few far speakers would squeeze all the others against zero on a linear scale.
        right.set_xscale(
            "function", functions=(lambda x: np.sign(x) * np.sqrt(abs(x)), lambda x: x * abs(x))
        )
        end = 1.1 * (self.speakers["mean_distance"].fillna(0).max() or 1)
        ticks = sorted({float(f"{end * share:.1g}") for share in (0, 0.02, 0.12, 0.35, 0.7)})
        right.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        right.set(xlim=(0, end), xlabel="Mean distance beyond the limits (interval widths)")
        chance = ""
        if not math.isnan(expected := self.speakers["expected_share"].mean()):
            left.axvline(expected, color="0.4", ls="--", lw=0.8, zorder=0)
            chance = " The dashed line is the share that healthy speakers have by chance."
        return figure, (
            "Each dot is a speaker, and the diamond is the group's mean with its 95% confidence "
            "interval. An open dot is a speaker who could only partly be measured, and who has no "
            f"mean distance. Distances are on a square-root scale.{chance}"
        )


def _draw_radar(axes: Axes, places: pd.DataFrame, colour: str) -> None:
    angles = 2 * np.pi * np.arange(places.shape[1] + 1) / places.shape[1]

    def points(at: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        radii = (np.clip(at, _CENTRE + 0.2, _RIM) - _CENTRE) / (_RIM - _CENTRE)
        return (radii * np.sin(angles)).T, (radii * np.cos(angles)).T

    axes.fill(*points(1), fc="0.87", ec="0.55", lw=0.6)
    axes.fill(*points(-1), fc="white", ec="0.55", lw=0.6)
    axes.plot(*points(0), color="0.35", ls="--", lw=0.6, zorder=3)
    axes.plot(*points(_RIM), color="0.85", lw=0.5)
    for name, x, y in zip(places.columns, *points(_RIM), strict=False):
        axes.plot([0, x], [0, y], color="0.8", lw=0.5, zorder=1)
        across = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        upright = "center" if abs(y) < 0.7 else "bottom" if y > 0 else "top"
        axes.text(1.05 * x, 1.05 * y, _wrapped(label_of(name), 14), ha=across, va=upright, size=6.5)
    closed = places.iloc[:, [*range(places.shape[1]), 0]]
    drawn = closed.iloc[:: math.ceil(len(closed) / _MAX_LINES)].to_numpy()
    opacity = float(np.clip(2 / math.sqrt(len(drawn)), 0.12, 0.7))
    axes.plot(*points(drawn), color=colour, lw=0.6, alpha=opacity, marker=".", ms=2)
    axes.plot(*points(closed.median().to_numpy()), color=colour, lw=1.8, marker=".", ms=4, zorder=4)
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.3, 1.3), aspect="equal")
    axes.set_axis_off()
