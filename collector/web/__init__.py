"""The Flask application: the speaker's page, the calls that it makes, and the dashboard."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from flask import Flask, Response
from sqlalchemy.orm import Session

from speechnorms.analysis.transcribe import Recogniser
from speechnorms.collector import database, visits
from speechnorms.collector.checking import LiveChecks, recogniser_for
from speechnorms.collector.limits import MAX_REQUEST_BYTES
from speechnorms.collector.secret import study_secret
from speechnorms.collector.site import Site, current_site
from speechnorms.collector.storage import DiskStorage
from speechnorms.collector.study import load_study
from speechnorms.collector.web import api, dashboard, speaker, withdrawal
from speechnorms.collector.withdrawal import finish_erasures

_HEADERS = {
    "Content-Security-Policy": speaker.content_policy(),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(folder: Path | str, *, recogniser: Recogniser | None = None) -> Flask:
    """Open the study in `folder`, migrating its database. `recogniser` replaces the study's own."""
    study = load_study(folder)
    # Windows takes types from its registry, where .js can be text/plain, which modules may not be.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__, instance_path=str(study.data_folder))
    app.config.update(
        SECRET_KEY=study_secret(study.data_folder),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_PATH="/dashboard",
    )
    app.extensions["speechnorms"] = Site(
        study=study,
        secret=app.config["SECRET_KEY"],
        storage=DiskStorage(study.data_folder / "audio"),
        checks=LiveChecks(recogniser or recogniser_for(study)),
    )
    database.connect(app, study)
    with app.app_context():
        visits.register(database.db.session(), study)
        finish_erasures(database.db.session(), current_site().storage)
    for module in (speaker, api, dashboard, withdrawal):
        app.register_blueprint(module.blueprint)
    app.after_request(_add_headers)
    return app


@contextmanager
def opened(folder: Path | str) -> Iterator[tuple[Session, Site]]:
    """A study's database and site, for a command. The study may be running."""
    with create_app(folder).app_context():
        try:
            yield database.db.session(), current_site()
        finally:
            database.db.session.close()
            database.db.engine.dispose()


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
