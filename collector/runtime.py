"""One study in operation: its settings, its database, its storage and its checks."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from flask import Flask, current_app
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError, OperationalError
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.erasure import WITHDRAWN_LIST, finish_erasures
from speechnorms.collector.models import Base, Consent, Stimulus
from speechnorms.collector.retraction import WORK_HOME
from speechnorms.collector.store import database, deployment
from speechnorms.collector.store.deployment import Purpose
from speechnorms.collector.store.environment import Environment, read_environment
from speechnorms.collector.store.integrity import DatabaseGuard
from speechnorms.collector.store.scales import scales_to_serve
from speechnorms.collector.store.storage import DiskStorage, Storage
from speechnorms.collector.study import Study, load_study
from speechnorms.collector.study.consent import refuse_untold
from speechnorms.collector.study.secret import derived_key
from speechnorms.collector.verdicts import voiceprints

if TYPE_CHECKING:
    from speechnorms.analysis.transcribe import Recogniser
    from speechnorms.collector.verdicts.live import LiveChecks


@dataclass(frozen=True, kw_only=True)
class Runtime:
    study: Study
    secret: str = field(repr=False)
    storage: Storage
    is_shared: bool  # It is on PostgreSQL and S3, and writes nothing in the study's folder.
    deployment_folder: str  # This name tells the database from a restored copy of it.
    recogniser: "Recogniser | None" = None  # in place of the study's own

    def check_current(self, session: Session) -> None:
        """Raise DataLost unless the database and the secret are still the study's. It is cheap."""
        deployment.check_current(session, self.deployment_folder, self.secret, self.study.folder)

    @property
    def scratch_folder(self) -> Path:
        """Where this machine keeps its own copies of speakers' data. It may not exist yet."""
        if not self.is_shared:
            return self.study.data_folder
        # The name cannot be guessed, but is the same at each start, so leftovers are found.
        name = derived_key(self.deployment_folder, f"download {self.study.folder.resolve()}")
        return Path(tempfile.gettempdir(), f"speechnorms-{name}")

    @cached_property
    def checks(self) -> "LiveChecks":
        """The live checks. They are made on first use, since only a server needs them."""
        from speechnorms.collector.verdicts.live import LiveChecks, Recognisers

        given = self.recogniser
        return LiveChecks(Recognisers(given, given) if given else Recognisers.of(self.study))


def current_runtime() -> Runtime:
    return current_app.extensions["speechnorms"]


def init_app(
    app: Flask,
    folder: Path | str,
    recogniser: "Recogniser | None" = None,
    *,
    purpose: Purpose = "serve",
) -> Runtime:
    """Open the study in `folder` as the app's runtime, migrating its database.

    A study whose database or secret is lost is refused before anything is written. One that may
    not be shown to speakers is refused only for serving, so that a withdrawal or an export goes on.
    """
    study = load_study(folder)
    if purpose == "serve":
        refuse_untold(study.folder / "consent.md", study.settings)
    environment = read_environment(study, needs_secret=purpose != "rotate")
    try:
        inspect = partial(_refuse_loss, study, environment, purpose)
        database.connect(app, environment.database_url, None if purpose == "restore" else inspect)
        with app.app_context(), _plain_failures():
            session = database.db.session()
            joined = deployment.join(session, environment, study.folder, purpose)
            if purpose == "serve":
                _register(session, scales_to_serve(session, study))
            register_versions(session, study)
            voiceprints.switch(session, is_on=study.settings.voiceprints)
            storage: Storage = DiskStorage(study.data_folder / "audio")
            withdrawn_list: Storage = DiskStorage(study.data_folder / "withdrawn")
            if environment.bucket:
                storage = deployment.storage_in(environment.bucket, joined.folder)
                withdrawn_list = deployment.withdrawn_list_in(environment.bucket, joined.folder)
    except SpeechnormsError:
        with app.app_context():
            database.disconnect()
        raise
    runtime = app.extensions["speechnorms"] = Runtime(
        study=study,
        secret=environment.secret,
        storage=storage,
        is_shared=environment.bucket is not None,
        deployment_folder=joined.folder,
        recogniser=recogniser,
    )
    app.extensions[WORK_HOME] = runtime.scratch_folder / "work"
    app.extensions[WITHDRAWN_LIST] = withdrawn_list
    return runtime


@contextmanager
def open_study(
    folder: Path | str, *, purpose: Purpose = "command"
) -> Iterator[tuple[Session, Runtime]]:
    """Yield a study's database session and runtime, for a command. The study may be running."""
    app = Flask(__name__, instance_path=str(Path(folder).absolute()))
    runtime = init_app(app, folder, purpose=purpose)
    with app.app_context(), _plain_failures():
        try:
            # A server does this in the background.
            finish_erasures(database.db.session(), runtime.storage)
            yield database.db.session(), runtime
        finally:
            database.disconnect()


def _refuse_loss(
    study: Study, environment: Environment, purpose: Purpose, guard: DatabaseGuard
) -> None:
    if environment.bucket is None:
        guard.refuse_lost_file(is_thorough=purpose == "serve")
        return
    with database.db.engine.connect() as connection:
        deployment.refuse_lost_rows(connection, guard, environment.bucket, study.folder)


@contextmanager
def _plain_failures() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        raise SpeechnormsError(
            f"The study's database failed: {error.orig}. Check that it can be reached and that "
            "its disk has room, and run this again."
        ) from error


def register_versions(session: Session, study: Study) -> None:
    """Keep the consent text and tasks about to be served, for visits and takes to point to."""
    most_trials = dict(session.execute(select(Stimulus.digest, Stimulus.n_trials)).all())
    stimuli = [
        Stimulus(
            digest=task.stimulus,
            task=task.name,
            definition=task.definition,
            n_trials=max(task.settings.trials, most_trials.get(task.stimulus, 1)),
        )
        for task in study.tasks
    ]
    consent = Consent(
        digest=study.consent_digest,
        text=study.consent,
        covers_voiceprints=study.settings.voiceprints,
        engine=study.settings.recogniser.engine,
    )
    _register(session, [consent, *stimuli])


def _register(session: Session, rows: Sequence[Base]) -> None:
    for row in rows:
        try:
            session.merge(row)
            session.commit()
        except IntegrityError:  # Another node that is starting has just written the same row.
            session.rollback()
