"""Reading a table of limits, typed from a paper or copied from another study's norms.csv."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.ages import age_range
from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.errors import TableError, first_few
from speechnorms.analysis.features.catalogue import CATALOGUE, concern_of, label_of
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.norms.feature_table import kind_of
from speechnorms.analysis.norms.options import Sides
from speechnorms.analysis.norms.reference import ASKED, Reference, ReferenceTask, is_limits_table
from speechnorms.analysis.norms.results import Norms
from speechnorms.analysis.norms.scoring.published import (
    PublishedCell,
    PublishedFeature,
    PublishedReference,
)
from speechnorms.analysis.sexes import SEX_COLUMNS, is_understood, plain_sex
from speechnorms.analysis.tables.cells import is_blank, is_missing, same_unit, split_unit
from speechnorms.analysis.tables.columns import folded, known_name

GivenNorms = Path | str | Norms | pd.DataFrame

_FIGURES = ("lower", "upper", "median")
_COLUMNS = (
    *("task", "feature", "unit", "partition", *SEX_COLUMNS, "age", "n_speakers", *_FIGURES),
    *(*ASKED, "recommended", "status", "simulated"),
)
_OF_NORMS_CSV = re.compile(r"(lower|upper)_ci_(low|high)|method")
_EVERYONE = ("", "all", "any", "both")
_PLURALS = {"women": "female", "females": "female", "men": "male", "males": "male"}
_SIGNS = {"lower": r"^(>=?|≥)\s*", "upper": r"^(<=?|≤)\s*", "median": "^$"}
_ADVICE = "A table of limits has the columns feature, and lower or upper or both."


def read_norms(norms: GivenNorms) -> Reference:
    """Read norms of ours, or a table of limits."""
    if isinstance(norms, pd.DataFrame):
        table = tables.as_table(norms)
        table.attrs.setdefault("source", "`norms`")
        return _reference(table, hashlib.sha256(tables.csv_bytes(table)).hexdigest())
    if not is_limits_table(norms):
        return Reference.read(norms)
    path = Path(str(norms))
    return _reference(tables.read_table(path, header_has=["feature"]), sha256_of(path))


def folder_of(norms: Path | str) -> Path:
    """Return the folder of norms, which may have been named by one of their files."""
    return Path(norms).parent if Path(norms).is_file() else Path(norms)


def were_made_from(norms: GivenNorms, dataset: Dataset) -> bool:
    """Whether the norms' provenance has the hash of this table."""
    if isinstance(norms, Norms):
        inputs = norms.provenance.inputs
    elif isinstance(norms, str | Path) and not is_limits_table(norms):
        try:
            inputs = json.loads((folder_of(norms) / "norms.provenance.json").read_bytes())["inputs"]
        except (OSError, ValueError, KeyError):
            return False
    else:
        return False
    return not set(inputs.values()).isdisjoint(dataset.inputs.values())


def unmatched_rows(reference: PublishedReference, takes: pd.DataFrame) -> Iterator[str]:
    """Yield a note on the rows whose feature is neither ours nor a column of the takes.

    Near names are only offered, since a paper's "jitter" may be any of four measures.
    """
    features = [each for task in reference.tasks for each in task.features]
    unmatched = [each for each in features if not _is_known(each.name, takes)]
    names = [*CATALOGUE, *(name for name in takes.columns if not known_name(name))]
    found = []
    for feature in unmatched:
        assert isinstance(feature, PublishedFeature)
        rows = first_few([str(each.row) for each in feature.rows])
        near = ", ".join(_near_names(feature, names))
        hint = f"; perhaps {near}" if near else ""
        found.append(f"{feature.name!r} (row{'s' * (',' in rows)} {rows}{hint})")
    advice = "Write each name as the feature table has it, if it is the same measure."
    if len(unmatched) == len(features):
        raise TableError(
            f"No row of {reference.source} matches a feature: {first_few(found)}. {advice}"
        )
    if found:
        yield f"Rows of the limits that match no feature: {first_few(found, 30)}. {advice}"


def _is_known(name: str, takes: pd.DataFrame) -> bool:
    return name in CATALOGUE or bool(tables.find_column(takes, name))


def _near_names(typed: PublishedFeature, names: Sequence[str]) -> list[str]:
    """Offer names that share words, initials or spelling, and do not have another unit."""

    def words(text: str) -> list[str]:
        return re.findall(r"[^\W_]+", text.lower())

    def likeness(name: str) -> float:
        ours = CATALOGUE.get(name)
        if ours and typed.unit and not same_unit(typed.unit, ours.unit):
            return 0
        initials = "".join(word[0] for word in words(name)[:-1])
        described = {*words(f"{name} {label_of(name)} {ours.definition if ours else ''}"), initials}
        shared = [(word in described) + (word in words(name)) for word in words(typed.name)]
        spelt = difflib.SequenceMatcher(None, folded(typed.name), folded(name)).ratio()
        return spelt / 4 + spelt * (spelt > 0.8) + min(1.5, sum(shared) / max(1, len(shared)))

    scored = {name: likeness(name) for name in names}
    least = max(0.8, 0.9 * max(scored.values()))
    return [name for name, score in scored.items() if score >= least][:5]


