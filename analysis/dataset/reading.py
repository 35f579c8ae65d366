"""Reading a file or a DataFrame as a dataset."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from io import StringIO
from os import PathLike
from typing import Any, Protocol, runtime_checkable

import pandas as pd
from pandas.api.types import is_list_like

from speechnorms.analysis import tables
from speechnorms.analysis.dataset import roles as declared
from speechnorms.analysis.dataset.roles import SINGLE, Column, Controls, Roles, Sexes
from speechnorms.analysis.dataset.table import Dataset, as_code, from_other_rows
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.locations import Location, locate
from speechnorms.analysis.files.provenance import provenance_path
from speechnorms.analysis.sexes import SEX_COLUMNS, plain_sex
from speechnorms.analysis.tables.cells import SPREADSHEET_ERRORS
from speechnorms.analysis.tables.columns import folded
from speechnorms.analysis.tables.workbooks import WORKBOOK_SUFFIXES

DICTIONARY = ".dictionary.csv"
_DICTIONARY_SUFFIXES = (".CSV", ".tsv", *WORKBOOK_SUFFIXES)
# An exported corpus has these files beside its manifest.
EXPORT_DICTIONARY, EXPORT_CHECKSUMS = "dictionary.csv", "SHA256SUMS"


@runtime_checkable
class HasFrame(Protocol):
    def to_frame(self) -> pd.DataFrame: ...


Table = Location | PathLike[str] | str | pd.DataFrame | HasFrame | Dataset


def read_dataset(
    table: Table,
    *,
    roles: Roles | None = None,
    controls: Controls | None = None,
    sexes: Sexes | None = None,
    speaker: str | None = None,
    speaker_pattern: str | None = None,
    row_per_speaker: bool = False,
    floats: bool = False,
) -> Dataset:
    """Read a table with the roles of its columns.

    A role comes from an argument, or else from the dictionary beside the table, or else from a
    plain name such as `speaker`. `speaker` names the column that identifies people, and
    `speaker_pattern` the part of it that does. `floats` is as for `load`.
    """
    if row_per_speaker and (speaker or speaker_pattern):
        raise SpeechnormsError("Choose `row_per_speaker` or `speaker`, not both.")
    dataset = load(table, roles, floats=floats, labels=[speaker] if speaker else [])
    if speaker:
        dataset = load(dataset, {speaker: "speaker"})
    rows = dataset.table.assign(
        speaker=_speakers(dataset.table, speaker_pattern, row_per_speaker),
        task=tables.categories(dataset.table, "task") if "task" in dataset.table else "",
    )
    plain = {name: column for name in rows.columns if (column := declared.plain_column(name))}
    of_part = declared.part_columns(rows, dataset.columns).values()
    columns = dict.fromkeys(of_part, Column(role="metadata")) | plain | dict(dataset.columns)
    if controls is not None and len(controls):
        columns = declared.with_controls(columns, rows, controls)
    given = declared.sex_codes(sexes or {}, "`sexes`")
    for name in rows.columns.intersection(list(SEX_COLUMNS)):
        rows[name] = _sexes(rows, name, dict(columns[name].sexes + given))
        columns[name] = replace(columns[name], sexes=())  # The cells now say what they mean.
    return replace(dataset, table=rows, columns=columns)


def load(
    table: Table, roles: Roles | None = None, *, floats: bool = False, labels: Collection[str] = ()
) -> Dataset:
    """Read a table and its declared roles, and decide nothing about its rows yet.

    With `floats`, a file's measurements are held as floats, in an eighth of the memory. That is
    for commands that never write those cells back, since `1.50` would become `1.5`. Columns
    with another role than feature stay text, and so do `labels`.
    """
    if isinstance(table, pd.DataFrame):
        table = _of_frame(table)
    elif isinstance(table, HasFrame):
        table = _of_frame(table.to_frame())
    labels = [*labels, *declared.named_in(roles or {})]
    dataset = table if isinstance(table, Dataset) else _of_file(locate(table), floats, labels)
    columns = declared.with_roles(dataset.columns, dataset.table, roles or {})
    dataset = _under_our_names(replace(dataset, columns=columns))
    return replace(dataset, table=_without_errors(dataset.table))


def _without_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Empty a spreadsheet's errors in the columns where any text is a value, even `NA`."""
    names = rows.columns.intersection(["speaker", "path", "text", "transcript", "transcript_file"])
    errors = {name: rows[name].isin(SPREADSHEET_ERRORS) for name in names}
    emptied = {name: rows[name].mask(at, "") for name, at in errors.items() if at.any()}
    return rows.assign(**emptied) if emptied else rows


