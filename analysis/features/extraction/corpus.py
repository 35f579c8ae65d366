"""Measuring a whole corpus: a row of features for each row of its manifest."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from speechnorms.analysis.choices import (
    DEFAULT_ENCODER,
    DEFAULT_SEGMENTER,
    PRESETS,
    Preset,
    check_choice,
)
from speechnorms.analysis.corpus import Corpora, read_corpus
from speechnorms.analysis.dataset.roles import Roles, Sexes
from speechnorms.analysis.dataset.table import for_python
from speechnorms.analysis.feature_group import RunOptions
from speechnorms.analysis.features.extraction import output
from speechnorms.analysis.features.extraction.job import Job, Result, failure, hash_and_measure
from speechnorms.analysis.features.extraction.output import Rows
from speechnorms.analysis.features.extraction.planning import Planner, SavedResults, chosen_features
from speechnorms.analysis.features.extraction.sz_ratio import with_sz_ratio
from speechnorms.analysis.jobs.cache import nearby_caches, open_cache
from speechnorms.analysis.jobs.executor import CRASHED, Executor
from speechnorms.analysis.jobs.installation import ACOUSTIC, LANGUAGE
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.progress import working
from speechnorms.analysis.transcribe.batch import recognise
from speechnorms.analysis.transcribe.supplied import read_supplied
from speechnorms.analysis.transcribe.table import warn_of_corrections, with_transcripts
from speechnorms.analysis.transcribe.transcript import TYPED, TranscriptResult


def measure_corpus(
    corpus: Corpora,
    out: Path | str | None = None,
    *,
    groups: Sequence[str] | str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    segmenter: Preset = DEFAULT_SEGMENTER,
    model: str | None = None,
    transcript_caches: Sequence[Path | str] = (),
    encoder: str = DEFAULT_ENCODER,
    language_options: LanguageOptions | None = None,
    roles: Roles | None = None,
    sexes: Sexes | None = None,
    channel: Given = None,
) -> pd.DataFrame:
    """Measure every recording of a corpus.

    Parameters
    ----------
    corpus
        A manifest, a folder with one, the CLAC release, any of these at `s3://`, a DataFrame,
        or what `make_manifest` or `export_corpus` returned.
    out
        A CSV to write, with its data dictionary and provenance. Each recording's results are
        saved beside it as they come, and a later run to the same file measures only what is new.
        No run measures again what a study's server has measured and exported with the corpus.
    groups
        Such as `["timing", "voice"]`; by default all but the two embeddings. Each is measured on
        the kinds of task that it suits.
    jobs
        How many processes to use. By default there is one for each core.
    cluster
        A Dask scheduler's address, such as `tcp://host:8786`, to measure on in place of `jobs`.
        Its workers read S3 themselves, and are sent the recordings that are on a disk.
    segmenter
        How speech is told from pauses. "silero" vetoes noises, "adaptive" goes by level alone,
        "webrtc" is WebRTC's detector, and "clac" is CLAC's fixed 65 dB.
    model
        The Whisper model that transcribes what the language groups need and the corpus lacks;
        see `transcribe_corpus`. What an earlier run transcribed is reused if its output lies
        beside `out`, beside the manifest, or in the current folder.
    transcript_caches
        Other runs' `.saved.sqlite` files that lie elsewhere, whose transcripts are reused too.
    encoder
        The speaker encoder for `speaker_embedding`, as for `compare_voices`.
    language_options
        Whether fillers and punctuation are kept, how embeddings are made, and the lexicon of
        word categories.
    roles, sexes
        What the manifest's columns and its codes for sex mean, as for `read_corpus`.
    channel
        The channel of every row that names none, as for `read_audio`.

    Returns
    -------
    The manifest's columns, the features, `analysed_start_s`, `analysed_end_s` and `missing`,
    which says why any value is NaN. A recording that cannot be read is such a row, not an error.
    With a language group, also `transcript` and `transcript_source`.
    `attrs["n_read"]` counts the rows whose recording or transcript could be read, and
    `attrs["n_reused"]` those that came from the cache.

    Examples
    --------
    >>> table = sn.measure_corpus("corpus", "measured.csv", groups=["timing", "voice"])
    """
    check_choice("segmenter", segmenter, PRESETS)
    executor = Executor(jobs=jobs, cluster=cluster)
    corpus = read_corpus(corpus, roles=roles, sexes=sexes, channel=channel)
    out = None if out is None else Path(out)
    options = replace(language_options or LanguageOptions())  # A copy reads its lexicon anew.
    said = read_supplied(corpus)
    run_options = RunOptions(options, encoder)
    features = chosen_features(corpus, said, groups, run_options)
    if any(feature.group == "formants" for feature in features):  # Their ceiling depends on sex.
        corpus.dataset.check_sexes()
    planner = Planner(corpus, features, segmenter, run_options)
    if out:
        output.check_destination(out, corpus, features)

    rows = Rows(features, len(corpus.entries))
    with open_cache(out, corpus.rows["speaker"], corpus.audio_paths, corpus.part_keys) as saved:
        nearby, kinds = nearby_caches(out, corpus.manifest), planner.kinds_of_words
        if planner.needs_words:
            with working("Looking for corrections"):
                warn_of_corrections(corpus, nearby)
            others = [*nearby, *map(Path, transcript_caches)]
            said = recognise(
                corpus, said, saved, others, model=model, executor=executor, kinds=kinds
            )
        n_reused = _measure(said, planner, SavedResults(saved, nearby), executor, rows)
        hashes = saved.prune()

    with working("Writing"):
        measured = with_sz_ratio(rows.frame(), corpus)
        settings: dict[str, Any] = {
            "groups": list(dict.fromkeys(feature.group for feature in features)),
            "segmenter": segmenter,
            "revisions": {feature.name: feature.revision for feature in features},
            "libraries": dict((LANGUAGE if planner.needs_words else ACOUSTIC).versions),
        }
        if planner.needs_words:
            measured = with_transcripts(measured, said)
            recognisers = sorted(set(measured["transcript_source"]) - {"", *TYPED})
            settings |= {"recognisers": recognisers, **asdict(options)}
            del settings["lexicon"]  # A path says nothing, and its group gives a hash.
        settings |= planner.own_settings
        table = output.joined(corpus.rows, measured)
        dictionary = output.dictionary_of(corpus, table, features)
        frame = for_python(table, dictionary, folder=str(corpus.manifest.parent.resolve()))
        if out:
            provenance = corpus.provenance("measure", settings, hashes)
            output.write(corpus, table, dictionary, features, said, rows.responses, provenance, out)
    frame.attrs |= {"n_read": rows.n_read, "n_reused": n_reused, "settings": settings}
    return frame


def _measure(
    said: list[TranscriptResult],
    planner: Planner,
    saved: SavedResults,
    executor: Executor,
    rows: Rows,
) -> int:
    """Fill `rows`, and return how many of them came from the cache."""
    n_reused = 0

    def unsaved() -> Iterator[tuple[tuple[int, Job, dict[str, Result]], Job]]:
        nonlocal n_reused
        for index, words in enumerate(said):
            job = planner.job(index, words)
            earlier = {} if words.unknown_turns else saved.get(index, job)
            known = earlier | planner.impossible(job, words, earlier)
            if left := tuple(group for group in job.groups if group.name not in known):
                job = replace(job, groups=left)
                yield (index, job, known), job
            else:
                rows.fill(index, job.prompt.kind, known)
                n_reused += bool(earlier)
                add(1)

    with (
        working("Measuring", total=len(said), unit="take") as add,
        closing(executor.run(hash_and_measure, unsaved(), len(said))) as answers,
    ):
        for (index, job, known), answer in answers:
            sha256, results = answer or ("", failure(job.groups, CRASHED))
            saved.put(index, sha256, job, results)
            rows.fill(index, job.prompt.kind, known | results)
            add(1)
    return n_reused
