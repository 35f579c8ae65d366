"""Erasing a speaker. One commit removes their rows; what remains to do can then be done by anyone.

The speaker and their visits stay, with the platform's IDs, because the work is still paid for.
"""

import hmac
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, or_, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import (
    ExportedVisit,
    ExportRecord,
    Invitation,
    Speaker,
    Take,
    Visit,
    Withdrawal,
    now,
)
from speechnorms.collector.oversight.standing import standing_of
from speechnorms.collector.recruiters import PLATFORMS
from speechnorms.collector.store import database
from speechnorms.collector.store.secret import derived_key
from speechnorms.collector.store.storage import Storage

log = logging.getLogger(__name__)


class ErasureUnfinished(SpeechnormsError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(
            f"The withdrawal is recorded, but the erasure is not finished ({cause}). "
            "Mend that, and run `withdraw` again with --yes."
        )


@dataclass(frozen=True, kw_only=True)
class Holdings:
    """What the study has of one speaker, and where it has sent copies."""

    speaker: str
    n_visits: int
    n_takes: int
    exports: tuple[ExportRecord, ...]
    withdrawn_at: datetime | None
    by: str | None  # "link" or "researcher"
    is_erased: bool


def withdraw(session: Session, storage: Storage, who: str, *, yes: bool = False) -> list[Holdings]:
    """What the study held of the person named. With `yes`, it is erased. Safe to repeat.

    `who` is a pseudonym, a participant or submission ID, an invitation's label or a completion
    code. One participant can be several speakers, if their platform could not vouch for them.
    """
    found = [_holdings(session, pseudonym) for pseudonym in _speakers_named(session, who.strip())]
    if yes:
        erase(session, storage, [each.speaker for each in found], by="researcher")
    return found


def withdrawals(session: Session) -> list[Holdings]:
    """Everyone who has withdrawn, earliest first."""
    gone = select(Speaker.pseudonym).join(Withdrawal).order_by(Speaker.withdrawn_at)
    return [_holdings(session, pseudonym) for pseudonym in session.scalars(gone).all()]


def link_key(secret: str, visit_id: str) -> str:
    """It names the visit, since `review` can move a visit to the speaker's earlier pseudonym."""
    return f"{visit_id}.{derived_key(secret, f'withdraw {visit_id}')}"


def speaker_of_key(session: Session, secret: str, key: str) -> Speaker | None:
    visit_id = key.partition(".")[0]
    if not key.isascii() or not hmac.compare_digest(key, link_key(secret, visit_id)):
        return None
    return session.scalar(select(Speaker).join(Visit).where(Visit.id == visit_id))


def erase(session: Session, storage: Storage, pseudonyms: Sequence[str], *, by: str) -> None:
    """Raises ErasureUnfinished if the rows are gone but their bytes may not be."""
    database.take_turn(session, "withdrawal")  # two at once could each wait for the other's rows
    for pseudonym in pseudonyms:
        unmarked = update(Speaker).filter_by(pseudonym=pseudonym, withdrawn_at=None)
        if session.scalar(unmarked.values(withdrawn_at=now()).returning(Speaker.pseudonym)):
            session.add(Withdrawal(speaker_pseudonym=pseudonym, by=by))
    theirs = Visit.speaker_pseudonym.in_(pseudonyms)
    for visit in session.scalars(select(Visit).where(theirs, Visit.erased_work.is_(None))).all():
        if work := standing_of(session, visit.id):
            visit.erased_work = {"tasks": work.tasks_tried, "repeats_audio": work.repeats_audio}
    session.execute(delete(Take).where(Take.visit_id.in_(select(Visit.id).where(theirs))))
    filled = Visit.answers.is_not(None) | (Visit.browser != "")
    blank = update(Visit).where(theirs, filled).values(answers=None, browser="")
    changed = session.scalars(blank.returning(Visit.speaker_pseudonym)).all()
    session.execute(
        update(Withdrawal).where(Withdrawal.speaker_pseudonym.in_(changed)).values(erased_at=None)
    )
    session.commit()
    _erase_bytes(session, storage)


def finish_erasures(session: Session, storage: Storage) -> None:
    """Do what a crash or an outage left undone. Storage is listed once, however many withdrew."""
    try:
        _erase_bytes(session, storage)
    except ErasureUnfinished as error:
        log.error("Withdrawn speakers' data could not be swept, for now: %s", error.__cause__)


def _erase_bytes(session: Session, storage: Storage) -> None:
    owed = session.scalars(select(Withdrawal.speaker_pseudonym).filter_by(erased_at=None)).all()
    # Not only those owed: a process may have filed a take just after its erasure, and then died.
    gone = select(Visit.id).join(Speaker).where(Speaker.withdrawn_at.is_not(None))
    try:
        if visit_ids := set(session.scalars(gone)):
            session.commit()  # storage may be slow to answer
            for visit_id in visit_ids & storage.visit_ids():
                storage.erase(visit_id)
        if owed:
            database.scrub()
            done = update(Withdrawal).where(Withdrawal.speaker_pseudonym.in_(owed))
            session.execute(done.values(erased_at=now()))
            session.commit()
    except (OSError, OperationalError) as error:
        session.rollback()
        raise ErasureUnfinished(error) from error


def _speakers_named(session: Session, who: str) -> list[str]:
    for any_case in (False, True):
        if found := _matches(session, who, any_case):
            break
    else:
        raise SpeechnormsError(
            f"Nobody in this study is known as {who!r}. Give a pseudonym, a participant or "
            "submission ID, an invitation's label or a completion code. Prolific's code is the "
            "same for everyone, so ask for their Prolific ID."
        )
    people = select(Visit.recruiter, Visit.participant_id).where(Visit.speaker_pseudonym.in_(found))
    known_as = session.execute(people.distinct()).all()
    if len(found) > 1 and not (len(known_as) == 1 and known_as[0].recruiter in PLATFORMS):
        raise SpeechnormsError(
            f"{who!r} fits several speakers, who may be different people: {', '.join(found)}. "
            "Name one by pseudonym or completion code."
        )
    return found


def _matches(session: Session, who: str, any_case: bool) -> list[str]:
    def fits(*columns: ColumnElement[str]) -> ColumnElement[bool]:
        return or_(*(func.lower(c) == func.lower(who) if any_case else c == who for c in columns))

    visits, exported = Visit.__table__.c, ExportedVisit.__table__.c
    as_exported = Visit.id.in_(select(exported.visit_id).where(fits(exported.pseudonym)))
    ids = (visits.speaker_pseudonym, visits.participant_id, visits.submission_id)
    visited = select(Visit.speaker_pseudonym).where(
        fits(*ids, visits.completion_code) | as_exported
    )
    invitations = Invitation.__table__.c
    invited = select(Invitation.speaker_pseudonym).where(
        fits(invitations.label, invitations.speaker_pseudonym)
    )
    return sorted(session.scalars(visited.union(invited)))


def _holdings(session: Session, pseudonym: str) -> Holdings:
    visits = session.scalars(select(Visit.id).filter_by(speaker_pseudonym=pseudonym)).all()
    held = select(ExportedVisit.export_id).where(ExportedVisit.visit_id.in_(visits))
    exports = select(ExportRecord).where(ExportRecord.id.in_(held)).order_by(ExportRecord.id)
    withdrawal = session.get(Withdrawal, pseudonym)
    return Holdings(
        speaker=pseudonym,
        n_visits=len(visits),
        n_takes=session.scalars(select(func.count()).where(Take.visit_id.in_(visits))).one(),
        exports=tuple(session.scalars(exports)),
        withdrawn_at=session.get_one(Speaker, pseudonym).withdrawn_at,
        by=withdrawal.by if withdrawal else None,
        is_erased=withdrawal is not None and withdrawal.erased_at is not None,
    )
