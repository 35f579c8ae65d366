"""The researcher's pages, behind the study's secret."""

import hmac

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
from itsdangerous import BadSignature, URLSafeTimedSerializer

from speechnorms.collector.database import db
from speechnorms.collector.overview import overview
from speechnorms.collector.site import current_site

blueprint = Blueprint("dashboard", __name__, url_prefix="/dashboard")

_LINK_LIFE_S = 3600


def sign_in_path(app: Flask) -> str:
    """A link that signs in for an hour, which keeps the secret out of terminals and logs."""
    return f"/dashboard/sign-in?ticket={_tickets(app).dumps('researcher')}"


@blueprint.before_request
def require_sign_in() -> ResponseReturnValue | None:
    if session.get("researcher") or request.endpoint == "dashboard.sign_in":
        return None
    return redirect(url_for("dashboard.sign_in"))


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if _has_secret() or _has_ticket():
        session["researcher"] = True
        return redirect(url_for("dashboard.home"))
    wrong = request.method == "POST"
    return render_template("sign_in.html", study=current_site().study, wrong=wrong), 401


@blueprint.get("/")
def home() -> str:
    study = current_site().study
    return render_template("dashboard.html", study=study, overview=overview(db.session(), study))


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
