"""Writing a corpus: audio files, their manifest and their checksums."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload
from tqdm import tqdm

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files import replacing, sha256_of
from speechnorms.analysis.provenance import Provenance
from speechnorms.analysis.tables import write_table
from speechnorms.collector import archive, catch_up
from speechnorms.collector.database import db
from speechnorms.collector.export.manifest import choose, manifest_rows
from speechnorms.collector.models import Take, Visit
from speechnorms.collector.site import Site, current_site
from speechnorms.collector.study.settings import MANIFEST_COLUMNS
from speechnorms.collector.web import create_app

_CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True, kw_only=True)
class Export:
    manifest: Path
    n_takes: int
    n_speakers: int
    n_unchecked: int  # exported, although the recogniser has not confirmed their words
    n_simulated_left_out: int  # speakers
    n_tasks_without_take: int  # tasks that a speaker tried, with no take fit to use
    problems: tuple[str, ...]  # takes left out because their files are damaged or unwritten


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
    earlier = _earlier_files(corpus)
    with create_app(study).app_context():
        site = current_site()
        takes = _settled_takes(db.session(), site)
        db.session.close()
        db.engine.dispose()
    simulated = {take.visit.speaker_pseudonym for take in takes if take.visit.speaker.simulated}
    left_out = set() if include_rehearsal else simulated
    takes = [take for take in takes if take.visit.speaker_pseudonym not in left_out]
    chosen, n_without = (takes, 0) if all_takes else choose(takes)

    rows, problems = [], []
    planned = list(zip(chosen, manifest_rows(chosen, takes), strict=True))
    for take, row in tqdm(planned, "Copying", unit="take", delay=1, disable=None):
        try:
            _copy(site, take, corpus / row["path"])
            rows.append(row)
        except archive.DamagedTake as error:
            problems.append(str(error))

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
        n_simulated_left_out=len(left_out),
        n_tasks_without_take=n_without,
        problems=tuple(problems),
    )


def _settled_takes(session: Session, site: Site) -> list[Take]:
    """Every take acknowledged so far, in the order spoken, after the work still owed on them."""
    finished = select(Take.id).where(Take.finished_at.is_not(None))
    acknowledged = set(session.scalars(finished))  # later ones may not be filed when we read them
    catch_up.file_takes(session, site.storage)
    owed = catch_up.unchecked(session, due_only=False)
    for take in tqdm(owed, "Checking words", unit="take", delay=1, disable=None):
        catch_up.check_again(session, site.storage, site.checks.recogniser, take)
    query = select(Take).options(joinedload(Take.visit).joinedload(Visit.speaker))
    query = query.order_by(Take.finished_at).execution_options(populate_existing=True)
    return [take for take in session.scalars(query) if take.id in acknowledged]


def _copy(site: Site, take: Take, path: Path) -> None:
    if not path.exists() or sha256_of(path) != take.file_sha256:
        flac = archive.read_flac(site.storage, take)
        with replacing(path) as scratch:
            scratch.write_bytes(flac)


def _earlier_files(corpus: Path) -> set[str]:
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
    listed = {line.partition("  ")[2] for line in lines}
    return listed & {path.relative_to(corpus).as_posix() for path in corpus.glob("audio/*/*.flac")}
