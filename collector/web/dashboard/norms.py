"""The Norms page: making the study's own, importing others, and showing them."""

import io
import zipfile
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, send_file, url_for
from sqlalchemy import func, select
from werkzeug import Response
from werkzeug.exceptions import NotFound

from speechnorms.analysis.errors import without_arguments
from speechnorms.analysis.pages import script_hash
from speechnorms.analysis.sexes import SEX_COLUMNS
from speechnorms.collector.limits import MAX_NORMS_BYTES
from speechnorms.collector.models import IMPORTED_NORMS, OWN_NORMS, Result, ResultFile, Speaker
from speechnorms.collector.results import norms
from speechnorms.collector.results.inputs import reference_inputs
from speechnorms.collector.results.measuring import measured_share
from speechnorms.collector.runtime import current_runtime
from speechnorms.collector.store.database import db

blueprint = Blueprint("norms", __name__, url_prefix="/norms")

_NOT_OFFERED = (*SEX_COLUMNS, "symptoms")  # Symptoms always keep a speaker out.
_SIMULATED_REFERENCE = (Speaker.simulated, ~Speaker.is_patient, Speaker.withdrawn_at.is_(None))
# A report may run only the picker's own script, and has no access to the dashboard.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; "
    "script-src {}; sandbox allow-scripts"
)


@blueprint.get("")
def page() -> str:
    session = db.session()
    made, asked = norms.usable_norms(session, OWN_NORMS), session.get(Result, OWN_NORMS)
    inputs = reference_inputs(session, include_rehearsal=bool(made and made.summary["rehearsal"]))
    questions = current_runtime().study.settings.questions
    return render_template(
        "dashboard/norms.html",
        made=made,
        options=asked.options if asked else {},
        work=progress(),
        measured=measured_share(session),
        n_new_visits=made and len(inputs.visits.keys() - set(made.visit_ids)),
        has_changed=made and inputs.digest != made.summary["digest"],
        n_simulated=session.scalar(select(func.count()).where(*_SIMULATED_REFERENCE)),
        questions=[
            each for each in questions if each.has_one_choice and each.name not in _NOT_OFFERED
        ],
        imported=session.get(Result, IMPORTED_NORMS),
        max_mb=MAX_NORMS_BYTES // 10**6,
    )


@blueprint.get("/progress")
def progress() -> dict[str, Any]:
    asked = db.session.get(Result, OWN_NORMS)
    if asked is None:
        return {"is_owed": False}
    is_barred = asked.made is not None and not norms.usable_norms(db.session(), OWN_NORMS)
    return {
        "is_owed": asked.is_owed or is_barred,
        "text": asked.progress or "Waiting to start.",
        "is_retracted": is_barred or "is_retracted" in asked.summary,
        "error": asked.error and _for_the_page(asked.error),
    }


def _for_the_page(error: str) -> str:
    """Replace advice on the arguments of a function by what can be done from here."""
    if "`controls" in error:
        found = without_arguments(error).rstrip(".")
        return f"{found}. Answer under “Who is healthy”, and make the norms again."
    if "`" in error:
        return f"{error} To give an option, run the commands and import the norms."
    return error


@blueprint.post("")
def make() -> Response:
    norms.request_norms(
        db.session(),
        include_rehearsal="include_rehearsal" in request.form,
        controls=request.form.get("controls") or None,
    )
    return redirect(url_for(".page"))


@blueprint.post("/import")
def upload() -> Response:
    file = request.files["norms"]
    norms.import_norms(db.session(), current_runtime().study, file.filename or "", file.stream)
    flash("Norms imported. Patients are now scored against them.")
    return redirect(url_for(".page"))


@blueprint.post("/choice")
def choose() -> Response:
    if "remove" in request.form:
        norms.remove_imported(db.session())
    is_imported = "remove" not in request.form and request.form.get("chosen") == IMPORTED_NORMS
    norms.choose_norms(db.session(), imported=is_imported)
    flash(f"Patients are scored against {'the imported' if is_imported else 'this study’s'} norms.")
    return redirect(url_for(".page"))


@blueprint.get("/report.html", defaults={"which": OWN_NORMS})
@blueprint.get("/imported.html", defaults={"which": IMPORTED_NORMS})
def report(which: str) -> Response:
    policy = _REPORT_POLICY.format(script_hash("norms.js"))
    headers = {"Content-Security-Policy": policy}
    return Response(_file(which, norms.REPORT), mimetype="text/html", headers=headers)


@blueprint.get("/files/<name>")
def download(name: str) -> Response:
    return _attachment(_file(OWN_NORMS, name), name)


@blueprint.get("/norms.zip")
def download_all() -> Response:
    if not (files := norms.norms_files(db.session())):
        raise NotFound("This study has no norms yet.")
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"norms/{name}", content)
    return _attachment(zipped.getvalue(), "norms.zip")


def _file(which: str, name: str) -> bytes:
    content = select(ResultFile.content).filter_by(result_name=which, name=name)
    if not (norms.usable_norms(db.session(), which) and (found := db.session.scalar(content))):
        raise NotFound("These norms have no such file, or have not been made yet.")
    return found


def _attachment(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), as_attachment=True, download_name=name)
    response.headers["Cache-Control"] = "no-store"  # A withdrawal cannot reach a browser's cache.
    return response
