"""What a column means: by its plain name, by the dictionary beside its table, or by an argument."""

import csv
import difflib
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.sexes import SEXES
from speechnorms.analysis.tables.columns import KNOWN_COLUMNS, folded

# A table has one column for each of these roles, which is read under the role's name.
OfPart = Literal["channel", "start_s", "end_s", "textgrid"]  # These choose a part of the file.
OfTime = Literal["visit", "visit_number", "day", "trial"]
OfTask = Literal["task", "task_item", "task_form"]
Single = Literal["speaker", OfTask, "path", OfPart, "sex", "age", OfTime]
Role = Literal[Single, "group", "covariate", "feature", "date", "metadata"]
OF_PART: tuple[OfPart, ...] = get_args(OfPart)
SINGLE: tuple[Single, ...] = get_args(Single)
ROLES: tuple[Role, ...] = get_args(Role)

ALL = "all"  # As the controls, this says that every speaker of the table is healthy.
EMPTY = "(empty)"  # This stands for an empty cell in a list of values.
# A dictionary names a column under one of the first headings, and declares it under the second.
KEYS = ("column", "name")
DECLARATIONS = ("role", "controls", "excludes", "sexes")

# Each argument may also be given as the command takes it: "NAME=VALUE", or a list of those.
Roles = Mapping[str, str] | str | Sequence[str]
Sexes = Mapping[str, str] | Mapping[int, str] | str | Sequence[str]
Controls = Mapping[str, object] | tuple[str, object] | str | Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Column:
    """What is declared about one column."""

    role: Role
    controls: tuple[str, ...] = ()  # These values mark healthy speakers.
    excludes: tuple[str, ...] = ()  # These values keep a speaker out of the norms.
    sexes: tuple[tuple[str, str], ...] = ()  # Each pair is a value and what it means.
    unit: str = ""
    definition: str = ""

    def declarations(self) -> dict[str, str]:
        """Return this column's cells of a dictionary."""
        sexes = [f"{value}={meaning}" for value, meaning in self.sexes]
        cells = (self.role, *map(_joined, (self.controls, self.excludes, sexes)))
        return dict(zip(DECLARATIONS, cells, strict=True))


_PLAIN = cast(
    dict[str, Role],
    dict.fromkeys([*KNOWN_COLUMNS, "sample_rate", "channels"], "metadata")
    | {name: name for name in SINGLE}
    | {"gender": "sex", "group": "group", "diagnosis": "group", "date": "date"}
    | dict.fromkeys(["dialect", "education_years", "symptoms"], "covariate"),
)


def plain_column(name: str) -> Column | None:
    """Return what a column means by its name alone, or None if the name is not one of ours."""
    role = _PLAIN.get(folded(name))
    return Column(role=role) if role else None


def part_columns(table: pd.DataFrame, declared: Mapping[str, Column]) -> dict[str, str]:
    """Find the columns that choose a part of each file, and give each name's spelling.

    `tier` and `label` count only beside `textgrid`, since elsewhere a label is often a diagnosis.
    A column that is declared to have another role does not count.
    """
    found = {}
    for ours in (*OF_PART, "tier", "label"):
        name = tables.find_column(table, ours) if ours in OF_PART or "textgrid" in found else None
        role = ours if ours in OF_PART else "metadata"
        if name and (name not in declared or declared[name].role == role):
            found[ours] = name
    return found


def from_dictionary(dictionary: pd.DataFrame) -> dict[str, Column]:
    """Read the columns that a dictionary declares. A row that only describes one is skipped."""
    cells = dictionary.rename(columns=folded)
    if cells.columns.intersection(list(DECLARATIONS)).empty:
        return {}
    for heading in cells.columns.difference(list(DECLARATIONS)):
        if near := difflib.get_close_matches(heading, DECLARATIONS, n=1, cutoff=0.85):
            raise TableError(f"{tables.source_of(dictionary)}: rename {heading} to {near[0]}.")
    key = next((name for name in KEYS if name in cells), "name")
    tables.require_column(cells, key, "It holds the names of the table's columns.")
    cells = cells.reindex(columns=[key, *DECLARATIONS, "unit", "definition"], fill_value="")
    columns = {}
    for row, name, role, controls, excludes, sexes, unit, definition in cells.itertuples():
        implied = "group" if controls else "covariate" if excludes else "sex" if sexes else ""
        if role or implied:
            where = tables.where(dictionary, row)
            columns[name] = Column(
                role=_role(role or implied, where),
                controls=_values(controls),
                excludes=_values(excludes),
                sexes=sex_codes(_values(sexes), where),
                unit=unit,
                definition=definition,
            )
    return columns


