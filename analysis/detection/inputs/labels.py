"""A target column, read as one group for each speaker."""

from dataclasses import dataclass

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import TableError

# In order of preference. The second kind says which is negative only in a flag of two values.
_CONTROLS = ("control", "healthy", "controls", "healthy control", "healthy_control", "hc")
FLAGS_OFF = ("0", "no", "false", "n", "negative")


@dataclass(frozen=True, kw_only=True, eq=False)
class Labels:
    column: str  # as the table spells it
    of_speaker: pd.Series  # speaker to group, for those that have one
    negative: str | None  # None if it was neither named nor evident

    @property
    def groups(self) -> list[str]:
        """The negative group first, then the others by name."""
        return sorted(self.of_speaker.unique(), key=lambda name: (name != self.negative, name))


def read_labels(
    table: pd.DataFrame, target: str, *, negative: str | None = None, need_negative: bool = True
) -> Labels:
    """Each speaker's group, whatever its letter case. An empty cell takes the speaker's others'.

    A speaker in two groups, a single group and, if `need_negative`, no evident negative group
    are TableErrors.
    """
    column = tables.require_column(table, target)
    speakers = speakers_of(table)
    cells = tables.categories(table, column).map(_whole)
    is_control = cells.str.lower().isin(_CONTROLS)
    if negative is None and is_control.any() and (cells[~is_control] != "").any():
        cells = cells.mask(is_control, cells[is_control].iloc[0])  # or some would count as patients
    filled = cells[cells != ""].groupby(speakers, sort=False)
    counts = filled.nunique()
    if (counts > 1).any():
        speaker = counts.idxmax()
        theirs = filled.get_group(speaker).drop_duplicates()
        raise TableError(
            f"{tables.where(table, theirs.index[1])}: speaker {speaker} has {column} "
            f"{theirs.iloc[1]!r}, but {theirs.iloc[0]!r} in row {theirs.index[0]}. A speaker "
            "belongs to one group. Correct it or, if these are two people, give each an ID."
        )
    of_speaker = filled.first()
    groups = {name.lower(): name for name in of_speaker.unique()}
    listed = ", ".join(sorted(groups.values())[:12]) or "nothing"
    has = f"{tables.source_of(table)}: {column} holds {listed}"
    if len(groups) < 2:
        raise TableError(f"{has}. At least two groups are needed.")
    evident = [*_CONTROLS, *(FLAGS_OFF if len(groups) == 2 else ())]
    wanted = evident if negative is None else [_whole(negative.strip().lower())]
    found = next((groups[name] for name in wanted if name in groups), None)
    if found is None and negative is not None:
        raise TableError(f"{has}, and not {negative!r}. Name one of them with --negative.")
    if found is None and need_negative:
        raise TableError(f"{has}. None is control or healthy: name that group with --negative.")
    return Labels(column=column, of_speaker=of_speaker, negative=found)


def speakers_of(table: pd.DataFrame) -> pd.Series:
    """Each row's speaker. A row without one cannot be kept to one side of a split."""
    speakers = tables.texts(table, tables.require_column(table, "speaker"))
    if (nameless := speakers == "").any():
        raise TableError(
            f"{tables.where(table, nameless.idxmax())}: speaker is empty. "
            "Fill it in, or remove the row."
        )
    # `S01` and `s01` are one person, who must not stand on both sides of a split.
    return speakers.groupby(speakers.str.casefold()).transform("first")


def _whole(cell: str) -> str:
    """`1.0` is `1`: pandas writes codes so in a column that has a gap."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].lstrip("-").isdigit() else cell
