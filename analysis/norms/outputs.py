"""The files that `norms` writes. Each table is both a CSV file and a sheet of the workbook."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from speechnorms.analysis.dataset.roles import OF_PART
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.norms import reference
from speechnorms.analysis.norms.centiles import PROBABILITIES
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.analysis.norms.report.papers import paper_table
from speechnorms.analysis.norms.report.workbook import workbook
from speechnorms.analysis.norms.results import Norms, Row, tidy_frame
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.tables.outputs import Content, check_files, write_together

TABLE = "norms.csv"
REPORT = "report.html"


def check_folder(folder: Path | str, source: Location | None) -> None:
    """Refuse, before the work, a folder that `write_norms` would refuse after it."""
    names = (TABLE, REPORT, "norms.xlsx", "norms.tex", "norms.md", reference.FILE)
    check_files([Path(folder, name) for name in names], "norms", source)


def write_norms(norms: Norms, folder: Path | str) -> None:
    """Write the tables, the workbook, the report, and what `score` needs.

    Parameters
    ----------
    norms
        What `build_norms` returned.
    folder
        Made if need be. Earlier norms in it are replaced, and other files never are.

    Examples
    --------
    >>> sn.write_norms(sn.build_norms("features.csv"), "norms")
    """
    check_folder(folder, norms.source)
    features = [feature for task in norms.tasks for feature in task.features]
    # On matrices this small, more threads only add overhead.
    with threadpool_limits(1), working("Writing the tables and the report"):
        for feature in counted(features, "Outliers and centiles", unit="feature"):
            _ = feature.centiles, [cell.without_outliers for cell in feature.cells]
        tables = sheets(norms)
        files: dict[str, Content] = {
            **{f"{name}.csv": tables.get(name) for name in ("norms", *OPTIONAL_SHEETS)},
            "norms.xlsx": workbook(norms, tables),
            "norms.tex": paper_table(norms, "tex"),
            "norms.md": paper_table(norms, "md"),
            reference.FILE: reference.Reference.of(norms).model_dump_json(),
            REPORT: norms_report(norms),
        }
        paths = {Path(folder, name): content for name, content in files.items()}
        write_together(paths, norms.provenance, norms.source)


def sheets(norms: Norms) -> dict[str, pd.DataFrame]:
    """Return the tables by name, without those that have no rows."""
    found = {name: tidy_frame(rows(norms)) for name, rows in OPTIONAL_SHEETS.items()}
    marked = {"simulated": True} if norms.provenance.simulated else {}
    return {"norms": norms.to_frame()} | {
        name: table.assign(**marked) for name, table in found.items() if len(table)
    }


def _details(norms: Norms) -> Iterator[Row]:
    for task, feature, cell in norms.each_cell():
        row: Row = {"task": task.name, "feature": feature.name, "partition": str(cell.partition)}
        row |= {"n_takes": len(cell.takes.values), "n_outliers": cell.n_outliers}
        for way, estimate in {"with": cell.with_outliers, "without": cell.without_outliers}.items():
            for side, limit in zip(("lower", "upper"), estimate.limits, strict=True):
                row[f"{side}_{way}_outliers"] = limit.value
        needs = vars(cell.shortfall).items()
        yield row | {f"more_speakers_{aim}": np.nan if n is None else n for aim, n in needs}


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


def _outliers(norms: Norms) -> Iterator[Row]:
    """List the recommended partitions' outliers. Mahalanobis distance flags a whole take."""
    for task in norms.tasks:
        who = task.takes.filter(["task", "speaker", "path", *OF_PART]).to_dict("records")
        for feature in task.features:
            for cell in feature.recommended:
                flags = cell.flags
                for at in np.flatnonzero(np.any(list(flags.values()), axis=0)):
                    yield {str(name): text for name, text in who[cell.takes.rows[at]].items()} | {
                        "feature": feature.name,
                        "partition": str(cell.partition),
                        "value": cell.takes.values[at],
                        "rules": " ".join(rule for rule in flags if flags[rule][at]),
                    }
        for row in np.flatnonzero(task.joint.outlying_rows) if task.features else ():
            yield {str(name): text for name, text in who[row].items()} | {"rules": "mahalanobis"}


def _centiles(norms: Norms) -> Iterator[Row]:
    names = [f"p{100 * share:g}".replace(".", "_") for share in PROBABILITIES]
    for task in norms.tasks:
        for feature in task.features:
            for partition, curves in feature.centiles.items():
                key: Row = {"task": task.name, "feature": feature.name, "partition": str(partition)}
                for age, values in zip(curves.ages.tolist(), curves.values.T.tolist(), strict=True):
                    yield key | {"age": age} | dict(zip(names, values, strict=True))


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


OPTIONAL_SHEETS = {
    "details": _details,
    "partitions": _partitions,
    "outliers": _outliers,
    "centiles": _centiles,
    "clusters": _clusters,
}
