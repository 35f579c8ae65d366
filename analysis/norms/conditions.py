"""The conditions that takes were recorded in, and which values they may have moved."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.visits import visits_of
from speechnorms.analysis.features.catalogue import tolerance_of

Usual = Mapping[str, float]  # This is the median of each condition that is known, by its column.


@dataclass(frozen=True, kw_only=True)
class Condition:
    column: str  # the quality feature, and the field of `Tolerance` that limits it
    name: str
    is_harm: bool  # Whether more of it is worse.
    margin: float  # Estimates of like recordings differ by this much.
    step: float  # The norms record it no more finely.
    of_visit: bool = False  # Whether the visit's other takes can stand in for a take.
    worse: str
    better: str
    advice: str

    def is_worse(
        self, these: np.ndarray | float, those: np.ndarray | float, feature: str
    ) -> np.ndarray:
        """Whether `these` are more than the feature tolerates, and clearly worse than `those`."""
        limit, sign = getattr(tolerance_of(feature), self.column), 1 if self.is_harm else -1
        # A recording whose condition is unknown counts as a good one.
        is_alike = sign * np.subtract(these, those) <= self.margin
        return (sign * np.subtract(these, limit) > 0) & ~is_alike


CONDITIONS = (
    Condition(
        column="snr_db",
        name="noise",
        is_harm=False,
        margin=6,
        step=1,
        of_visit=True,
        worse="more noise",
        better="less noise",
        advice="record in a quieter place, closer to the microphone",
    ),
    Condition(
        column="decay_time_s",
        name="reverberation",
        is_harm=True,
        margin=0.05,
        step=0.01,
        of_visit=True,
        worse="more reverberation",
        better="less reverberation",
        advice="record closer to the microphone, in a small room with soft furnishings",
    ),
    Condition(
        column="bandwidth_hz",
        name="bandwidth",
        is_harm=False,
        margin=1000,
        step=100,
        worse="a narrower bandwidth",
        better="a wider bandwidth",
        advice="record at 16 kHz or more, and not by telephone or Bluetooth",
    ),
    Condition(
        column="clipped_pct",
        name="clipping",
        is_harm=True,
        margin=2,
        step=0.5,
        worse="more clipping",
        better="less clipping",
        advice="record with the input level turned down",
    ),
)
COLUMNS = [condition.column for condition in CONDITIONS]


def conditions_of(table: pd.DataFrame) -> pd.DataFrame:
    """Give each take's conditions. One that cannot tell its own gets its visit's median, or NaN."""
    found = pd.DataFrame(np.nan, table.index, COLUMNS)
    for condition in CONDITIONS:
        if column := tables.find_column(table, condition.column):
            own = tables.numbers(table, column)
            if condition.of_visit and own.isna().any():
                own = own.fillna(own.groupby(visits_of(table)).transform("median"))
            found[condition.column] = own
    return found


def usual_conditions(conditions: pd.DataFrame) -> dict[str, float]:
    """Give the rounded median of each condition that at least half of the takes could tell."""
    usual = {}
    for each in CONDITIONS:
        known = conditions[each.column].dropna()
        if 2 * len(known) >= max(1, len(conditions)):
            # Between two kinds of recording, this picks the better one and not a point between.
            median = known.quantile(0.5, interpolation="lower" if each.is_harm else "higher")
            usual[each.column] = round(round(median / each.step) * each.step, 2)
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
            found = [each.is_worse(own, theirs, feature) for feature in values.columns]
            masks[each.name][rows] = np.transpose(found)
    notes = []
    for name, mask in masks.items():
        if (lost := mask & values.notna().to_numpy()).any():
            values = values.mask(lost)
            notes.append(
                f"Values left out because the recording's {name} may have moved them: "
                f"{lost.sum()}, in {lost.any(axis=1).sum()} of {len(values)} takes."
            )
    return values, notes
