"""Leaving unjudged the values that the room or the microphone could have moved."""

import sys
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.feature_group import Tolerance
from speechnorms.analysis.features.catalogue import tolerance_of
from speechnorms.analysis.features.conditions import CONDITIONS, Condition
from speechnorms.analysis.norms.conditions import Usual, conditions_of, usual_conditions
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.scoring import matching
from speechnorms.analysis.norms.scoring.published import PublishedReference
from speechnorms.analysis.norms.scoring.task_scores import Columns, TaskScores, Unjudged, withhold

_COLOUR = "it changes from one microphone to another, and the reference's may have been different"
_RISK = "so a value may be outside its limits because of how it was recorded"


def withhold_moved(
    judged: Sequence[TaskScores],
    dataset: Dataset,
    reference: Reference,
    local: Dataset | None,
    *,
    same_microphone: bool,
) -> list[str]:
    """Withhold what the recording could have moved, and say what could not be compared.

    Local controls take the reference's place, since they correct for their site.
    """
    conditions = conditions_of(dataset.table)
    others = "the local controls' recordings" if local else "the reference recordings"
    # Norms of format 1 go on giving the scores that they always gave.
    minds_colour = reference.format > 1 and not (local or same_microphone)
    unknown: set[Condition] = set()
    for scores in judged:
        usual = _of_controls(local, reference, scores.task) if local else scores.task.conditions
        own = conditions.loc[scores.index]
        for feature, columns in scores.features.items():
            if minds_colour and not tolerance_of(feature).any_microphone:
                withhold(columns, columns["position"] != "", Unjudged.microphone, _COLOUR)
            elif usual or reference.format > 1:
                _withhold_unlike(columns, tolerance_of(feature), own, usual, others)
        relevant = _relevant_to(scores.features)
        unknown |= {each for each in relevant if each.column not in usual}
        if usual:
            _note_unknown(scores, own, relevant)
    if not unknown or isinstance(reference, PublishedReference):  # That has a note of its own.
        return []
    if len(unknown) == len(CONDITIONS):
        return [f"The conditions of {others} are unknown, {_RISK}."]
    names = _names(each for each in CONDITIONS if each in unknown)
    return [f"It is not known how much {names} {others} had, {_RISK}."]


def _of_controls(local: Dataset, reference: Reference, task: ReferenceTask) -> Usual:
    matched, _ = matching.tasks_of(reference, local.table)
    theirs = [row for each, rows in matched if each is task for row in rows.index]
    return usual_conditions(conditions_of(local.table).loc[theirs])


def _withhold_unlike(
    columns: Columns, tolerance: Tolerance, conditions: pd.DataFrame, usual: Usual, others: str
) -> None:
    notes = np.full(len(conditions), "", object)
    for each in CONDITIONS:
        own, theirs = conditions[each.column].to_numpy(), usual.get(each.column, np.nan)
        is_better = each.spoils(tolerance, theirs, own) & ~np.isnan(own)
        standard = others if each.column in usual else "a good recording"
        notes[each.spoils(tolerance, own, theirs)] += (
            f"; this recording has {each.worse} than {standard}: {each.advice}"
        )
        notes[is_better] += (
            f"; this recording has {each.better} than {others}: use norms from better recordings"
        )
    at = (notes != "") & (columns["position"] != "")
    # Interning keeps one copy of each long note, where a large table would hold millions.
    shared = [sys.intern(note.removeprefix("; ")) for note in notes[at]]
    withhold(columns, at, Unjudged.conditions, np.array(shared, object))


def _relevant_to(features: Iterable[str]) -> list[Condition]:
    """Find the conditions that can move any of these features."""
    tolerances = [Tolerance(), *map(tolerance_of, features)]
    return [each for each in CONDITIONS if len({getattr(t, each.column) for t in tolerances}) > 1]


def _note_unknown(scores: TaskScores, own: pd.DataFrame, relevant: list[Condition]) -> None:
    """Add to the note of each take that does not show its conditions."""
    for row, is_unknown in enumerate(own[[each.column for each in relevant]].isna().to_numpy()):
        if names := _names(compress(relevant, is_unknown)):
            scores.notes[row] = (
                f"{scores.notes[row]} This recording's {names} could not be checked, {_RISK}. "
                "To have that checked, record and measure a few sentences in the same visit."
            ).lstrip()


def _names(conditions: Iterable[Condition]) -> str:
    return " or ".join(each.name for each in conditions)
