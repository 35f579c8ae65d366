"""Writing a corpus: audio files, their manifest and their checksums."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager
from tqdm import tqdm

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files import replacing, sha256_of
from speechnorms.analysis.provenance import Provenance
from speechnorms.analysis.tables import read_table, write_table
from speechnorms.collector import archive, catch_up
from speechnorms.collector.export.manifest import choose, manifest_rows
from speechnorms.collector.models import Speaker, Take, Visit
from speechnorms.collector.site import Site
from speechnorms.collector.study.settings import MANIFEST_COLUMNS
from speechnorms.collector.visits import count_simulated
from speechnorms.collector.web import opened

_CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True, kw_only=True)
class Export:
    manifest: Path
    n_takes: int
    n_speakers: int
    n_unchecked: int  # exported, although the recogniser has not confirmed their words
    n_simulated_left_out: int  # speakers
    n_tasks_without_take: int  # tasks that a speaker tried, with no take fit to use
    edited_tasks: tuple[str, ...]  # the names given to tasks' later versions
    problems: tuple[str, ...]  # takes left out because their files are missing or damaged


def export_corpus(
    study: Path | str,
    corpus: Path | str,
    *,
    all_takes: bool = False,
    include_rehearsal: bool = False,
) -> Export:
    """Write each speaker's first accepted take of each task, or `all_takes`, to folder `corpus`.

    The study may be running. An earlier export in `corpus` is brought up to date, unless its
    manifest has been edited.
    """
    corpus = Path(corpus)
    with opened(study) as (session, site):
        earlier = _earlier_files(corpus, set(session.scalars(select(Visit.id))))
        takes = _checked_takes(session, site, include_rehearsal)
        chosen, n_without = (takes, 0) if all_takes else choose(takes)
        planned = list(zip(chosen, manifest_rows(chosen, takes), strict=True))
        rows, problems = [], []
        for take, row in tqdm(planned, "Copying", unit="take", delay=1, disable=None):
            try:
                rows.append(row | {"sha256": _copy(session, site, take, corpus / row["path"])})
            except archive.DamagedTake as error:
                problems.append(str(error))
        n_simulated = count_simulated(session)

    manifest = corpus / "manifest.csv"
    write_table(pd.DataFrame(rows, columns=None if rows else MANIFEST_COLUMNS), manifest)
    checksums = {manifest.name: sha256_of(manifest)} | {row["path"]: row["sha256"] for row in rows}
    for name in earlier - checksums.keys():
        (corpus / name).unlink(missing_ok=True)
    with replacing(corpus / _CHECKSUMS) as scratch:
        lines = [f"{digest}  {name}\n" for name, digest in checksums.items()]
        scratch.write_text("".join(lines), encoding="utf-8", newline="\n")
    Provenance(
        command="export",
        settings={"all_takes": all_takes, "include_rehearsal": include_rehearsal},
        inputs={"study.toml": sha256_of(site.study.folder / "study.toml")},
        simulated=any(row["simulated"] for row in rows),
    ).write_beside(manifest)
    return Export(
        manifest=manifest,
        n_takes=len(rows),
        n_speakers=len({row["speaker"] for row in rows}),
        n_unchecked=sum(row["reason"] == "unchecked" for row in rows),
        n_simulated_left_out=0 if include_rehearsal else n_simulated,
        n_tasks_without_take=n_without,
        edited_tasks=tuple(sorted({row["task"] for row in rows if "-" in row["task"]})),
        problems=tuple(problems),
    )


def _checked_takes(session: Session, site: Site, include_rehearsal: bool) -> list[Take]:
    """The acknowledged takes in the order spoken, after any checks still owed on them."""
    query = (
        select(Take)
        .join(Take.visit)
        .join(Visit.speaker)
        .options(contains_eager(Take.visit).contains_eager(Visit.speaker))
        .where(Take.finished_at.is_not(None), Speaker.simulated.in_([False, include_rehearsal]))
        .order_by(Take.finished_at)
        .execution_options(populate_existing=True)
    )
    owed = session.scalars(query.where(Take.check_due_at.is_not(None))).all()
    for take in tqdm(owed, "Checking words", unit="take", delay=1, disable=None):
        catch_up.check_again(session, site.storage, site.checks.recogniser, take)
    return list(session.scalars(query))


def _copy(session: Session, site: Site, take: Take, path: Path) -> str:
    """Returns the copy's SHA-256."""
    if take.file_sha256 and path.exists() and sha256_of(path) == take.file_sha256:
        return take.file_sha256
    with replacing(path) as scratch:
        scratch.write_bytes(archive.read_flac(session, site.storage, take))
    return sha256_of(path)


def _earlier_files(corpus: Path, visits: set[str]) -> set[str]:
    """The audio of an earlier export into this folder. Refuses a folder with anyone else's work."""
    manifest, checksums = corpus / "manifest.csv", corpus / _CHECKSUMS
    if corpus.is_file():
        raise SpeechnormsError(f"{corpus} is a file. Name a folder for the corpus.")
    if not manifest.exists():
        return set()
    lines = checksums.read_text(encoding="utf-8").splitlines() if checksums.exists() else []
    if f"{sha256_of(manifest)}  {manifest.name}" not in lines:
        raise SpeechnormsError(
            f"{manifest} was edited, or is not from an export, and would be overwritten. "
            "Name another folder."
        )
    if len(lines) > 1 and not visits.issuperset(read_table(manifest)["visit"]):
        raise SpeechnormsError(
            f"{corpus} holds takes that this study does not have, and they would be deleted. "
            "Name another folder."
        )
    listed = {line.partition("  ")[2] for line in lines}
    return listed & {path.relative_to(corpus).as_posix() for path in corpus.glob("audio/*/*.flac")}
