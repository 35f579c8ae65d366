"""Measuring a whole corpus: a row of features for each row of its manifest."""

from collections.abc import Iterator, Sequence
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
from speechnorms.analysis.features.job import Job, Result, failure, measure_file
from speechnorms.analysis.features.rows import Rows
from speechnorms.analysis.features.saved import LIBRARIES, SavedResults, saved_path
from speechnorms.analysis.files import sha256_of
from speechnorms.analysis.workers import in_workers

if TYPE_CHECKING:
    from speechnorms.analysis.segments import Preset

_CRASHED = "it crashed the analysis or used up the memory; save it again as WAV, or split it"


def measure_corpus(
    corpus: Corpus | Path | str,
    out: Path | str | None = None,
    *,
    groups: Sequence[str] | None = None,
    jobs: int | None = None,
    segmenter: "Preset" = "adaptive",
    progress: bool = False,
) -> pd.DataFrame:
    """Measure every recording of a corpus.

    Parameters
    ----------
    corpus
        A manifest, a folder with one, the CLAC release, or a corpus already read.
    out
        A CSV to write, with its data dictionary and provenance. Each recording's results are
        saved beside it as they come, and a later run to the same file measures only what is new.
    groups
        Groups of the catalogue; all by default. Each is measured on the kinds that it suits.
    jobs
        Processes; by default one for each core.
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
    corpus = corpus if isinstance(corpus, Corpus) else read_corpus(corpus)
    features = _chosen_features(corpus, groups)
    if out is not None:
        output.check_destination(Path(out), corpus)

    n_rows = len(corpus.entries)
    rows, hashes = Rows(features, n_rows), [""] * n_rows
    bar = tqdm(desc="Measuring", total=n_rows, unit="take", disable=None if progress else True)
    reused: list[int] = []

    def unsaved() -> Iterator[tuple[tuple[int, Job, dict[str, Result]], Job]]:
        for index, entry in enumerate(corpus.entries):
            job, hashes[index] = _job(entry, features, segmenter), _hash_if_readable(entry.path)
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
        for (index, job, known), results in in_workers(measure_file, unsaved(), n_workers):
            results = results or failure(job, _CRASHED)
            saved.put(hashes[index], job, results)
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


def _hash_if_readable(path: Path) -> str:
    try:
        return sha256_of(path)
    except (OSError, ValueError):  # its row will say what is wrong
        return ""
