"""Measuring a whole corpus: a row of features for each row of its manifest."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from speechnorms.analysis.corpus import Corpus, read_corpus
from speechnorms.analysis.features.catalogue import REVISION
from speechnorms.analysis.features.running import output
from speechnorms.analysis.features.running.choice import chosen_features
from speechnorms.analysis.features.running.job import Job, Result, failure, hash_and_measure
from speechnorms.analysis.features.running.planning import Planner
from speechnorms.analysis.features.running.rows import Rows
from speechnorms.analysis.features.running.saved import SavedResults, saved_path
from speechnorms.analysis.jobs.dispatch import CRASHED, Workforce
from speechnorms.analysis.jobs.installation import LIBRARIES
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.progress import working
from speechnorms.analysis.transcripts.columns import with_transcripts
from speechnorms.analysis.transcripts.recognition import recognise
from speechnorms.analysis.transcripts.supplied import Said, supplied
from speechnorms.analysis.transcripts.transcript import TYPED

if TYPE_CHECKING:
    from speechnorms.analysis.segments import Preset


def measure_corpus(
    corpus: Corpus | Path | str,
    out: Path | str | None = None,
    *,
    groups: Sequence[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    segmenter: "Preset" = "adaptive",
    model: str | None = None,
    language_options: LanguageOptions | None = None,
) -> pd.DataFrame:
    """Measure every recording of a corpus.

    Parameters
    ----------
    corpus
        A manifest, a folder with one, the CLAC release, any of these at `s3://`, or a corpus
        already read.
    out
        A CSV to write, with its data dictionary and provenance. Each recording's results are
        saved beside it as they come, and a later run to the same file measures only what is new.
    groups
        Groups of the catalogue; by default all but embedding. Each is measured on the kinds that
        it suits.
    jobs
        Processes; by default one for each core.
    cluster
        A Dask scheduler's address, such as `tcp://host:8786`, to measure on in place of `jobs`.
        Its workers read S3 themselves, and are sent the recordings that are on a disk.
    segmenter
        How speech is told from pauses; see `speech_segments`.
    model
        The Whisper model that transcribes what the language groups need and the corpus lacks;
        see `transcribe_corpus`.
    language_options
        Whether fillers and punctuation are kept, and how embeddings are made.

    Returns
    -------
    The manifest's columns, the features, `analysed_start_s`, `analysed_end_s` and `missing`,
    which says why any value is NaN. A recording that cannot be read is such a row, not an error.
    With a language group, also `transcript` and `transcript_source`.
    `attrs["n_reused"]` counts the rows that came from saved results.
    """
    workforce = Workforce(jobs=jobs, cluster=cluster)
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    options = language_options or LanguageOptions()
    features = chosen_features(corpus, groups, options)
    planner = Planner(corpus, features, segmenter, options)
    if out is not None:
        output.check_destination(Path(out), corpus, features)

    rows = Rows(features, len(corpus.entries))
    said = supplied(corpus, turns_only=not planner.needs_words)
    with closing(SavedResults(saved_path(Path(out)) if out else None)) as saved:
        if planner.needs_words:
            said = recognise(corpus, said, saved, model, workforce, planner.kinds_of_words)
        hashes, n_reused = _measure(corpus, said, planner, saved, workforce, rows)
        if all(hashes):  # an unplugged drive must not wipe the hours spent on it
            saved.keep_only(hashes)

    measured = rows.frame()
    settings = {
        "groups": list(dict.fromkeys(feature.group for feature in features)),
        "segmenter": segmenter,
        "revision": REVISION,
        "libraries": {name: metadata.version(name) for name in LIBRARIES},
    }
    if planner.needs_words:
        measured = with_transcripts(measured, said)
        recognisers = sorted(set(measured["transcript_source"]) - {"", *TYPED})
        settings |= {"recognisers": recognisers, **asdict(options)}
    table = output.joined(corpus.rows, measured)
    table.attrs = {"n_reused": n_reused, "settings": settings}
    if out is not None:
        provenance = corpus.provenance("measure", settings, hashes)
        output.write(table, features, said, provenance, Path(out))
    return table


def _measure(
    corpus: Corpus,
    said: list[Said],
    planner: Planner,
    saved: SavedResults,
    workforce: Workforce,
    rows: Rows,
) -> tuple[list[str], int]:
    """Fills `rows`. Returns the hash that each is saved under, and how many were saved before."""
    n_rows = len(corpus.entries)
    hashes = [""] * n_rows
    reused: list[int] = []

    def unsaved() -> Iterator[tuple[tuple[int, Job, dict[str, Result]], Job]]:
        for index, entry in enumerate(corpus.entries):
            job = planner.job(index, said[index])
            words = (job.text.text if job.text else "").encode()
            hashes[index] = (
                saved.sha256_of(entry.path) if job.path else hashlib.sha256(words).hexdigest()
            )
            earlier = {} if said[index].unknown_turns else saved.get(hashes[index], job)
            known = earlier | planner.impossible(job, said[index], earlier)
            job = replace(job, groups=tuple(group for group in job.groups if group not in known))
            if job.groups:
                yield (index, job, known), job
            else:
                rows.fill(index, entry.prompt.kind, known)
                reused.extend([index] if earlier else [])
                add(1)

    with (
        working("Measuring", total=n_rows, unit="take") as add,
        closing(workforce.run(hash_and_measure, unsaved(), n_rows)) as answers,
    ):
        for (index, job, known), answer in answers:
            sha256, results = answer or (hashes[index], failure(job, CRASHED))
            if job.path:
                hashes[index] = sha256
                saved.put_sha256(corpus.entries[index].path, sha256)
            saved.put(hashes[index], job, results)
            rows.fill(index, job.prompt.kind, known | results)
            add(1)
    return hashes, len(reused)