def _of_file(path: Location, floats: bool, labels: Collection[str]) -> Dataset:
    if not path.name:  # No file could lie beside `.`.
        raise TableError(f"{path} is a folder. Name a table in it.")
    record = provenance_of(path)
    is_export = record.get("command") == "export"
    dictionary = path.with_name(EXPORT_DICTIONARY if is_export else path.stem + DICTIONARY)
    columns = {}
    if not dictionary.exists():  # A user may write it in a spreadsheet, as they did the table.
        saved = (path.with_name(dictionary.stem + suffix) for suffix in _DICTIONARY_SUFFIXES)
        dictionary = next((file for file in saved if file.exists()), dictionary)
    if dictionary.exists():
        columns = declared.from_dictionary(tables.read_table(dictionary, header_has=declared.KEYS))
    others = [name for name, column in columns.items() if column.role != "feature"]
    as_text = set(map(folded, [*others, *labels]))
    rows = tables.read_table(
        path,
        floats_in=lambda name: (
            floats and not (folded(name) in as_text or declared.plain_column(name))
        ),
    )
    sha256 = sha256_of(path)
    return Dataset(
        table=_with_visit_numbers(rows, path, sha256, record),
        columns=_as_spelt_in(rows, columns),
        path=path,
        folder=path.parent,
        inputs={path.name: sha256},
        settings=record.get("settings", {}),
    )


def _of_frame(frame: pd.DataFrame) -> Dataset:
    attrs, rows = frame.attrs, tables.as_table(frame)
    # A column of arrays or lists, such as embeddings, holds no single values.
    rows = rows.loc[:, ~rows[:100].map(is_list_like).any().astype(bool)]
    rows.attrs = {k: v for k, v in rows.attrs.items() if k not in ("settings", "dictionary")}
    dictionary = pd.read_json(StringIO(attrs.get("dictionary", "{}")), dtype=False)
    folder = locate(attrs["source"]).parent if "source" in attrs else None
    digest = hashlib.sha256(pd.util.hash_pandas_object(rows).to_numpy().tobytes()).hexdigest()
    return Dataset(
        table=rows,
        columns=_as_spelt_in(rows, declared.from_dictionary(dictionary)),
        folder=locate(attrs["folder"]) if "folder" in attrs else folder,
        inputs={"DataFrame": digest},
        settings=attrs.get("settings", {}),
    )


def provenance_of(table: Location) -> dict[str, Any]:
    """Return the record beside a table, which is empty if there is none."""
    path = provenance_path(table)  # type: ignore[type-var]
    try:
        return {**json.loads(path.read_bytes())} if path.exists() else {}
    except (ValueError, TypeError):
        raise TableError(f"{path} is damaged. Make the table again, or remove this file.") from None


def _as_spelt_in(table: pd.DataFrame, columns: Mapping[str, Column]) -> dict[str, Column]:
    """Users drop columns. One that said who is healthy stays declared, so that it is missed."""
    spelt = {}
    for name, column in columns.items():
        if column.role in SINGLE and not declared.plain_column(name):
            tables.require_column(table, name, "The table's dictionary gives it a role.")
        if (found := tables.find_column(table, name)) or column.controls or column.excludes:
            spelt[found or name] = column
    return spelt


