"""The report of scores: one page for each take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from speechnorms.analysis.norms.limits.interval import width
from speechnorms.analysis.norms.reference import ReferenceTask
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.reports import pictures
from speechnorms.analysis.reports.pages import render

MAX_PAGES = 500
_SPOKES = 12
_ROWS = 20  # as many as fit on a page under the chart

Record = dict[Any, Any]


@dataclass(frozen=True, kw_only=True)
class _Page:
    take: Record
    spokes: list[Record]
    rows: list[Record]
    n_unlisted: int
    unscored: list[str]
    notes: list[str]


def scores_report(scores: Scores) -> str:
    """One HTML file that needs no other and no network."""
    takes = scores.takes[:MAX_PAGES]
    pages = []
    for index, take in zip(takes.index, takes.to_dict("records"), strict=True):
        task = find_task(scores.reference, take["task"])
        assert task is not None  # only takes with norms were scored
        pages.append(_page(take, scores.features.loc[[index]], task))
    return render(
        "scores.html", scores=scores, pages=pages, provenance=scores.provenance, pictures=pictures
    )


def _page(take: Record, features: pd.DataFrame, task: ReferenceTask) -> _Page:
    every = {row["feature"]: row for row in features.to_dict("records")}
    scored = {name: row for name, row in every.items() if row["position"]}
    for row in scored.values():
        judged = row.get("normalised", row["value"])
        row["scale"] = width(row["lower"], row["upper"], row["median"])
        # More digits where rounding would put a value on the limit that it lies beyond.
        gap = np.nanmin(np.abs([judged - row["lower"], judged - row["upper"]]))
        if row["position"] != "within":
            row["scale"] = min(row["scale"] or np.inf, 50 * gap)
        row["radius"] = pictures.radar_radius(judged, row["lower"], row["median"], row["upper"])
    # The chart shows the largest clusters, whatever this take's values, so charts compare.
    clusters = [[task.features[at].name for at in members] for members in task.clusters]
    clusters = [
        [n for n in names if n in scored] for names in sorted(clusters, key=len, reverse=True)
    ]
    prototypes = [names[0] for names in clusters if names]
    charted = (prototypes if len(prototypes) >= 3 else list(scored))[:_SPOKES]
    listed = sorted(
        scored.values(),
        key=lambda row: (row["position"] == "within", row["feature"] not in charted),
    )
    remarks = [part for row in every.values() for part in row["note"].split("; ")]
    remarks += [part for row in scored.values() for part in row["norms_status"].split("; ")]
    worth_saying = ("no limits", "pooled", "under", "the norms", "not Gaussian", "not symmetric")
    notes = [remark for remark in dict.fromkeys(remarks) if remark.startswith(worth_saying)]
    if any(remark.startswith("provisional") for remark in remarks):
        notes.append("limits from under 120 speakers are provisional")
    return _Page(
        take=take,
        spokes=[row for name, row in scored.items() if name in charted]
        if len(charted) >= 3
        else [],
        rows=listed[:_ROWS],
        n_unlisted=max(0, len(listed) - _ROWS),
        unscored=[name for name in every if name not in scored],
        notes=notes[:5],
    )
