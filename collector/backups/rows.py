"""Copying a study's rows from one database to another, of either kind."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    MetaData,
    NullPool,
    Select,
    Table,
    create_engine,
    delete,
    func,
    insert,
    inspect,
    select,
)
from sqlalchemy import table as table_named

from speechnorms.analysis.progress import counted, working
from speechnorms.collector.models import (
    Base,
    Consent,
    DashboardSession,
    Deployment,
    Mark,
    Scale,
    Stimulus,
)
from speechnorms.collector.store.schema import VERSION_TABLE

_NOT_COPIED = (Deployment.__table__, DashboardSession.__table__)
_TABLES = [table for table in Base.metadata.sorted_tables if table not in _NOT_COPIED]
# Opening a study fills these tables from its folder, so even a new study has rows in them.
_REGISTERED = (Consent.__table__, Stimulus.__table__)
_SERVED = Scale.__table__  # Serving a study fills this one, before any speaker comes.
_BATCH = 500  # rows, each of which may be a chunk of sound
_CACHE_KIB = 128 * 1024


def sqlite_engine(path: Path) -> Engine:
    url = URL.create("sqlite", database=str(path))
    return create_engine(url, poolclass=NullPool, hide_parameters=True)


def snapshot(source: Engine, path: Path) -> None:
    """Write the database as of one moment to an empty SQLite file, with no byte of a deleted row.

    The study's writers do not wait.
    """
    with source.connect() as reading:
        if source.dialect.name == "sqlite":
            reading.execution_options(isolation_level="AUTOCOMMIT")
            with working("Copying the database"):
                reading.exec_driver_sql("VACUUM INTO ?", (str(path),))
            return
        reading.execution_options(isolation_level="REPEATABLE READ")
        with sqlite_engine(path).begin() as writing:
            Base.metadata.create_all(writing)
            VERSION_TABLE.create(writing)
            _copy(reading, writing, [VERSION_TABLE, *_TABLES])


def holds_data(connection: Connection) -> bool:
    """Whether the study has any data. Its schema may be of any version, or absent."""
    names = {table.name for table in _TABLES if table not in (*_REGISTERED, _SERVED)}
    tables = map(table_named, names & set(inspect(connection).get_table_names()))
    return any(connection.scalar(select(1).select_from(table).limit(1)) for table in tables)


def load(reading: Connection, writing: Connection) -> None:
    """Copy every row into a database of the same schema that holds no data."""
    if writing.dialect.name == "sqlite":
        _copy_within_sqlite(reading, writing)
        return
    writing.execute(delete(Scale))
    _copy(reading, writing, _TABLES)
    # PostgreSQL's sequences do not advance when rows are inserted with their IDs.
    for table in _TABLES:
        if (column := table.autoincrement_column) is not None:
            counter = func.pg_get_serial_sequence(table.name, column.name)
            writing.execute(select(func.setval(counter, func.max(column))))


def _copy_within_sqlite(reading: Connection, writing: Connection) -> None:
    """Let SQLite read the other file itself, so that no row passes through Python."""
    writing.exec_driver_sql("ATTACH ? AS source", (reading.engine.url.database,))
    _enlarge_cache(writing)
    writing.execute(delete(Scale))
    for table in counted(_TABLES, "Copying the database", unit="table"):
        rows = _new_rows(table.to_metadata(MetaData(), schema="source"), writing)
        writing.execute(insert(table).from_select(table.c.keys(), rows))


def _new_rows(table: Table, writing: Connection) -> Select:
    """Select a table's rows, except those that opening the study has already written."""
    if Base.metadata.tables.get(table.name) in _REGISTERED:
        known = writing.scalars(select(Base.metadata.tables[table.name].c.digest)).all()
        return select(table).where(table.c.digest.not_in(known))
    return select(table)


def _enlarge_cache(writing: Connection) -> None:
    """With SQLite's small default cache, each index is written out many times."""
    if writing.dialect.name == "sqlite":
        writing.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")


def _copy(reading: Connection, writing: Connection, tables: list[Table]) -> None:
    _enlarge_cache(writing)
    with working("Copying the database", unit="row") as add:
        for table in tables:
            rows = _new_rows(table, writing).execution_options(yield_per=_BATCH)
            for batch in reading.execute(rows).partitions():
                if table is Mark.__table__:
                    _insert_integers(writing, table, list(map(tuple, batch)))
                else:
                    writing.execute(insert(table), [row._asdict() for row in batch])
                add(len(batch))


def _insert_integers(writing: Connection, table: Table, rows: list[tuple[int, ...]]) -> None:
    """Insert through the driver, since a large study has millions of marks to copy."""
    if writing.dialect.name == "sqlite":
        writing.exec_driver_sql(str(insert(table).compile(writing)), rows)
        return
    statement = f"COPY {table.name} ({', '.join(table.c.keys())}) FROM STDIN"
    with closing(writing.connection.cursor()) as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
