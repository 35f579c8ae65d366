"""Auditing a corpus, from its manifest to its report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from speechnorms.analysis import tables
from speechnorms.analysis.choices import DEFAULT_SPEECH_MODEL
from speechnorms.analysis.corpus import Corpora, Corpus, Entry, read_corpus
from speechnorms.analysis.dataset.population import usable
from speechnorms.analysis.dataset.roles import Roles
from speechnorms.analysis.detection.audit import permutation, wav2vec
from speechnorms.analysis.detection.audit.conditions import AuditJob, Conditions, examine
from speechnorms.analysis.detection.audit.confounds import find_confounds
from speechnorms.analysis.detection.audit.results import (
    Audit,
    answer,
    audit_json,
    audit_report,
    notes,
)
from speechnorms.analysis.detection.inputs.speakers import read_groups
from speechnorms.analysis.errors import AudioError, SpeechnormsError, TableError
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.jobs.executor import CRASHED, Executor
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.progress import counted, working
from speechnorms.analysis.tables.outputs import check_files, write_together

MAX_SPEAKERS = 10_000
MAX_GROUPS = 20

_FILES = ("audit.json", "report.html")
_OF_REFERENCE = "reference: "


def audit_corpus(
    corpus: Corpora,
    out: Path | str | None = None,
    *,
    target: str | None = None,
    against: Corpora | None = None,
    roles: Roles | None = None,
    channel: Given = None,
    wav2vec2: bool = False,
    seed: int = 0,
    jobs: int | None = None,
) -> Audit:
    """Test whether recording conditions, and not voices, tell groups of speakers apart.

    Parameters
    ----------
    corpus
        A manifest or a folder with one, on a disk or at `s3://`, or a DataFrame.
    out
        A folder for `audit.json`, its provenance and `report.html`.
    target
        The manifest's column that gives each speaker's group.
    against
        In place of `target`, another corpus: the two corpora are the groups.
    roles
        What the columns of `corpus` mean, as for `read_corpus`.
    channel
        The channel of every row of `corpus` that names none, as for `read_audio`.
    wav2vec2
        Describe the non-speech by wav2vec 2.0 in place of MFCCs. Needs the `torch` extra.
    seed
        The random seed of the folds and the permutations.
    jobs
        How many processes to use. By default there is one for each core.

    Returns
    -------
    The `answer` in plain words, and the `verdict` with `confounded` and each test. `confounded`
    is None where the audit cannot tell, so do not read a false value as a clean result.

    Examples
    --------
    >>> sn.audit_corpus("manifest.csv", target="group").answer
    """
    if (target is None) == (against is None):
        raise SpeechnormsError("Give either `target` or `against`.")
    read = [read_corpus(corpus, roles=roles, channel=channel)]
    read += [] if against is None else [read_corpus(against)]
    selections = [usable(each.dataset) for each in read]
    corpora = [each.only(kept.dataset) for each, kept in zip(read, selections, strict=True)]
    takes = _by_corpus(*corpora) if target is None else _by_target(corpora[0], target)
    n_unlabelled = takes["speaker"][takes["group"].isna()].nunique()
    takes = takes.dropna(subset="group")
    if (n_speakers := takes["speaker"].nunique()) > MAX_SPEAKERS:
        raise TableError(f"{n_speakers:,} speakers are over {MAX_SPEAKERS:,}. Audit a sample.")
    paths = [Path(out, name) for name in _FILES] if out is not None else []
    if paths:
        check_files(paths, "audit", corpora[0].manifest)

    settings = {
        "target": target,
        "against": None if against is None else str(corpora[1].manifest),
        "channel": channel,
    }
    audit = _audited(takes, corpora, settings, wav2vec2=wav2vec2, seed=seed, jobs=jobs)
    left_out = [f"Speakers left out for having no group: {n_unlabelled}."] if n_unlabelled else []
    left_out += [note for each in selections for note in each.notes]
    audit = replace(audit, notes=audit.notes + left_out)
    if paths:
        brief = replace(audit.provenance, inputs=_manifests(corpora))
        report = audit_report(replace(audit, provenance=brief))
        files = dict(zip(paths, (audit_json(audit), report), strict=True))
        write_together(files, audit.provenance, corpora[0].manifest)
    return audit


def audit_groups(corpus: Corpus, of_speaker: pd.Series, *, seed: int, jobs: int | None) -> Audit:
    """Audit the groups that a classifier compares."""
    takes = _grouped(corpus, of_speaker).dropna(subset="group")
    return _audited(takes, [corpus], {}, wav2vec2=False, seed=seed, jobs=jobs)


def _audited(
    takes: pd.DataFrame,
    corpora: list[Corpus],
    settings: dict[str, Any],
    *,
    wav2vec2: bool,
    seed: int,
    jobs: int | None,
) -> Audit:
    embed = wav2vec.Embedder() if wav2vec2 else None
    results = _examined(list(takes["entry"]), embed, jobs)
    named = list(zip(takes["path"], takes["entry"], results, strict=True))
    unreadable = {entry.part.named(path): c for path, entry, c in named if isinstance(c, str)}
    conditions = [None if isinstance(each, str) else each for each in results]
    if not any(conditions):
        path, cause = next(iter(unreadable.items()))
        raise AudioError(f"No recording can be read. The first, {path}: {cause}.")
    with working("Testing"):
        verdict = find_confounds(takes, conditions, seed)
    hashes = {path: c.sha256 for path, _, c in named if isinstance(c, Conditions)}
    provenance = Provenance(
        command="audit",
        settings={
            **settings,
            "features": DEFAULT_SPEECH_MODEL if wav2vec2 else "MFCCs",
            "folds": permutation.N_FOLDS,
            "repeats": permutation.N_REPEATS,
            "permutations": permutation.N_PERMUTATIONS,
        },
        inputs=_manifests(corpora) | hashes,
        seed=seed,
        simulated=any(each.simulated for each in corpora),
    )
    return Audit(
        verdict=verdict,
        answer=answer(verdict),
        notes=notes(verdict),
        unreadable=unreadable,
        provenance=provenance,
    )


def _manifests(corpora: list[Corpus]) -> dict[str, str]:
    return {
        prefix + name: sha256
        for prefix, each in zip(("", _OF_REFERENCE), corpora, strict=False)
        for name, sha256 in each.dataset.inputs.items()
    }


def _takes(corpus: Corpus) -> pd.DataFrame:
    rows = corpus.rows.reindex(
        columns=["path", "speaker", "task", "kind", "browser"], fill_value=""
    )
    return rows.assign(
        path=rows["path"].where(rows["path"] != "", rows["speaker"] + ", " + rows["task"]),
        task=rows["task"].str.lower(),
        browser=tables.labels(rows, "browser"),
        entry=pd.Series(corpus.entries, rows.index, dtype=object),
    )


def _by_target(corpus: Corpus, target: str) -> pd.DataFrame:
    column = corpus.dataset.column(target)
    groups = read_groups(corpus.dataset, column, need_negative=False)
    if len(groups.names) > MAX_GROUPS:
        raise TableError(
            f"{corpus.manifest}: {column} has {len(groups.names)} different values, and "
            f"at most {MAX_GROUPS} groups can be compared. Put a score into bands first."
        )
    return _grouped(corpus, groups.of_speaker)


def _grouped(corpus: Corpus, of_speaker: pd.Series) -> pd.DataFrame:
    takes = _takes(corpus)
    return takes.assign(group=takes["speaker"].map(of_speaker)).reset_index(drop=True)


def _by_corpus(corpus: Corpus, reference: Corpus) -> pd.DataFrame:
    if (
        corpus.manifest_sha256 == reference.manifest_sha256
        and corpus.manifest.resolve() == reference.manifest.resolve()
    ):
        raise SpeechnormsError("`against` names the corpus itself. Name another.")
    theirs = _takes(reference)
    for column in ("speaker", "path"):  # both corpora may have a speaker 1
        theirs[column] = _OF_REFERENCE + theirs[column]
    both = [_takes(corpus).assign(group="corpus"), theirs.assign(group="reference")]
    return pd.concat(both, ignore_index=True)


def _examined(
    entries: Sequence[Entry], embed: wav2vec.Embedder | None, jobs: int | None
) -> list[Conditions | str]:
    work = (
        AuditJob(
            path=each.path if each.has_audio else None,
            part=each.part,
            prompt=each.prompt,
            keep_samples=bool(embed),
        )
        for each in entries
    )
    answers = Executor(jobs=jobs).run(examine, enumerate(work), len(entries))
    results: list[Conditions | str] = [CRASHED] * len(entries)
    for index, result in counted(answers, "Listening", unit="take", total=len(entries)):
        if embed and isinstance(result, Conditions):
            result = replace(result, sound=embed(result.sound))
        results[index] = result or CRASHED
    return results
