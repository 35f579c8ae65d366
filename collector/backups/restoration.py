"""Making a study from a backup, in its own folder or on PostgreSQL and S3.

The rows go in last, in one transaction, so an interrupted restore can be run again.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from flask import Flask
from sqlalchemy import Connection, Engine, insert, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import write_privately
from speechnorms.collector.backups import rows
from speechnorms.collector.backups.folder import Backup
from speechnorms.collector.backups.recordings import Recordings, without_file
from speechnorms.collector.erasure import finish_erasures
from speechnorms.collector.errors import DataLost
from speechnorms.collector.models import Deployment, Restore, Visit, now
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import database, deployment
from speechnorms.collector.store.environment import Environment, read_environment
from speechnorms.collector.store.integrity import DatabaseGuard, RestoreUnfinished
from speechnorms.collector.study import Study, StudyError, load_study
from speechnorms.collector.study.data_folder import DATABASE_FILE
from speechnorms.collector.study.secret import SECRET, SECRET_FILE, derived_key, write_secret


class _HasData(SpeechnormsError):
    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"The study in {folder} has data, which a restore never overwrites. Name a new folder "
            "or, on PostgreSQL, an empty database. To mend its audio, use `verify --mend-from`."
        )


class _InvalidSettings(SpeechnormsError):
    """The settings do not load here, so `study.toml` must stay for the user to edit."""


@dataclass(frozen=True, kw_only=True)
class Restored:
    made_at: datetime  # when the backup was made, in UTC
    n_takes: int
    faults: dict[str, str]  # by storage key, as from `verify`
    kept: list[str]  # files that the folder had already, and that differ from the backup's
    # Places with data from before the restore, which withdrawals no longer reach.
    left_behind: list[str] = field(default_factory=list)
    is_secret_only: bool = False  # The study had lost nothing else, and its data was not touched.


def restore(backup_folder: Path | str, folder: Path | str) -> Restored:
    """Make a study from a backup, overwriting nothing.

    Parameters
    ----------
    backup_folder
        A folder that `back_up` wrote.
    folder
        A new folder, or a study that has no data or has lost its database. The data goes there
        too, unless the environment names PostgreSQL and S3. A damaged database is moved aside. A
        study that has lost only its secret gets only that back.

    Returns
    -------
    Restored
        A take with no good copy stops nothing, and is named in `faults`.

    Examples
    --------
    >>> restore("my-backup", "restored-study").faults
    {}
    """
    backup, folder = Backup(backup_folder), Path(folder)
    made_at = backup.check()
    if folder.resolve().is_relative_to(backup.folder.resolve()):
        raise SpeechnormsError(f"{folder} lies in the backup. Name a folder outside it.")
    with _migrated(backup, folder) as engine, _removing_study_on_failure(folder):
        kept = _restore_settings(backup, folder)
        study = _loaded(backup, folder)
        environment = read_environment(study, needs_secret=False)
        is_lost = environment.bucket is None and _is_lost(study, environment)
        if environment.bucket is None and not is_lost and _has_data(study):
            _restore_only_secret(backup, engine, study, environment)
            return Restored(made_at=made_at, n_takes=0, faults={}, kept=[], is_secret_only=True)
        _restore_secret(backup, study, environment)
        left_behind = _set_aside(study, f"{DATABASE_FILE}*") if is_lost else []
        with open_study(folder, purpose="restore") as (session, runtime):
            _refuse_data(session.connection(), folder)
            session.execute(update(Deployment).values(is_restoring=True))
            session.commit()
            source = Recordings(engine, backup.recordings.storage)
            takes = source.acknowledged()
            source.copy(without_file(runtime.storage, takes), runtime.storage)
            faults = Recordings(engine, runtime.storage).faults(takes)
            if bucket := environment.bucket:
                deployment.inherit_withdrawals(bucket, runtime.deployment_folder)
                others = set(deployment.folders_with_takes(bucket)) - {runtime.deployment_folder}
                left_behind = [f"{bucket.url}{name}/" for name in sorted(others)]
            with engine.connect() as reading, database.db.engine.begin() as writing:
                _refuse_data(writing, folder)
                rows.load(reading, writing)
                writing.execute(insert(Restore).values(backed_up_at=made_at))
                writing.execute(update(Deployment).values(is_restoring=False))
            finish_erasures(session, runtime.storage)
    return Restored(
        made_at=made_at, n_takes=len(takes), faults=faults, kept=kept, left_behind=left_behind
    )


@contextmanager
def _removing_study_on_failure(folder: Path) -> Iterator[None]:
    """Remove a new `study.toml` if the block fails.

    Otherwise `serve` and `launch` would mistake a half-restored study for a new one.
    """
    settings = folder / "study.toml"
    is_new = not settings.exists()
    try:
        yield
    except BaseException as error:
        if is_new and not isinstance(error, _HasData | _InvalidSettings):
            settings.unlink(missing_ok=True)
        raise


@contextmanager
def _migrated(backup: Backup, folder: Path) -> Iterator[Engine]:
    """A copy of the backup's database, with today's schema."""
    # The name cannot be guessed, but is the same at each attempt, so leftovers are removed.
    name = derived_key(backup.read_secret(), f"restore {folder.resolve()!a}")
    scratch = Path(tempfile.gettempdir(), f"speechnorms-{name}")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    try:
        engine = rows.sqlite_engine(shutil.copyfile(backup.database, scratch / "backup"))
        app = Flask(__name__, instance_path=str(scratch))
        try:
            database.connect(app, engine.url)
        finally:
            with app.app_context():
                database.disconnect()
        yield engine
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _restore_settings(backup: Backup, folder: Path) -> list[str]:
    """Copy the settings into a folder that is no study yet, and list the files that differ."""
    is_study, kept = (folder / "study.toml").exists(), []
    paths = (path for path in backup.study.rglob("*") if path.is_file())
    for path in sorted(paths, key=lambda path: (path.name == "study.toml", path)):
        name = path.relative_to(backup.study)
        if (folder / name).exists():
            if (folder / name).read_bytes() != path.read_bytes():
                kept.append(name.as_posix())
        elif not is_study:
            write_privately(folder / name, path.read_bytes())
    return kept


def _loaded(backup: Backup, folder: Path) -> Study:
    try:
        return load_study(folder)
    except StudyError as error:
        copies = f"Copies of outside files are in {backup.outside}. " * backup.outside.is_dir()
        raise _InvalidSettings(
            f"{error}\n{copies}No data is restored yet: mend this, and run `restore` again."
        ) from None


def _is_lost(study: Study, environment: Environment) -> bool:
    """Whether a local study's database is one that `serve` or `verify` refuses."""
    guard = DatabaseGuard(environment.database_url, study.folder)
    try:
        guard.refuse_lost_file(is_thorough=False)
        if (study.data_folder / DATABASE_FILE).exists():
            guard.check_fully()
    except DataLost as error:
        return not isinstance(error, RestoreUnfinished)
    return False


