"""What a study yields: its corpus as a download, and the latest norms report."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from flask import Blueprint, Response, render_template, request
from flask.blueprints import BlueprintSetupState
from sqlalchemy import select
from werkzeug.exceptions import Conflict, NotFound
from zipstream import ZipStream

from speechnorms.analysis.pages import script_hash
from speechnorms.collector.models import Speaker, now
from speechnorms.collector.runtime import Runtime, current_runtime
from speechnorms.collector.store.database import db
from speechnorms.collector.study.secret import derived_key
from speechnorms.collector.web.dashboard.norms_reports import NormsReport, reports_near

blueprint = Blueprint("results", __name__)

MOST_DOWNLOADS = 4  # Each download that is under way holds a copy of the audio.
# A report may run only the picker's own script, and has no access to the dashboard.
_REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'; "
    "script-src {}; sandbox allow-scripts"
)


@blueprint.record_once
def _remove_old_downloads(state: BlueprintSetupState) -> None:
    for scratch in _scratch_folders(state.app.extensions["speechnorms"]):
        if scratch.exists():
            with suppress(Timeout), _lock(scratch.with_suffix(".lock"), timeout_s=0):
                shutil.rmtree(scratch, ignore_errors=True)


@blueprint.get("/corpus")
def corpus() -> str:
    return render_template("dashboard/corpus.html")


@blueprint.post("/corpus")
def download() -> Response:
    """The export lasts only until the response closes, whether or not all of it was read."""
    # This loads pandas, which no speaker needs.
    from speechnorms.collector.export import export_corpus

    runtime = current_runtime()
    with ExitStack() as cleanup:
        # A double click makes two requests, and the browser drops the first. Exporting one at a
        # time lets the dropped copy be removed before the next takes up room.
        with _lock(_scratch_home(runtime) / "dashboard-export.lock", timeout_s=-1):
            folder = cleanup.enter_context(_free_scratch(runtime)) / f"corpus-{now():%Y%m%d-%H%M%S}"
            export = export_corpus(
                runtime.study.folder,
                folder,
                all_takes="all_takes" in request.form,
                recorded_as=f"the dashboard download {folder.name}.zip",
                include_rehearsal="include_rehearsal" in request.form,
            )
        if not (export.n_takes or export.problems):
            raise Conflict("There is no take to download yet.")
        # The zip is not compressed, as FLAC would gain nothing.
        zipped = ZipStream.from_path(folder)
        if export.problems:
            zipped.add("\n".join(export.problems) + "\n", f"{folder.name}/MISSING-TAKES.txt")
        if export.warnings:
            zipped.add("\n".join(export.warnings) + "\n", f"{folder.name}/WARNINGS.txt")
        response = Response(iter(zipped), mimetype="application/zip")
        response.content_length = len(zipped)
        response.headers.set("Content-Disposition", "attachment", filename=f"{folder.name}.zip")
        response.call_on_close(cleanup.pop_all().close)
    return response


@blueprint.get("/norms")
def norms() -> str:
    return render_template("dashboard/norms.html", reports=_reports())


@blueprint.get("/norms/report.html")
def report() -> Response:
    path = next((each.path for each in _reports() if each.origin == "ours"), None)
    if path is None:
        raise NotFound("This study has no norms report yet.")
    policy = _REPORT_POLICY.format(script_hash("norms.js"))
    return Response(path.read_bytes(), headers={"Content-Security-Policy": policy})


def _reports() -> list[NormsReport]:
    pseudonyms = set(db.session.scalars(select(Speaker.pseudonym)))
    return reports_near(current_runtime().study.folder, pseudonyms)


@contextmanager
def _free_scratch(runtime: Runtime) -> Iterator[Path]:
    """Hold a folder that no other download uses, and remove it afterwards."""
    with ExitStack() as held:
        for scratch in _scratch_folders(runtime):
            with suppress(Timeout):
                held.enter_context(_lock(scratch.with_suffix(".lock"), timeout_s=0))
                break
        else:
            raise Conflict(f"{MOST_DOWNLOADS} downloads are under way. Wait until one ends.")
        shutil.rmtree(scratch, ignore_errors=True)  # A worker may have been killed in it.
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield scratch


def _scratch_folders(runtime: Runtime) -> list[Path]:
    endings = ["", *(f"-{number}" for number in range(2, MOST_DOWNLOADS + 1))]
    return [_scratch_home(runtime) / f"dashboard-download{ending}" for ending in endings]


def _scratch_home(runtime: Runtime) -> Path:
    if not runtime.is_shared:
        return runtime.study.data_folder
    # The name cannot be guessed, but is the same at each start, so leftovers are found.
    name = derived_key(runtime.deployment_folder, f"download {runtime.study.folder}")
    return Path(tempfile.gettempdir(), f"speechnorms-{name}")


def _lock(path: Path, *, timeout_s: float) -> FileLock:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(path, timeout=timeout_s, thread_local=False)
