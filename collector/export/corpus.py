"""Writing a corpus: audio files, their manifest, its documents and their checksums."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.provenance import Provenance
from speechnorms.analysis.files.whole import replacing, sha256_of
from speechnorms.analysis.progress import counted
from speechnorms.collector.export import bids, folder, records
from speechnorms.collector.export.datasheet import datasheet
from speechnorms.collector.export.dictionary import dictionary
from speechnorms.collector.export.manifest import Row, choose, manifest_rows
from speechnorms.collector.models import Duplicate, ExportedVisit, Speaker, Take, Visit
from speechnorms.collector.site import Site, opened
from speechnorms.collector.store import archive
from speechnorms.collector.study.settings import MANIFEST_COLUMNS
from speechnorms.collector.verdicts import catch_up
from speechnorms.collector.visiting.visits import count_simulated

_DICTIONARY, _DATASHEET = "dictionary.csv", "DATASHEET.md"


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
    layout: Literal["tasks", "bids"] = "tasks",
    recorded_as: str | None = None,
) -> Export:
    """Write each speaker's first accepted take of each task, or `all_takes`, to folder `corpus`.

    The study may be running. An earlier export in `corpus` is brought up to date, unless its
    files have been edited. The study records whom the export held, for `withdraw` to name it:
    by its folder, or by `recorded_as` where the folder is only a stop on the way.
    """
    if layout not in ("tasks", "bids"):
        raise SpeechnormsError(f'layout is {layout!r}. Choose "tasks" or "bids".')
    corpus = Path(corpus)
    place, manifest = recorded_as or str(corpus.resolve()), corpus / folder.MANIFEST
    documents = [folder.MANIFEST, _DICTIONARY, _DATASHEET]
    with opened(study) as (session, site):
        speakers = set(
            session.scalars(select(Speaker.pseudonym).union(select(ExportedVisit.pseudonym)))
        )
        earlier = folder.earlier_files(
            corpus, speakers, [*documents, *(bids.TOP_FILES if layout == "bids" else ())]
        )
        takes = _checked_takes(session, site, include_rehearsal)
        pairs = session.execute(select(Duplicate.take_id, Duplicate.earlier_take_id))
        duplicates = {take_id for pair in pairs for take_id in pair}
        chosen, n_without = (takes, 0) if all_takes else choose(takes, duplicates)
        export_id, names = records.record(session, place, chosen)
        rows = manifest_rows(site.study, chosen, takes, names, duplicates)
        if layout == "bids":
            rows = bids.with_paths(session, rows, names)
        with folder.adding(corpus, [row["path"] for row in rows]):
            copied, problems = _copy_all(
                session, site, list(zip(chosen, rows, strict=True)), corpus
            )

            # Asked after the copying, during which someone may have withdrawn.
            gone = select(Speaker.pseudonym).where(Speaker.withdrawn_at.is_not(None))
            withdrawn = set(session.scalars(gone))
            copied = [(take, row) for take, row in copied if row["speaker"] not in withdrawn]
            rows = [row for _, row in copied]
            table = pd.DataFrame(rows, columns=None if rows else MANIFEST_COLUMNS)
            columns = dictionary(site.study, list(table.columns))
            texts = bids.documents(site.study, copied, columns) if layout == "bids" else {}
            texts[_DATASHEET] = datasheet(
                session, site.study, copied, takes, duplicates, all_takes=all_takes
            )
            checksums = {row["path"]: row["sha256"] for row in rows}
            stale = earlier | folder.files_of(corpus, withdrawn)
            tables = {folder.MANIFEST: table, _DICTIONARY: columns}
            folder.publish(corpus, {**tables, **texts}, checksums, stale)
        if recorded_as is None:
            records.mark_replaced(session, place, export_id)
        n_simulated = count_simulated(session)

    Provenance(
        command="export",
        settings={"all_takes": all_takes, "include_rehearsal": include_rehearsal, "layout": layout},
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
        .order_by(Take.finished_at, Take.id)
        .execution_options(populate_existing=True)
    )
    owed = session.scalars(
        query.where(Take.check_due_at.is_not(None), Take.overruled_at.is_(None))
    ).all()
    for take in counted(owed, "Checking words", unit="take"):
        catch_up.check_again(session, site.storage, site.checks.recogniser, take)
    return list(session.scalars(query))


def _copy_all(
    session: Session, site: Site, planned: list[tuple[Take, Row]], corpus: Path
) -> tuple[list[tuple[Take, Row]], list[str]]:
    """The takes that were copied, their rows now with checksums, and why the others were not."""
    copied, problems = [], []
    for take, row in counted(planned, "Copying", unit="take"):
        try:
            sha256 = _copy(session, site, take, corpus / row["path"])
            copied.append((take, row | {"sha256": sha256}))
        except archive.ErasedTake:
            continue
        except archive.DamagedTake as error:
            problems.append(str(error))
    return copied, problems


def _copy(session: Session, site: Site, take: Take, path: Path) -> str:
    """Returns the copy's SHA-256."""
    if take.file_sha256 and path.exists() and sha256_of(path) == take.file_sha256:
        return take.file_sha256
    flac = archive.read_flac(session, site.storage, take)
    with replacing(path) as scratch:
        scratch.write_bytes(flac)
    return sha256_of(path)
