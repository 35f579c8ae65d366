"""What a study yields: its corpus as a download, and the latest norms report."""

import shutil
import tempfile
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from flask import Blueprint, Response, render_template, request
from flask.blueprints import BlueprintSetupState
from werkzeug.exceptions import Conflict, NotFound
from zipstream import ZipStream

from speechnorms.collector.models import now
from speechnorms.collector.site import Site, current_site
from speechnorms.collector.store.secret import derived_key
from speechnorms.collector.study import Study

blueprint = Blueprint("results", __name__)

_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; sandbox"
)


@blueprint.record_once
def _clear_after_a_crash(state: BlueprintSetupState) -> None:
    site = state.app.extensions["speechnorms"]
    if _scratch(site).exists():
        with suppress(Timeout), _scratch_lock(site):
            shutil.rmtree(_scratch(site), ignore_errors=True)


@blueprint.get("/corpus")
def corpus() -> str:
    return render_template("dashboard/corpus.html")


@blueprint.post("/corpus")
def download() -> Response:
    """The export lasts only until the response closes, whether or not all of it was read."""
    from speechnorms.collector.export import export_corpus  # pandas, which no speaker needs

    site = current_site()
    folder = _scratch(site) / f"corpus-{now():%Y%m%d-%H%M%S}"
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(_scratch_lock(site))
        except Timeout:
            raise Conflict("The corpus is being downloaded already. Wait until it ends.") from None
        cleanup.callback(shutil.rmtree, _scratch(site), ignore_errors=True)
        export = export_corpus(
            site.study.folder,
            folder,
            all_takes="all_takes" in request.form,
            recorded_as=f"the dashboard download {folder.name}.zip",
            include_rehearsal="include_rehearsal" in request.form,
        )
        if not (export.n_takes or export.problems):
            raise Conflict("There is no take to download yet.")
        zipped = ZipStream.from_path(folder)  # uncompressed, as FLAC gains nothing
        if export.problems:
            zipped.add("\n".join(export.problems) + "\n", f"{folder.name}/MISSING-TAKES.txt")
        response = Response(iter(zipped), mimetype="application/zip")
        response.content_length = len(zipped)
        response.headers.set("Content-Disposition", "attachment", filename=f"{folder.name}.zip")
        response.call_on_close(cleanup.pop_all().close)
    return response


@blueprint.get("/norms")
def norms() -> str:
    path = _latest_report(current_site().study)
    made_at = datetime.fromtimestamp(path.stat().st_mtime, UTC) if path else None
    return render_template("dashboard/norms.html", path=path, made_at=made_at)


@blueprint.get("/norms/report.html")
def report() -> Response:
    path = _latest_report(current_site().study)
    if path is None:
        raise NotFound("This study has no norms report yet.")
    return Response(path.read_bytes(), headers={"Content-Security-Policy": _REPORT_POLICY})


def _latest_report(study: Study) -> Path | None:
    home = study.folder.resolve()
    reports = [
        folder / "report.html"
        for folder in (home, *home.iterdir(), home.parent / "norms")
        if all(any(folder.glob(name)) for name in ("report.html", "norms.provenance.json"))
    ]
    return max(reports, key=lambda path: path.stat().st_mtime, default=None)


def _scratch(site: Site) -> Path:
    if not site.is_shared:
        return site.study.data_folder / "dashboard-download"
    # The same at each start, so that what a crash left is found, yet not to be guessed.
    name = derived_key(site.secret, f"download {site.study.folder}")
    return Path(tempfile.gettempdir(), f"speechnorms-{name}", "dashboard-download")


def _scratch_lock(site: Site) -> FileLock:
    scratch = _scratch(site)
    scratch.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(scratch.with_suffix(".lock"), timeout=0, thread_local=False)