def _with_visit_numbers(
    rows: pd.DataFrame, path: Location, sha256: str, record: Mapping[str, Any]
) -> pd.DataFrame:
    """Number the visits of a table from release 0.1.0, which only listed them in order.

    The rows may have been sorted since, so the order is taken from the records beside the table.
    """
    if "visit_number" in rows or not {"path", "speaker", "visit"} <= set(rows.columns):
        return rows
    checksums = path.with_name(EXPORT_CHECKSUMS)
    is_as_exported = checksums.exists() and sha256.encode() in checksums.read_bytes()
    written = rows["path"] if is_as_exported else record.get("inputs", ())
    place = rows["path"].map({name: n for n, name in enumerate(written)})
    starts = place.groupby([rows["speaker"], rows["visit"]]).transform("min")
    if "stimulus" not in rows or starts.isna().any():
        return rows
    numbers = starts.groupby(rows["speaker"]).rank(method="dense")
    return rows.assign(visit_number=numbers.astype(int).astype(str))


def _under_our_names(dataset: Dataset) -> Dataset:
    """Rename each column that has a single role to that role. One of that name makes way."""
    rows, columns, renamed = dataset.table, dict(dataset.columns), dict(dataset.renamed)
    for name, column in dataset.columns.items():
        if name in {*SINGLE, *SEX_COLUMNS} - {*declared.OF_PART} and column.role not in SINGLE:
            raise TableError(
                f"{dataset.name}: a column named {name} cannot have the role {column.role}. "
                "Rename the column."
            )
        # `gender` keeps its name, unless it is to be used in the place of a column `sex`.
        stays = name == "gender" and ("sex" not in rows or "sex" in dataset.columns)
        if column.role in SINGLE and name != column.role and not stays:
            if sum(each.role == column.role for each in dataset.columns.values()) > 1:
                raise TableError(
                    f"{dataset.name}: {name} and another column have the role {column.role}. "
                    "Leave it to one of them in the table's dictionary."
                )
            rows = rows.drop(columns=column.role, errors="ignore")
            rows = rows.rename(columns={name: column.role})
            columns[column.role], renamed[name] = columns.pop(name), column.role
    return replace(dataset, table=rows, columns=columns, renamed=renamed)


def _speakers(rows: pd.DataFrame, pattern: str | None, row_per_speaker: bool) -> pd.Series:
    """Return each row's speaker. `S01` and `s01` are one person, spelt one way."""
    if row_per_speaker and "speaker" not in rows:
        return rows.index.to_series().astype(str)
    advice = (
        'Name the column that identifies people with `roles="COLUMN=speaker"` or, if each row is '
        "another person, use `row_per_speaker=True`."
    )
    names = tables.texts(rows, tables.require_column(rows, "speaker", advice))
    if pd.api.types.is_float_dtype(rows["speaker"]):
        names = names.map(as_code)
    if pattern:
        names = _extracted(rows, names, pattern)
    spellings = {name.casefold(): name for name in sorted(names.unique(), reverse=True)}
    return names.str.casefold().map(spellings).astype(str)


def _extracted(rows: pd.DataFrame, cells: pd.Series, pattern: str) -> pd.Series:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise TableError(f"`speaker_pattern` is no regular expression: {error}.") from None
    speakers = []
    for row, cell in cells.items():
        if not (match := compiled.search(cell)):
            raise TableError(
                f"{tables.where(rows, row)}: `speaker_pattern` finds no speaker in {cell!r}. "
                "Correct one of them."
            )
        speakers.append(match[min(compiled.groups, 1)] or "")
    return pd.Series(speakers, cells.index, dtype=str)


def _sexes(rows: pd.DataFrame, name: str, codes: Mapping[str, str]) -> pd.Series:
    codes = {plain_sex(value): "" if sex == "unknown" else sex for value, sex in codes.items()}
    cells = tables.labels(rows, name)
    plain = {cell: plain_sex(as_code(cell)) for cell in cells.unique()}
    sexes = cells.map({cell: codes.get(sex, sex) for cell, sex in plain.items()}).astype(str)
    return from_other_rows(sexes.where(sexes != ""), rows["speaker"]).fillna("")
