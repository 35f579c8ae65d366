"""Signing in and out, and the guard before every other page."""

import hmac
import os
import secrets
import time
from urllib.parse import urlencode

from flask import (
    Blueprint,
    Flask,
    current_app,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from itsdangerous import BadSignature, URLSafeTimedSerializer
from sqlalchemy import delete
from werkzeug import Response
from werkzeug.exceptions import BadRequest
from wtforms import ValidationError

from speechnorms.collector.limits import MAX_UPLOAD_BYTES
from speechnorms.collector.models import DashboardSession
from speechnorms.collector.store.database import db
from speechnorms.collector.study.secret import SECRET, derived_key, hashed

blueprint = Blueprint("access", __name__)

_LINK_LIFE_S = 3600
_MAX_LINKS = 10  # The cookie remembers this many of the links that a browser has used.
SESSION_LIFE_S = 12 * 3600


@blueprint.record_once
def _set_cookie_name(state: BlueprintSetupState) -> None:
    """Give each study's cookie its own name, since browsers share cookies between ports."""
    runtime = state.app.extensions["speechnorms"]
    place = (
        runtime.deployment_folder if runtime.is_shared else ascii(runtime.study.folder.resolve())
    )
    name = derived_key(runtime.secret, f"cookie {place}")[:12]
    state.app.config["SESSION_COOKIE_NAME"] = f"speechnorms-{name}"


def sign_in_path(app: Flask) -> str:
    """Make a sign-in link that lasts an hour, and so keeps the secret out of terminals and logs."""
    return f"/dashboard/sign-in?ticket={_signer(app, 'link').dumps(secrets.token_hex(6))}"


def has_signed_in(app: Flask, cookies: str) -> bool:
    """Whether a Cookie header is from a sign-in. Only `guard` knows if that has since ended."""
    found = app.session_interface.open_session(app, app.request_class({"HTTP_COOKIE": cookies}))
    return "token" in (found or {})


def guard() -> ResponseReturnValue | None:
    if request.endpoint in ("dashboard.access.sign_in", "dashboard.access.hand_over"):
        return None
    if not _is_signed_in():
        return _to_sign_in()
    request.max_content_length = MAX_UPLOAD_BYTES
    # CSRFProtect would demand a referrer over HTTPS, and our pages send none.
    if request.method not in ("GET", "HEAD"):
        try:
            validate_csrf(request.form.get("csrf_token"), time_limit=SESSION_LIFE_S)
        except ValidationError:
            message = "Nothing was changed: that page was out of date. Load it again and retry."
            raise BadRequest(message) from None
    return None


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    link = _valid_link()
    if link or _has_secret():
        _end_session()
        if link:
            session["links"] = [*session.get("links", []), link][-_MAX_LINKS:]
        session["token"] = token = secrets.token_urlsafe(32)
        ends_at_s = time.time() + SESSION_LIFE_S
        db.session.add(DashboardSession(sha256=hashed(token), ends_at_s=ends_at_s))
        db.session.commit()
        return _to_page_asked_for()
    page = render_template(
        "dashboard/sign_in.html",
        wrong=request.method == "POST",
        expired="ticket" in request.args,
        in_environment=bool(os.environ.get(SECRET, "").strip()),
    )
    return page, 401


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    """End the session and the sign-in links that this browser used, which stay in its history."""
    _end_session()
    for link in set(session.get("links", [])):
        db.session.merge(DashboardSession(sha256=link, ends_at_s=time.time() + _LINK_LIFE_S))
    db.session.commit()
    session.clear()
    return redirect(url_for(".sign_in"), 303)


@blueprint.post("/hand-over")
def hand_over() -> ResponseReturnValue:
    """Sign this browser out before a patient uses it. Another site's call brings no cookie."""
    if "token" in session:
        sign_out()
    return "", 204


def _is_signed_in() -> bool:
    """The database decides, so that signing out ends every copy of the cookie, on every node."""
    if "token" not in session:
        return False
    found = db.session.get(DashboardSession, hashed(session["token"]))
    return found is not None and time.time() < found.ends_at_s


def _end_session() -> None:
    """Delete this browser's session, and all that have run out."""
    is_ours = DashboardSession.sha256 == hashed(session.get("token", ""))
    is_over = DashboardSession.ends_at_s < time.time()
    db.session.execute(delete(DashboardSession).where(is_ours | is_over))


def _to_sign_in() -> Response:
    """Keep the page that was asked for in a signed cookie, so it is never another site's.

    That is not the session's cookie, which a request that arrives without it would overwrite.
    """
    response = redirect(url_for("dashboard.access.sign_in"))
    is_page = request.headers.get("Sec-Fetch-Dest", "document") == "document"
    if request.method == "GET" and is_page and request.endpoint:
        path = url_for(request.endpoint, **request.view_args or {})
        query = urlencode(list(request.args.items(multi=True)))
        page = _signer(current_app, "page").dumps(f"{path}?{query}" if query else path)
        response.set_cookie(
            _page_cookie(), page, _LINK_LIFE_S, path="/dashboard", httponly=True, samesite="Lax"
        )
    return response


def _to_page_asked_for() -> Response:
    try:
        page = _signer(current_app, "page").loads(request.cookies.get(_page_cookie(), ""))
    except BadSignature:
        return redirect(url_for("dashboard.progress.home"))
    response = redirect(page)
    response.delete_cookie(_page_cookie(), path="/dashboard")
    return response


def _page_cookie() -> str:
    return f"{current_app.config['SESSION_COOKIE_NAME']}-page"


def _has_secret() -> bool:
    given = request.form.get("secret", "").strip()
    return hmac.compare_digest(given.encode(), current_app.config["SECRET_KEY"].encode())


def _valid_link() -> str | None:
    """Give the hash of this request's sign-in link, unless it has expired or was signed out of."""
    ticket = request.args.get("ticket", "")
    try:
        link = hashed(f"link {_signer(current_app, 'link').loads(ticket, max_age=_LINK_LIFE_S)}")
    except BadSignature:
        return None
    return None if db.session.get(DashboardSession, link) else link


def _signer(app: Flask, purpose: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(app.config["SECRET_KEY"], salt=f"dashboard-{purpose}")
