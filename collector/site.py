"""One study in operation: its settings, its database, its storage and its checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask, current_app
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.erasure import finish_erasures
from speechnorms.collector.models import Deployment
from speechnorms.collector.store import database
from speechnorms.collector.store.environment import (
    SECRET,
    STORAGE_URL,
    Bucket,
    ConfigurationError,
    read_environment,
)
from speechnorms.collector.store.secret import derived_key
from speechnorms.collector.store.storage import DiskStorage, Storage
from speechnorms.collector.study import Study, load_study
from speechnorms.collector.visiting import visits

if TYPE_CHECKING:
    from speechnorms.analysis.transcribe import Recogniser
    from speechnorms.collector.verdicts.checking import LiveChecks


@dataclass(frozen=True, kw_only=True)
class Site:
    study: Study
    secret: str = field(repr=False)
    storage: Storage
    is_shared: bool  # on PostgreSQL and S3, where nothing is written in the study's folder
    recogniser: "Recogniser | None" = None  # in place of the study's own

    @cached_property
    def checks(self) -> "LiveChecks":
        """Made on first use, since only a server needs them."""
        from speechnorms.collector.verdicts.checking import LiveChecks, recogniser_for

        return LiveChecks(self.recogniser or recogniser_for(self.study))


def current_site() -> Site:
    return current_app.extensions["speechnorms"]


def attach(app: Flask, folder: Path | str, recogniser: "Recogniser | None" = None) -> Site:
    """Open the study in `folder` as the app's site, migrating its database."""
    study = load_study(folder)
    environment = read_environment(study)
    database.connect(app, environment.database_url)
    with app.app_context(), _plain_failures():
        session = database.db.session()
        storage: Storage = DiskStorage(study.data_folder / "audio")
        if environment.bucket:
            storage = _join(session, environment.secret, environment.bucket)
        visits.register(session, study)
    site = app.extensions["speechnorms"] = Site(
        study=study,
        secret=environment.secret,
        storage=storage,
        is_shared=environment.bucket is not None,
        recogniser=recogniser,
    )
    return site


@contextmanager
def opened(folder: Path | str) -> Iterator[tuple[Session, Site]]:
    """A study's database and site, for a command. The study may be running."""
    app = Flask(__name__, instance_path=str(Path(folder).absolute()))
    site = attach(app, folder)
    with app.app_context(), _plain_failures():
        try:
            finish_erasures(database.db.session(), site.storage)  # in a server, this is a chore
            yield database.db.session(), site
        finally:
            database.disconnect()


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise SpeechnormsError(
            f"The study's database failed: {error.orig}. Check that it can be reached and that "
            "its disk has room, and run this again."
        ) from error


def _join(session: Session, secret: str, bucket: Bucket) -> Storage:
    """The first node's settings are the study's, and a node with others is refused."""
    from speechnorms.collector.store.s3 import S3Storage

    digest = derived_key(secret, "deployment")
    database.take_turn(session, "deployment")
    deployment = session.scalar(select(Deployment))
    if deployment is None:
        try:  # now, since a misspelt bucket would be the study's for good
            S3Storage(bucket.name, bucket.prefix).check()
        except OSError as error:
            raise ConfigurationError(
                f"{bucket.url} cannot be listed: {error.strerror}\n"
                f"Make the bucket, or correct {STORAGE_URL} or the AWS_ variables."
            ) from None
        deployment = Deployment(storage_url=bucket.url)
    if deployment.storage_url != bucket.url:
        raise ConfigurationError(
            f"This database's takes are in {deployment.storage_url}, but {STORAGE_URL} is "
            f"{bucket.url}. Give every node the same value, and each study its own database."
        )
    if deployment.secret_digest not in (None, digest):
        raise ConfigurationError(
            f"{SECRET} is not the secret that this database was first opened with. Give every "
            "node the same value, and each study its own database."
        )
    deployment.secret_digest = digest
    session.add(deployment)
    session.commit()
    return S3Storage(bucket.name, f"{bucket.prefix}{deployment.folder}/")
