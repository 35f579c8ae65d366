"""Measuring a whole corpus: a row of features for each row of its manifest."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import pandas as pd
from tqdm import tqdm

from speechnorms.analysis.corpus import Corpus, Entry, read_corpus
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features import output
from speechnorms.analysis.features.catalogue import GROUPS, REVISION, Feature
from speechnorms.analysis.features.job import Job, Result, failure, hash_and_measure
from speechnorms.analysis.features.rows import Rows
from speechnorms.analysis.features.saved import SavedResults, saved_path
from speechnorms.analysis.installation import LIBRARIES
from speechnorms.analysis.locations import fetch
from speechnorms.analysis.workers import Key, in_workers

if TYPE_CHECKING:
    from speechnorms.analysis.segments import Preset

_CRASHED = "it crashed the analysis or used up the memory; save it again as WAV, or split it"


def measure_corpus(
    corpus: Corpus | Path | str,
    out: Path | str | None = None,
    *,
    groups: Sequence[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    segmenter: "Preset" = "adaptive",
    progress: bool = False,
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
        Groups of the catalogue; all by default. Each is measured on the kinds that it suits.
    jobs
        Processes; by default one for each core.
    cluster
        A Dask scheduler's address, such as `tcp://host:8786`, to measure on in place of `jobs`.
        Its workers read S3 themselves, and are sent the recordings that are on a disk.
    segmenter
        How speech is told from pauses; see `speech_segments`.
    progress
        Show a bar, if standard error is a terminal.

    Returns
    -------
    The manifest's columns, the features, `analysed_start_s`, `analysed_end_s` and `missing`,
    which says why any value is NaN. A recording that cannot be read is such a row, not an error.
    `attrs["n_reused"]` counts the rows that came from saved results.
    """
    if cluster is not None and jobs is not None:
        raise SpeechnormsError("A cluster uses all of its workers. Give --jobs or --cluster.")
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    features = _chosen_features(corpus, groups)
    if out is not None:
        output.check_destination(Path(out), corpus, features)

    n_rows = len(corpus.entries)
    rows, hashes = Rows(features, n_rows), [""] * n_rows
    bar = tqdm(desc="Measuring", total=n_rows, unit="take", disable=None if progress else True)
    reused: list[int] = []

    def unsaved() -> Iterator[tuple[tuple[int, Job, dict[str, Result]], Job]]:
        for index, entry in enumerate(corpus.entries):
            job, hashes[index] = _job(entry, features, segmenter), saved.sha256_of(entry.path)
            known = saved.get(hashes[index], job)
            job = replace(job, groups=tuple(group for group in job.groups if group not in known))
            if job.groups:
                yield (index, job, known), job
            else:
                rows.fill(index, entry.prompt.kind, known)
                reused.extend([index] if known else [])
                bar.update()

    with bar, closing(SavedResults(saved_path(Path(out)) if out else None)) as saved:
        n_workers = min(jobs or joblib.cpu_count(), n_rows)
        with closing(_measured(unsaved(), n_workers, cluster)) as answers:
            for (index, job, known), answer in answers:
                sha256, results = answer or (hashes[index], failure(job, _CRASHED))
                hashes[index] = sha256
                saved.put_sha256(corpus.entries[index].path, sha256)
                saved.put(sha256, job, results)
                rows.fill(index, job.prompt.kind, known | results)
                bar.update()
        if all(hashes):  # an unplugged drive must not wipe the hours spent on it
            saved.keep_only(hashes)

    table = output.joined(corpus.rows, rows.frame())
    table.attrs["n_reused"] = len(reused)
    table.attrs["settings"] = settings = {
        "groups": list(dict.fromkeys(feature.group for feature in features)),
        "segmenter": segmenter,
        "revision": REVISION,
        "libraries": {name: metadata.version(name) for name in LIBRARIES},
    }
    if out is not None:
        output.write(table, features, corpus.provenance("measure", settings, hashes), Path(out))
    return table


def _chosen_features(corpus: Corpus, groups: Sequence[str] | None) -> list[Feature]:
    asked = [group.strip().lower() for group in groups or () if group.strip()]
    for group in asked:
        if group not in GROUPS:
            raise SpeechnormsError(f"There is no group {group!r}. Choose from {', '.join(GROUPS)}.")
    kinds = {entry.prompt.kind for entry in corpus.entries}
    features = [
        feature
        for group, members in GROUPS.items()
        for feature in members
        if (group in asked or not asked) and kinds.intersection(feature.kinds)
    ]
    if not features:
        raise SpeechnormsError(
            f"{corpus.manifest} has only {', '.join(sorted(kinds))} tasks, on which "
            f"{', '.join(asked)} is not measured. Choose other groups."
        )
    return features


def _job(entry: Entry, features: list[Feature], segmenter: "Preset") -> Job:
    groups = dict.fromkeys(f.group for f in features if entry.prompt.kind in f.kinds)
    return Job(
        path=entry.path,
        prompt=entry.prompt,
        sex=entry.sex,
        segmenter=segmenter,
        groups=tuple(groups),
    )


def _measured(
    jobs: Iterable[tuple[Key, Job]], n_workers: int, cluster: str | None
) -> Generator[tuple[Key, tuple[str, dict[str, Result]] | None], None, None]:
    if cluster is None:
        yield from in_workers(hash_and_measure, jobs, n_workers)
        return
    from speechnorms.analysis.cluster import on_cluster

    # Its workers may not see this machine's disk, or may have another file at the same path.
    sent = (
        (key, replace(job, path=fetch(job.path)) if isinstance(job.path, Path) else job)
        for key, job in jobs
    )
    yield from on_cluster(hash_and_measure, sent, cluster)
