"""The folder that `norms` writes."""

from collections.abc import Callable
from pathlib import Path

from speechnorms.analysis.files.outputs import Content, write_together
from speechnorms.analysis.norms import reference
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.norms.sheets import OPTIONAL_SHEETS, sheets
from speechnorms.analysis.progress import counted
from speechnorms.analysis.reports.norms import norms_report
from speechnorms.analysis.reports.papers import paper_table
from speechnorms.analysis.reports.workbook import workbook

TABLE = "norms.csv"
REPORT = "report.html"


def write_norms(norms: Norms, folder: Path | str) -> None:
    """Write the tables, the workbook, the report, and what `score` needs.

    Earlier norms in the folder are replaced. Other files of those names are never touched.
    """
    features = [feature for task in norms.tasks for feature in task.features]
    for feature in counted(features, "Outliers and centiles", unit="feature"):
        _ = feature.centiles, [cell.without_outliers for cell in feature.cells]
    tables = sheets(norms)
    makers: dict[str, Callable[[], Content]] = {
        "norms.xlsx": lambda: workbook(norms, tables),
        "norms.tex": lambda: paper_table(norms, "tex"),
        "norms.md": lambda: paper_table(norms, "md"),
        reference.FILE: lambda: reference.Reference.of(norms).model_dump_json(),
        REPORT: lambda: norms_report(norms),
    }
    files: dict[str, Content] = {
        f"{name}.csv": tables.get(name) for name in ("norms", *OPTIONAL_SHEETS)
    }
    for name, make in counted(makers.items(), "Writing", unit="file"):
        files[name] = make()
    paths = {Path(folder, name): content for name, content in files.items()}
    write_together(paths, norms.provenance, norms.source)
