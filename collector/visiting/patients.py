"""The study's patients, each with their label, their visits and the link that is still unused."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Invitation, Speaker, Visit


@dataclass(frozen=True, kw_only=True)
class Patient:
    speaker: Speaker
    invitations: list[Invitation]  # The oldest is first.
    visits: list[Visit]  # They are in order, so that the first is visit 1.

    @property
    def label(self) -> str:
        return self.invitations[0].label

    @property
    def unused_invitation(self) -> Invitation | None:
        """Their link for a visit with every task. A follow-up's link has only its own tasks."""
        used = {visit.submission_id for visit in self.visits}
        unplanned = [each for each in self.invitations if each.follow_up_day is None]
        return next((each for each in reversed(unplanned) if each.code not in used), None)

    @property
    def unfinished_visit(self) -> Visit | None:
        """Their latest visit by a link, if it can still be carried on."""
        latest = next((visit for visit in reversed(self.visits) if visit.submission_id), None)
        return None if latest is None or latest.completed_at else latest


def patients(session: Session, pseudonym: str | None = None) -> list[Patient]:
    """List the patients by label, or only the one with this pseudonym."""
    which = [Speaker.is_patient, *([Speaker.pseudonym == pseudonym] if pseudonym else [])]
    visits = defaultdict(list)
    for visit in session.scalars(
        select(Visit).join(Speaker).where(*which).order_by(Visit.position, Visit.id)
    ):
        visits[visit.speaker_pseudonym].append(visit)
    invited = select(Speaker, Invitation).join(Invitation).where(*which)
    invitations = defaultdict(list)
    for speaker, invitation in session.execute(invited.order_by(Invitation.created_at)):
        invitations[speaker].append(invitation)
    found = [
        Patient(speaker=speaker, invitations=theirs, visits=visits[speaker.pseudonym])
        for speaker, theirs in invitations.items()
    ]
    return sorted(found, key=lambda patient: patient.label.casefold())
