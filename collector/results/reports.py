"""Which patients' reports are owed, how far each is, and its files."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import delete
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import without_arguments
from speechnorms.collector.models import OWN_NORMS, Result, Speaker
from speechnorms.collector.results.inputs import Inputs, recording_speakers, speakers_inputs
from speechnorms.collector.results.norms import chosen_norms, files_of
from speechnorms.collector.retraction import IS_REPORT

State = Literal["no_takes", "waiting_for_norms", "under_way", "failed", "ready"]
# A patient who breaks off a visit gets a report on its takes after this long.
BROKEN_OFF_AFTER_S = 300


@dataclass(frozen=True, kw_only=True)
class ReportStatus:
    state: State
    message: str  # It is one or more whole sentences for the researcher, in every state.
    made_at: datetime | None = None

    @property
    def version(self) -> str:
        """It changes with the state, and also when one finished report replaces another."""
        return f"{self.state} {self.made_at}"


def report_request(norms: Result, inputs: Inputs) -> str:
    """Identify the report that a patient should have. Any other is out of date."""
    return f"{norms.made}-{inputs.digest}"


def report_status(session: Session, pseudonym: str) -> ReportStatus:
    """Say how far a patient's report is. Nothing has to ask for one: new takes make it owed."""
    theirs = Speaker.is_patient & (Speaker.pseudonym == pseudonym)
    if not (inputs := speakers_inputs(session, theirs).get(pseudonym)):
        message = "There is no recording to report on. Held and rejected visits do not count."
        return ReportStatus(state="no_takes", message=message)
    if not (norms := chosen_norms(session)):
        message = "The report waits for norms, which the Norms page makes or imports."
        if (own := session.get(Result, OWN_NORMS)) and own.is_owed:
            message = "The report will follow the norms, which are being made."
        return ReportStatus(state="waiting_for_norms", message=message)
    report = session.get(Result, pseudonym, populate_existing=True)
    if report is None or report.wanted != report_request(norms, inputs):
        message = "The report is about to be made."
        if pseudonym in recording_speakers(session, rest_s=BROKEN_OFF_AFTER_S):
            message = "The report will be made when the visit that is under way ends."
        return ReportStatus(state="under_way", message=message)
    if report.is_owed:
        message = f"The report is being made. {report.progress}".strip()
        return ReportStatus(state="under_way", message=message)
    if report.error:
        return ReportStatus(state="failed", message=without_arguments(report.error) or report.error)
    message = " ".join(["The report is ready.", *report.summary["warnings"]])
    return ReportStatus(state="ready", message=message, made_at=report.made_at)


def report_files(session: Session, pseudonym: str) -> dict[str, bytes]:
    """Give `report.html` and the CSV files by name, or nothing unless the report is ready.

    An earlier report is never given, since it might reassure about a patient who has changed.
    """
    is_ready = report_status(session, pseudonym).state == "ready"
    return files_of(session, pseudonym) if is_ready else {}


def retry_report(session: Session, pseudonym: str) -> None:
    """Have a report that failed tried again."""
    session.execute(
        delete(Result).where(IS_REPORT, Result.name == pseudonym, Result.error.is_not(None))
    )
    session.commit()
