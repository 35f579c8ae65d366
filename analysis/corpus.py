"""A corpus: audio files, and a manifest that says who was asked to do what in each."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from speechnorms.analysis import clac, tables
from speechnorms.analysis.dataset.reading import Table, load, read_dataset
from speechnorms.analysis.dataset.roles import Column, Roles, Sexes, part_columns, plain_column
from speechnorms.analysis.dataset.table import Dataset, as_text
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.files.locations import Location, file_named, locate
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.files.s3 import SCHEME, S3Path
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.parts.columns import Given, part_cells, read_parts
from speechnorms.analysis.parts.part import WHOLE, Part
from speechnorms.analysis.prompts import BUILT_IN, KINDS, Prompt

_MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
_REQUIRED = ("path", "speaker", "task")
_WORDS = ["transcript", "transcript_file", "transcript_check"]
_TRANSCRIPT_FILE = re.compile(
    r"[^\n]{1,1000}\.(txt|cha|srt|vtt|lab|docx?|odt|rtf|pdf)", re.IGNORECASE
)


@dataclass(frozen=True, kw_only=True)
class Entry:
    path: Location  # absolute; the file may be absent
    prompt: Prompt
    sex: str = ""  # from `sex`, or else `gender`; empty if unknown
    has_audio: bool = True  # False for a transcript alone
    transcript_file: Location | None = None  # if the manifest names one
    part: Part = WHOLE  # what the row means of its file, which other rows may share
    textgrid: Location | None = None  # if one gave the part's intervals


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    manifest: Location  # For a DataFrame, this names no file, but lies where its paths start.
    dataset: Dataset
    entries: list[Entry]  # There is one for each row, in order.

    @property
    def rows(self) -> pd.DataFrame:
        """Every column as text, with `kind` filled in, indexed for `tables.where`."""
        return self.dataset.table

    @property
    def manifest_sha256(self) -> str:
        return self.dataset.inputs[self.manifest.name]

    @property
    def simulated(self) -> bool:
        return self.dataset.simulated

    @property
    def audio_paths(self) -> list[Location | None]:
        """Each row's recording, or None for a transcript alone."""
        return [entry.path if entry.has_audio else None for entry in self.entries]

    @property
    def part_keys(self) -> list[str]:
        """What tells each row's part from the other parts of its file, or "" for a whole file."""
        return ["" if entry.part == WHOLE else repr(entry.part) for entry in self.entries]

    def only(self, part: Dataset) -> "Corpus":
        """Return the corpus of some of these rows."""
        entries = list(compress(self.entries, self.rows.index.isin(part.table.index)))
        return replace(self, dataset=part, entries=entries)

    def provenance(
        self, command: str, settings: Mapping[str, Any], hashes: Iterable[str]
    ) -> Provenance:
        """`hashes` has the SHA-256 of each row's audio, or "" where it could not be read."""
        audio = {
            path: each
            for path, each, entry in zip(self.rows["path"], hashes, self.entries, strict=True)
            if each and entry.has_audio
        }
        return Provenance(
            command=command,
            settings=settings,
            inputs={**self.dataset.inputs, **audio},
            simulated=self.simulated,
        )


Corpora = Corpus | Table


def read_corpus(
    path: Corpora, *, roles: Roles | None = None, sexes: Sexes | None = None, channel: Given = None
) -> Corpus:
    """Read a corpus's manifest. The audio is not opened, so a missing recording is no error here.

    Parameters
    ----------
    path
        A manifest, a folder with one, or the CLAC release, on a disk or at `s3://`. It may also
        be a DataFrame, or what `make_manifest` or `export_corpus` returned.
    roles, sexes
        What the manifest's columns and its codes for sex mean, as in `{"file": "path"}` and
        `{1: "female", 2: "male"}`.
    channel
        The channel of every row that names none, as for `read_audio`.

    Returns
    -------
    The rows, indexed by their number in the file (for CLAC, by their path), and an entry for
    each. A fault in the manifest is a TableError that names its row.

    Examples
    --------
    >>> sn.read_corpus("manifest.csv").rows[["speaker", "task"]]
    """
    if isinstance(path, Corpus):
        if not (roles or sexes) and channel is None:
            return path
        path = path.dataset
    dataset = load(_manifest_of(path), roles)
    rows = as_text(dataset.table)
    words = rows.reindex(columns=_WORDS, fill_value="")
    has_words = (words != "").any(axis="columns")
    if has_words.any() and not any(rows.get("path", ())):
        # Among transcripts alone, one that is empty gets a reason and stops nothing.
        rows["path"], has_words[:] = "", True
    _check_filled(rows, has_words)

    prompts = _prompts(rows)
    if "kind" not in rows:
        rows.insert(list(rows).index("task") + 1, "kind", "")
    rows["kind"] = [prompt.kind for prompt in prompts]
    dataset = read_dataset(replace(dataset, table=rows), sexes=sexes)
    manifest = dataset.path or (dataset.folder or Path()) / next(iter(dataset.inputs))
    located = _locator(manifest)
    dataset, parts = read_parts(dataset, channel, located)
    entries = _entries(manifest, dataset, located, prompts, parts)
    return Corpus(manifest=manifest, dataset=dataset, entries=entries)


def _manifest_of(given: Table) -> Table:
    if not isinstance(given, str | PathLike | S3Path):
        return given
    manifest = _manifest_at(locate(given))
    if manifest != clac.find_metadata(manifest):
        return manifest
    rows = clac.manifest_of(manifest)
    # CLAC has no patients, so none of its own columns tells who is healthy.
    answers = {name: Column(role="covariate") for name in rows.columns if not plain_column(name)}
    inputs = {manifest.name: sha256_of(manifest)}
    return Dataset(table=rows, columns=answers, path=manifest, inputs=inputs)


