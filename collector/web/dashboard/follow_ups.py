"""The page of who is due for a follow-up."""

from collections import Counter, defaultdict

from flask import Blueprint, render_template, request

from speechnorms.collector.runtime import current_runtime
from speechnorms.collector.store.database import db
from speechnorms.collector.visiting.follow_ups import WITHOUT_LINK, personal_links, recalls
from speechnorms.collector.web.dashboard.paging import Page

blueprint = Blueprint("follow_ups", __name__)

_URGENCY = ("due", "overdue", "coming")


@blueprint.get("/follow-ups")
def listing() -> str:
    session, runtime = db.session(), current_runtime()
    found = recalls(session, runtime.study)
    reachable = sorted((r for r in found if r.label), key=lambda r: _URGENCY.index(r.state))
    page = Page.asked_for(reachable)
    without_link: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for recall in (each for each in found if not each.label):
        without_link[WITHOUT_LINK[recall.route]][recall.state] += 1
    return render_template(
        "dashboard/follow_ups.html",
        page=page,
        counts=Counter(recall.state for recall in reachable),
        links=personal_links(session, list(page.items), request.url_root),
        own_links=personal_links(session, list(page.items), request.url_root, runtime.secret),
        without_link=without_link,
    )
