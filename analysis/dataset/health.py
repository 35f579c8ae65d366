"""Who is healthy. That is declared or plainly written, and otherwise a command stops and asks."""

import re
from collections.abc import Collection, Iterable, Iterator
from unicodedata import normalize

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.inference import MAX_GROUPS, divides_speakers
from speechnorms.analysis.dataset.roles import ALL, EMPTY
from speechnorms.analysis.dataset.table import Dataset, Rule, as_code, listing
from speechnorms.analysis.dataset.visits import is_exported
from speechnorms.analysis.errors import TableError

_PLAIN_WORDS = {"control", "controls", "healthy"}
# These words never decide who is healthy. They only make a command ask, or shape its question.
_HINTS = _PLAIN_WORDS | {"hc", "ctrl", "cn", "normal", "typical", "reference", "none"}
_MANY = 0.25  # A column that is empty for this share of the speakers divides them.
_LOST_DICTIONARY = (
    "If these are a study's questions, the table has lost its dictionary, which says who stays out "
    "of the norms. Give the path of a table that lies beside its dictionary."
)


def unhealthy(dataset: Dataset, kept: Dataset, by: Collection[str]) -> Iterator[Rule]:
    """An unusable take still tells its speaker's group, so the answers come from all rows."""
    if (controls := _controls(dataset, kept, by)) is not None:
        yield "Not in the control group", ~controls
    for name, column in dataset.columns.items():
        if column.excludes:
            _check_values(dataset, name, of_controls=False)
            yield f"Excluded by {name}", _matching(dataset, name, column.excludes)
        elif name == "symptoms":
            yield "Reported symptoms", tables.booleans(dataset.table, name).fillna(False)


def says_who_is_healthy(dataset: Dataset) -> bool:
    return "symptoms" in dataset.table or any(
        each.controls or each.excludes or each.role == "group" for each in dataset.columns.values()
    )


def controls_in(dataset: Dataset, name: str) -> pd.Series | None:
    """Return which rows a column of groups marks as healthy, or None if it marks none.

    The declared values count, or else those that plainly say `control` or `healthy`.
    """
    if (column := dataset.columns.get(name)) and column.controls:
        return _matching(dataset, name, column.controls)
    answers = dataset.answers(name)
    plain = [each for each in answers.unique() if is_plain_control(each)]
    doubtful = [each for each in _hinted(answers) if each not in plain]
    if plain and doubtful:
        raise TableError(
            f"{dataset.name}: {name} has {doubtful[0]!r} beside {plain[0]!r}, and it may or may "
            f'not mean healthy. Give `controls="{name}={plain[0]}"`, and likewise each other value '
            "that does."
        )
    return answers.isin(plain) if plain else None


def declared_controls(dataset: Dataset) -> pd.Series:
    """Return the rows that have a declared value of controls in every column that has such."""
    controls = pd.Series(True, dataset.table.index)
    for name, column in dataset.columns.items():
        if column.controls and name != "speaker":
            _check_values(dataset, name, of_controls=True)
            controls &= _matching(dataset, name, column.controls)
    return controls


def is_plain_control(answer: str) -> bool:
    """Whether an answer has no other words than `control`, `controls` and `healthy`."""
    return set(re.split(r"[\s_-]+", answer.lower().strip(" _"))) <= _PLAIN_WORDS


def pooled_columns(
    dataset: Dataset, by: Collection[str], *, covariates: bool = False
) -> dict[str, str]:
    """List the values of each column that divides the speakers, though it has no role.

    With `covariates`, a study's own questions and other declared covariates are listed too, unless
    they have a unit, as a questionnaire's scores do.
    """

    def is_open(name: str) -> bool:
        if column := dataset.columns.get(name):
            return covariates and dataset.is_own_covariate(name) and not column.unit
        return True

    names = [name for name in dataset.table.columns if name not in by and is_open(name)]
    found = {name: groups for name in names if (groups := _groups_in(dataset, name))}
    if len(found) == 1 and dataset.features == list(found):
        return {}  # A table's only measurement is its feature, however few values it has.
    return found


