"""A corpus: audio files, and a manifest that says who was asked to do what in each."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from speechnorms.analysis import clac, tables
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.files import sha256_of
from speechnorms.analysis.locations import Location, locate
from speechnorms.analysis.prompts import BUILT_IN, KINDS, Prompt
from speechnorms.analysis.provenance import Provenance
from speechnorms.analysis.s3 import S3Path

_MANIFEST_NAMES = ("manifest.csv", "manifest.tsv", "manifest.xlsx")
_REQUIRED = ("path", "speaker", "task")


@dataclass(frozen=True, kw_only=True)
class Entry:
    path: Location  # absolute; the file may be absent
    prompt: Prompt
    sex: str = ""  # from `sex`, or else `gender`; empty if unknown


@dataclass(frozen=True, kw_only=True, eq=False)
class Corpus:
    manifest: Location
    manifest_sha256: str
    simulated: bool  # whether any row is
    rows: pd.DataFrame  # every column as text, `kind` filled in, indexed from 0
    entries: list[Entry]  # one for each row, in order

    def provenance(
        self, command: str, settings: Mapping[str, Any], hashes: Iterable[str]
    ) -> Provenance:
        """`hashes` has the SHA-256 of each row's audio, or "" where it could not be read."""
        audio = {path: each for path, each in zip(self.rows["path"], hashes, strict=True) if each}
        return Provenance(
            command=command,
            settings=settings,
            inputs={self.manifest.name: self.manifest_sha256, **audio},
            simulated=self.simulated,
        )


def read_corpus(path: Location | str) -> Corpus:
    """Read a manifest, the one in a folder, or the CLAC release, on a disk or at `s3://`.

    A fault in the manifest is a TableError that names its row. The audio is not opened, so
    a missing recording is no error here.
    """
    manifest = _manifest_at(locate(path))
    is_clac = manifest == clac.find_metadata(manifest)
    rows = clac.manifest_of(manifest) if is_clac else tables.read_table(manifest)
    for column in _REQUIRED:
        tables.require_column(rows, column, f"A manifest needs {', '.join(_REQUIRED)}.")
        if (empty := rows[column] == "").any():
            raise TableError(
                f"{tables.where(rows, empty.idxmax())}: {column} is empty. "
                "Fill it in, or remove the row."
            )
    if rows.empty:
        raise TableError(f"{manifest} lists no recordings. Add a row for each audio file.")

    prompts = _prompts(rows)
    if "kind" not in rows:
        rows.insert(list(rows).index("task") + 1, "kind", "")
    rows["kind"] = [prompt.kind for prompt in prompts]
    folder = manifest.parent.resolve()
    said = rows.reindex(columns=["sex", "gender"], fill_value="")
    sexes = said["sex"].where(said["sex"] != "", said["gender"])
    entries = [
        Entry(path=_audio_path(folder, cell), prompt=prompt, sex=sex)
        for cell, prompt, sex in zip(rows["path"], prompts, sexes, strict=True)
    ]
    if isinstance(folder, S3Path):
        for entry in entries:
            entry.path.exists()  # the listing is widened here, once, and not by every worker
    return Corpus(
        manifest=manifest,
        manifest_sha256=sha256_of(manifest),
        simulated=tables.is_simulated(rows),
        rows=rows.reset_index(drop=True),
        entries=entries,
    )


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
        f"{path} has no manifest.csv. Write one with the columns path, speaker, task and kind, "
        "or name the manifest file itself."
    )


def _prompts(rows: pd.DataFrame) -> list[Prompt]:
    asked = rows.reindex(columns=["task", "kind", "text", "repeats", "language"], fill_value="")
    asked["kind"] = tables.labels(asked, "kind")
    asked["language"] = asked["language"].where(tables.labels(asked, "language") != "", "")
    asked["text"] = asked["text"].replace("NA", "")  # R's empty cell; "none" may be a real word
    asked["repeats"] = tables.numbers(asked, "repeats")
    return [_prompt(tables.where(rows, row), *cells) for row, *cells in asked.itertuples()]


def _prompt(where: str, task: str, kind: str, text: str, repeats: float, language: str) -> Prompt:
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
    return replace(prompt, text=text or prompt.text, language=language or prompt.language)


def _audio_path(folder: Location, cell: str) -> Location:
    """macOS stores an accent apart from its letter and others do not, so both are tried."""
    written = cell.replace("\\", "/")
    if written.isascii():
        return folder / written
    forms = [written, *(unicodedata.normalize(form, written) for form in ("NFC", "NFD"))]
    return folder / next((form for form in forms if (folder / form).exists()), written)
