"""Connecting to a study's database and bringing its schema up to date."""

import sqlite3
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


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # an acknowledged take survives a power cut
    connection.execute("PRAGMA foreign_keys = ON")