def _groups_in(dataset: Dataset, name: str) -> str:
    """List the groups into which a column divides the speakers, or return "" if it does not."""
    rows = dataset.table
    sample = pd.to_numeric(rows[name].iloc[:: 1 + len(rows) // 200], errors="coerce")
    if sample.nunique() <= 2 * MAX_GROUPS and not tables.holds_dates(rows, name):
        answers = dataset.answers(name)
        if divides_speakers(answers, rows["speaker"]):
            return listing(answers, rows["speaker"])
    # Only patients have a score on a disease's scale, or a date of onset.
    if sample.isna().mean() > _MANY / 2:
        is_filled = tables.labels(rows, name) != ""
        has_it = is_filled.groupby(rows["speaker"]).any()
        if _MANY <= (~has_it).mean() < 1:
            # A speaker who has no value at all was simply not measured.
            others = rows[dataset.features].drop(columns=name, errors="ignore")
            is_measured = others.apply(pd.to_numeric, errors="coerce").notna().any(axis=1)
            lacking = ~has_it & is_measured.groupby(rows["speaker"]).any()
            if lacking.mean() >= _MANY:
                return f"{EMPTY} ({(~has_it).sum()}), various values ({has_it.sum()})"
    return ""


def _controls(dataset: Dataset, kept: Dataset, by: Collection[str]) -> pd.Series | None:
    """Return the rows of healthy speakers, or None if all are. Stop if nothing says which."""
    declared = {name: each.controls for name, each in dataset.columns.items() if each.controls}
    if declared.get("speaker") == (ALL,):
        return None
    if declared:
        return declared_controls(dataset)
    groups = {
        name: answers
        for name, column in dataset.columns.items()
        if column.role == "group" and any(answers := dataset.answers(name))
    }
    names = sorted(groups, key=lambda name: name != "group")
    for place, name in enumerate(names):
        if (controls := controls_in(dataset, name)) is not None:
            _refuse_two_groups(dataset, name, controls)
            _refuse_diagnosed(dataset, controls, names[place + 1 :])
            # An export gives every column a role. One without may have lost what it excludes.
            if is_exported(dataset.table) and (lost := pooled_columns(kept.where(controls), by)):
                raise _without_role(dataset, lost)
            return controls
    unexplained = {
        name: listing(answers, dataset.table["speaker"])
        for name, answers in groups.items()
        if name not in by and not dataset.columns[name].excludes
    }
    if unexplained := unexplained | pooled_columns(kept, by):
        raise _who_is_healthy(dataset, unexplained)
    return None


def _refuse_two_groups(dataset: Dataset, name: str, controls: pd.Series) -> None:
    rows, answers = dataset.table, dataset.answers(name)
    also = rows["speaker"].isin(set(rows["speaker"][controls]) - {""}) & ~controls & (answers != "")
    if also.any():
        raise TableError(
            f"{tables.where(rows, also.idxmax())}: speaker {rows['speaker'][also].iloc[0]} has "
            f"{name} {answers[also].iloc[0]!r}, but is a control in another row. A speaker belongs "
            "to one group. Correct it or, if these are two people, give each an ID."
        )


def _refuse_diagnosed(dataset: Dataset, controls: pd.Series, others: list[str]) -> None:
    """A trial's control group may consist of patients, as another column of groups would show."""
    for name in others:
        answers = dataset.answers(name)[controls]
        if set(answers) - {"", *_hinted(answers)}:
            values = listing(answers, dataset.table["speaker"][controls])
            raise TableError(
                f"{dataset.name}: the controls have {name} {values}, so they may not all be "
                'healthy. Name the healthy speakers with `controls="COLUMN=VALUE"`, once for each '
                "column that must agree."
            )


def _check_values(dataset: Dataset, name: str, *, of_controls: bool) -> None:
    """Stop if a declared column is gone, or if a value that nobody has may be misspelt."""
    values = dataset.columns[name].controls if of_controls else dataset.columns[name].excludes
    tells = "who is healthy" if of_controls else "who stays out of the norms"
    if name not in dataset.table:
        kept_in = "dictionary" if dataset.path else "attrs"
        raise TableError(
            f"{dataset.name} has no column {name!r}, which tells {tells}. Put the column back or, "
            f"if those speakers are gone from the table, remove the roles in its {kept_in}."
        )
    answers = dataset.answers(name, keep_missing=True)
    absent = [each for each in values if not _matching(dataset, name, [each]).any()]
    n_others = answers[~_matching(dataset, name, values)].nunique()
    # Beside excluded values, the healthy need one of their own.
    if absent and n_others > (0 if of_controls else 1):
        raise TableError(
            f"{dataset.name}: no speaker has {name} {absent[0] or EMPTY!r}, which is declared to "
            f"tell {tells}. It holds {listing(answers, dataset.table['speaker'])}. Correct it."
        )


def _who_is_healthy(dataset: Dataset, unexplained: dict[str, str]) -> TableError:
    hints = {name: _hinted(dataset.answers(name)) for name in unexplained}
    name = next((name for name in hints if hints[name]), next(iter(hints)))
    lines = _lines(unexplained) + f"\n{_LOST_DICTIONARY}" * is_exported(dataset.table)
    return TableError(
        f"{dataset.name} does not say who is healthy, and these columns could:{lines}\n"
        f'Name the healthy speakers, as in `controls="{name}={(hints[name] or ["VALUE"])[0]}"`. '
        f'If every speaker is healthy, give `controls="{ALL}"`. If a column is a measure of '
        'speech, say so with `roles="COLUMN=feature"`.'
    )


def _without_role(dataset: Dataset, unexplained: dict[str, str]) -> TableError:
    return TableError(
        f"{dataset.name} comes from an export, but these columns divide its controls and have no "
        f"role:{_lines(unexplained)}\n{_LOST_DICTIONARY}\nIf you added such a column and it says "
        f'nothing of who is healthy, give `roles="{next(iter(unexplained))}=covariate"`.'
    )


def _lines(unexplained: dict[str, str]) -> str:
    return "".join(f"\n  {column}: {values}" for column, values in unexplained.items())


def _matching(dataset: Dataset, name: str, values: Iterable[str]) -> pd.Series:
    answers = dataset.answers(name, keep_missing=True)
    return answers.str.lower().isin([normalize("NFC", as_code(value)).lower() for value in values])


def _hinted(answers: pd.Series) -> list[str]:
    return [each for each in answers.unique() if _words(each) & _HINTS]


def _words(answer: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", answer.lower())) or {answer}
