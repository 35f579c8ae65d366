"""Leaving unjudged the values that the room or the microphone could have moved."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from speechnorms.analysis.dataset.table import Dataset
from speechnorms.analysis.feature_group import Tolerance
from speechnorms.analysis.features.catalogue import tolerance_of
from speechnorms.analysis.norms.conditions import CONDITIONS, Usual, conditions_of, usual_conditions
from speechnorms.analysis.norms.reference import Reference, ReferenceTask
from speechnorms.analysis.norms.scoring import matching
from speechnorms.analysis.norms.scoring.task_scores import Columns, TaskScores, Unjudged, withhold

_COLOUR = "it depends on the microphone, which may differ from the reference's"
_RISK = "so the recording may have moved values that were judged"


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
    others = "the local controls" if local else "the reference"
    # Norms of format 1 go on giving the scores that they always gave.
    minds_colour = reference.format > 1 and not (local or same_microphone)
    compared, is_unknown = [], False
    for scores in judged:
        usual = _of_controls(local, reference, scores.task) if local else scores.task.conditions
        own = conditions.loc[scores.index]
        for feature, columns in scores.features.items():
            if minds_colour and not tolerance_of(feature).any_microphone:
                withhold(columns, columns["position"] != "", Unjudged.microphone, _COLOUR)
            elif usual:
                _withhold_unlike(columns, feature, own, usual, others)
        if any(tolerance_of(feature) != Tolerance() for feature in scores.features):
            compared += list(scores.index) if usual else []
            is_unknown |= not usual
    notes = [f"The recording conditions of {others} are unknown, {_RISK}."] if is_unknown else []
    return [*notes, *_unknown_in_takes(conditions.loc[compared])]


def _of_controls(local: Dataset, reference: Reference, task: ReferenceTask) -> Usual:
    matched, _ = matching.tasks_of(reference, local.table)
    theirs = [row for each, rows in matched if each is task for row in rows.index]
    return usual_conditions(conditions_of(local.table).loc[theirs])


def _withhold_unlike(
    columns: Columns, feature: str, conditions: pd.DataFrame, usual: Usual, others: str
) -> None:
    notes = np.full(len(conditions), "", object)
    for each in CONDITIONS:
        own, theirs = conditions[each.column].to_numpy(), usual.get(each.column, np.nan)
        is_better = each.is_worse(theirs, own, feature) & ~np.isnan(own)
        notes[each.is_worse(own, theirs, feature)] += (
            f"; the recording has {each.worse} than {others}: {each.advice}"
        )
        notes[is_better] += (
            f"; the recording has {each.better} than {others}: compare with better recordings"
        )
    at = (notes != "") & (columns["position"] != "")
    withhold(columns, at, Unjudged.conditions, [note.removeprefix("; ") for note in notes[at]])


def _unknown_in_takes(conditions: pd.DataFrame) -> Iterator[str]:
    unknown = conditions.isna()
    if names := [each.name for each in CONDITIONS if unknown[each.column].any()]:
        yield (
            f"Takes whose {' or '.join(names)} is unknown, {_RISK}: {unknown.any(axis=1).sum()}. "
            "It is known where a visit has some speech, and the quality group was measured."
        )