def to_dictionary(names: Iterable[str], columns: Mapping[str, Column]) -> pd.DataFrame:
    """Return a dictionary with a row for each of `names`. An undeclared column gets no role."""
    rows = [
        {"name": name}
        | ({"unit": c.unit, "definition": c.definition} | c.declarations() if c else {})
        for name in names
        for c in [columns.get(name)]
    ]
    return pd.DataFrame(rows, columns=["name", "unit", "definition", *DECLARATIONS]).fillna("")


def with_roles(
    columns: Mapping[str, Column], table: pd.DataFrame, roles: Roles
) -> dict[str, Column]:
    """Add the roles that an argument gives to those of a dictionary."""
    columns = dict(columns)
    for name, text in _pairs(roles, "`roles`", "subject=speaker"):
        name = table.attrs.get("other_names", {}).get(name, name)  # Qualtrics gives a column two.
        name, role = tables.require_column(table, name), _role(text, "`roles`")
        if role in SINGLE:
            columns = {other: each for other, each in columns.items() if each.role != role}
        columns[name] = replace(columns.get(name, Column(role=role)), role=role)
    return columns


def named_in(roles: Roles) -> list[str]:
    """List the columns that an argument says are something other than features."""
    pairs = _pairs(roles, "`roles`", "subject=speaker")
    return [name for name, role in pairs if folded(role) != "feature"]


def with_controls(
    columns: Mapping[str, Column], table: pd.DataFrame, controls: Controls
) -> dict[str, Column]:
    """Put the controls that an argument names in the place of those of a dictionary."""
    columns = {name: replace(column, controls=()) for name, column in columns.items()}
    if isinstance(controls, tuple) and len(controls) == 2 and "=" not in controls[0]:
        controls = {controls[0]: controls[1]}
    if isinstance(controls, str | list | tuple) and controls in (ALL, [ALL], (ALL,)):
        controls = {"speaker": ALL}
    for name, value in _pairs(controls, "`controls`", "status=0"):
        name = tables.require_column(table, name)
        column = columns.get(name) or Column(role="group")
        columns[name] = replace(column, controls=(*column.controls, value))
    return columns


def sex_codes(sexes: Sexes, where: str) -> tuple[tuple[str, str], ...]:
    """Check the declared meanings of a sex column's values."""
    sexes = sexes.split(",") if isinstance(sexes, str) else sexes
    codes = tuple((value, sex.lower()) for value, sex in _pairs(sexes, where, "1=female"))
    for value, sex in codes:
        if sex not in (*SEXES, "other", "unknown"):
            raise TableError(
                f"{where}: {value} is said to be {sex!r}. Write female, male, other or unknown."
            )
    return codes


def _role(text: str, where: str) -> Role:
    if folded(text) not in ROLES:
        raise TableError(f"{where}: there is no role {text!r}. Choose from {', '.join(ROLES)}.")
    return cast(Role, folded(text))


def _pairs(given: Mapping | str | Sequence, where: str, example: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [
            (str(key), "" if value is None else str(value))
            for key, values in given.items()
            for value in (values if isinstance(values, list | tuple) else [values])
        ]
    pairs = []
    for text in [given] if isinstance(given, str) else given:
        key, equals, value = map(str.strip, str(text).partition("="))
        if not (key and equals):
            raise SpeechnormsError(f"{where}: {text!r} is not a pair such as {example}.")
        pairs.append((key, "" if value == EMPTY else value))
    return pairs


def _values(cell: str) -> tuple[str, ...]:
    [values] = csv.reader([cell], delimiter=";", skipinitialspace=True)
    return tuple("" if value == EMPTY else value for value in filter(None, map(str.strip, values)))


def _joined(values: Sequence[str]) -> str:
    cell = io.StringIO()
    csv.writer(cell, delimiter=";", lineterminator="").writerow(each or EMPTY for each in values)
    return cell.getvalue()
