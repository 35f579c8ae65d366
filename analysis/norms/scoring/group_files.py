"""The files of `score --compare`: tables, figures, and a page that shows them."""

import base64
import re
from pathlib import Path
from typing import TYPE_CHECKING

from speechnorms.analysis.choices import FIGURE_FORMATS, check_choice
from speechnorms.analysis.norms.scoring.groups.comparison import MEASURES
from speechnorms.analysis.norms.scoring.matching import find_task
from speechnorms.analysis.pages import render
from speechnorms.analysis.tables.outputs import Content

if TYPE_CHECKING:
    from speechnorms.analysis.norms.scoring.score import Scores

_TABLES = ("participants", "differences", "features", "speakers", "deviations")


def comparison_paths(of_scores: list[Path]) -> list[Path]:
    """Name the page and the tables. Beside `NAME.csv` and `NAME.html`, they start with NAME."""
    table, _, report = of_scores
    start = f"{report.stem}.groups" if report.stem == table.stem else "groups"
    ends = [".html", ".csv", *(f"-{name}.csv" for name in _TABLES)]
    return [report.with_name(start + end) for end in ends]


def comparison_files(scores: "Scores", of_scores: list[Path], figures: str) -> dict[Path, Content]:
    """Give each file's content. None removes a file, if an earlier run of `score` wrote it."""
    check_choice("format of `figures`", figures, FIGURE_FORMATS)
    page, groups_csv, *other_csvs = comparison_paths(of_scores)
    earlier = page.parent.iterdir() if page.parent.is_dir() else ()
    files: dict[Path, Content] = {path: None for path in earlier if path.name.startswith(page.stem)}
    if (comparison := scores.comparison) is None:
        return files
    from speechnorms.analysis.norms.scoring.groups.figures import drawings

    names = comparison.groups["task"].unique().tolist()
    shown: dict[str, list[dict[str, str]]] = {}
    drawn = {}
    for name, ending in zip(names, _endings(names), strict=True):
        task = find_task(scores.reference, name)
        assert task is not None  # Only takes with norms were scored.
        shown[name] = []
        for drawing in drawings(comparison, name, task, sorted({"svg", figures})):
            path = page.with_name(f"{page.stem}-{drawing.name}{ending}.{figures}")
            drawn[path] = drawing.files[figures]
            svg = base64.b64encode(drawing.files["svg"]).decode()
            shown[name].append({"file": path.name, "caption": drawing.caption, "svg": svg})
    html = render(
        "groups.html",
        comparison=comparison,
        notes=scores.notes,
        figures=shown,
        measures=MEASURES,
        provenance=scores.provenance,
    )
    others = {
        path: getattr(comparison, name) for path, name in zip(other_csvs, _TABLES, strict=True)
    }
    ours = {page: html, groups_csv: comparison.groups, **others, **drawn}
    return ours | {path: None for path in files if path not in ours}


def _endings(tasks: list[str]) -> list[str]:
    """End each task's file names with what is safe of its name, and a number if that is unclear."""
    if len(tasks) == 1:
        return [""]
    safe = [re.sub(r"\W+", "_", name.lower())[:30] for name in tasks]
    return [
        f"-{name}-{n}" if safe.count(name) > 1 else f"-{name}" for n, name in enumerate(safe, 1)
    ]
