"""Backing up a study, which may be running.

Files are added first, then one rename replaces the database, and only then is anything erased.
So wherever a run breaks off, the folder holds a whole backup.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Engine, Select, exc, insert, select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.backups import rows
from speechnorms.collector.backups.folder import MADE, Backup, flush, write_privately
from speechnorms.collector.backups.recordings import Recordings, lacking
from speechnorms.collector.models import Payment, Speaker, Take, Visit, now
from speechnorms.collector.site import opened
from speechnorms.collector.store.database import db
from speechnorms.collector.study import Study

_WITHDRAWN = select(Visit.id).join(Speaker).where(Speaker.withdrawn_at.is_not(None))


@dataclass(frozen=True, kw_only=True)
class BackedUp:
    n_takes: int  # acknowledged, and now in the backup
    n_files_copied: int  # by this run
    damaged: list[str]  # files of which neither the study nor the backup has a good copy
    left_out: list[str]  # pictures and examples that lie outside the study's folder


def back_up(folder: Path | str, to: Path | str) -> BackedUp:
    """Copy the study as it is now into the folder `to`, which may hold its last backup.

    Only new audio is copied, and speakers who have withdrawn are erased there. Refuses if the
    backup holds anything else that the study has lost.
    """
    backup = Backup(to)
    with opened(folder) as (_, site), _drafting(backup) as path:
        live, audio = Recordings(db.engine, site.storage), backup.recordings.storage
        draft = Recordings(rows.sqlite_engine(path), audio)
        has_earlier, n_copied = backup.database.exists(), 0
        while True:
            _take_snapshot(live.engine, path)
            if has_earlier:
                _refuse_loss(backup, draft.engine)
            takes = draft.acknowledged()
            new = lacking(audio, takes)
            failed = live.copy(new, audio)
            n_copied += len(new) - len(failed)
            withdrawn = _values(draft.engine, _WITHDRAWN)
            if _values(live.engine, _WITHDRAWN) <= withdrawn:
                break  # else someone withdrew meanwhile, and the snapshot still holds them
        if has_earlier:  # which may have them in chunks, about to be replaced
            keys = {take.storage_key for take in failed}
            earlier = [t for t in backup.recordings.acknowledged() if t.storage_key in keys]
            backup.recordings.copy(earlier, audio)
            failed = lacking(audio, failed)
        left_out = _copy_settings(site.study, backup.study)
        write_privately(backup.secret, f"{site.secret}\n".encode())
        flush(path)
        path.replace(backup.database)
        for visit_id in withdrawn & audio.visit_ids():
            audio.erase(visit_id)
    return BackedUp(
        n_takes=len(takes) - len(failed),
        n_files_copied=n_copied,
        damaged=[take.storage_key for take in failed],
        left_out=left_out,
    )


@contextmanager
def _drafting(backup: Backup) -> Iterator[Path]:
    """Lock the folder, and name the next database. The name is fixed, so a crash leaves no pile."""
    backup.claim()
    path = backup.folder / "unfinished.sqlite"
    try:
        lock = FileLock(backup.folder / "lock", timeout=0, mode=0o600).acquire()
    except Timeout:
        raise SpeechnormsError(f"A backup to {backup.folder} is running already.") from None
    with lock:
        try:
            yield path
        finally:
            _discard(path)


def _discard(path: Path) -> None:
    for each in path.parent.glob(f"{path.name}*"):  # and its journal
        each.unlink()


def _take_snapshot(source: Engine, path: Path) -> None:
    _discard(path)
    path.touch(mode=0o600)
    made_at = now()
    try:
        rows.snapshot(source, path)
        with rows.sqlite_engine(path).begin() as connection:
            MADE.create(connection)
            connection.execute(insert(MADE).values(made_at=made_at))
    except exc.DBAPIError as error:
        raise SpeechnormsError(
            f"Could not copy the database to {path.parent} ({error.orig}). "
            "The backup there is as it was."
        ) from None


def _refuse_loss(backup: Backup, draft: Engine) -> None:
    """A schedule must not replace the only good copy after a study's disk is wiped or set back."""
    backup.check()
    takes = select(Take.id).where(Take.finished_at.is_not(None))
    earlier, erased = backup.recordings.engine, _values(draft, _WITHDRAWN)
    kept: dict[str, Select] = {
        "visits": select(Visit.id),
        "takes": takes.where(Take.visit_id.not_in(erased)),
        "withdrawals": _WITHDRAWN,
        "payments": select(Payment.key),
    }
    lost = {name: _values(earlier, query) - _values(draft, query) for name, query in kept.items()}
    if counts := [f"{name}: {len(values)}" for name, values in lost.items() if values]:
        raise SpeechnormsError(
            f"The backup in {backup.folder} holds what this study lacks ({', '.join(counts)}), so "
            "it was left as it is. If the study has lost data, restore it. If this is another "
            "study, or an older state that you want, back up to a new folder."
        )


def _values(engine: Engine, query: Select) -> set[str]:
    with engine.connect() as connection:
        return set(connection.scalars(query))


def _copy_settings(study: Study, target: Path) -> list[str]:
    """Only what the study reads: its folder may also hold exports, which no withdrawal reaches."""
    media = [name for t in study.tasks for name in (t.settings.picture, t.settings.example) if name]
    left_out = []
    for name in dict.fromkeys([*media, "consent.md", "wording.toml", "study.toml"]):
        path = Path(name.replace("\\", "/"))
        if path.anchor or ".." in path.parts:
            left_out.append(name)
        elif (study.folder / path).exists():
            write_privately(target / path, (study.folder / path).read_bytes())
    return left_out
