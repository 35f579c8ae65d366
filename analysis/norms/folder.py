"""The folder that `norms` writes."""

from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files import replacing
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.provenance import provenance_path
from speechnorms.analysis.reports.norms import norms_report
from speechnorms.analysis.tables import write_table

TABLE = "norms.csv"
REPORT = "report.html"


def write_norms(norms: Norms, folder: Path | str) -> None:
    """Write `norms.csv`, its provenance and `report.html`.

    Earlier norms in the folder are replaced. Other files of those names are never touched.
    """
    table, report = Path(folder, TABLE), Path(folder, REPORT)
    for path in (table, report):
        if not path.exists():
            continue
        is_input = norms.source is not None and norms.source.resolve() == path.resolve()
        if is_input or not provenance_path(table).exists():
            what = "the input table" if is_input else "not from an earlier run of norms"
            raise SpeechnormsError(f"{path} is {what}. Move it, or choose another output folder.")
    page = norms_report(norms)
    try:
        norms.provenance.write_beside(table)  # first, as it marks the others as ours
        write_table(norms.to_frame(), table)
        with replacing(report) as scratch:
            scratch.write_text(page, encoding="utf-8")
    except OSError as error:
        raise SpeechnormsError(
            f"{folder} cannot be written: {error.strerror}. "
            f"Close {TABLE} if it is open, or choose another output folder."
        ) from None
