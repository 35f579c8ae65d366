"""Asking for a study's own norms, importing others, and choosing between them."""

import secrets
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError, first_few
from speechnorms.collector.limits import MAX_NORMS_BYTES
from speechnorms.collector.models import IMPORTED_NORMS, OWN_NORMS, Result, ResultFile, now
from speechnorms.collector.results.inputs import reference_inputs
from speechnorms.collector.retraction import barred_visits
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import database
from speechnorms.collector.study import Study

REPORT, _REFERENCE = "report.html", "reference.json"


def make_norms(
    folder: Path | str,
    *,
    include_rehearsal: bool = False,
    controls: str | None = None,
    model: str | None = None,
) -> None:
    """Ask for a study's norms, as the dashboard's button does, and return at once.

    A server of the study makes them, now or when it next runs. See `wait_for_results`.

    Parameters
    ----------
    folder
        The study.
    include_rehearsal
        Also use simulated speakers. The norms are then marked as simulated.
    controls
        Who is healthy, as in `"diagnosis=none"` or `"all"`. Patients never enter the norms.
    model
        The Whisper model that transcribes, as for `measure_corpus`.

    Examples
    --------
    >>> make_norms("my-study", include_rehearsal=True, model="openai/whisper-tiny")
    """
    with open_study(folder) as (session, _):
        request_norms(session, include_rehearsal=include_rehearsal, controls=controls, model=model)


def request_norms(session: Session, **options: Any) -> None:
    """Make norms owed. These `options` of `make_norms` replace those of the last request."""
    if not reference_inputs(session, include_rehearsal=options["include_rehearsal"]).visits:
        raise SpeechnormsError(
            "There is no take to make norms from yet. Patients never count, and simulated "
            "speakers count only if you include them."
        )
    database.advisory_lock(session, "withdrawal")
    norms = session.get(Result, OWN_NORMS) or Result(name=OWN_NORMS, options={})
    norms.options = norms.options | options
    norms.want(secrets.token_hex(8))
    session.add(norms)
    session.commit()


def usable_norms(session: Session, name: str) -> Result | None:
    """Give these norms if they have been made, and rest on no visit that was barred since."""
    norms = session.get(Result, name, populate_existing=True)
    if norms is None or norms.made is None:
        return None
    return norms if barred_visits(session).isdisjoint(norms.visit_ids) else None


def chosen_norms(session: Session) -> Result | None:
    """Give the norms that patients are scored against, if they are there."""
    imported = session.get(Result, IMPORTED_NORMS, populate_existing=True)
    if imported and imported.options["is_chosen"]:
        return imported
    return usable_norms(session, OWN_NORMS)


def norms_files(session: Session, name: str = OWN_NORMS) -> dict[str, bytes]:
    """Give the files of the study's own or imported norms by name, or nothing if there are none."""
    return files_of(session, name) if usable_norms(session, name) else {}


def files_of(session: Session, name: str) -> dict[str, bytes]:
    files = select(ResultFile.name, ResultFile.content).filter_by(result_name=name)
    return dict(session.execute(files.order_by(ResultFile.name)).all())


def store_files(session: Session, result: Result, files: Mapping[str, bytes]) -> None:
    """Make `files` the answer to the result's latest request, without committing."""
    result.made, result.made_at, result.progress = result.wanted, now(), ""
    session.execute(delete(ResultFile).filter_by(result_name=result.name))
    session.add_all(
        ResultFile(result_name=result.name, name=name, content=content)
        for name, content in files.items()
    )
    session.flush()