def _check_filled(rows: pd.DataFrame, has_words: pd.Series) -> None:
    for column in _REQUIRED:
        tables.require_column(rows, column, f"A manifest needs {', '.join(_REQUIRED)}.")
        excused = has_words & (column == "path")
        if (empty := (rows[column] == "") & ~excused).any():
            raise TableError(
                f"{tables.where(rows, empty.idxmax())}: {column} is empty. "
                "Fill it in, or remove the row."
            )
    if rows.empty:
        raise TableError(
            f"{tables.source_of(rows)} lists no recordings. Add a row for each audio file."
        )


def _locator(manifest: Location) -> Callable[[str], Location]:
    """Make the function that finds the file which a cell names."""
    folder = manifest.parent.resolve()
    buckets = {folder.bucket: replace(folder, key="")} if isinstance(folder, S3Path) else {}

    def located(cell: str) -> Location:
        if cell.lower().startswith(SCHEME):  # as `transcribe` writes; a bucket is listed once
            path = S3Path.of(cell)
            return buckets.setdefault(path.bucket, S3Path(path.bucket)) / path.key
        return file_named(folder, cell)

    return located


def _entries(
    manifest: Location,
    dataset: Dataset,
    located: Callable[[str], Location],
    prompts: list[Prompt],
    parts: list[Part],
) -> list[Entry]:
    folder = manifest.parent.resolve()
    columns = ["path", "transcript", "transcript_file", "sex", "gender"]
    cells = dataset.table.reindex(columns=columns, fill_value="").to_numpy().tolist()
    grids = part_cells(dataset.table, part_columns(dataset.table, dataset.columns))["textgrid"]
    entries = []
    for (path, transcript, file, sex, gender), prompt, part, grid in zip(
        cells, prompts, parts, grids, strict=True
    ):
        named = next(filter(names_transcript, (transcript, file, path)), None)
        entries.append(
            Entry(
                path=located(path) if path else folder / manifest.name,
                prompt=prompt,
                sex=sex or gender,
                has_audio=bool(path) and not names_transcript(path),
                transcript_file=located(named) if named else None,
                part=part,
                textgrid=located(grid) if grid else None,
            )
        )
    for file in (file for entry in entries for file in (entry.path, entry.transcript_file)):
        if isinstance(file, S3Path):
            file.exists()  # the listing is widened here, once, and not by every worker
    return entries


def names_transcript(cell: str) -> bool:
    """Whether a cell is the path of a transcript's file."""
    return bool(_TRANSCRIPT_FILE.fullmatch(cell))


def _manifest_at(path: Location) -> Location:
    if not path.is_dir():
        return path
    files = {file.name.lower(): file for file in path.iterdir()}
    for name in _MANIFEST_NAMES:
        if name in files:
            return files[name]
    if workbook := clac.find_metadata(path):
        return workbook
    raise TableError(
        f"{path} has no manifest.csv. Make one with `speechnorms manifest`, write one with the "
        "columns path, speaker, task and kind, or name the manifest file itself."
    )


def _prompts(rows: pd.DataFrame) -> list[Prompt]:
    columns = ["task", "kind", "text", "repeats", "language", "time_limit_s"]
    asked = rows.reindex(columns=columns, fill_value="")
    asked["kind"] = tables.labels(asked, "kind")
    asked["language"] = asked["language"].where(tables.labels(asked, "language") != "", "")
    asked["text"] = asked["text"].replace("NA", "")  # R's empty cell; "none" may be a real word
    for column in ("repeats", "time_limit_s"):
        asked[column] = tables.numbers(asked, column)
    firsts = asked.drop_duplicates()  # few, and in the order that `ngroup` numbers them
    distinct = [_prompt(tables.where(rows, row), *cells) for row, *cells in firsts.itertuples()]
    prompts = [distinct[n] for n in asked.groupby(columns, sort=False, dropna=False).ngroup()]
    if "cue_s" not in rows:
        return prompts
    return [
        replace(prompt, cue_s=float(cue_s)) if pd.notna(cue_s) else prompt
        for prompt, cue_s in zip(prompts, tables.numbers(rows, "cue_s"), strict=True)
    ]


def _prompt(
    where: str, task: str, kind: str, text: str, repeats: float, language: str, time_limit_s: float
) -> Prompt:
    prompt = BUILT_IN.get(task.lower())
    if kind and kind not in KINDS:
        raise TableError(f"{where}: kind is {kind!r}, expected one of {', '.join(KINDS)}.")
    if kind and (prompt is None or prompt.kind != kind):
        prompt = Prompt(kind=kind)
    if prompt is None:
        raise TableError(
            f"{where}: task {task!r} is not built in, so it needs a kind. "
            f"In a column named kind, give one of {', '.join(KINDS)}."
        )
    if pd.notna(repeats):
        if repeats >= 1 and repeats.is_integer():
            prompt = replace(prompt, repeats=int(repeats))
        elif prompt.kind == "repetition":
            raise TableError(f"{where}: repeats is {repeats:g}, expected a count such as 5.")
    if time_limit_s <= 0:
        raise TableError(f"{where}: time_limit_s is {time_limit_s:g}, expected seconds such as 60.")
    prompt = replace(
        prompt,
        text=text or prompt.text,
        language=language or prompt.language,
        time_limit_s=float(time_limit_s) if pd.notna(time_limit_s) else None,
    )
    if fault := TASK_KINDS[prompt.kind].text_fault(prompt):
        raise TableError(f"{where}: {fault}")
    return prompt
