"""The files that `score` writes: two tables, and a report with a page for each take."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS, width
from speechnorms.analysis.norms.reference import ReferenceTask
from speechnorms.analysis.norms.report import charts
from speechnorms.analysis.norms.scoring.group_files import comparison_files
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.pages import render
from speechnorms.analysis.progress import working
from speechnorms.analysis.tables.outputs import Content, check_files, write_together

MAX_PAGES = 500
_SPOKES = 12
_ROWS = 20  # This many rows fit on a page under the chart.
_SHOWN_NOTES = ("no limits", "pooled", "under", "the norms", "not Gaussian", "not symmetric")
# A group's name may hold a `;` too, so this matches one only before a known note.
_BETWEEN_NOTES = re.compile(r"; (?=pooled over|some scores)")

Record = dict[Any, Any]


def checked_paths(out: Path | str, source: Location | None) -> list[Path]:
    """Return the paths of the scores, summary and report. Refuse to replace a user's file."""
    out = Path(out)
    if out.suffix.lower() in (".csv", ".html"):
        paths = [out.with_suffix(suffix) for suffix in (".csv", ".summary.csv", ".html")]
    else:
        paths = [out / name for name in ("scores.csv", "summary.csv", "report.html")]
    check_files(paths, "score", source)
    return paths


def write_scores(scores: Scores, out: Path | str, *, figures: str = "svg") -> list[Path]:
    """Write the scores, a summary of each take and the report.

    Parameters
    ----------
    scores
        What `score` returned.
    out
        A folder for `scores.csv`, `summary.csv` and `report.html`. If it is `NAME.csv` or
        `NAME.html`, they are `NAME.csv`, `NAME.summary.csv` and `NAME.html`.
    figures
        The format of the figures, `"svg"` or `"pdf"`, if `score` was given `compare`.

    Returns
    -------
    Those three paths, and then the page, tables and figures of a comparison.

    Examples
    --------
    >>> sn.write_scores(sn.score("features.csv", "norms", speaker="P01"), "P01")
    """
    paths = checked_paths(out, scores.source)
    with working("Writing the tables and the report"):
        contents: tuple[Content, ...] = (scores.features, scores.takes, scores_report(scores))
        files = dict(zip(paths, contents, strict=True)) | comparison_files(scores, paths, figures)
        write_together(files, scores.provenance, scores.source)
    return [path for path, content in files.items() if content is not None]


@dataclass(frozen=True, kw_only=True)
class _Page:
    take: Record
    spokes: list[Record]
    rows: list[Record]
    n_unlisted: int
    unmeasured: dict[str, list[str]]  # the features that each reason holds for
    unscored: list[str]
    notes: list[str]


def scores_report(scores: Scores) -> str:
    """Render the report as one self-contained HTML file."""
    takes = scores.takes[:MAX_PAGES]
    shown = scores.features[scores.features.index.isin(takes.index)]
    rows: dict[object, list[Record]] = {}
    for index, row in zip(shown.index, shown.to_dict("records"), strict=True):
        rows.setdefault(index, []).append(row)
    pages = []
    for index, take in zip(takes.index, takes.to_dict("records"), strict=True):
        task = find_task(scores.reference, take["task"])
        assert task is not None  # Only takes with norms were scored.
        pages.append(_page(take, rows[index], task))
    return render(
        "scores.html",
        scores=scores,
        pages=pages,
        provenance=scores.provenance,
        charts=charts,
    )


def _page(take: Record, rows: list[Record], task: ReferenceTask) -> _Page:
    scored = [row | _display_values(row) for row in rows if row["position"]]
    unmeasured: dict[str, list[str]] = {}
    for row in rows:
        if row["unjudged"] == "unmeasured":
            unmeasured.setdefault(row["note"], []).append(row["feature"])
    # A chart of what is left would look normal.
    spokes = [] if unmeasured and math.isnan(take["ds_mahalanobis"]) else _spokes(scored, task)
    charted = {row["feature"] for row in spokes}
    outside = [row for row in scored if row["position"] != "within"]
    within = [row for row in scored if row["position"] == "within"]
    # Every value outside its limits is listed. Charted features get the remaining rows first.
    by_priority = sorted(within, key=lambda row: row["feature"] not in charted)
    kept = {row["feature"] for row in by_priority[: max(0, _ROWS - len(outside))]}
    return _Page(
        take=take,
        spokes=spokes,
        rows=outside + [row for row in within if row["feature"] in kept],
        n_unlisted=len(within) - len(kept),
        unmeasured=unmeasured,
        unscored=[row["feature"] for row in rows if row["unjudged"] not in ("", "unmeasured")],
        notes=_notes(rows),
    )


def _display_values(row: Record) -> Record:
    judged = row["normalised" if "normalised" in row else "value"]
    limits = row["lower"], row["upper"]
    scale = width(*limits, row["median"])
    scale = 0 if math.isnan(scale) else scale  # A table may give one limit and no median.
    if row["position"] != "within":
        # More digits are shown where rounding would put a value on the limit that it exceeds.
        gap = min(abs(judged - limit) for limit in limits if not math.isnan(limit))
        scale = min(scale or math.inf, 50 * gap)
    return {
        "judged": judged,
        "scale": scale,
        "is_count": row["unit"] == "count" or row["value"] % 1 == row["median"] % 0.5 == 0,
        "radius": charts.radar_radius(judged, row["lower"], row["median"], row["upper"]),
    }


def _spokes(scored: list[Record], task: ReferenceTask) -> list[Record]:
    """Pick each cluster's first feature, whatever its value, so that charts are comparable."""
    cluster_of = {task.features[at].name: n for n, each in enumerate(task.clusters) for at in each}
    firsts: dict[int, Record] = {}
    scored = [row for row in scored if not math.isnan(row["median"])]
    for row in scored:
        firsts.setdefault(cluster_of[row["feature"]], row)
    spokes = list(firsts.values()) if len(firsts) >= 3 else scored
    return spokes[:_SPOKES] if len(spokes) >= 3 else []


def _notes(rows: list[Record]) -> list[str]:
    remarks = [part for row in rows for part in _BETWEEN_NOTES.split(row["note"])]
    remarks += [part for row in rows if row["position"] for part in row["norms_status"].split("; ")]
    notes = [remark for remark in dict.fromkeys(remarks) if remark.startswith(_SHOWN_NOTES)]
    if any(remark.startswith("provisional") for remark in remarks):
        notes.insert(0, f"limits from under {ADVISED_SPEAKERS} speakers are provisional")
    return notes[:5]