def _has_data(study: Study) -> bool:
    if not (path := study.data_folder / DATABASE_FILE).exists():
        return False
    with rows.sqlite_engine(path).connect() as connection:
        return rows.holds_data(connection)


def _set_aside(study: Study, pattern: str) -> list[str]:
    """Move files of the data folder into a new folder there, and name it if there were any."""
    aside = study.data_folder / f"before-restore-{now():%Y%m%d-%H%M%S-%f}"
    # The database moves before its log, since without its log it would look valid but older.
    for path in sorted(study.data_folder.glob(pattern)):
        aside.mkdir(mode=0o700, exist_ok=True)
        path.rename(aside / path.name)
    return [str(aside)] if aside.exists() else []


def _restore_secret(backup: Backup, study: Study, environment: Environment) -> None:
    if not environment.secret:
        write_secret(study.data_folder, backup.read_secret())
    elif environment.secret != backup.read_secret():
        where, remedy = study.data_folder / SECRET_FILE, "Move it away, or restore to a new folder"
        if environment.is_secret_given:
            where, remedy = Path(SECRET), f"Set it to what {backup.secret_file()} holds"
        raise SpeechnormsError(
            f"{where} is not the backup's secret, so speakers' withdrawal links would stop "
            f"working. {remedy}. If you replaced the secret after this backup, replace it again "
            "after the restore."
        )


def _restore_only_secret(
    backup: Backup, engine: Engine, study: Study, environment: Environment
) -> None:
    secret = backup.read_secret()
    if environment.is_secret_given or environment.secret == secret:
        raise _HasData(study.folder)
    with open_study(study.folder, purpose="rotate") as (session, _), Session(engine) as earlier:
        digest = session.scalar(select(Deployment.secret_digest))
        if digest == deployment.digest_of(environment.secret):
            raise _HasData(study.folder)
        # The study has not recorded its secret yet, so the two sets of visits are compared.
        if digest is None:
            ours, theirs = (set(each.scalars(select(Visit.id))) for each in (session, earlier))
            if environment.secret:
                raise _HasData(study.folder)
            is_right = bool(ours & theirs) and not deployment.is_retired(session, secret)
        else:
            is_right = digest == deployment.digest_of(secret)
    if not is_right:
        raise SpeechnormsError(
            f"The backup in {backup.folder} does not hold this study's present secret. Name a "
            "later backup of this study. If there is none, see `speechnorms rotate-secret --help`."
        )
    _set_aside(study, SECRET_FILE)
    write_secret(study.data_folder, secret)


def _refuse_data(connection: Connection, folder: Path) -> None:
    if rows.holds_data(connection):
        raise _HasData(folder)
