"""Erasing a speaker. One commit records the withdrawal, and any process can then finish it.

The speaker and their visits stay, with the platform's IDs, because the work is still paid for.
"""

import logging
from collections.abc import Sequence

from flask import current_app
from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import working
from speechnorms.collector.models import (
    Presentation,
    Speaker,
    Take,
    Visit,
    Withdrawal,
    now,
)
from speechnorms.collector.retraction import (
    restart_unmade_norms,
    retract,
    retract_measurements,
    retract_results,
)
from speechnorms.collector.review import shared_audio, voices
from speechnorms.collector.review.summary import erased_work, summary_of
from speechnorms.collector.store import database
from speechnorms.collector.store.storage import Storage
from speechnorms.collector.study.secret import hashed
from speechnorms.collector.verdicts import duplicates, voiceprints

log = logging.getLogger(__name__)

# Under this key, a study's app has a Storage with an empty file for each speaker who withdrew.
# The list outlives a lost database, so that restoring an older one brings nobody back.
WITHDRAWN_LIST = "speechnorms.withdrawn"
WITHDRAWN_VISIT_IDS = select(Visit.id).join(Speaker).where(Speaker.withdrawn_at.is_not(None))
# These visits' speakers have withdrawn, and their takes or answers are still in the database.
UNERASED_VISIT_IDS = WITHDRAWN_VISIT_IDS.where(
    Visit.erased_work.is_(None)
    | Visit.answers.is_not(None)
    | exists().where(Take.visit_id == Visit.id)
    | exists().where(Presentation.visit_id == Visit.id)
).correlate(None)


class ErasureUnfinished(SpeechnormsError):
    def __init__(self, cause: Exception) -> None:
        super().__init__(
            f"The withdrawal is recorded, but the erasure is not finished ({cause}). "
            "Fix that, and confirm the withdrawal again."
        )


def erase(session: Session, storage: Storage, pseudonyms: Sequence[str], *, by: str) -> None:
    """Record the withdrawals and erase the data. Raise ErasureUnfinished if some may be left."""
    record_withdrawals(session, pseudonyms, by=by)
    session.commit()
    finish(session, storage)


def record_withdrawals(session: Session, pseudonyms: Sequence[str], *, by: str) -> None:
    """Mark the speakers and blank their answers, without committing. `finish` erases the rest."""
    # Without this lock, two withdrawals at once could deadlock on each other's rows.
    database.advisory_lock(session, "withdrawal")
    _blank(session, Visit.speaker_pseudonym.in_(pseudonyms))
    with voices.keeping_rewards_waiting(session):
        for pseudonym in pseudonyms:
            unmarked = update(Speaker).filter_by(pseudonym=pseudonym, withdrawn_at=None)
            if session.scalar(unmarked.values(withdrawn_at=now()).returning(Speaker.pseudonym)):
                session.add(Withdrawal(speaker_pseudonym=pseudonym, by=by))
    retract_results(session)


def finish_erasures(session: Session, storage: Storage) -> None:
    """Do what a crash or an outage left undone. Storage is listed once, however many withdrew."""
    try:
        finish(session, storage)
    except ErasureUnfinished as error:
        log.error("Storage could not be searched for withdrawn data, for now: %s", error.__cause__)
    try:
        voiceprints.erase_unwanted(session)
    except (OSError, OperationalError) as error:
        session.rollback()
        log.error("Voiceprints could not be erased, for now: %s", error)


