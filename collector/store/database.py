"""Connecting to a study's database, and the locks and clean-up that differ by its kind."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flask import Flask, current_app
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from speechnorms.collector.models import Base
from speechnorms.collector.store import schema
from speechnorms.collector.store.integrity import DatabaseGuard
from speechnorms.collector.study import StudyError

db = SQLAlchemy(metadata=Base.metadata, session_options={"expire_on_commit": False})

_SQLITE: dict[str, object] = {
    "connect_args": {"timeout": 30},
    "pool_size": 16,
    "max_overflow": -1,  # The server's number of threads is the limit.
}


def connect(app: Flask, url: URL, inspect: Callable[[DatabaseGuard], None] | None = None) -> None:
    """Give the app its database, with the schema up to date.

    `inspect` runs in the app's context before anything is made or migrated, and may refuse.
    """
    options, configure = _SQLITE, _configure_sqlite
    if url.get_backend_name() == "postgresql":
        from speechnorms.collector.store import postgres

        url = postgres.with_defaults(url)
        options, configure = postgres.ENGINE_OPTIONS, postgres.configure
    app.config["SQLALCHEMY_DATABASE_URI"] = url
    # Hiding parameters keeps answers and sound out of logged errors.
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = options | {"hide_parameters": True}
    db.init_app(app)
    guard = app.extensions["speechnorms.guard"] = DatabaseGuard(url, Path(app.instance_path))
    with app.app_context():
        configure(db.engine)
        guard.watch(db.engine)
        app.extensions["speechnorms.chunks"] = _chunk_engine(db.engine)
        try:
            if inspect:
                inspect(guard)
            if not schema.is_current(db.engine):
                guard.check_pages(is_thorough=True)
                schema.upgrade(app, db, guard.name)
        except DBAPIError as error:
            raise StudyError(
                f"{guard.name} cannot be opened: {error.orig}\nCheck that it is there, that you "
                "may write to it, and that its disk has room. If it is lost, `speechnorms restore` "
                "puts a backup into an empty one."
            ) from None
        guard.mark()


def current_guard() -> DatabaseGuard:
    return current_app.extensions["speechnorms.guard"]


def chunk_connection() -> Connection:
    """Open a connection on which each statement commits at once.

    SQLite's write lock is then never held while this thread waits for the GIL.
    """
    return current_app.extensions["speechnorms.chunks"].connect()


def disconnect() -> None:
    db.session.close()
    db.engine.dispose()
    current_app.extensions["speechnorms.chunks"].dispose()


def advisory_lock(session: Session | Connection, name: str) -> None:
    """Wait for the lock called `name`, and hold it on all nodes until the transaction ends.

    Nothing happens on SQLite, where a transaction's first write shuts out all other writers. So
    code for both must lock, then write, and only then read what its decision rests on.
    """
    bind = session.get_bind() if isinstance(session, Session) else session
    if bind.dialect.name == "postgresql":
        session.execute(select(func.pg_advisory_xact_lock(_lock_number(name))))


@contextmanager
def try_advisory_lock(session: Session, name: str) -> Iterator[bool]:
    """Try PostgreSQL's lock called `name`, yield whether we got it, and hold it across commits.

    A broken connection frees the lock for another, so `session` then refuses to commit.
    """
    with db.engine.connect() as holder:

        def check_held(_session: Session) -> None:
            holder.execute(select(1))

        is_ours = holder.scalar(select(func.pg_try_advisory_xact_lock(_lock_number(name))))
        event.listen(session, "before_commit", check_held)
        try:
            yield bool(is_ours)
        finally:
            event.remove(session, "before_commit", check_held)


def vacuum() -> None:
    """Remove what the database keeps of deleted rows, as far as it lets a client."""
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if connection.dialect.name == "postgresql":
            # VACUUM FULL would block every speaker, and would still leave the write-ahead log.
            # ANALYZE replaces the planner's statistics, which quote values.
            connection.exec_driver_sql(f"VACUUM (ANALYZE) {', '.join(Base.metadata.tables)}")
            return
        # `secure_delete` misses the copies that a row leaves behind when it moves between pages.
        connection.exec_driver_sql("VACUUM")
        for _ in range(3):  # A checkpoint waits for readers, but not for another checkpoint.
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                return
            time.sleep(0.5)
    raise TimeoutError("another program is keeping the database busy")


def _chunk_engine(engine: Engine) -> Engine:
    if engine.dialect.name == "postgresql":
        return engine.execution_options(isolation_level="AUTOCOMMIT")
    # The pool has one connection, since SQLite makes a second writer sleep and try again.
    options = _SQLITE | {"pool_size": 1, "max_overflow": 0, "hide_parameters": True}
    chunks = create_engine(engine.url, isolation_level="AUTOCOMMIT", **options)
    _configure_sqlite(chunks)
    current_guard().watch(chunks)
    # A chunk need not be synced to disk: the commit that acknowledges its take syncs both.
    event.listen(chunks, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = NORMAL"))
    return chunks


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)


def _configure_sqlite(engine: Engine) -> None:
    event.listen(engine, "connect", _set_pragmas)


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    # Large pages halve the cost of storing and deleting sound. Only a new database takes them.
    connection.execute("PRAGMA page_size = 16384")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")  # An acknowledged take survives a power cut.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # Deleted sound is overwritten with zeros.
