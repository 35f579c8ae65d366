"""Connecting to a study's database and bringing its schema up to date."""

import sqlite3
import time
from importlib import resources

from alembic import command
from alembic.util import CommandError
from flask import Flask
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import URL, event

from speechnorms.collector.models import Base
from speechnorms.collector.study import Study, StudyError

db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})


def connect(app: Flask, study: Study) -> None:
    path = study.data_folder / "study.db"
    app.config["SQLALCHEMY_DATABASE_URI"] = URL.create("sqlite", database=str(path))
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = {
        "connect_args": {"timeout": 30},
        "pool_size": 16,
        "max_overflow": -1,  # the server's threads are the limit
        "hide_parameters": True,  # keeps answers and sound out of logged errors
    }
    db.init_app(app)
    # Alembic's settings go through configparser, where a bare % is an error.
    scripts = str(resources.files("speechnorms.migrations")).replace("%", "%%")
    migrate = Migrate(app, db, directory=scripts)
    with app.app_context():
        event.listen(db.engine, "connect", _configure_sqlite)
        try:
            command.upgrade(migrate.get_config(), "head")
        except CommandError as error:
            raise StudyError(
                f"{path} was written by a later version of speechnorms ({error}). Upgrade it."
            ) from None


def scrub() -> None:
    """Leave no byte of a deleted row in the database's files. Other writers wait meanwhile."""
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # `secure_delete` misses the copies that a row leaves behind when it moves between pages.
        connection.exec_driver_sql("VACUUM")
        for _ in range(3):  # it waits for readers, but not for another checkpoint
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                return
            time.sleep(0.5)
    raise TimeoutError("another program is keeping the database busy")


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # an acknowledged take survives a power cut
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # deleted sound is overwritten with zeros