def finish(session: Session, storage: Storage) -> None:
    """Erase all that is left of those who have withdrawn, or raise ErasureUnfinished."""
    withdrawn_list: Storage = current_app.extensions[WITHDRAWN_LIST]
    try:
        _erase_rows(session, storage)  # This comes first, since it works while storage is down.
        retract(session)
        retract_measurements(session)
        session.commit()  # No transaction stays open while storage answers.
        listed = set(withdrawn_list.keys())
        if back := _listed_but_present(session, listed):
            return erase(session, storage, back, by="researcher")
        withdrawn = session.scalars(select(Withdrawal.speaker_pseudonym)).all()
        try:
            _erase_bytes(session, storage)
        finally:  # The list grows last, so that a full disk is freed first.
            for key in set(map(_listed_as, withdrawn)) - listed:
                withdrawn_list.put(key, b"")
    except (OSError, OperationalError) as error:
        session.rollback()
        raise ErasureUnfinished(error) from error


def _listed_as(pseudonym: str) -> str:
    """The list holds hashes, so that only the database names who withdrew."""
    return f"speakers/{hashed(pseudonym)}"


def _listed_but_present(session: Session, listed: set[str]) -> list[str]:
    """Find those who withdrew, and whom an older database has brought back."""
    if not listed:
        return []
    present = select(Speaker.pseudonym).filter_by(withdrawn_at=None)
    return [each for each in session.scalars(present) if _listed_as(each) in listed]


def _blank(session: Session, which: ColumnElement[bool]) -> Sequence[str]:
    """Remove these visits' answers and browsers. Returns their speakers' pseudonyms."""
    blank = update(Visit).where(which).values(answers=None, answered_by=None, browser="")
    return session.scalars(blank.returning(Visit.speaker_pseudonym)).all()


def _erase_rows(session: Session, storage: Storage) -> None:
    if not (visit_ids := session.scalars(UNERASED_VISIT_IDS).all()):
        return
    their_takes = select(Take.id).where(Take.visit_id.in_(visit_ids))
    # A copy of their voice can be found only while their own takes are still here.
    waiting = set(duplicates.pending(session) if session.scalar(their_takes.limit(1)) else [])
    if waiting:
        duplicates.check_pending(session, storage)
        waiting &= set(duplicates.pending(session))

    database.advisory_lock(session, "withdrawal")
    unvacuumed = Withdrawal.speaker_pseudonym.in_(_blank(session, Visit.id.in_(visit_ids)))
    session.execute(update(Withdrawal).where(unvacuumed).values(erased_at=None))
    unsummarised = select(Visit.id).where(Visit.id.in_(visit_ids), Visit.erased_work.is_(None))
    for visit_id in session.scalars(unsummarised).all():
        work = erased_work(summary_of(session, visit_id))
        session.execute(update(Visit).filter_by(id=visit_id).values(erased_work=work))
    shared_audio.keep_doubts(session, set(session.scalars(their_takes)), uncompared=waiting)
    restart_unmade_norms(session)
    session.execute(delete(Take).where(Take.visit_id.in_(visit_ids)))
    session.execute(delete(Presentation).where(Presentation.visit_id.in_(visit_ids)))
    session.commit()


def _erase_bytes(session: Session, storage: Storage) -> None:
    # Someone who withdrew a moment ago is left to the call that is erasing their rows.
    unerased = select(Visit.speaker_pseudonym).where(Visit.id.in_(UNERASED_VISIT_IDS))
    unvacuumed = select(Withdrawal.speaker_pseudonym).filter_by(erased_at=None)
    to_vacuum = session.scalars(
        unvacuumed.where(Withdrawal.speaker_pseudonym.not_in(unerased))
    ).all()
    # Every withdrawn visit is swept: a process may have stored a file late, and then died.
    gone = WITHDRAWN_VISIT_IDS.where(Visit.id.not_in(UNERASED_VISIT_IDS))
    if visit_ids := set(session.scalars(gone)):
        session.commit()  # No transaction stays open while storage answers.
        for visit_id in visit_ids & storage.visit_ids():
            storage.erase(visit_id)
    if to_vacuum:
        with working("Compacting the database"):
            database.vacuum()
        done = update(Withdrawal).where(Withdrawal.speaker_pseudonym.in_(to_vacuum))
        session.execute(done.values(erased_at=now()))
        session.commit()
