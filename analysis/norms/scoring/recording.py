"""Leaving unjudged the values that the room or the microphone could have moved."""

from collections.abc import Iterable
from functools import cache, partial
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
from speechnorms.analysis.norms.scoring.task_scores import TaskScores, Unjudged, withhold

_COLOUR = "the measure changes with the microphone, and the reference's may have been different"
_RISK = "so a value may be outside its limits because of how it was recorded"


class Recordings:
    """How the takes were recorded, beside the reference.

    Local controls take the reference's place, since they correct for their site.
    """

    def __init__(
        self,
        dataset: Dataset,
        reference: Reference,
        local: Dataset | None,
        *,
        same_microphone: bool,
    ) -> None:
        self._reference, self._local = reference, local
        self._conditions = conditions_of(dataset.table)
        self._others = "the local controls' recordings" if local else "the reference recordings"
        # Norms of format 1 go on giving the scores that they always gave.
        self._minds_colour = reference.format > 1 and not (local or same_microphone)
        self._unknown: set[Condition] = set()

    def withhold_moved(self, scores: TaskScores) -> None:
        """Withhold what the recording could have moved."""
        reference, local = self._reference, self._local
        usual = _of_controls(local, reference, scores.task) if local else scores.task.conditions
        own = self._conditions.loc[scores.index]
        differences = cache(partial(_differences, own, usual, self._others))
        for feature, columns in scores.features.items():
            is_judged = columns["position"] != ""
            if self._minds_colour and not tolerance_of(feature).any_microphone:
                withhold(columns, is_judged, Unjudged.microphone, _COLOUR)
            elif usual or reference.format > 1:
                notes = differences(tolerance_of(feature))
                at = is_judged & (notes != "")
                withhold(columns, at, Unjudged.conditions, notes[at])
        relevant = _relevant_to(scores.features)
        self._unknown |= {each for each in relevant if each.column not in usual}
        if usual:
            _note_unknown(scores, own, relevant)

    @property
    def notes(self) -> list[str]:
        """Say what could not be compared in the tasks so far."""
        # A table of limits has a note of its own.
        if not self._unknown or isinstance(self._reference, PublishedReference):
            return []
        if len(self._unknown) == len(CONDITIONS):
            return [f"The conditions of {self._others} are unknown, {_RISK}."]
        names = _names(each for each in CONDITIONS if each in self._unknown)
        return [f"It is not known how much {names} {self._others} had, {_RISK}."]


def _of_controls(local: Dataset, reference: Reference, task: ReferenceTask) -> Usual:
    matched, _ = matching.tasks_of(reference, local.table)
    theirs = [row for each, rows in matched if each is task for row in rows.index]
    return usual_conditions(conditions_of(local.table).loc[theirs])


def _differences(
    conditions: pd.DataFrame, usual: Usual, others: str, tolerance: Tolerance
) -> np.ndarray:
    """Say for each take how its recording could have moved a feature with this tolerance."""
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
    codes, distinct = pd.factorize(notes)  # Equal notes then share one string.
    return np.array([note.removeprefix("; ") for note in distinct], object)[codes]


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
