"""The whole path, from simulated speakers at a real server to norms and a patient's report."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import func, select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms.outputs import REPORT
from speechnorms.analysis.progress import working
from speechnorms.analysis.transcribe.whisper import LIVE_MODEL
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import OWN_NORMS, Speaker, Visit
from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.rehearsal.patient import rehearse_patient
from speechnorms.collector.results import make_norms, norms_files, report_files, wait_for_results
from speechnorms.collector.retraction import WorkFolder
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.database import db
from speechnorms.collector.study import create_study

PATIENT = "patient"  # This folder gets a copy of the patient's report.
_FOLLOW_UP_DAY, _RETURNING_SHARE = 7, 0.25
# The template ends with its picture task, which gets a countdown that keeps the demo short.
_ADDED_SETTINGS = f"""seconds = 12

[[follow_ups]]
day = {_FOLLOW_UP_DAY}
tasks = ["max_phonation", "smr"]
"""
_MARK = "made-by-demo"


@contextmanager
def demo(
    folder: Path | str,
    *,
    speakers: int = 80,
    port: int = 8000,
    tell: Callable[[str], None] = print,
) -> Iterator[tuple[Server, Path]]:
    """Take simulated speakers to norms and a patient to a report, and serve while the block runs.

    Parameters
    ----------
    folder
        Where the study, corpus, features, norms and patient's report are written. It must be new,
        empty or an earlier demo's, whose takes are kept.
    speakers
        Half are women and half men. Limits need 39 of each. A quarter come back a week later.
    port
        The port to listen on. With 0, any free port is used.
    tell
        A function that is called with a line of text at each step.

    Yields
    ------
    The running server, and the path of the norms report.

    Examples
    --------
    >>> with demo("demo", speakers=2, port=0, tell=lambda line: None) as (server, report):
    ...     print(report.name)
    report.html
    """
    folder = Path(folder)
    study = folder / "study"
    _claim(folder)
    if not (study / "study.toml").exists():
        create_study(study, template="quick")
        settings = (study / "study.toml").read_text(encoding="utf-8")
        settings = settings.replace(" Take a minute or so.", "") + _ADDED_SETTINGS
        (study / "study.toml").write_text(settings, encoding="utf-8")
    with Server(study, port=port) as server:
        tell("1. Loading the recogniser. The first time, this downloads 150 MB.")
        with working("Loading"):
            server.recogniser_ready.wait()
        n_begun, n_first, n_later = _count_visits(server)
        tell(f"2. Sending {max(0, speakers - n_first)} simulated speakers through {server.url}")
        _rehearse(server, study, speakers - n_first, first_seed=n_begun)
        n_returning = int(_RETURNING_SHARE * speakers) - n_later
        tell(f"3. Bringing {max(0, n_returning)} of them back a week later")
        _rehearse(server, study, n_returning, first_seed=n_later, day=_FOLLOW_UP_DAY)
        tell("4. Making norms, as the dashboard's button does")
        make_norms(study, include_rehearsal=True, model=LIVE_MODEL)
        with working("Exporting, measuring and making norms"):
            export_corpus(study, folder / "corpus", include_rehearsal=True)
            wait_for_results(study)
        tell("5. Sending a simulated patient twice, with a hoarser voice the second time")
        with working("Recording and scoring the patient"):
            patient = _earlier_patient(server) or rehearse_patient(study, server.url)
            wait_for_results(study)
        _copy_results(server, patient, folder)
        yield server, folder / "norms" / REPORT


def _rehearse(server: Server, study: Path, speakers: int, *, first_seed: int, day: int = 0) -> None:
    crowd = rehearse(
        study,
        server.url,
        speakers=max(0, speakers),
        fast=True,
        at_once=3,
        first_seed=first_seed,
        day=day,
    )
    if crowd.errors:
        raise SpeechnormsError("\n".join(crowd.errors))


def _copy_results(server: Server, patient: str, folder: Path) -> None:
    """Put what the dashboard shows beside the study, where the commands can be tried on it."""

    def write(name: str, files: Mapping[str, bytes]) -> None:
        (folder / name).mkdir(exist_ok=True)
        for file, content in files.items():
            (folder / name / file).write_bytes(content)

    with server.app.app_context():
        write("norms", norms_files(db.session()))
        write(PATIENT, report_files(db.session(), patient))
        features = WorkFolder.of(OWN_NORMS).features
    for path in features.parent.glob(f"{features.stem}.*"):
        shutil.copy(path, folder)


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / _MARK).exists() and any(folder.iterdir()):
        raise SpeechnormsError(f"{folder} holds other files. Name a new folder for the demo.")
    (folder / _MARK).touch()


def _count_visits(server: Server) -> tuple[int, int, int]:
    """Count the simulated speakers who have begun, those who have finished, and later visits."""
    of_each = select(func.count(Visit.completed_at)).where(Visit.recruiter == "rehearsal")
    with server.app.app_context():
        finished = db.session.scalars(of_each.group_by(Visit.speaker_pseudonym)).all()
    return len(finished), sum(n > 0 for n in finished), sum(n > 1 for n in finished)


def _earlier_patient(server: Server) -> str | None:
    with server.app.app_context():
        return db.session.scalar(
            select(Speaker.pseudonym).where(Speaker.is_patient, Speaker.simulated)
        )
