"""The researcher's pages, behind the study's secret."""

import gc
from functools import cache
from typing import Any

from flask import Blueprint, render_template
from flask_wtf.csrf import generate_csrf
from werkzeug.exceptions import HTTPException

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.errors import DataLost
from speechnorms.collector.paying.cases import FINDINGS
from speechnorms.collector.paying.money import format_money
from speechnorms.collector.paying.postings import TITLES
from speechnorms.collector.review.decision import LABELS
from speechnorms.collector.runtime import current_runtime
from speechnorms.collector.web.dashboard import (
    access,
    follow_ups,
    norms,
    patients,
    progress,
    results,
    review,
    submissions,
)
from speechnorms.collector.web.dashboard.access import has_signed_in, sign_in_path

__all__ = ["blueprint", "has_signed_in", "sign_in_path"]

blueprint = Blueprint("dashboard", __name__, url_prefix="/dashboard")
for _part in (access, follow_ups, norms, patients, progress, results, review, submissions):
    blueprint.register_blueprint(_part.blueprint)


@blueprint.before_request
@cache  # This runs once in a process.
def _freeze_gc() -> None:
    """A page of thousands of visits sets off full collections. Freezing what is loaded by now
    keeps them from walking every imported library, which was a third of such a page's time."""
    gc.collect()
    gc.freeze()


blueprint.before_request(access.guard)


@blueprint.context_processor
def _template_globals() -> dict[str, Any]:
    return {
        "study": current_runtime().study,
        "csrf_token": generate_csrf,
        "money": format_money,
        "decisions": LABELS,
        "findings": FINDINGS,
        "platforms": TITLES,
    }


@blueprint.errorhandler(HTTPException)
def _fail(error: HTTPException) -> tuple[str, int]:
    return render_template("dashboard/problem.html", message=error.description), error.code or 500


@blueprint.errorhandler(SpeechnormsError)
def _refuse(error: SpeechnormsError) -> tuple[str, int]:
    status = 503 if isinstance(error, DataLost) else 409
    return render_template("dashboard/problem.html", message=str(error)), status


@blueprint.errorhandler(OSError)
def _storage_unavailable(error: OSError) -> tuple[str, int]:
    message = f"Files cannot be read or written just now ({error}). Mend that, and try again."
    return render_template("dashboard/problem.html", message=message), 503
