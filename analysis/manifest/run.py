"""Joining each recording in a folder to its speaker's row in a sheet."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.files.outputs import check_outputs, write_together
from speechnorms.analysis.files.provenance import Provenance, provenance_path
from speechnorms.analysis.files.whole import sha256_of
from speechnorms.analysis.manifest.layouts import Reading, id_key, read_paths, usual_layout
from speechnorms.analysis.prompts import BUILT_IN, KINDS

# A format that cannot be decoded is listed too, so that `measure` says what to do with it.
_AUDIO = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf", ".sph"}
    | {".m4a", ".aac", ".mp4", ".webm", ".wma", ".amr", ".3gp", ".nsp"}
)
_CONTROLS = re.compile(r"healthy|hc|(healthy[ _-]?)?controls?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True, eq=False)
class Manifest:
    rows: pd.DataFrame
    layout: str
    left_out: dict[str, str]  # each recording without a speaker, and why
    unrecorded: list[str]  # the sheet's speakers without a recording


def make_manifest(
    folder: Path | str,
    speakers: Path | str,
    out: Path | str,
    *,
    id_column: str = "speaker",
    layout: str | None = None,
    task: str | None = None,
    kind: str | Mapping[str, str] | None = None,
    ignore_zeros: bool = False,
) -> Manifest:
    """Write a manifest of the recordings under `folder`, with the columns of the sheet `speakers`.

    `layout` says where a path has the speaker and the task; by default it is the usual one that
    finds most speakers. `task` names the task of every recording. `kind` is that of every task
    that is not built in, or gives each task's. `007` matches `7` only with `ignore_zeros`.
    """
    folder, speakers, out = Path(folder), Path(speakers), Path(out)
    check_outputs(out, "manifest", speakers)
    _refuse_edited(out)
    sheet = _read_sheet(speakers, id_column, ignore_zeros)
    ids = dict(zip(sheet.index, sheet["speaker"], strict=True))
    files = _recordings(folder)
    stems = [file.with_suffix("").as_posix() for file in files]
    is_stated = bool(layout)
    layout = layout or usual_layout(stems, sheet["speaker"])

    matched, folders, left_out = [], [], {}
    spellings: dict[str, str] = {}
    for file, readings in zip(files, read_paths(layout, stems, sheet["speaker"]), strict=True):
        if problem := _problem(readings, ids, ignore_zeros):
            left_out[file.as_posix()] = problem
            continue
        spelt = id_key(readings[0].speaker, ignore_zeros=False)
        key = id_key(spelt, ignore_zeros=ignore_zeros)
        if spellings.setdefault(key, spelt) != spelt:
            raise SpeechnormsError(
                f"{folder} has recordings of {spellings[key]} and of {spelt}, who may be two "
                "people. Rename the files, or leave out --ignore-zeros."
            )
        path = Path(os.path.relpath(folder.resolve() / file, out.parent.resolve())).as_posix()
        matched.append((path, key, (task or readings[0].task).strip().lower()))
        folders.append(file.parent.parts)
    if not matched:
        name, problem = next(iter(left_out.items()))
        raise SpeechnormsError(
            f"No recording matches a speaker of {speakers}, such as {sheet['speaker'].iloc[0]}. "
            f"{name}: {problem}. --layout says where a path has the ID, as in "
            '"rec{speaker}_{task}".'
        )

    takes = pd.DataFrame(matched, columns=["path", "key", "task"])
    takes["kind"] = takes["task"].map(_kinds(set(takes["task"]), kind))
    if not is_stated:
        _check_one_each(takes, layout)
    first = ["path", "speaker", "task", "kind"]
    rows = pd.concat(
        [takes.drop(columns="key"), sheet.loc[takes["key"]].reset_index(drop=True)], axis="columns"
    )[first + [column for column in sheet if column not in first]]
    if "group" not in rows and (groups := _groups(folders)):
        rows["group"] = groups
    settings = {"id_column": id_column, "layout": layout, "task": task, "kind": kind}
    provenance = Provenance(
        command="manifest",
        settings=settings | {"ignore_zeros": ignore_zeros, "written_sha256": _sha256(rows)},
        inputs={speakers.name: sha256_of(speakers)},
        simulated=tables.is_simulated(sheet),
    )
    write_together({out: rows}, provenance, speakers)
    unrecorded = [name for key, name in ids.items() if key not in spellings]
    return Manifest(rows=rows, layout=layout, left_out=left_out, unrecorded=unrecorded)


def _refuse_edited(out: Path) -> None:
    """A manifest is there to be corrected, so one that has been is the user's own."""
    if out.exists() and out.stat().st_size:
        earlier = json.loads(provenance_path(out).read_text(encoding="utf-8"))
        if sha256_of(out) != earlier["settings"]["written_sha256"]:
            raise SpeechnormsError(
                f"{out} has been edited since it was written. Move it, or choose another output."
            )


