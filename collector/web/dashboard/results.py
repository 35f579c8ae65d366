"""The corpus as a download."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from flask import Blueprint, Response, render_template, request
from flask.blueprints import BlueprintSetupState
from werkzeug.exceptions import Conflict
from zipstream import ZipStream

from speechnorms.collector.models import now
from speechnorms.collector.runtime import Runtime, current_runtime

blueprint = Blueprint("results", __name__)

MOST_DOWNLOADS = 4  # Each download that is under way holds a copy of the audio.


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
        with _lock(runtime.scratch_folder / "dashboard-export.lock", timeout_s=-1):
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
    return [runtime.scratch_folder / f"dashboard-download{ending}" for ending in endings]


def _lock(path: Path, *, timeout_s: float) -> FileLock:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    return FileLock(path, timeout=timeout_s, thread_local=False)
