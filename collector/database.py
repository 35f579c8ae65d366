"""Connecting to a study's database, and all that differs between SQLite and PostgreSQL."""

import hashlib
import sqlite3
import time
from importlib import resources
from typing import Any

from alembic import command
from alembic.util import CommandError
from flask import Flask
from flask_migrate import Migrate
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import URL, Connection, event, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from speechnorms.collector.models import Base
from speechnorms.collector.study import StudyError

db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})

_SQLITE = {
    "connect_args": {"timeout": 30},
    "pool_size": 16,
    "max_overflow": -1,  # the server's threads are the limit
}
_POSTGRESQL = {
    "pool_size": 20,  # four nodes and some commands fit the server's default of 100
    "max_overflow": 0,
    "pool_timeout": 10,
    "pool_pre_ping": True,  # so that a restart of the database costs no request
    "isolation_level": "READ COMMITTED",  # after waiting for a lock, see what its holder wrote
}
# A server that has gone silent is given up in seconds. The URL's own values come first.
_LIBPQ = {
    "application_name": "speechnorms",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}


def connect(app: Flask, url: URL) -> None:
    """Give the app its database, with the schema up to date."""
    is_sqlite = url.get_backend_name() == "sqlite"
    where = url.database if is_sqlite else f"The database {url.database} on PostgreSQL"
    app.config["SQLALCHEMY_DATABASE_URI"] = (
        url if is_sqlite else url.set(query={**_LIBPQ, **url.query})
    )
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = {
        **(_SQLITE if is_sqlite else _POSTGRESQL),
        "hide_parameters": True,  # keeps answers and sound out of logged errors
    }
    db.init_app(app)
    # Alembic's settings go through configparser, where a bare % is an error.
    scripts = str(resources.files("speechnorms.migrations")).replace("%", "%%")
    migrate = Migrate(app, db, directory=scripts)
    with app.app_context():
        event.listen(db.engine, "connect", _configure_sqlite if is_sqlite else _configure_postgres)
        try:
            command.upgrade(migrate.get_config(), "head")
        except CommandError as error:
            raise StudyError(
                f"{where} was written by a later version of speechnorms ({error}). Upgrade it."
            ) from None
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StudyError(f"{where} cannot be opened: {cause}") from None


def take_turn(session: Session | Connection, name: str) -> None:
    """Wait for the lock called `name`, and hold it on all nodes until the transaction ends.

    Nothing happens on SQLite, where a transaction's first write shuts out all other writers. So
    code for both takes its turn, then writes, and only then reads what its decision rests on.
    """
    bind = session.get_bind() if isinstance(session, Session) else session
    if bind.dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_lock_number(name))))


def scrub() -> None:
    """Remove what the database keeps of deleted rows, as far as it lets a client."""
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if connection.dialect.name == "postgresql":
            # Not FULL, which would stop every speaker and still leave the write-ahead log.
            # ANALYZE replaces the planner's statistics, which quote values.
            connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(Base.metadata.tables)}")
            return
        # `secure_delete` misses the copies that a row leaves behind when it moves between pages.
        connection.exec_driver_sql("VACUUM")
        for _ in range(3):  # it waits for readers, but not for another checkpoint
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                return
            time.sleep(0.5)
    raise TimeoutError("another program is keeping the database busy")


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # an acknowledged take survives a power cut
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # deleted sound is overwritten with zeros


def _configure_postgres(connection: Any, _record: object) -> None:
    # A node that loses power would otherwise keep its locks for two hours.
    connection.execute(
        "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; "
        "SET tcp_keepalives_count = 3; SET tcp_user_timeout = 30000"
    )
    connection.commit()
