"""A backup's folder.

It is not laid out as a study, so that no command can record into it or pay from its old ledger.
"""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import Column, DateTime, MetaData, Table, exc, inspect, select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.files.atomic import absent_folders, write_privately
from speechnorms.analysis.progress import working
from speechnorms.collector.backups.recordings import Recordings
from speechnorms.collector.backups.rows import sqlite_engine
from speechnorms.collector.models import RetiredSecret
from speechnorms.collector.store.deployment import is_retired
from speechnorms.collector.store.storage import DiskStorage
from speechnorms.collector.store.syncing import syncing
from speechnorms.collector.study.secret import read_secret

# This table lies in the backup's database, so that one rename replaces both time and data.
MADE = Table("backup", MetaData(), Column("made_at", DateTime))
_MARK = "speechnorms-backup.txt"


class Backup:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        self.database = self.folder / "database.sqlite"
        self.study = self.folder / "study"
        self.outside = self.folder / "outside"
        self.secret = self.folder / "secret"
        self._next_secret = self.folder / "next-secret"
        self.recordings = Recordings(
            sqlite_engine(self.database), DiskStorage(self.folder / "audio")
        )

    def is_marked(self) -> bool:
        return (self.folder / _MARK).is_file()

    def read_secret(self) -> str:
        return read_secret(self.secret_file())

    def secret_file(self) -> Path:
        """Find the secret that goes with the database, even after a kill within `replace`."""
        if self._next_secret.exists():
            with Session(self.recordings.engine) as session:
                can_retire = inspect(session.connection()).has_table(RetiredSecret.__tablename__)
                if can_retire and is_retired(session, read_secret(self.secret)):
                    return self._next_secret
        return self.secret

    def replace(self, database: Path, secret: str) -> None:
        """Put a new database and its secret in place, durably and after all else in the folder.

        Withdrawal links need the two to match.
        """
        with syncing(self.folder) as sync:
            if self.database.exists():
                self.secret_file().replace(self.secret)
            write_privately(self._next_secret, f"{secret}\n".encode())
            if not self.database.exists():
                write_privately(self.secret, f"{secret}\n".encode())
            settings = [self.study, *self.study.rglob("*"), self.outside, *self.outside.rglob("*")]
            sync([database])
            sync([self.folder, self.folder / _MARK, *settings])
            database.replace(self.database)
            sync([self.folder])
            self._next_secret.replace(self.secret)
            sync([self.folder])

    def claim(self) -> None:
        """Make the folder a private one for backups, unless it holds something else."""
        if not self.is_marked():
            above = [folder.parent for folder in absent_folders(self.folder)]
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A drop folder lets us write, but not open it.
            with syncing(self.folder) as sync, suppress(PermissionError):
                sync(above)
            if any(path.name not in ("lost+found", ".DS_Store") for path in self.folder.iterdir()):
                raise SpeechnormsError(
                    f"{self.folder} holds other files, and is no backup. Name a new folder."
                )
            self.folder.chmod(0o700)
            note = "A study's backup. To use it: speechnorms restore THIS_FOLDER NEW_FOLDER\n"
            (self.folder / _MARK).write_text(note, encoding="utf-8")
        write_privately(self.folder / ".gitignore", b"*\n")
        for folder in (self.study, self.folder / "audio"):
            folder.mkdir(mode=0o700, exist_ok=True)

    def check(self) -> datetime:
        """Return when the backup was made, or raise unless it has a sound database and a secret."""
        if not (self.database.is_file() and self.secret.is_file()):
            raise SpeechnormsError(
                f"{self.folder} holds no finished backup. Name a folder that `backup` wrote."
            )
        try:
            with working("Checking the database"), self.recordings.engine.connect() as connection:
                found = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
                if found == "ok":
                    return connection.scalars(select(MADE)).one()
        except exc.DatabaseError as error:
            found = error.orig
        raise SpeechnormsError(
            f"{self.database} is damaged ({found}). Use another backup. If the study is well, "
            "move this file away and back up again."
        )
