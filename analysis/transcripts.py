"""Transcribing a corpus into a manifest that its user can correct."""

import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from speechnorms.analysis.corpus import Corpora, Corpus, read_corpus
from speechnorms.analysis.dataset.table import for_python
from speechnorms.analysis.dataset.writing import check_destination, write_with_dictionary
from speechnorms.analysis.files.locations import Location
from speechnorms.analysis.jobs.cache import nearby_caches, open_cache
from speechnorms.analysis.jobs.executor import Executor
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.progress import working
from speechnorms.analysis.transcribe.batch import recognise
from speechnorms.analysis.transcribe.supplied import read_supplied
from speechnorms.analysis.transcribe.table import (
    WORDS,
    checksum,
    earlier_rows,
    with_corrections,
    with_files,
    with_transcripts,
    word_times,
)
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL, TranscriptResult

_OURS = ["transcript_file", "transcript_check", "transcript_missing"]


def transcribe_corpus(
    corpus: Corpora,
    out: Path | str | None = None,
    *,
    model: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    channel: Given = None,
) -> pd.DataFrame:
    """Transcribe each take whose words are measured and that has no transcript.

    Parameters
    ----------
    corpus, jobs, cluster, channel
        As for `measure_corpus`.
    out
        A CSV to write, which is itself a manifest, with word times beside it. A later run to the
        same file transcribes only what is new, and keeps the corrections made in it.
    model
        A Whisper model's name on Hugging Face, or its folder. By default whisper-small. If one is
        named, it also replaces the CLAC release's own transcripts.

    Returns
    -------
    The manifest's columns, `transcript` and `transcript_source`. `transcript_check` shows later
    whether the text was changed, and `transcript_missing` says why a take has none.

    Examples
    --------
    >>> table = sn.transcribe_corpus("corpus", "transcripts.csv")
    >>> words = table[["speaker", "transcript", "transcript_source"]]
    """
    executor = Executor(jobs=jobs, cluster=cluster)
    corpus = read_corpus(corpus, channel=channel)
    out = None if out is None else Path(out)
    if out:
        check_destination(out, "transcribe", corpus.manifest, [out.with_suffix(WORDS)])
    results = read_supplied(corpus, whole_cells=True)
    with working("Reading corrections"):
        results = with_corrections(results, earlier_rows(corpus, out))
    with open_cache(out, corpus.rows["speaker"], corpus.audio_paths, corpus.part_keys) as cache:
        nearby = nearby_caches(out, corpus.manifest)
        results = recognise(
            corpus, results, cache, nearby, model=model, executor=executor, needs_model=True
        )
        if out:
            hashes = cache.prune()
    with working("Writing"):
        earlier = earlier_rows(corpus, out)  # The user may have edited it during the run.
        results = with_corrections(results, earlier)
        folder = out.parent if out else corpus.manifest.parent
        table = _table(corpus, results, folder)
        added = earlier.columns.difference(table.columns, sort=False)
        table = table.join(earlier[added]).fillna("")
        dictionary = corpus.dataset.dictionary(table.columns)
        if out:
            provenance = corpus.provenance("transcribe", {"model": model or DEFAULT_MODEL}, hashes)
            files = {out: table, out.with_suffix(WORDS): word_times(table, results)}
            write_with_dictionary(
                files, dictionary, with_files(provenance, results), corpus.manifest
            )
    return for_python(table, dictionary, folder=str(folder.resolve()))


def _table(corpus: Corpus, results: list[TranscriptResult], folder: Location) -> pd.DataFrame:
    """Build the output table, with paths relative to `folder`."""
    home = folder.resolve()

    def path_of(file: Location | None) -> str:
        if isinstance(file, Path) and isinstance(home, Path):
            with suppress(ValueError):  # on another drive
                return os.path.relpath(file, home).replace(os.sep, "/")
        return str(file or "")

    table = corpus.rows.drop(columns=["transcript", "transcript_source", *_OURS], errors="ignore")
    table = with_transcripts(table.reset_index(drop=True), results).assign(
        path=[path_of(entry.path) if entry.has_audio else "" for entry in corpus.entries],
        transcript_check=[checksum(s.transcript.text) if s.transcript else "" for s in results],
        transcript_missing=[each.reason for each in results],
    )
    if any(grids := [path_of(entry.textgrid) for entry in corpus.entries]):
        table["textgrid"] = grids
    files = [path_of(entry.transcript_file) for entry in corpus.entries]
    return table.assign(transcript_file=files) if any(files) else table
