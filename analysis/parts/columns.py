"""Reading the part of a file that a manifest's row, or a function's arguments, ask for."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.audio import parse_channel
from speechnorms.analysis.dataset.roles import OF_PART, part_columns
from speechnorms.analysis.dataset.table import Dataset, as_code
from speechnorms.analysis.errors import (
    AudioError,
    SpeechnormsError,
    StorageError,
    TableError,
    first_few,
)
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.parts.part import WHOLE, Part, Span
from speechnorms.analysis.tables.cells import is_blank

Given = int | float | str | None  # a channel or a time, as a caller or a cell gives it

_TIME = re.compile(
    r"(?:(?:(\d+):(?=[0-5]\d:))?(\d+):(?=[0-5]\d(?!\d)))?"  # hours and minutes, if there are any
    r"(\d*[.,]?\d+(?:[eE][+-]?\d\d?)?)\s*(?:s|sec)?"
)
_REWRITTEN = ("channel", "start_s", "end_s")
_HOURS_AND_MINUTES = r"\d+:\d\d:00"


def part_of(channel: Given, start_s: Given, end_s: Given) -> Part:
    """Check a channel and two times, each of which may be missing."""
    start, end = _seconds("start_s", start_s, 0.0), _seconds("end_s", end_s, math.inf)
    try:
        part = Part(channel=parse_channel(channel)).within(start, end)
    except AudioError as error:
        raise SpeechnormsError(f"{error}. Correct it.") from None
    if not part.intervals_s:
        raise SpeechnormsError(
            f"`end_s` is {end:g} s, which is not after `start_s` at {start:g} s. "
            "Give both as times from the start of the file."
        )
    return part


def _seconds(name: str, given: Given, default_s: float) -> float:
    text = "" if given is None else str(given).strip()
    if is_blank(text):
        return default_s
    if not (found := _TIME.fullmatch(text)):
        raise SpeechnormsError(
            f"`{name}` is {text!r}, expected seconds such as 65.5, or minutes and seconds such as "
            "1:05.5. Correct it."
        )
    hours, minutes, seconds = found.groups("0")
    return round(3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", ".")), 9)


def read_parts(
    dataset: Dataset, channel: Given, locate: Callable[[str], Location]
) -> tuple[Dataset, list[Part]]:
    """Give each row's part. `channel` is for the rows that name none.

    The dataset that comes back states that channel, has its times as plain seconds, and counts
    the TextGrids among its inputs.
    """
    rows, default = dataset.table, part_of(channel, None, None).channel
    if default is not None and "channel" not in rows:
        rows = rows.assign(channel="")
    names = part_columns(rows, dataset.columns)
    if not names and default is None:
        return dataset, [WHOLE] * len(rows)
    cells = part_cells(rows, names)
    cells["channel"] = cells["channel"].replace("", "" if default is None else str(channel))
    _refuse_clock_times(cells, rows)
    grids, parts, stretches = _TextGrids(locate), [], []
    for row, of, start, end, file, tier, label in cells.itertuples():
        try:
            stretches.append(part := part_of(of, start, end))
            if file:
                part = grids.part(part, file, tier, label or rows["task"][row], rows["kind"][row])
            elif label:
                raise SpeechnormsError(f"label is {label!r}, but textgrid is empty. Fill it in.")
        except StorageError:
            raise
        except SpeechnormsError as error:
            problem = str(error).replace("`", "")  # Here the names are columns, and not arguments.
            raise TableError(f"{tables.where(rows, row)}: {problem}") from None
        parts.append(part)
    # Only this file's separator may show what its commas mean, so later tables get plain numbers.
    cells["start_s"] = _written((each.start_s for each in stretches), cells["start_s"])
    cells["end_s"] = _written((each.end_s for each in stretches), cells["end_s"])
    rows = rows.assign(**{name: cells[name] for name in names if name in _REWRITTEN})
    return replace(dataset, table=rows, inputs={**dataset.inputs, **grids.hashes}), parts


def part_cells(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    """Give the cells of the `part_columns`, which are empty where a column or a value is absent."""
    cells = pd.DataFrame({ours: tables.texts(rows, names[ours]) for ours in names}, rows.index)
    cells = cells.map(lambda cell: "" if is_blank(cell) else cell)
    return cells.reindex(columns=[*OF_PART, "tier", "label"], fill_value="")


def _written(times_s: Iterable[float], cells: pd.Series) -> list[str]:
    return [cell and as_code(repr(time_s)) for time_s, cell in zip(times_s, cells, strict=True)]


def _refuse_clock_times(cells: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A spreadsheet takes a typed 1:05 for hours and minutes, and saves it as 01:05:00."""
    times = pd.concat([cells["start_s"], cells["end_s"]])
    clocks = times[times.str.contains(":")]
    if len(clocks) and clocks.str.fullmatch(_HOURS_AND_MINUTES).all():
        raise TableError(
            f"{tables.where(rows, clocks.index[-1])}: the time {clocks.iloc[-1]} may be minutes "
            "and seconds that a spreadsheet took for hours and minutes. Give seconds, such as 65."
        )


class _TextGrids:
    """Finds rows' intervals. Each TextGrid is read once."""

    def __init__(self, locate: Callable[[str], Location]) -> None:
        self.hashes: dict[str, str] = {}
        self._locate = locate
        self._labelled = cache(self._read)

    def part(self, stretch: Part, file: str, tier: str, label: str, kind: str) -> Part:
        """Give the intervals with the `label` that lie within the row's `stretch`."""
        from speechnorms.analysis.parts.textgrid import are_trials, plain_label

        try:
            labelled = self._labelled(file, tier)
        except AudioError as error:  # Like a missing recording, this costs only its own rows.
            return replace(stretch, problem=str(error))
        if plain_label(label) not in labelled:
            raise SpeechnormsError(
                f"{file} has no interval labelled {label!r}. Its labels are: "
                f"{first_few(list(labelled), most=20) or 'none'}. "
                "Give the right one in a column named label, or remove the row."
            )
        part = replace(stretch, intervals_s=tuple(labelled[plain_label(label)]))
        part = part.within(stretch.start_s, stretch.end_s)
        if not part.intervals_s:
            raise SpeechnormsError(
                f"{file} has no interval labelled {label!r} between start_s and end_s. "
                "Correct those, or leave them empty."
            )
        if are_trials(part.intervals_s, kind):
            times = first_few([f"{start:g} to {end:g} s" for start, end in part.intervals_s])
            raise SpeechnormsError(
                f"{file} has several intervals labelled {label!r} ({times}), and in a {kind} task "
                "each is a take of its own. Give each a row, with its start_s and end_s."
            )
        return part

    def _read(self, file: str, tier: str) -> dict[str, list[Span]]:
        # Praat and the kinds take a second to import, which most corpora are spared.
        from speechnorms.analysis.parts.textgrid import TextGrid

        grid = TextGrid(self._locate(file))
        self.hashes[file] = grid.sha256
        return grid.labelled(tier, "Give the one with the tasks in a column named tier.")
