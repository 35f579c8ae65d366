"""Transcribing a corpus into a manifest that its user can correct."""

import os
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.corpus import Corpus, read_corpus
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.features.running.saved import SavedResults, saved_path
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.files.outputs import check_outputs, write_together
from speechnorms.analysis.jobs.dispatch import Workforce
from speechnorms.analysis.transcripts.columns import WORDS, with_files, with_transcripts, word_times
from speechnorms.analysis.transcripts.recognition import default_model, recognise
from speechnorms.analysis.transcripts.supplied import Said, check_of, in_cell, supplied
from speechnorms.analysis.transcripts.transcript import CORRECTED, Transcript

_OURS = ["transcript_file", "transcript_check", "transcript_missing"]


def transcribe_corpus(
    corpus: Corpus | Path | str,
    out: Path | str | None = None,
    *,
    model: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """Transcribe each spontaneous, reading and sequence take that has no transcript.

    Parameters
    ----------
    corpus, jobs, cluster
        As for `measure_corpus`.
    out
        A CSV to write, which is itself a manifest, with word times beside it. A later run to the
        same file transcribes only what is new, and keeps the corrections made in it.
    model
        A Whisper model's name on Hugging Face, or its folder. By default whisper-small.

    Returns
    -------
    The manifest's columns, `transcript` and `transcript_source`. `transcript_check` shows later
    whether the text was changed, and `transcript_missing` says why a take has none.
    """
    workforce = Workforce(jobs=jobs, cluster=cluster)
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    out = None if out is None else Path(out)
    if out:
        check_outputs(out, "transcribe", corpus.manifest, [out.with_suffix(WORDS)])
    said = _corrected(supplied(corpus), _earlier(corpus, out))
    with closing(SavedResults(saved_path(out) if out else None)) as saved:
        said = recognise(corpus, said, saved, model, workforce)
        hashes = [saved.sha256_of(e.path) if e.has_audio else "" for e in corpus.entries]
        # An object in S3 has no hash until it is read. An unplugged drive must wipe nothing.
        if all(entry.path.is_file() for entry in corpus.entries if entry.has_audio):
            saved.keep_only(hashes)
    earlier = _earlier(corpus, out)  # again, since it may have been corrected in the meantime
    said = _corrected(said, earlier)
    table = _table(corpus, said, out.parent if out else corpus.manifest.parent)
    table = table.join(earlier[earlier.columns.difference(table.columns, sort=False)]).fillna("")
    if out:
        provenance = corpus.provenance("transcribe", {"model": model or default_model()}, hashes)
        files = {out: table, out.with_suffix(WORDS): word_times(table, said)}
        write_together(files, with_files(provenance, said), corpus.manifest)
    return table


def _table(corpus: Corpus, said: list[Said], folder: Location) -> pd.DataFrame:
    """With paths that hold from `folder`."""
    table = corpus.rows.drop(columns=["transcript", "transcript_source", *_OURS], errors="ignore")
    table = with_transcripts(table.reset_index(drop=True), said).assign(
        path=[_path(e.path, folder) if e.has_audio else "" for e in corpus.entries],
        transcript_check=[check_of(s.transcript.text) if s.transcript else "" for s in said],
        transcript_missing=[each.reason for each in said],
    )
    files = [_path(e.transcript_file, folder) if e.transcript_file else "" for e in corpus.entries]
    return table.assign(transcript_file=files) if any(files) else table


def _path(file: Location, folder: Location) -> str:
    if isinstance(file, Path) and isinstance(folder, Path):
        with suppress(ValueError):  # on another drive
            return Path(os.path.relpath(file, folder.resolve())).as_posix()
    return str(file)


def _earlier(corpus: Corpus, out: Path | None) -> pd.DataFrame:
    """The rows of an earlier output, indexed as the corpus's are."""
    if not (out and out.exists() and out.stat().st_size):
        return pd.DataFrame()
    table = tables.read_table(out)
    for column in ("speaker", "task", "transcript"):
        tables.require_column(table, column, "Put it back, or choose another output.")
    files = [e.path.name if e.has_audio else "" for e in corpus.entries]
    places = {key: index for index, key in enumerate(_keys(corpus.rows, files))}
    paths = table.get("path", [""] * len(table))
    keys = _keys(table, [PurePosixPath(path.replace("\\", "/")).name for path in paths])
    for key, (number, row) in zip(keys, table.iterrows(), strict=True):
        if key not in places and _correction(row):
            raise TableError(
                f"{tables.where(table, number)}: this transcript was corrected, and its take is "
                "no longer in the corpus. Delete the row, or choose another output."
            )
    table = table.set_axis([places.get(key, -1) for key in keys])
    return table[table.index >= 0]


def _keys(rows: pd.DataFrame, files: list[str]) -> list[tuple[str, str, str, int]]:
    """Without the folder, which may move, and a speaker's zeros, which spreadsheets drop."""
    seen: Counter[tuple[str, str, str]] = Counter()
    keys = []
    for key in zip(rows["speaker"].str.lstrip("0"), rows["task"], files, strict=True):
        seen[key] += 1
        keys.append((*key, seen[key]))
    return keys


def _correction(row: pd.Series) -> Transcript | None:
    cell = in_cell(dict(row))
    is_changed = cell and (cell.source == CORRECTED or not row.get("transcript_check"))
    return replace(cell, source=CORRECTED) if cell and is_changed else None


def _corrected(said: list[Said], earlier: pd.DataFrame) -> list[Said]:
    corrections = {index: _correction(row) for index, row in earlier.iterrows()}
    return [
        replace(each, transcript=text, reason="") if (text := corrections.get(index)) else each
        for index, each in enumerate(said)
    ]
