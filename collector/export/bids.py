"""A layout in the style of BIDS.

BIDS 1.11 has no place for audio, so the takes follow the proposal BEP047 and are in `.bidsignore`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import Any

import pandas as pd

from speechnorms.analysis.jobs.cache import EXPORTED
from speechnorms.collector.export.manifest import (
    COLUMNS,
    STEP_COLUMNS,
    Row,
    answer_column,
    numbered,
)
from speechnorms.collector.models import Take
from speechnorms.collector.study import Study
from speechnorms.collector.study.questions import AnswerColumn, whole_number

SESSIONS = "sessions.json"  # Only a corpus with later visits has this file.
TOP_FILES = (
    *("dataset_description.json", "participants.tsv", "participants.json"),
    *(SESSIONS, "README", ".bidsignore"),
)
_NOT_IN_BIDS = (
    *("manifest.csv", "manifest.provenance.json", "dictionary.csv", "DATASHEET.md", "SHA256SUMS"),
    *(EXPORTED, "*_audio.flac", "*_audio.json"),
)
_IN_SIDECAR = {"task_form": "TaskForm", "task_item": "TaskItem", "trial": "Trial"}
_DAY = {
    "Description": "The whole days from the start of the speaker's first visit to that of this one",
    "Format": "integer",
    "Units": "day",
}
_README = """Speech recordings, one file for each take. A session is one visit to the study, and
has the number that is in the manifest's visit_number. For a speaker who came more than once,
sub-*_sessions.tsv gives each session's day, in whole days since their first visit.
DATASHEET.md says how they were collected. manifest.csv lists every file with the answers given in
its visit, and dictionary.csv explains the columns. participants.tsv has each speaker's answers from
their first visit in this dataset, with n/a where the manifest's cell is empty.
"""


def with_paths(
    planned: Sequence[tuple[Take, Row]], takes: Sequence[Take], names: Mapping[str, str]
) -> list[Row]:
    """Give each row its BIDS path. An item is an `acq`, and each trial and retake is a `run`.

    `takes` holds the retakes too. `names` has every stimulus ever exported, oldest first, so that a
    task's label never changes.
    """
    labels: dict[str, str] = {}
    for stimulus, name in names.items():
        label = _label(name)
        labels.setdefault(name, label + stimulus if label in labels.values() else label)
    runs = numbered((t.id, (t.visit_id, t.stimulus.task, _label(t.item))) for t in takes)

    def path(take: Take, row: Row) -> str:
        sub, ses = f"sub-{row['speaker']}", f"ses-{row['visit_number']}"
        task = f"task-{labels[row['task']]}" + (f"_acq-{_label(take.item)}" if take.item else "")
        return f"{sub}/{ses}/beh/{sub}_{ses}_{task}_run-{runs[take.id]}_audio.flac"

    return [row | {"path": path(take, row)} for take, row in planned]


def _label(name: str) -> str:
    """A label has only letters and digits, so two names may have the same one."""
    return re.sub("[_-]", "", name)


def documents(
    study: Study, copied: Sequence[tuple[Take, Row]], dictionary: pd.DataFrame
) -> dict[str, str]:
    """The text of each file that BIDS asks for, by its path."""
    of_takes = {*COLUMNS, *STEP_COLUMNS, "transcript", "participant_id"} - {"simulated"}
    described: dict[str, dict[str, Any]] = {
        column: {"Description": f"{description} ({values})" if values else description}
        for column, description, values, *_ in dictionary.itertuples(index=False)
        if column not in of_takes
    }
    participants: dict[str, list[str]] = {}
    for _, row in sorted(copied, key=lambda each: each[0].visit.position):
        cells = [_cell(row.get(column, "")) for column in described]
        participants.setdefault(f"sub-{row['speaker']}", cells)
    asked = {answer_column(c.name): c for each in study.settings.questions for c in each.columns}
    for name, *cells in zip(described, *participants.values(), strict=True):
        if name in asked:
            described[name] |= _allowed_values(asked[name], set(cells) - {"n/a"})
    lines = [["participant_id", *described], *([k, *v] for k, v in sorted(participants.items()))]
    mark = " (holds simulated speakers)" if any(row["simulated"] for _, row in copied) else ""
    description = {
        "Name": study.settings.title + mark,
        "BIDSVersion": "1.11.1",
        "DatasetType": "raw",
        "GeneratedBy": [{"Name": "speechnorms", "Version": metadata.version("speechnorms")}],
    }
    return {
        "dataset_description.json": _json(description),
        "participants.tsv": "".join("\t".join(line) + "\n" for line in lines),
        "participants.json": _json(described),
        "README": _README,
        ".bidsignore": "".join(f"{name}\n" for name in _NOT_IN_BIDS),
        **_sessions([row for _, row in copied]),
    } | {row["path"].removesuffix("flac") + "json": _sidecar(take, row) for take, row in copied}


def _allowed_values(column: AnswerColumn, cells: set[str]) -> dict[str, Any]:
    """Declare a question's values, unless an earlier wording of it has left other answers."""
    levels = {_cell(value): label for value, label in column.choices.items()}
    if levels and cells <= levels.keys():
        return {"Levels": levels}
    if column.range and None not in map(whole_number, cells):
        return {"Format": "integer"}
    return {}


def _sessions(rows: Sequence[Row]) -> dict[str, str]:
    """Write the sessions file of each speaker who has a later visit, and one sidecar for all."""
    days: dict[str, dict[int, int]] = {}
    for row in sorted(rows, key=lambda row: row["visit_number"]):
        days.setdefault(f"sub-{row['speaker']}", {})[row["visit_number"]] = row["day"]
    files = {
        f"{sub}/{sub}_sessions.tsv": "session_id\tday\n"
        + "".join(f"ses-{number}\t{day}\n" for number, day in theirs.items())
        for sub, theirs in days.items()
        if max(theirs) > 1
    }
    # To the validator, a sidecar without any table is an error.
    return files and files | {SESSIONS: _json({"day": _DAY})}


def _sidecar(take: Take, row: Row) -> str:
    return _json(
        {
            "TaskName": row["task"],
            "Instructions": take.stimulus.definition["instructions"],
            "RecordingDuration": (take.n_samples or 0) / take.rate_hz,
            "AudioCodec": "flac",
            "AudioSampleRate": take.rate_hz,
            "AudioChannelCount": 1,
            "Simulated": row["simulated"],
            **{key: row[name] for name, key in _IN_SIDECAR.items() if row.get(name, "") != ""},
        }
    )


def _cell(value: str | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(value.split()) or "n/a"
    # A spreadsheet would read =, +, - or @ as a formula, and a quote as opening a cell.
    is_risky = text[0] in '=+-@"' and not text.removeprefix("-").isdecimal()
    return f"'{text}" if is_risky else text


def _json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"