def _reference(given: pd.DataFrame, sha256: str) -> PublishedReference:
    tables.require_column(given, "feature", _ADVICE)
    if not tables.find_column(given, "lower"):
        tables.require_column(given, "upper", _ADVICE)
    if given.empty:
        raise TableError(f"{tables.source_of(given)} has no rows. {_ADVICE}")
    found = {name: theirs for name in _COLUMNS if (theirs := tables.find_column(given, name))}
    table = pd.DataFrame({name: tables.texts(given, found[name]) for name in found})
    table = table.reindex(columns=_COLUMNS, fill_value="")
    table.attrs = given.attrs
    for name in ("feature", "task") if any(table["task"]) else ("feature",):
        if (is_empty := table[name] == "").any():
            raise TableError(
                f"{tables.where(table, is_empty.idxmax())}: {name} is empty. Give it in every "
                "row, and remove rows that hold no limits."
            )
    # `F0 Mean (Hz)` is `f0_mean_hz`. Any other name keeps its first spelling.
    keys = table["feature"].map(folded)
    table["feature"] = keys.where(
        keys.isin(CATALOGUE), table["feature"].groupby(keys).transform("first")
    )
    table["task"] = tables.categories(table, "task")
    table["unit"], unstated = _take_units(table)
    cells = _cells(table)
    tasks = [_task(str(name), rows, cells) for name, rows in table.groupby("task", sort=False)]

    remarks = []
    if unstated:
        remarks.append(f"Limits without a unit, taken to be in ours: {first_few(unstated)}.")
    others = [name for name in given.columns if name not in found.values()]
    if unused := [name for name in others if not _OF_NORMS_CSV.fullmatch(name)]:
        remarks.append(f"Columns of the limits that were not used: {first_few(unused)}.")
    reference = PublishedReference(
        simulated=tables.is_simulated(table),
        by=list(dict.fromkeys(column for cell in cells.values() for column in cell.partition)),
        measurement={},
        tasks=tasks,
        source=Path(tables.source_of(table)).name,
        remarks=remarks,
    )
    reference._sha256 = sha256
    return reference


