"""The conditions that a table's takes were recorded in, and the values that norms leave out."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.visits import visits_of
from speechnorms.analysis.features.catalogue import GROUPS, tolerance_of
from speechnorms.analysis.features.conditions import CONDITIONS, NOISE, REVERBERATION

Usual = Mapping[str, float]  # This is the median of each condition that is known, by its column.

_MIN_SPEAKERS = 10  # The median of fewer would say too much about one person's room.


def conditions_of(table: pd.DataFrame) -> pd.DataFrame:
    """Give each take's speaker and conditions, which are NaN if its visit does not show them."""
    columns = {f.name: tables.find_column(table, f.name) for f in GROUPS["quality"].features}
    quality = {name: tables.numbers(table, found) for name, found in columns.items() if found}
    own = pd.DataFrame({each.column: each.estimate(quality) for each in CONDITIONS}, table.index)
    noise, decay = own[NOISE.column], own[REVERBERATION.column]
    # Only speech shows the room. A held vowel has no stops, and hides the noises that it overlaps.
    is_speech = decay.notna()
    visit = own.where(is_speech).groupby(visits_of(table)).transform("median")
    visit_noise, visit_decay = visit[NOISE.column], visit[REVERBERATION.column]
    own[NOISE.column] = noise.where(is_speech & noise.notna(), np.fmin(noise, visit_noise))
    # The visit's decay time is surer than one take's, unless the speaker has clearly moved.
    has_moved = (decay - visit_decay).abs() > REVERBERATION.margin
    own[REVERBERATION.column] = decay.where(has_moved, visit_decay)
    return own.assign(speaker=table["speaker"])


def usual_conditions(conditions: pd.DataFrame) -> dict[str, float]:
    """Give the rounded median of each condition that half of the takes and ten speakers show."""
    usual = {}
    for each in CONDITIONS:
        is_known = ~np.isnan(conditions[each.column].to_numpy())
        if (
            2 * is_known.sum() >= len(conditions)
            and conditions["speaker"][is_known].nunique() >= _MIN_SPEAKERS
        ):
            # Between two kinds of recording, this picks the better one and not a point between.
            median = conditions[each.column].quantile(
                0.5, interpolation="lower" if each.is_harm else "higher"
            )
            usual[each.column] = round(round(median / each.step) * each.step, 3)
    return usual


def without_spoilt(
    values: pd.DataFrame, conditions: pd.DataFrame, tasks: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Blank the values that were recorded worse than most of their task's, and count them."""
    masks = {each.name: np.zeros(values.shape, bool) for each in CONDITIONS}
    for rows in tasks.groupby(tasks).indices.values():
        of_task = conditions.iloc[rows]
        usual = usual_conditions(of_task)
        for each in CONDITIONS if usual else ():
            own, theirs = of_task[each.column].to_numpy(), usual.get(each.column, np.nan)
            found = [each.spoils(tolerance_of(name), own, theirs) for name in values.columns]
            masks[each.name][rows] = np.transpose(found)
    notes, is_kept = [], values.notna().to_numpy(copy=True)
    for name, mask in masks.items():
        if (lost := mask & is_kept).any():
            is_kept &= ~lost
            notes.append(
                f"Values left out because the recording's {name} may have moved them: "
                f"{lost.sum()}, in {lost.any(axis=1).sum()} of {len(values)} takes."
            )
    return values.where(is_kept) if notes else values, notes
