"""Joining each recording in a folder to its speaker's row in a sheet."""

import hashlib
import os
import posixpath
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.audio import SUFFIXES
from speechnorms.analysis.dataset.health import is_plain_control
from speechnorms.analysis.dataset.reading import provenance_of, read_dataset
from speechnorms.analysis.dataset.roles import Controls, Roles, Sexes, part_columns
from speechnorms.analysis.dataset.table import Dataset, for_python
from speechnorms.analysis.dataset.writing import check_destination, write_with_dictionary
from speechnorms.analysis.errors import SpeechnormsError, TableError, first_few
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.manifest.layouts import Reading, id_key, read_paths, usual_layout
from speechnorms.analysis.manifest.speakers import has_withdrawn, one_row_each, read_sheet
from speechnorms.analysis.pages import counted, summary_html
from speechnorms.analysis.parts.columns import Given, part_of
from speechnorms.analysis.progress import working
from speechnorms.analysis.prompts import BUILT_IN, KINDS

# Transcripts, sheets and our own outputs lie among recordings, and need no mention.
_KNOWN_SUFFIXES = SUFFIXES | {".txt", ".cha", ".textgrid", ".csv", ".tsv", ".xlsx", ".json", ".md"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Manifest:
    """The rows that `make_manifest` made, and what it could not match."""

    rows: pd.DataFrame
    layout: str
    left_out: dict[str, str]  # each recording without a row, and why
    unrecorded: list[str]  # the sheet's speakers without a recording
    notes: list[str]

    @property
    def summary(self) -> str:
        n_matched, n_speakers = self.rows["path"].nunique(), self.rows["speaker"].nunique()
        return (
            f"Matched {n_matched} of {counted(n_matched + len(self.left_out), 'recording')} to "
            f"{counted(n_speakers, 'speaker')}, by the layout {self.layout}."
        )

    def to_frame(self) -> pd.DataFrame:
        return self.rows

    def __repr__(self) -> str:
        return f"<Manifest. {self.summary}>"

    def _repr_html_(self) -> str:
        lists = {"Left out": list(self.left_out), "Speakers without a recording": self.unrecorded}
        lines = [f"{title}: {first_few(names)}." for title, names in lists.items() if names]
        return summary_html("Manifest", [self.summary, *lines, *self.notes], self.rows)


def make_manifest(
    folder: Path | str,
    speakers: Path | str | pd.DataFrame,
    out: Path | str | None = None,
    *,
    id_column: str = "speaker",
    layout: str | None = None,
    task: str | None = None,
    kind: str | Mapping[str, str] | None = None,
    from_textgrids: bool = False,
    tier: str | None = None,
    channel: Given = None,
    ignore_zeros: bool = False,
    controls: Controls | None = None,
    roles: Roles | None = None,
    sexes: Sexes | None = None,
) -> Manifest:
    """Make a manifest of the recordings in a folder, each with its speaker's row of a sheet.

    Parameters
    ----------
    folder
        The folder of recordings. Its subfolders are searched too.
    speakers
        A file or DataFrame with a row for each speaker. Several rows of one speaker are merged.
    out
        The CSV to write. An earlier manifest is replaced, unless it has been edited. Without
        it, nothing is written, and the paths are absolute.
    id_column
        The sheet's column of IDs.
    layout
        Where a path has the speaker and the task, such as `"{speaker}/{task}_*"`. By default,
        the usual layout that finds most speakers. `{visit}` stands for the number or the date of
        a visit, such as `2` or `2026-03-02`, and fills the column `visit_number`.
    task
        The task of every recording, where the paths do not give it.
    kind
        The kind of every task that is not built in, or a mapping from each task to its kind.
    from_textgrids
        Makes a row for each task that is labelled in the TextGrid beside a recording. A label is
        a task if it is built in, or if `kind` or `task` names it.
    tier
        The TextGrids' tier of tasks, where they have several. It implies `from_textgrids`.
    channel
        The channel with the speaker in every recording, as for `read_audio`.
    ignore_zeros
        Lets `007` match `7`.
    controls, roles, sexes
        What the sheet's columns and values mean, as for `build_norms`. The manifest keeps this,
        so that later steps need not be told.

    Returns
    -------
    The rows, with the recordings and the speakers that found no match.

    Examples
    --------
    >>> made = sn.make_manifest("recordings", "speakers.xlsx", id_column="ID", kind="vowel")
    >>> made.rows[["path", "speaker", "task"]]
    """
    folder, out = Path(folder), None if out is None else Path(out)
    source = None if isinstance(speakers, pd.DataFrame) else Path(speakers)
    if out:
        check_destination(out, "manifest", source)
        _refuse_edited(out)
    of_speakers = read_sheet(speakers, id_column, roles)
    sheet, notes = of_speakers.table, list[str]()
    if part_of(channel, None, None).channel is not None:
        cells = tables.texts_or_blank(sheet, "channel")
        sheet = sheet.assign(channel=cells.replace("", str(channel)))
    keys = sheet["speaker"].map(lambda name: id_key(name, ignore_zeros=ignore_zeros))
    consents = ~has_withdrawn(sheet)
    with working("Matching recordings"):
        files, others = _recordings(folder)
        ids = sheet["speaker"].tolist()
        stems = [file.rpartition(".")[0] for file in files]
        used = layout or usual_layout(stems, ids)
        readings = dict(zip(files, read_paths(used, stems, ids), strict=True))
        takes, left_out = _matched(
            readings, consents.groupby(keys, sort=False).any().to_dict(), ignore_zeros, used
        )
        takes["task"] = (task or "").strip().lower() or takes["task"]
        if from_textgrids or tier:
            _refuse_part_columns(of_speakers)
            takes, unlabelled, notes = _labelled(takes, folder, tier or "", task, kind)
            left_out |= unlabelled
        else:
            takes["kind"] = takes["task"].map(_kinds(set(takes["task"]), kind))
        if "{visit}" in used:
            takes["visit_number"] = [readings[path][0].visit for path in takes["path"]]
            _refuse_visit_columns(of_speakers)
        if not layout:
            _check_one_each(takes.drop_duplicates(["path", "task"]), used)
        # Only the rows of recorded speakers are checked, so that no other row stops the run.
        is_recorded = keys.isin(takes["key"])
        recorded = one_row_each(sheet[is_recorded & consents], keys[is_recorded & consents])
        start = os.path.relpath(folder.resolve(), out.parent.resolve()) if out else folder.resolve()
        rows = _joined(takes, recorded, Path(start))
    notes += [_unlisted(others)] if others else []
    dataset = read_dataset(replace(of_speakers, table=rows), controls=controls, sexes=sexes)
    try:
        dataset.check_sexes()
    except TableError as error:  # Only some measures need the sexes, and `measure` stops for those.
        notes.append(str(error))
    if out:
        content = tables.csv_bytes(dataset.table)
        settings = {"id_column": id_column, "layout": used, "task": task, "kind": kind}
        of_parts = {
            "from_textgrids": bool(from_textgrids or tier),
            "tier": tier,
            "channel": channel,
        }
        digest = hashlib.sha256(content).hexdigest()
        provenance = Provenance(
            command="manifest",
            settings={
                **settings,
                **of_parts,
                "ignore_zeros": ignore_zeros,
                "written_sha256": digest,
            },
            inputs=dataset.inputs,
            simulated=dataset.simulated,
        )
        write_with_dictionary({out: content}, dataset.dictionary(), provenance, source)
    unrecorded = sheet["speaker"][~is_recorded].unique().tolist()
    home = out.parent if out else Path()
    rows = for_python(dataset.table, dataset.dictionary(), folder=str(home.resolve()))
    return Manifest(rows=rows, layout=used, left_out=left_out, unrecorded=unrecorded, notes=notes)


def _matched(
    readings: Mapping[str, list[Reading]],
    consents: Mapping[Hashable, bool],
    ignore_zeros: bool,
    layout: str,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The recordings that have one speaker, and why each other has not. `consents` has each key."""
    matched, left_out = [], {}
    spellings: dict[str, str] = {}
    for file, found in readings.items():
        if problem := _problem(found, consents, ignore_zeros):
            if not found and "{visit}" in layout:
                problem += ", or the visit is not a number or a date such as 2026-03-02"
            left_out[file] = problem
            continue
        spelt = id_key(found[0].speaker, ignore_zeros=False)
        key = id_key(spelt, ignore_zeros=ignore_zeros)
        if spellings.setdefault(key, spelt) != spelt:
            raise SpeechnormsError(
                f"There are recordings of {spellings[key]} and of {spelt}, who may be two "
                "people. Rename the files, or leave out `ignore_zeros`."
            )
        matched.append((file, key, found[0].task.strip().lower()))
    if not matched:
        file = max(left_out, key=lambda file: bool(readings[file]))  # one that came near, if any
        advice = ' `layout` says where a path has the ID, as in "rec{speaker}_{task}".'
        raise SpeechnormsError(
            f"No recording matches a speaker of the sheet, such as {next(iter(consents))}. "
            f"{file}: {left_out[file]}.{'' if readings[file] else advice}"
        )
    return pd.DataFrame(matched, columns=["path", "key", "task"]), left_out


def _labelled(
    takes: pd.DataFrame,
    folder: Path,
    tier: str,
    task: str | None,
    kind: str | Mapping[str, str] | None,
) -> tuple[pd.DataFrame, dict[str, str], list[str]]:
    from speechnorms.analysis.manifest.labels import labelled_takes

    if isinstance(kind, str) and not task:
        raise SpeechnormsError(
            "A label may be no task, as an examiner's turn is not. So give the kind of each label "
            f'that is one, as in `kind="LABEL={kind}"`.'
        )
    named = [*([task] if task else []), *(kind if isinstance(kind, Mapping) else ())]
    tasks = {name.strip().lower() for name in named}
    return labelled_takes(takes, folder, tier, tasks, partial(_kinds, kind=kind))


def _refuse_part_columns(sheet: Dataset) -> None:
    """Beside TextGrids, these columns of a sheet would be taken to choose the intervals."""
    names = part_columns(sheet.table.assign(textgrid=""), {})
    for ours, name in names.items():
        if ours != "channel" and name in sheet.table:
            raise TableError(
                f"{sheet.name} has a column {name!r}, which with `from_textgrids` would choose a "
                "part of each recording. Rename it."
            )


def _refuse_visit_columns(sheet: Dataset) -> None:
    """A sheet has one value for each speaker, which would make all their visits one."""
    for name in sheet.table.columns.intersection(["visit", "visit_number"]):
        raise TableError(
            f"{sheet.name} has a column {name!r}, but `layout` takes the visits from the paths. "
            "Rename the column."
        )


def _joined(takes: pd.DataFrame, sheet: pd.DataFrame, folder: Path) -> pd.DataFrame:
    first = ["path", "speaker", *takes.columns.drop(["path", "key"])]
    rows = pd.concat(
        [takes.drop(columns="key"), sheet.loc[takes["key"]].reset_index(drop=True)], axis="columns"
    )[first + [column for column in sheet if column not in first]]
    rows.attrs = {"source": tables.source_of(sheet)}
    rows = rows.assign(**_folder_columns(rows, takes["path"]))
    start = folder.as_posix()
    for name in takes.columns.intersection(["path", "textgrid"]):
        rows[name] = [file and posixpath.normpath(f"{start}/{file}") for file in takes[name]]
    return rows


def _refuse_edited(out: Path) -> None:
    """Users correct their manifests, so an edited one must never be replaced."""
    if out.exists() and out.stat().st_size:
        earlier = provenance_of(out)
        if sha256_of(out) != earlier["settings"]["written_sha256"]:
            raise SpeechnormsError(
                f"{out} has been edited since it was written. Move it, or choose another output."
            )


def _folder_columns(rows: pd.DataFrame, paths: pd.Series) -> dict[str, pd.Series]:
    """Keep what the folders say of the speakers, so that patients are not pooled unnoticed.

    Folders beside one called `Controls` are the groups. Any others that sort the speakers go into
    a column without a role, about which `norms` asks.
    """
    levels = pd.DataFrame([path.split("/")[:-1] for path in paths]).fillna("")
    columns = {}
    for depth, (_, names) in enumerate(levels.items(), 1):
        if "group" not in rows and any(map(is_plain_control, names.unique())):
            return {"group": names.replace("", "unknown")}
        is_of_speaker = (names.groupby(rows["speaker"]).nunique() == 1).all()
        sorts_speakers = 1 < names.nunique() < rows["speaker"].nunique()
        if is_of_speaker and sorts_speakers and (names.str.lower() != rows["task"]).any():
            columns[f"folder_{depth}"] = names
    return {name: names for name, names in columns.items() if name not in rows}


def _recordings(folder: Path) -> tuple[list[str], list[str]]:
    """List the recordings, and the other files that are not text, by their paths from `folder`.

    Hidden files are in neither list, since macOS leaves `._NAME.wav` beside a copy.
    """
    if not folder.is_dir():
        raise SpeechnormsError(f"{folder} is not a folder. Name the one with the recordings.")
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        parts = Path(parent).relative_to(folder).parts
        files += [(*parts, name) for name in names if not name.startswith(".")]
    suffixes = {"/".join(parts): Path(parts[-1]).suffix.lower() for parts in sorted(files)}
    recordings = [path for path, suffix in suffixes.items() if suffix in SUFFIXES]
    others = [path for path, suffix in suffixes.items() if suffix not in _KNOWN_SUFFIXES]
    if not recordings:
        problem = f"{folder} has no recordings, such as WAV, FLAC or MP3 files."
        raise SpeechnormsError(f"{problem} {_unlisted(others)}".strip())
    return recordings, others


def _unlisted(paths: list[str]) -> str:
    """Name a few files of each suffix, so that a thousand pictures cannot hide one recording."""
    by_suffix: dict[str, list[str]] = {}
    for path in paths:
        by_suffix.setdefault(Path(path).suffix.lower(), []).append(path)
    listed = "; ".join(map(first_few, by_suffix.values()))
    return listed and (
        f"Left out {listed}: no format that is read has that suffix. Save any recording as WAV."
    )


def _problem(readings: list[Reading], consents: Mapping[Hashable, bool], ignore_zeros: bool) -> str:
    if not readings:
        return "no ID of the sheet is in its place in the path"
    if len(readings) > 1:
        return f"it could be of {' or '.join(each.speaker for each in readings)}"
    key = id_key(readings[0].speaker, ignore_zeros=ignore_zeros)
    if key not in consents:
        return "the sheet has the ID only with other leading zeros; `ignore_zeros` matches them"
    return "" if consents[key] else "the sheet says CONSENT_REVOKED for this speaker"


def _check_one_each(takes: pd.DataFrame, layout: str) -> None:
    """`controls/01.wav` and `patients/01.wav` are seldom one person."""
    repeated = takes[takes.duplicated(["key", "task"], keep=False)]
    if len(paths := repeated.sort_values(["key", "task"])["path"]):
        raise SpeechnormsError(
            f"{paths.iloc[0]} and {paths.iloc[1]} would be one speaker doing one task. If they "
            "are of two visits, show where a path has the visit's number or date, as in "
            '`layout="{speaker}/{visit}/{task}"`. If they are trials of one sitting, which are '
            f'combined, say so with `layout="{layout}"`. If they are two people, rename them.'
        )


def _kinds(tasks: set[str], kind: str | Mapping[str, str] | None) -> dict[str, str]:
    if "" in tasks:
        raise SpeechnormsError(
            "The paths do not say what the task is. Name it with `task`, and give its `kind`. "
            "If TextGrids mark the tasks, give `from_textgrids`."
        )
    kinds = {task: BUILT_IN[task].kind if task in BUILT_IN else "" for task in sorted(tasks)}
    if isinstance(kind, str):
        kind = {task: kind for task, known in kinds.items() if not known}
    kinds |= {task.strip().lower(): each.strip().lower() for task, each in (kind or {}).items()}
    if absent := kinds.keys() - tasks:
        raise SpeechnormsError(
            f"`kind` names the task {min(absent)!r}, but the paths give {', '.join(sorted(tasks))}."
        )
    if unknown := [task for task, each in kinds.items() if each not in KINDS]:
        raise SpeechnormsError(
            f"These tasks need a kind: {', '.join(unknown[:10])}. Give each one of "
            f"{', '.join(KINDS)}, with `kind`. If they are not tasks, "
            "give `task` or `layout`."
        )
    return kinds
