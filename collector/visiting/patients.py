"""The study's patients, each with their label, their visits and the link that is still unused."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Invitation, Speaker, Visit


@dataclass(frozen=True, kw_only=True)
class Patient:
    speaker: Speaker
    invitation: Invitation  # the latest
    visits: list[Visit]  # They are in order, so that the first is visit 1.

    @property
    def label(self) -> str:
        return self.invitation.label

    @property
    def linked_visit(self) -> Visit | None:
        """The visit that the latest link began, if it has been used."""
        return next((v for v in self.visits if v.submission_id == self.invitation.code), None)


def patients(session: Session, pseudonym: str | None = None) -> list[Patient]:
    """List the patients by label, or only the one with this pseudonym."""
    which = [Speaker.is_patient, *([Speaker.pseudonym == pseudonym] if pseudonym else [])]
    visits = defaultdict(list)
    for visit in session.scalars(
        select(Visit).join(Speaker).where(*which).order_by(Visit.position, Visit.id)
    ):
        visits[visit.speaker_pseudonym].append(visit)
    invited = select(Speaker, Invitation).join(Invitation).where(*which)
    latest = dict(session.execute(invited.order_by(Invitation.created_at)).all())
    found = [
        Patient(speaker=speaker, invitation=invitation, visits=visits[speaker.pseudonym])
        for speaker, invitation in latest.items()
    ]
    return sorted(found, key=lambda patient: patient.label.casefold())
