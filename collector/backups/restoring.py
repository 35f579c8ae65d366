"""Making a study from a backup, in its own folder or on PostgreSQL and S3.

The rows go in last, in one transaction, so a restore that broke off can be run again.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Flask
from sqlalchemy import Connection, Engine, insert

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.backups import rows
from speechnorms.collector.backups.folder import Backup, write_privately
from speechnorms.collector.backups.recordings import Recordings, lacking
from speechnorms.collector.models import Restore
from speechnorms.collector.site import opened
from speechnorms.collector.store import database
from speechnorms.collector.store.environment import SECRET, read_environment
from speechnorms.collector.store.secret import make_data_folder
from speechnorms.collector.study import Study, StudyError, load_study


class _HasData(SpeechnormsError):
    pass


class _NeedsMending(SpeechnormsError):
    """The settings do not load here, so `study.toml` must stay for the user to edit."""


@dataclass(frozen=True, kw_only=True)
class Restored:
    made_at: datetime  # when the backup was made, in UTC
    n_takes: int
    faults: dict[str, str]  # as `verify` gives them
    kept: list[str]  # files that the folder had already, and that differ from the backup's


def restore(backup_folder: Path | str, folder: Path | str) -> Restored:
    """Make a study from a backup, overwriting nothing.

    Parameters
    ----------
    backup_folder
        A folder that `back_up` wrote.
    folder
        A new folder, or a study without data. The data goes there too, unless the environment
        names PostgreSQL and S3.

    Returns
    -------
    Restored
        A take with no good copy stops nothing, and is named in `faults`.
    """
    backup, folder = Backup(backup_folder), Path(folder)
    made_at = backup.check()
    if folder.resolve().is_relative_to(backup.folder.resolve()):
        raise SpeechnormsError(f"{folder} lies in the backup. Name a folder outside it.")
    with _migrated(backup) as engine, _no_study_unless_whole(folder):
        kept = _restore_settings(backup, folder)
        _restore_secret(backup, _loaded(backup, folder))
        with opened(folder) as (_, site):
            with database.db.engine.connect() as connection:
                _refuse_data(connection, folder)
            source = Recordings(engine, backup.recordings.storage)
            takes = source.acknowledged()
            source.copy(lacking(site.storage, takes), site.storage)
            faults = Recordings(engine, site.storage).faults(takes)
            with engine.connect() as reading, database.db.engine.begin() as writing:
                _refuse_data(writing, folder)
                rows.load(reading, writing)
                writing.execute(insert(Restore).values(backed_up_at=made_at))
    return Restored(made_at=made_at, n_takes=len(takes), faults=faults, kept=kept)


@contextmanager
def _no_study_unless_whole(folder: Path) -> Iterator[None]:
    """Or `serve` and `launch` would take a restore that broke off for a study with no past."""
    settings = folder / "study.toml"
    is_new = not settings.exists()
    try:
        yield
    except BaseException as error:
        if is_new and not isinstance(error, _HasData | _NeedsMending):
            settings.unlink(missing_ok=True)
        raise


@contextmanager
def _migrated(backup: Backup) -> Iterator[Engine]:
    """A copy of the backup's database, with today's schema."""
    with TemporaryDirectory(prefix="speechnorms-") as scratch:
        engine = rows.sqlite_engine(shutil.copyfile(backup.database, Path(scratch, "backup")))
        app = Flask(__name__, instance_path=scratch)
        try:
            database.connect(app, engine.url)
        finally:
            with app.app_context():
                database.db.engine.dispose()
        yield engine


def _restore_settings(backup: Backup, folder: Path) -> list[str]:
    """A folder that is a study already keeps its own settings, and gains no file."""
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
        raise _NeedsMending(
            f"{error}\n{copies}No data is restored yet: mend this, and run `restore` again."
        ) from None


def _restore_secret(backup: Backup, study: Study) -> None:
    secret, path = backup.read_secret(), study.data_folder / "secret"
    is_given = bool(os.environ.get(SECRET, "").strip())
    if not is_given and not path.exists():
        make_data_folder(study.data_folder)
        write_privately(path, f"{secret}\n".encode())
    if read_environment(study).secret != secret:
        mend = f"Set it to what {backup.secret} holds" if is_given else "Restore to a new folder"
        raise SpeechnormsError(
            f"{SECRET if is_given else path} is not the backup's secret, so speakers' withdrawal "
            f"links would stop working. {mend}."
        )


def _refuse_data(connection: Connection, folder: Path) -> None:
    if rows.holds_data(connection):
        raise _HasData(
            f"The study in {folder} has data, which a restore never overwrites. Name a new folder "
            "or, on PostgreSQL, an empty database. To mend its audio, use `verify --mend-from`."
        )
