"""The files that `norms` writes. Each table is both a CSV file and a sheet of the workbook."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.norms import reference
from speechnorms.analysis.norms.centiles import PROBABILITIES
from speechnorms.analysis.norms.report.methods import methods_paragraph
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.analysis.norms.report.papers import paper_table
from speechnorms.analysis.norms.report.workbook import table_files
from speechnorms.analysis.norms.results import Norms, Row
from speechnorms.analysis.norms.second_process import SecondProcess
from speechnorms.analysis.progress import working
from speechnorms.analysis.tables.outputs import Content, check_files, check_outputs, write_together

TABLE = "norms.csv"
REPORT = "report.html"
_LARGE_ROWS = 4000  # With so many rows, the report takes longer than starting a process does.


def check_folder(
    folder: Path | str, source: Location | None, list_outliers: Path | str | None = None
) -> None:
    """Refuse, before the work, what `write_norms` would refuse after it."""
    names = (TABLE, REPORT, "norms.xlsx", "norms.tex", "norms.md", reference.FILE)
    check_files([Path(folder, name) for name in names], "norms", source)
    if list_outliers is not None:
        if Path(list_outliers).resolve().is_relative_to(Path(folder).resolve()):
            raise SpeechnormsError(
                f"`list_outliers` names speakers, and {list_outliers} is inside {folder}, which "
                "is meant to be published. Name a file outside it."
            )
        check_outputs(Path(list_outliers), "outliers", source)


def write_norms(
    norms: Norms, folder: Path | str, *, list_outliers: Path | str | None = None
) -> None:
    """Write the tables, the workbook, the report, and what `score` needs. None names a speaker.

    Parameters
    ----------
    norms
        What `build_norms` returned.
    folder
        The folder to write to. Earlier norms in it are replaced, and other files never are.
    list_outliers
        A CSV file outside the folder, for the outliers with their speakers and values.

    Examples
    --------
    >>> sn.write_norms(sn.build_norms("features.csv"), "norms")
    """
    check_folder(folder, norms.source, list_outliers)
    # On matrices this small, more threads only add overhead.
    with (
        SecondProcess() as second,
        threadpool_limits(1),
        working("Writing the tables and the report"),
    ):
        if len(norms.cells) >= _LARGE_ROWS:
            second.start(table_files.__module__)
        jobs = [partial(_documents, norms), partial(table_files, sheets(norms), _facts(norms))]
        documents, tables = second.share(jobs)
        # A file without content is removed. Release 0.1.0 wrote outliers.csv, which names speakers.
        absent = dict.fromkeys(f"{name}.csv" for name in ("norms", *OPTIONAL_SHEETS, "outliers"))
        files: dict[str, Content] = {**absent, **tables, **documents}
        paths = {Path(folder, name): content for name, content in files.items()}
        write_together(paths, norms.provenance, norms.source)
        if list_outliers is not None:
            record = replace(norms.provenance, command="outliers")
            outliers = _marked(norms.outliers(), norms)
            write_together({Path(list_outliers): outliers}, record, norms.source)


def _documents(norms: Norms) -> dict[str, bytes]:
    stored = reference.Reference.of(norms)
    return {
        "norms.tex": paper_table(norms, "tex").encode(),
        "norms.md": paper_table(norms, "md").encode(),
        reference.FILE: stored.model_dump_json().encode(),
        REPORT: norms_report(norms, stored).encode(),
    }


def _facts(norms: Norms) -> list[tuple[str, str]]:
    return [
        ("Methods", methods_paragraph(norms)),
        *(("Note", note) for note in norms.public_notes),
        *((f"SHA-256 of {name}", each) for name, each in norms.provenance.inputs.items()),
    ]


def sheets(norms: Norms) -> dict[str, pd.DataFrame]:
    """Return the tables by name, without those that have no rows."""
    found = {name: pd.DataFrame(rows(norms)) for name, rows in OPTIONAL_SHEETS.items()}
    return {"norms": norms.to_frame()} | {
        name: _marked(table, norms) for name, table in found.items() if len(table)
    }


def _marked(table: pd.DataFrame, norms: Norms) -> pd.DataFrame:
    return table.assign(simulated=True) if norms.provenance.simulated else table


def _details(norms: Norms) -> Iterator[Row]:
    for task, feature, cell in norms.each_cell():
        (lower, upper), needs = cell.with_outliers.limits, cell.shortfall
        lower_without, upper_without = cell.without_outliers.limits
        yield {
            "task": task.name,
            "feature": feature.name,
            "partition": str(cell.partition),
            "n_takes": len(cell.takes.values),
            "n_outliers": cell.n_outliers,
            "lower_with_outliers": lower.value,
            "upper_with_outliers": upper.value,
            "lower_without_outliers": lower_without.value,
            "upper_without_outliers": upper_without.value,
            "more_speakers_for_limits": needs.for_limits,
            "more_speakers_for_advised": needs.for_advised,
            "more_speakers_for_narrow_cis": np.nan if (n := needs.for_narrow_cis) is None else n,
        }


def _partitions(norms: Norms) -> Iterator[Row]:
    for task in norms.tasks:
        for feature in task.features:
            for column, found in feature.comparisons.items():
                if found:
                    yield {
                        "task": task.name,
                        "feature": feature.name,
                        "column": column,
                        "split": found.split,
                        "reason": found.reason,
                        "within": str(found.within),
                        "allowing_for": ";".join(found.allowing_for),
                        "scale": "log" if found.log_scale else "raw",
                        "harris_boyd_z": found.harris_boyd.z,
                        "z_critical": found.harris_boyd.z_critical,
                        "sd_ratio": found.harris_boyd.sd_ratio,
                        "spread_ratio": found.spread.size if found.spread else np.nan,
                        "ichihara_sdr": found.sdr,
                        "lahti_share": found.lahti.worst,
                        "lahti_ci_low": found.lahti.worst_ci[0],
                        "lahti_ci_high": found.lahti.worst_ci[1],
                        "lahti": found.lahti.verdict,
                        "mann_whitney_p": found.mann_whitney_p,
                    }


def _centiles(norms: Norms) -> pd.DataFrame:
    found = [
        ({"task": task.name, "feature": feature.name, "partition": str(partition)}, curves)
        for task in norms.tasks
        for feature in task.features
        for partition, curves in feature.centiles.items()
    ]
    if not found:
        return pd.DataFrame()
    groups = pd.DataFrame([key | curves.held_at for key, curves in found])
    rows = groups.iloc[groups.index.repeat([len(curves.ages) for _, curves in found])]
    names = [f"p{100 * share:g}".replace(".", "_") for share in PROBABILITIES]
    values = dict(zip(names, np.hstack([curves.values for _, curves in found]), strict=True))
    ages = np.concatenate([curves.ages for _, curves in found])
    columns = [*groups.columns[:3], "age", *names, *groups.columns[3:]]
    return rows.assign(age=ages, **values)[columns].reset_index(drop=True)


def _reliability(norms: Norms) -> Iterator[Row]:
    for task in norms.tasks:
        for feature in task.features:
            if found := feature.reliability:
                yield {
                    "task": task.name,
                    "feature": feature.name,
                    "unit": feature.unit,
                    "n_speakers": found.n_speakers,
                    **vars(found.agreement),
                    "mdc95": found.agreement.mdc95,
                    "practice_shift": found.practice_shift,
                    "repeats": found.repeats,
                    "days_apart": found.days_apart,
                    "error_scale": found.error.scale if found.error else "",
                    "status": found.status,
                }


def _clusters(norms: Norms) -> Iterator[Row]:
    for task in norms.tasks:
        for number, members in enumerate(task.clusters, 1):
            for member in members:
                yield {
                    "task": task.name,
                    "cluster": number,
                    "feature": task.features[member].name,
                    "prototype": task.features[members[0]].name,
                    "correlation_with_prototype": task.joint.pearson[member, members[0]],
                }


OPTIONAL_SHEETS: dict[str, Callable[[Norms], Iterator[Row] | pd.DataFrame]] = {
    "details": _details,
    "partitions": _partitions,
    "centiles": _centiles,
    "clusters": _clusters,
    "reliability": _reliability,
}
