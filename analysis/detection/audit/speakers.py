"""From values of takes or windows to one row a speaker, free of task and of the amount of pause.

`rows` has the columns speaker, group, task and kind, and its index points into the values.
"""

import math

import numpy as np
import pandas as pd

from speechnorms.analysis.detection.audit.nonspeech import spread

MIN_SPEAKERS = 3  # in a group
MIN_WINDOWS = 2  # of a speaker

_MIN_LABELLINGS = 900  # two groups of six; with fewer, no p-value is small enough to count


def speakers_by_group(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("group")["speaker"].nunique()


def comparable(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that can be compared, each with the `stratum` to compare it in; maybe none.

    The stratum is the task, if half of every group did tasks that another group did too. Failing
    that it is the kind of task, and failing that all are compared together.
    """
    sizes = speakers_by_group(rows)
    sizes = sizes[sizes >= MIN_SPEAKERS]
    rows = rows[rows["group"].isin(sizes.index)]
    for stratum in (rows["task"], rows["kind"], ""):
        placed = rows.assign(stratum=stratum)
        shared = placed[placed.groupby("stratum")["group"].transform("nunique") > 1]
        kept = speakers_by_group(shared).reindex(sizes.index, fill_value=0)
        labellings = math.factorial(kept.sum()) // math.prod(map(math.factorial, kept))
        if (kept >= np.maximum(sizes / 2, MIN_SPEAKERS)).all() and labellings >= _MIN_LABELLINGS:
            return shared
    return placed[:0]


def equal_amounts(windows: pd.DataFrame) -> pd.DataFrame:
    """As many windows of each speaker as four in five of every group have, or all that they have.

    Otherwise those who pause more would be measured more steadily, which a test can tell.
    """
    if windows.empty:
        return windows
    counts = windows.groupby(["group", "speaker"]).size()
    amount = max(MIN_WINDOWS, int(counts.groupby("group").quantile(0.2).min()))
    places = windows.groupby("speaker").indices.values()
    return windows.iloc[np.concatenate([each[spread(len(each), amount)] for each in places])]


def by_speaker(rows: pd.DataFrame, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each speaker's mean distance from the others in the same strata, and their group's number."""
    table = pd.DataFrame(values[rows.index].astype(float), index=rows.index)
    cells = table.groupby([rows["group"], rows["speaker"], rows["stratum"]]).mean()
    centred = cells - cells.groupby("stratum").transform("mean")
    means = centred.groupby(["group", "speaker"]).mean()
    return means.to_numpy(), pd.factorize(means.index.get_level_values("group"))[0]
