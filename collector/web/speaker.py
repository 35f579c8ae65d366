"""The speaker's page, with every screen of the visit in it, and the study's pictures and sounds."""

import hashlib
from collections.abc import Sequence

from flask import Blueprint, Response, render_template, request
from markdown_it import MarkdownIt
from markupsafe import Markup
from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Response as AnyResponse

from speechnorms.collector import recruiters
from speechnorms.collector.recruiters.arrival import Arrival
from speechnorms.collector.recruiters.mturk import arrivals as mturk_arrivals
from speechnorms.collector.site import current_site
from speechnorms.collector.visiting import limits
from speechnorms.collector.visiting.refusal import Refusal
from speechnorms.collector.web.browsers import identify

blueprint = Blueprint("speaker", __name__)
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


def content_policy(partners: Sequence[str] = ()) -> str:
    """`partners` are the only origins that may frame the page, or be sent a form by it."""
    forms, frames = " ".join(["'self'", *partners]), " ".join(partners) or "'none'"
    return (
        "default-src 'self'; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        f"form-action {forms}; frame-ancestors {frames}"
    )


@blueprint.get("/")
def page() -> Response:
    study = current_site().study
    try:
        arrival, closed = recruiters.arrival_of(request.args), None
    except Refusal as refusal:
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
    )
    partners = mturk_arrivals.HOSTS if mturk_arrivals.is_ours(request.args) else ()
    return Response(html, headers={"Content-Security-Policy": content_policy(partners)})


@blueprint.get("/media/<digest>")
def media(digest: str) -> AnyResponse:
    for task in current_site().study.tasks:
        for item in (task.picture, task.example):
            if item is not None and item.digest == digest:
                response = Response(item.content, mimetype=item.media_type)
                response.headers["Cache-Control"] = "public, max-age=31536000, immutable"
                # An SVG may style itself, but not run a script even when opened on its own.
                response.headers["Content-Security-Policy"] = (
                    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"
                )
                # Safari plays audio only from a server that answers range requests.
                return response.make_conditional(request, True, len(item.content))
    raise NotFound


def _storage_key(arrival: Arrival) -> str:
    """Under which the browser keeps the visit's token. On MTurk, a visit outlives an assignment."""
    place = arrival.remote_study_id if arrival.recruiter == "mturk" else arrival.submission_id
    claim = (arrival.recruiter, arrival.participant_id, place)
    return hashlib.sha256(repr(claim).encode()).hexdigest()[:16]
