"""Whether a patient's report is ready, and its files."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import OWN_NORMS, Result, ResultFile, Take, Visit

State = Literal["no_takes", "waiting_for_norms", "under_way", "failed", "ready"]


@dataclass(frozen=True, kw_only=True)
class ReportStatus:
    state: State
    message: str  # It is one or more whole sentences for the researcher, in every state.
    made_at: datetime | None = None


def report_status(session: Session, pseudonym: str) -> ReportStatus:
    """Say how far a patient's report is. Nothing has to ask for one: new takes make it owed."""
    theirs = select(Take.id).join(Visit).where(Visit.speaker_pseudonym == pseudonym)
    if not session.scalar(theirs.where(Take.finished_at.is_not(None)).limit(1)):
        return ReportStatus(state="no_takes", message="There is no recording to report on yet.")
    if session.get(Result, OWN_NORMS) is None:
        return ReportStatus(state="waiting_for_norms", message="Make or import norms first.")
    result = session.get(Result, pseudonym)
    if result is None or result.is_owed:
        return ReportStatus(state="under_way", message="The report is being made.")
    if result.error:
        return ReportStatus(state="failed", message=result.error)
    return ReportStatus(state="ready", message="The report is ready.", made_at=result.made_at)


def report_files(session: Session, pseudonym: str) -> dict[str, bytes]:
    """Give `report.html` and the CSV files by name, or nothing unless the report is ready."""
    if report_status(session, pseudonym).state != "ready":
        return {}
    files = select(ResultFile.name, ResultFile.content).filter_by(result_name=pseudonym)
    return dict(session.execute(files).all())
