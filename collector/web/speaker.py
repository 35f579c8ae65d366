"""The speaker's page, with every screen of the visit in it, and the study's pictures and sounds."""

from collections.abc import Sequence
from http import HTTPStatus

from flask import Blueprint, Response, render_template, request
from fontTools.unicodedata import script_horizontal_direction
from langcodes import Language, LanguageTagError
from markdown_it import MarkdownIt
from markupsafe import Markup
from werkzeug.exceptions import HTTPException, NotFound, ServiceUnavailable
from werkzeug.wrappers import Response as AnyResponse

from speechnorms.collector import limits, recruiters
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.recruiters import link
from speechnorms.collector.recruiters.arrival import Arrival
from speechnorms.collector.recruiters.mturk import arrivals as mturk_arrivals
from speechnorms.collector.runtime import current_runtime
from speechnorms.collector.store.database import db
from speechnorms.collector.study.tasks import Media, digest_of
from speechnorms.collector.visiting import admission, shared_device
from speechnorms.collector.web.browsers import identify
from speechnorms.collector.web.monitoring import OUTAGES

blueprint = Blueprint("speaker", __name__)
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


def content_policy(partners: Sequence[str] = ()) -> str:
    """Make the page's policy. Only `partners` may frame the page, or be sent a form by it."""
    forms, frames = " ".join(["'self'", *partners]), " ".join(partners) or "'none'"
    return (
        "default-src 'self'; img-src 'self' blob:; media-src 'self' blob:; object-src 'none'; "
        f"base-uri 'none'; form-action {forms}; frame-ancestors {frames}"
    )


@blueprint.get("/")
def page() -> Response:
    runtime = current_runtime()
    study = runtime.study
    try:
        arrival, closed = recruiters.arrival_of(request.args), None
    except RequestRefused as refusal:
        arrival, closed = None, refusal.code
    html = render_template(
        "visit.html",
        study=study,
        words=study.wording["page"],
        consent=Markup(_MARKDOWN.render(study.consent)),
        browser=identify(request.user_agent.string),
        limits=limits,
        arrival=arrival,
        arrival_key=_storage_key(arrival) if arrival else "",
        closed=closed,
        is_shared=shared_device.is_shared(db.session(), runtime.secret, request.args),
        may_refuse=arrival is not None and admission.may_refuse(runtime, arrival),
        has_panel_id=arrival is not None and link.panel_id(arrival) is not None,
        exits=arrival and recruiters.early_exits(db.session(), arrival),
    )
    partners = mturk_arrivals.HOSTS if mturk_arrivals.is_ours(request.args) else ()
    return Response(html, headers={"Content-Security-Policy": content_policy(partners)})


@blueprint.get("/media/<digest>")
def media(digest: str) -> AnyResponse:
    if (file := current_runtime().study.public_media.get(digest)) is None:
        raise NotFound
    response = media_response(file)
    response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
    # Safari plays audio only from a server that answers range requests.
    return response.make_conditional(request, True, len(file.content))


def media_response(file: Media) -> Response:
    # An SVG may style itself, but not run a script even when opened on its own.
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
    headers = {"Content-Security-Policy": policy}
    return Response(file.content, mimetype=file.media_type, headers=headers)


@blueprint.app_errorhandler(HTTPException)
def error_page(error: HTTPException) -> AnyResponse:
    """Say what went wrong in the study's words. The API and the dashboard have their own."""
    study, response = current_runtime().study, error.get_response()
    is_ours = response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
    message = study.wording["page"]["failed"] if is_ours else study.wording["closed"]["bad_link"]
    page = render_template("error.html", study=study, message=message)
    return Response(page, response.status_code, response.headers)


for _outage in OUTAGES:
    blueprint.register_error_handler(_outage, lambda _: error_page(ServiceUnavailable()))


@blueprint.app_template_filter()
def direction(language: str) -> str:
    """Give "ltr" or "rtl", from the script that Unicode's CLDR expects for this language tag."""
    try:
        tag = Language.get(language)
    except LanguageTagError:  # A study's tag may have subtags that BCP 47 does not allow.
        tag = Language.get(language.partition("-")[0])
    return script_horizontal_direction(tag.maximize().script or "", "LTR").lower()


def _storage_key(arrival: Arrival) -> str:
    """Name the browser's storage for the visit's token.

    On MTurk, a visit outlives an assignment.
    """
    place = arrival.remote_study_id if arrival.recruiter == "mturk" else arrival.submission_id
    claim = (arrival.recruiter, arrival.participant_id, place)
    return digest_of(repr(claim).encode())
