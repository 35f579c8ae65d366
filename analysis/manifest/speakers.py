"""A sheet of speakers, whose exports may have a row for each event, form or submission."""

import logging
import re
from dataclasses import replace

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import ages_of
from speechnorms.analysis.dataset.reading import Table, load
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.manifest.layouts import id_key
from speechnorms.analysis.tables.cells import is_missing, refuse_unclear_points
from speechnorms.analysis.tables.columns import folded

_log = logging.getLogger(__name__)

# These columns say why a speaker has several rows: REDCap's, then Prolific's and Qualtrics's.
_EVENT = re.compile(r"(redcap_)?(event_name|repeat_instrument|repeat_instance)")
_SUBMISSION = re.compile(r"(submission|response)_?id")
_ARM = r"(?i)(?:_|\()(arm[ _]\d+[^)]*)\)?$"  # `visit_1_arm_2`, or `Visit 1 (Arm 2: Patients)`
_ABANDONED = ["returned", "timed-out", "timed out", "rejected", "screened out"]
_REVOKED = ["CONSENT_REVOKED", "CONSENT REVOKED"]
# One person has one value of a column with such a word in its name, whenever they are asked.
_LASTING = {"sex", "gender", "group", "diagnosis", "cohort", "birth", "dob"}
_MAX_AGEING_YEARS = 2


def read_sheet(speakers: Table, id_column: str, roles: Roles | None) -> Dataset:
    """Read the rows that have an ID, with the IDs in `speaker`."""
    dataset = load(speakers, roles)
    sheet, path = dataset.table, dataset.name
    id_column = sheet.attrs.pop("other_names", {}).get(id_column, id_column)
    column = dataset.column(id_column, "Name the speakers' IDs with `id_column`.")
    for ours in ("path", "speaker", "task", "kind"):
        if ours in sheet and ours != column:
            raise TableError(
                f"{path} has a column {ours!r}, which the manifest fills in. Rename it; or, if "
                "the sheet has a row for each recording, use it as the manifest."
            )
    # A decimal comma is told by the sheet's separator, which the manifest does not keep.
    others = sheet.columns.drop(column)
    for name in others:
        refuse_unclear_points(sheet, name)
    if sheet.attrs.get("decimal_comma"):
        sheet[others] = sheet[others].replace(r"^([+-]?\d+),(\d+)$", r"\1.\2", regex=True)
    sheet[column] = tables.texts(sheet, column)
    has_id = sheet[column] != ""
    if not has_id.any():
        raise TableError(f"{path} lists no speakers in {column}. Add a row for each.")
    if not has_id.all():
        first = tables.where(sheet, has_id.idxmin())
        _log.warning("%s: %s is empty. Such rows are left out: %d.", first, column, sum(~has_id))
    return replace(dataset, table=sheet[has_id].rename(columns={column: "speaker"}))


def has_withdrawn(sheet: pd.DataFrame) -> pd.Series:
    """Which rows Prolific has emptied because the participant withdrew their consent."""
    return sheet.isin(_REVOKED).any(axis="columns")


def one_row_each(sheet: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """The sheet indexed by the key of each ID, with the rows of each speaker merged."""
    if "age" in sheet:
        ages_of(sheet)  # a typing slip is named in the file where it can be corrected
    events = [name for name in sheet.columns if _EVENT.fullmatch(folded(name))]
    occasions = events + [name for name in sheet.columns if _SUBMISSION.fullmatch(folded(name))]
    if events:  # the arm may be all that tells patients from controls, so it outlasts the event
        arms = tables.texts(sheet, events[0]).str.extract(_ARM, expand=False).fillna("")
        sheet = sheet.assign(redcap_arm=arms) if arms.nunique() > 1 else sheet
    if keys.is_unique:
        return sheet.drop(columns=events).set_axis(keys.tolist())

    cells = pd.DataFrame({name: tables.texts(sheet, name) for name in sheet.columns})
    cells.attrs = sheet.attrs
    merged: dict[object, dict[object, str]] = {}
    differing, status = set(), tables.find_column(sheet, "status")
    for key, rows in cells.groupby(keys, sort=False):
        _check_one_person(rows, occasions)
        if status and not events:
            completed = rows[~rows[status].str.lower().isin(_ABANDONED)]
            rows = rows if completed.empty else completed
        merged[key] = {}
        for name, values in zip(rows.columns, rows.to_numpy().T, strict=True):
            filled = [value for value in values if _is_answer(value)] or [max(values)]
            if name not in events and len(set(map(_comparable, filled))) > 1:
                differing.add(name)
                filled = filled if name == "age" else ["; ".join(filled)]
            merged[key][name] = filled[0]
    listed = ", ".join(name for name in sheet.columns if name in differing - {"age"})
    _log.warning(
        "%s: the rows of each speaker were merged, such as those of %s.%s%s",
        tables.source_of(sheet),
        sheet["speaker"][keys.duplicated()].iloc[0],
        f" Values that differ are listed with semicolons, in: {listed}." if listed else "",
        " Where ages differ, the first is used." if "age" in differing else "",
    )
    return pd.DataFrame.from_dict(merged, orient="index").drop(columns=events)


def _is_answer(cell: str) -> bool:
    """A diagnosis of `none` is an answer, and conflicts with any other."""
    return cell.casefold() == "none" or not is_missing(cell)


def _comparable(cell: str) -> str:
    return cell.casefold().removesuffix(".0")


def _check_one_person(rows: pd.DataFrame, occasions: list[str]) -> None:
    """Rows of one occasion must agree in everything, and any two in what lasts."""
    occasion = dict(zip(rows.index, map(tuple, rows[occasions].to_numpy()), strict=True))
    for name, values in zip(rows.columns, rows.to_numpy().T, strict=True):
        lasts = name in {"speaker", "age"} or not _LASTING.isdisjoint(
            re.split(r"[\W_]", name.lower())
        )
        first: dict[tuple[str, ...], tuple[object, str]] = {}
        for row, value in zip(occasion, values, strict=True):
            if not _is_answer(value):
                continue
            earlier, other = first.setdefault(() if lasts else occasion[row], (row, value))
            is_later = occasion[earlier] != occasion[row]
            if value != other and not _agree(name, value, other, is_later=is_later):
                raise TableError(
                    f"{tables.where(rows, row)}: {rows['speaker'][row]} is also in row {earlier}, "
                    f"where {name} is {other!r} and not {value!r}. If they are two people, give "
                    "each an ID of their own. If not, correct or remove one of the rows."
                )


def _agree(name: str, first: str, second: str, *, is_later: bool) -> bool:
    if name == "speaker":  # only someone who answers twice types their ID twice
        return is_later and id_key(first, ignore_zeros=False) == id_key(second, ignore_zeros=False)
    if name == "age" and is_later and all(re.fullmatch(r"\d+(\.\d+)?", a) for a in (first, second)):
        return abs(float(first) - float(second)) <= _MAX_AGEING_YEARS
    return _comparable(first) == _comparable(second)