def _sha256(rows: pd.DataFrame) -> str:
    with TemporaryDirectory() as scratch:
        tables.write_table(rows, Path(scratch, "manifest.csv"))
        return sha256_of(Path(scratch, "manifest.csv"))


def _groups(folders: list[tuple[str, ...]]) -> list[str]:
    """With `Controls/` beside other folders, those in the others must stay out of the norms."""
    for depth in range(max(map(len, folders))):
        names = [parts[depth] if depth < len(parts) else "unknown" for parts in folders]
        if any(map(_CONTROLS.fullmatch, names)):
            return ["control" if _CONTROLS.fullmatch(name) else name for name in names]
    return []


def _read_sheet(path: Path, id_column: str, ignore_zeros: bool) -> pd.DataFrame:
    """The speakers, indexed by the key of their ID."""
    sheet = tables.read_table(path)
    column = tables.require_column(sheet, id_column, "Name the speakers' IDs with --id-column.")
    for ours in ("path", "speaker", "task", "kind"):
        if ours in sheet and ours != column:
            raise TableError(
                f"{path} has a column {ours!r}, which the manifest fills in. Rename it; or, if "
                "the sheet has a row for each recording, use it as the manifest."
            )
    if sheet.empty:
        raise TableError(f"{path} lists no speakers. Add a row for each.")
    if "age" in sheet:
        tables.numbers(sheet, "age")  # a typing slip is named in the file where it is mended
    rows: dict[str, object] = {}
    for row, name in sheet[column].items():
        where = tables.where(sheet, row)
        if not name:
            raise TableError(f"{where}: {column} is empty. Fill it in, or remove the row.")
        if (earlier := rows.setdefault(id_key(name, ignore_zeros=ignore_zeros), row)) != row:
            raise TableError(f"{where}: {name} is also in row {earlier}. Keep one row a speaker.")
    # A decimal comma is told by the sheet's separator, which the manifest does not keep.
    if sheet.attrs["decimal_comma"]:
        others = sheet.columns.drop(column)
        sheet[others] = sheet[others].replace(r"^([+-]?\d+),(\d+)$", r"\1.\2", regex=True)
    return sheet.rename(columns={column: "speaker"}).set_axis(list(rows))


def _recordings(folder: Path) -> list[Path]:
    """Hidden files are passed over: macOS leaves a `._NAME.wav` beside each copy."""
    files = sorted(
        Path(parent, name).relative_to(folder)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
        if Path(name).suffix.lower() in _AUDIO
    )
    files = [file for file in files if not any(part.startswith(".") for part in file.parts)]
    if not files:
        raise SpeechnormsError(f"{folder} has no recordings, such as WAV, FLAC or MP3 files.")
    return files


def _problem(readings: list[Reading], ids: Collection[str], ignore_zeros: bool) -> str:
    if not readings:
        return "no ID of the sheet is in its place in the path"
    if len(readings) > 1:
        return f"it could be of {' or '.join(each.speaker for each in readings)}"
    name = readings[0].speaker
    if id_key(name, ignore_zeros=ignore_zeros) not in ids:
        return f"the sheet has {name} only with other leading zeros; --ignore-zeros matches them"
    return ""


def _check_one_each(takes: pd.DataFrame, layout: str) -> None:
    """`controls/01.wav` and `patients/01.wav` are seldom one person."""
    for _, paths in takes.groupby(["key", "task"])["path"]:
        if len(paths) > 1:
            raise SpeechnormsError(
                f"{paths.iloc[0]} and {paths.iloc[1]} would be one speaker doing one task. If they "
                f'are, say so with --layout "{layout}". If not, rename them or give another layout.'
            )


def _kinds(tasks: set[str], kind: str | Mapping[str, str] | None) -> dict[str, str]:
    if "" in tasks:
        raise SpeechnormsError(
            "The paths do not say what the task is. Name it, as in --task vowel_a --kind vowel."
        )
    kinds = {task: BUILT_IN[task].kind if task in BUILT_IN else "" for task in sorted(tasks)}
    if isinstance(kind, str):
        kind = {task: kind for task, known in kinds.items() if not known}
    kinds |= {task.strip().lower(): each.strip().lower() for task, each in (kind or {}).items()}
    if absent := kinds.keys() - tasks:
        raise SpeechnormsError(
            f"--kind names the task {min(absent)!r}, but the paths give {', '.join(sorted(tasks))}."
        )
    if unknown := [task for task, each in kinds.items() if each not in KINDS]:
        raise SpeechnormsError(
            f"These tasks need a kind: {', '.join(unknown[:10])}. Give each one of "
            f'{", ".join(KINDS)}, as in --kind "{unknown[0]}=vowel". If they are not tasks, '
            "give --task or --layout."
        )
    return kinds
