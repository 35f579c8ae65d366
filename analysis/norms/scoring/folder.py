"""The files that `score` writes."""

from pathlib import Path

from speechnorms.analysis.files.outputs import write_together
from speechnorms.analysis.norms.scoring.score import Scores
from speechnorms.analysis.reports.scores import scores_report


def write_scores(scores: Scores, out: Path | str) -> list[Path]:
    """Write the scores, a summary of each take and the report, and return their paths.

    `out` is a folder for `scores.csv`, `summary.csv` and `report.html`. If it is `NAME.csv` or
    `NAME.html`, they are `NAME.csv`, `NAME.summary.csv` and `NAME.html`.
    """
    out = Path(out)
    if out.suffix.lower() in (".csv", ".html"):
        paths = [out.with_suffix(suffix) for suffix in (".csv", ".summary.csv", ".html")]
    else:
        paths = [out / name for name in ("scores.csv", "summary.csv", "report.html")]
    contents = (scores.features, scores.takes, scores_report(scores))
    write_together(dict(zip(paths, contents, strict=True)), scores.provenance, scores.source)
    return paths
