"""The page behind a speaker's withdrawal link. Its key follows `#`, so no log holds it."""

from http import HTTPStatus

from flask import Blueprint, render_template, request

from speechnorms.collector import erasure, withdrawal
from speechnorms.collector.site import current_site
from speechnorms.collector.store.database import db

blueprint = Blueprint("withdrawal", __name__)


@blueprint.get("/withdraw")
def page() -> str:
    study = current_site().study
    return render_template("withdrawal.html", study=study, words=study.wording["withdrawal"])


@blueprint.route("/api/withdrawal", methods=["GET", "PUT"])
def withdraw() -> tuple[dict[str, bool | str], int]:
    """PUT erases. If that is left unfinished, the answer is a 500 and the page asks again."""
    site, key = current_site(), request.authorization and request.authorization.token
    speaker = withdrawal.speaker_of_key(db.session(), site.secret, key or "")
    if speaker is None:
        return {"code": "bad_link", "message": "No speaker has this key."}, HTTPStatus.FORBIDDEN
    if request.method == "PUT" or speaker.withdrawn_at:  # never say "erased" of half an erasure
        erasure.erase(db.session(), site.storage, [speaker.pseudonym], by="link")
    return {"withdrawn": speaker.withdrawn_at is not None}, HTTPStatus.OK
