"""The files that `score` writes: two tables, and a report with a page for each visit."""

from datetime import date
from pathlib import Path

from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.norms.limits.interval import ADVISED_SPEAKERS
from speechnorms.analysis.norms.scoring.change_page import change_pages
from speechnorms.analysis.norms.scoring.group_files import comparison_files
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.norms.scoring.visit_page import names_of, visit_pages
from speechnorms.analysis.pages import render
from speechnorms.analysis.progress import working
from speechnorms.analysis.tables.outputs import Content, check_files, write_together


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
    Those three paths, then `change.csv` if a speaker has several visits, and then the page,
    tables and figures of a comparison.

    Examples
    --------
    >>> sn.write_scores(sn.score("features.csv", "norms", speaker="P01"), "P01")
    """
    paths = checked_paths(out, scores.source)
    with working("Writing the tables and the report"):
        contents: tuple[Content, ...] = (scores.rows, scores.takes, scores_report(scores))
        files = dict(zip(paths, contents, strict=True))
        files[paths[1].with_name(paths[1].name.removesuffix("summary.csv") + "change.csv")] = (
            scores.changes
        )
        files |= comparison_files(scores, paths, figures)
        write_together(files, scores.provenance, scores.source)
    return [path for path, content in files.items() if content is not None]


def scores_report(scores: Scores) -> str:
    """Render the report as one self-contained HTML file, with a page for each visit."""
    pages = visit_pages(scores)
    return render(
        "scores.html",
        scores=scores,
        pages=pages,
        changes=change_pages(scores.changes, pages),
        names=names_of,
        advised_speakers=ADVISED_SPEAKERS,
        today=date.today(),
        provenance=scores.provenance,
    )
