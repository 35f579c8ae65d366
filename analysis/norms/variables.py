"""Which columns of a table are features."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import CATALOGUE, group_of
from speechnorms.analysis.tables.columns import KNOWN_COLUMNS, folded
from speechnorms.analysis.tables.units import split_unit

# What other people's tables call their identifiers, covariates and bookkeeping.
_NOT_MEASURED = re.compile(
    r"""
    (.*[_.])?(id|uid|code) | id_.* | unnamed.* | index | row | no\.? | nr | number | x | \#
    | (speaker|subject|participant|patient|record|recording|session|visit|trial|take|file|item)
      _?(id|no\.?|nr|num|number|index|\#)?
    | name | filename | site | cent(er|re) | batch | wave | fold | split | order | seed | version
    | label | class | status | diagnosis | condition | cohort | category | zip | postcode
    | age_.* | .*_age | (years_(of_)?)?education(_.*)? | (birth_)?year(_of_birth)? | month | day
    | (.*_)?(date|timestamp) | (height|weight)(_(cm|m|in|kg|lbs?))? | bmi
    | sampl(e|ing)_?(rate|frequency)(_k?hz)? | sr | fs | (n_)?channels | bit_?(depth|rate)
    """,
    re.VERBOSE,
)
_FILE_LENGTH = re.compile(r"(file_|audio_)?(duration|length)(_(s|ms|sec|seconds))?")
_SAMPLED_CELLS = 400


def feature_values(
    table: pd.DataFrame, names: Sequence[str] | None, by: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The features as numbers, and the other columns that hold any, lest one be missed.

    Without `names`, a table from `measure` gives its measured features, and any other table
    every numeric column that is not an identifier, a covariate, bookkeeping or a yes/no code.
    """
    if names:
        columns = [tables.require_column(table, name) for name in names]
        if "transcript" in columns:
            raise TableError("transcript holds words, and is no feature. Name other columns.")
        return pd.DataFrame({column: _numbers(table, column) for column in columns}), []
    values, passed_over, embedding = {}, [], []
    for column in table.columns:
        if column in KNOWN_COLUMNS or column in by:
            continue
        if group_of(column) == "embedding":  # hundreds of columns, and none has a meaning alone
            embedding.append(column)
        elif group_of(column) == "quality":
            passed_over.append(column)  # describes the recording, not the speaker
        elif column in CATALOGUE and not _describes_the_file(table, column):
            values[column] = _numbers(table, column)
        elif re.search(r"\d", "".join(cells := _filled(table, column))):
            is_feature = _could_be_feature(table, column) and _mostly_numbers(cells)
            if is_feature and not _is_code(numbers := _numbers(table, column)):
                values[column] = numbers
            else:
                passed_over.append(column)
    if embedding:
        passed_over.append(" to ".join(embedding[:1] + embedding[1:][-1:]))
    if embedding and not values:
        raise TableError(
            f"{tables.source_of(table)} has only embedding columns, which get no norms unless "
            "they are named. Name some with --features, or measure other groups."
        )
    if not values:
        raise TableError(
            f"{tables.source_of(table)} has no features. If it is a manifest, run "
            "`speechnorms measure` on it first. Otherwise name the columns with --features."
        )
    return pd.DataFrame(values), passed_over


def feature_unit(table: pd.DataFrame, column: str) -> str:
    """The catalogue's, or else the one that the cells are written with; empty if neither."""
    return CATALOGUE[column].unit if column in CATALOGUE else tables.unit_of(table, column)


def first_few(names: Sequence[str]) -> str:
    """For a message: `a, b and 3 more`."""
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")


def _numbers(table: pd.DataFrame, column: str) -> pd.Series:
    return tables.numbers(table, column, unit=CATALOGUE[column].unit if column in CATALOGUE else "")


def _could_be_feature(table: pd.DataFrame, column: str) -> bool:
    carried_through_measure = "analysed_start_s" in table and "missing" in table
    return not (
        carried_through_measure
        or _NOT_MEASURED.fullmatch(folded(column))
        or _describes_the_file(table, column)
    )


def _describes_the_file(table: pd.DataFrame, column: str) -> bool:
    return "path" in table and bool(_FILE_LENGTH.fullmatch(folded(column)))


def _mostly_numbers(cells: list[str]) -> bool:
    """Mostly, so that a typing slip is an error and does not hide the whole column."""
    cells = cells[:: 1 + len(cells) // _SAMPLED_CELLS]
    units = Counter(quantity[1] for cell in cells if (quantity := split_unit(cell)))
    # Words after a number are a unit only if they recur: `12 High Street` is no measurement.
    n_numbers = sum(n for unit, n in units.items() if not unit or 5 * n >= len(cells))
    return 2 * n_numbers >= len(cells)


def _filled(table: pd.DataFrame, column: str) -> list[str]:
    return list(filter(None, tables.labels(table, column).tolist()))


def _is_code(numbers: pd.Series) -> bool:
    return sorted(numbers.dropna().unique()[:3]) in ([0, 1], [1, 2])
