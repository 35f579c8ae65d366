"""The Flask application: the speaker's page, the calls that it makes, and the dashboard."""

import mimetypes
import os
from pathlib import Path

from flask import Flask, Response

from speechnorms.analysis.transcribe import Recogniser
from speechnorms.collector.limits import MAX_REQUEST_BYTES
from speechnorms.collector.runtime import init_app
from speechnorms.collector.store.database import db
from speechnorms.collector.store.schema import register_migrations
from speechnorms.collector.web import api, dashboard, monitoring, speaker, withdrawal

_HEADERS = {
    "Content-Security-Policy": speaker.content_policy(),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(folder: Path | str, *, recogniser: Recogniser | None = None) -> Flask:
    """Make the Flask application that serves the study in `folder`, and migrate its database.

    `recogniser` replaces the one that the study names.
    """
    # Windows takes types from its registry, where .js can be text/plain, which browsers refuse.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__, instance_path=str(Path(folder).absolute()))
    runtime = init_app(app, folder, recogniser)
    _ = runtime.checks  # They are made now, before two threads can each make their own.
    if os.environ.get("FLASK_RUN_FROM_CLI"):  # `flask db migrate` sets this.
        register_migrations(app, db)
    app.config.update(
        SECRET_KEY=runtime.secret,
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_PATH="/dashboard",
    )
    for module in (monitoring, speaker, api, dashboard, withdrawal):
        app.register_blueprint(module.blueprint)
    app.after_request(_add_headers)
    return app


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