def _take_units(table: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """Strip units and signs from the figures. Return each row's unit, and features with none."""
    written = [(row, unit) for row, unit in table["unit"].items() if unit.strip("-–—")]
    for column, sign in _SIGNS.items():
        cells = table[column].str.replace(sign, "", regex=True)
        parts = {row: split_unit(cell) or (cell, "") for row, cell in cells.items()}
        table[column] = [number for number, _ in parts.values()]
        written += [(row, unit) for row, (_, unit) in parts.items() if unit]
    units = {name: CATALOGUE[name].unit for name in table["feature"] if name in CATALOGUE}
    features = table["feature"].to_dict()
    for row, unit in written:
        wanted = units.setdefault(name := features[row], unit)
        if not same_unit(unit.strip("()[]").replace("percent", "%"), wanted) and unit != wanted:
            raise TableError(
                f"{tables.where(table, row)}: {name} is in {unit}, but its unit is {wanted}. "
                f"If it is the same measure, convert the limits and write {wanted}."
            )
    stated = {features[row] for row, _ in written}
    unstated = [f"{name} ({unit})" for name, unit in units.items() if name not in stated]
    return table["feature"].map(lambda name: units.get(name, "")), unstated


def _cells(table: pd.DataFrame) -> dict[object, PublishedCell]:
    figures = pd.DataFrame({c: tables.numbers(table, c) for c in (*_FIGURES, "n_speakers")})
    cells = {}
    for row, (lower, upper, median, n) in zip(table.index, figures.to_numpy(), strict=True):
        where, texts = tables.where(table, row), table.loc[row]
        for limit in ("lower", "upper"):  # Without a limit, every value on that side is normal.
            if is_missing(texts[limit]) and not is_blank(texts[limit]):
                raise TableError(
                    f"{where}: {limit} is {texts[limit]}, which is a spreadsheet's error. Correct "
                    "it, or leave the cell empty if there is no such limit."
                )
        if lower > upper:
            raise TableError(
                f"{where}: lower is {lower:g}, which is above upper, {upper:g}. Correct them."
            )
        if median < lower or median > upper:
            raise TableError(f"{where}: the median, {median:g}, is outside the limits. Correct it.")
        if n < 0 or n % 1 > 0:
            raise TableError(f"{where}: n_speakers is {n:g}. Give a count, or leave it empty.")
        cells[row] = PublishedCell(
            partition=_partition(texts, where),
            n_speakers=0 if np.isnan(n) else int(n),
            status=texts["status"] or "from a table of limits",
            distribution=None,
            row=row,
            lower=lower,
            upper=upper,
            median=median,
        )
    if not any(cell.has_limits for cell in cells.values()):
        raise TableError(f"{tables.source_of(table)}: no row has a lower or an upper limit.")
    return cells


def _partition(row: pd.Series, where: str) -> dict[str, str]:
    """Read whom a row holds for, from `partition`, `sex` and `age`."""
    pairs = [
        (name, row[name]) for name in (*SEX_COLUMNS, "age") if row[name].lower() not in _EVERYONE
    ]
    if row["partition"].lower() not in _EVERYONE:
        if "=" not in row["partition"]:
            raise TableError(
                f"{where}: partition is {row['partition']!r}. Write it as in sex=female;age=50+, "
                "or use the columns sex and age."
            )
        # A group's name may hold a semicolon too.
        pairs += [each.partition("=")[::2] for each in re.split(r";(?=[^;=]+=)", row["partition"])]
    found: dict[str, str] = {}
    for name, text in pairs:
        column, value = known_name(name.strip()) or name.strip(), text.strip()
        if column in SEX_COLUMNS:
            column, value = "sex", _PLURALS.get(value.lower()) or plain_sex(value)
            if not is_understood(value):
                raise TableError(
                    f"{where}: {name} is {text!r}. Write female or male, or leave it empty for "
                    "limits that hold for everyone."
                )
        elif column == "age":
            value = _age_band(value, where, may_be_word=bool(row["recommended"]))
        if found.setdefault(column, value) != value:
            raise TableError(f"{where}: {column} is both {found[column]} and {value}. Keep one.")
    return found


def _age_band(text: str, where: str, *, may_be_word: bool) -> str:
    band = re.sub(r"^(\d+)(?:\.0)?(?: ?(?:y|yrs?|years?))?$", r"\1-\1", text.replace("−", "-"))
    first, last = age_range(band.lower())
    if not (first <= last or may_be_word):
        raise TableError(
            f"{where}: age is {text!r}. Write a band of years, such as 18-39, <50 or 65+, or leave "
            "it empty for all adults."
        )
    return band


def _task(name: str, rows: pd.DataFrame, cells: dict[object, PublishedCell]) -> ReferenceTask:
    asked = {column: sorted(set(tables.labels(rows, column)) - {""}) for column in ASKED}
    kind = kind_of(name, asked["kind"])
    features = [_feature(each, cells, kind) for _, each in rows.groupby("feature", sort=False)]
    for column, values in asked.items():
        if len(values) > 1:
            raise TableError(
                f"{tables.source_of(rows)}: one task has several values of {column}. Limits hold "
                "for one prompt, so give each its own name in the column task."
            )
    return ReferenceTask(
        name=name,
        n_speakers=max(cells[row].n_speakers for row in rows.index),
        asked={column: values for column, values in asked.items() if values},
        ages=None,
        features=list(features),
        clusters=[[at] for at in range(len(features))],
        pearson=[],
        gaussian_rank=[],
    )


def _feature(rows: pd.DataFrame, cells: dict[object, PublishedCell], kind: str) -> PublishedFeature:
    own = [cells[row] for row in rows.index]
    _check_overlaps(rows, own)
    # A norms.csv lists every partition, and marks those that are worth using.
    marked = tables.booleans(rows, "recommended").fillna(False).tolist()
    used = [cell for cell, is_marked in zip(own, marked, strict=True) if is_marked] or own
    sides: Sides = "both"
    if np.isnan([cell.lower for cell in own]).all() != np.isnan([cell.upper for cell in own]).all():
        sides = "upper" if np.isnan([cell.lower for cell in own]).all() else "lower"
    return PublishedFeature(
        name=rows["feature"].iloc[0],
        unit=rows["unit"].iloc[0],
        sides=sides,
        concern=concern_of(rows["feature"].iloc[0], kind),
        splits=list(dict.fromkeys(column for cell in used for column in cell.partition)),
        cells=list(own),
        rows=own,
    )


def _check_overlaps(rows: pd.DataFrame, cells: Sequence[PublishedCell]) -> None:
    """Refuse two rows that hold for one speaker, unless a narrower row settles which is meant."""
    layouts = {frozenset(cell.partition) for cell in cells}
    for first, second in combinations(cells, 2):
        ours, theirs = frozenset(first.partition), frozenset(second.partition)
        if ours != theirs and ours | theirs in layouts:
            continue
        if all(_meet(c, first.partition[c], second.partition[c]) for c in ours & theirs):
            raise TableError(
                f"{tables.source_of(rows)}, rows {first.row} and {second.row}: both give limits of "
                f"{rows['feature'].iloc[0]} for some speakers ({first.name}, and {second.name}). "
                "Remove one, or say whom each is for. A band includes both its ends, so 20-29 "
                "comes before 30-39."
            )


def _meet(column: str, first: str, second: str) -> bool:
    starts, ends = zip(age_range(first.lower()), age_range(second.lower()), strict=True)
    return first.lower() == second.lower() or (column == "age" and np.max(starts) <= np.min(ends))
