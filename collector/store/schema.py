"""Migrating a study's database. Alembic is slow to load, so it is imported only when needed."""

from importlib import resources
from typing import TYPE_CHECKING

from flask import Flask
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import Column, Engine, MetaData, String, Table, inspect, select

from speechnorms.collector.study import StudyError

if TYPE_CHECKING:
    from flask_migrate import Migrate

HEAD = "0012"  # This is the newest revision. A database that has it opens without Alembic.
VERSION_TABLE = Table(
    "alembic_version", MetaData(), Column("version_num", String, primary_key=True)
)


def is_current(engine: Engine) -> bool:
    with engine.connect() as connection:
        has_schema = inspect(connection).has_table(VERSION_TABLE.name)
        return has_schema and connection.scalar(select(VERSION_TABLE)) == HEAD


def upgrade(app: Flask, db: SQLAlchemy, where: str) -> None:
    """Migrate the database, within the app's context. `where` names the database in an error."""
    from alembic import command
    from alembic.util import CommandError

    try:
        command.upgrade(register_migrations(app, db).get_config(), "head")
    except CommandError as error:
        raise StudyError(
            f"{where} was written by a later version of speechnorms ({error}). Upgrade it."
        ) from None


def register_migrations(app: Flask, db: SQLAlchemy) -> "Migrate":
    """Set up Flask-Migrate, which also gives the app the `flask db` commands."""
    from flask_migrate import Migrate

    # Alembic's settings go through configparser, where a bare % is an error.
    scripts = str(resources.files("speechnorms.migrations")).replace("%", "%%")
    return Migrate(app, db, directory=scripts)
