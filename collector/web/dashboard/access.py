"""Signing in and out, and the guard before every other page."""

import hmac
import os
import time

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
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from itsdangerous import BadSignature, URLSafeTimedSerializer
from werkzeug.exceptions import BadRequest
from wtforms import ValidationError

from speechnorms.collector.store.environment import SECRET

blueprint = Blueprint("access", __name__)

_LINK_LIFE_S = 3600
SESSION_LIFE_S = 12 * 3600


def sign_in_path(app: Flask) -> str:
    """A link that is good for an hour, which keeps the secret out of terminals and logs."""
    return f"/dashboard/sign-in?ticket={_tickets(app).dumps('researcher')}"


def guard() -> ResponseReturnValue | None:
    if request.endpoint == "dashboard.access.sign_in":
        return None
    if time.time() > session.get("signed_in_until_s", 0):
        return redirect(url_for("dashboard.access.sign_in"))
    # Not CSRFProtect, which wants a referrer over HTTPS. Our pages send none.
    if request.method not in ("GET", "HEAD"):
        try:
            validate_csrf(request.form.get("csrf_token"), time_limit=SESSION_LIFE_S)
        except ValidationError:
            message = "Nothing was changed: that page was out of date. Load it again and retry."
            raise BadRequest(message) from None
    return None


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if _has_secret() or _has_ticket():
        session["signed_in_until_s"] = time.time() + SESSION_LIFE_S
        return redirect(url_for("dashboard.progress.home"))
    page = render_template(
        "dashboard/sign_in.html",
        wrong=request.method == "POST",
        expired="ticket" in request.args,
        in_environment=bool(os.environ.get(SECRET, "").strip()),
    )
    return page, 401


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    session.clear()
    return redirect(url_for(".sign_in"), 303)


def _has_secret() -> bool:
    given = request.form.get("secret", "").strip()
    return hmac.compare_digest(given.encode(), current_app.config["SECRET_KEY"].encode())


def _has_ticket() -> bool:
    try:
        _tickets(current_app).loads(request.args.get("ticket", ""), max_age=_LINK_LIFE_S)
    except BadSignature:
        return False
    return True


def _tickets(app: Flask) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(app.config["SECRET_KEY"], salt="dashboard-link")