def import_norms(session: Session, study: Study, filename: str, upload: IO[bytes]) -> None:
    """Keep a zipped folder of norms, its reference.json or a table of limits, and choose it."""
    from speechnorms.analysis.features.catalogue import group_of
    from speechnorms.analysis.norms.scoring.matching import find_task
    from speechnorms.analysis.norms.scoring.published_table import read_norms  # It loads pandas.
    from speechnorms.analysis.tables.reading import TABLE_SUFFIXES

    suffix = PurePosixPath(filename).suffix.lower()
    if suffix == ".zip":
        source, files = _REFERENCE, _unzipped(filename, upload)
    elif suffix in (".json", *TABLE_SUFFIXES):
        source = _REFERENCE if suffix == ".json" else f"limits{suffix}"
        files = {source: _limited(filename, upload)}
    else:
        raise SpeechnormsError(
            f"{filename or 'No file'} cannot be imported. Choose a zip of a folder of norms, its "
            f"{_REFERENCE}, or a table of limits such as limits.csv."
        )
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, source)
        path.write_bytes(files[source])
        try:
            reference = read_norms(path)
        except SpeechnormsError as error:
            advice = " For norms that speechnorms made, import a zip of their whole folder."
            message = str(error).replace(str(path), filename) + advice * (source != _REFERENCE)
            raise SpeechnormsError(message) from None
    if not reference.features:
        raise SpeechnormsError(f"{filename} has limits for no feature. Choose other norms.")
    if "speaker_embedding" in map(group_of, reference.features):
        raise SpeechnormsError(
            f"{filename} has limits for speaker_embedding, so each patient's report would hold a "
            "voiceprint, which is biometric data. Import norms without that group."
        )
    ours = list(dict.fromkeys(task.name for task in study.tasks))
    if not any(find_task(reference, name) for name in ours):
        raise SpeechnormsError(
            f"{filename} is for {first_few([task.name for task in reference.tasks])}, but this "
            f"study's tasks are {first_few(ours)}. If one is the same task under another name, "
            "rename it in the table that the norms were made from, and make them again."
        )
    remove_imported(session)
    imported = Result(name=IMPORTED_NORMS, wanted=secrets.token_hex(8), options={"is_chosen": True})
    imported.summary = {
        "filename": filename,
        "source": source,
        "simulated": reference.simulated,
        "population": reference.population,
        "tasks": [task.name for task in reference.tasks if task.name],
        "files": sorted(files),
    }
    session.add(imported)
    store_files(session, imported, files)
    session.commit()


def choose_norms(session: Session, *, imported: bool) -> None:
    if found := session.get(Result, IMPORTED_NORMS):
        found.options = {"is_chosen": imported}
    elif imported:
        raise SpeechnormsError("No norms have been imported. Import some first.")
    session.commit()


def remove_imported(session: Session) -> None:
    """Delete the imported norms, without committing."""
    database.advisory_lock(session, "withdrawal")
    session.execute(delete(Result).filter_by(name=IMPORTED_NORMS))


def _unzipped(filename: str, upload: IO[bytes]) -> dict[str, bytes]:
    """Read what `score` needs, and the report beside it. No name in the zip becomes a path."""
    try:
        with zipfile.ZipFile(upload) as archive:
            paths = {PurePosixPath(name.replace("\\", "/")): name for name in archive.namelist()}
            folders = [path.parent for path in paths if path.name == _REFERENCE]
            if len(folders) != 1:
                raise SpeechnormsError(
                    f"{filename} holds {len(folders)} files called {_REFERENCE}. Zip one folder "
                    "that `norms` wrote."
                )
            return {
                name: _limited(f"{name} in {filename}", archive.open(paths[folders[0] / name]))
                for name in (_REFERENCE, REPORT)
                if folders[0] / name in paths
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, ValueError):
        raise SpeechnormsError(
            f"{filename} is damaged, has a password or is no zip. Zip the folder again."
        ) from None


def _limited(name: str, file: IO[bytes]) -> bytes:
    content = file.read(MAX_NORMS_BYTES + 1)
    if len(content) > MAX_NORMS_BYTES:
        raise SpeechnormsError(
            f"{name} is over {MAX_NORMS_BYTES // 10**6} MB. Make norms of fewer tasks or features."
        )
    return content
