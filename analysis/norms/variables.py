"""Which columns of a table are features."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.catalogue import CATALOGUE, group_of
from speechnorms.analysis.tables.columns import KNOWN_COLUMNS, folded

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
_NUMERIC = re.compile(r"[+\-−]?([\d.,]*\d|\d{1,3}([\s'’]\d{3})+([.,]\d+)?)[.,]?(e[+-]?\d+)?")


def feature_values(
    table: pd.DataFrame, names: Sequence[str] | None, by: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The features as numbers, and the other numeric columns that a user might have expected.

    Without `names`, a table from `measure` gives its measured features, and any other table
    every numeric column that is not an identifier, a covariate, bookkeeping or a yes/no code.
    """
    if names:
        columns = [tables.require_column(table, name) for name in names]
        if "transcript" in columns:
            raise TableError("transcript holds words, and is no feature. Name other columns.")
        return pd.DataFrame({column: tables.numbers(table, column) for column in columns}), []
    values, passed_over, embedding = {}, [], []
    for column in table.columns:
        if column in KNOWN_COLUMNS or column in by:
            continue
        if group_of(column) == "embedding":  # hundreds of columns, and none has a meaning alone
            embedding.append(column)
        elif group_of(column) == "quality":
            passed_over.append(column)  # describes the recording, not the speaker
        elif column in CATALOGUE and not _describes_the_file(table, column):
            values[column] = tables.numbers(table, column)
        elif _mostly_numbers(table, column):
            if _could_be_feature(table, column) and not _is_code(
                numbers := tables.numbers(table, column)
            ):
                values[column] = numbers
            else:
                passed_over.append(column)
    if embedding:
        passed_over.append(f"{embedding[0]} to {embedding[-1]}")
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


def _could_be_feature(table: pd.DataFrame, column: str) -> bool:
    carried_through_measure = "analysed_start_s" in table and "missing" in table
    return not (
        carried_through_measure
        or _NOT_MEASURED.fullmatch(folded(column))
        or _describes_the_file(table, column)
    )


def _describes_the_file(table: pd.DataFrame, column: str) -> bool:
    return "path" in table and bool(_FILE_LENGTH.fullmatch(folded(column)))


def _mostly_numbers(table: pd.DataFrame, column: str) -> bool:
    """Mostly, so that a typing slip is an error and does not hide the whole column."""
    cells = pd.DataFrame({column: table[column].unique()[:200]})
    filled = [cell for cell in tables.labels(cells, column) if cell]
    return bool(filled) and 2 * sum(bool(_NUMERIC.fullmatch(c)) for c in filled) >= len(filled)


def _is_code(numbers: pd.Series) -> bool:
    return sorted(numbers.dropna().unique()[:3]) in ([0, 1], [1, 2])
