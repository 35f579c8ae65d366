"""Work that follows an acknowledgement. There is no queue: the database says what is left."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, delete, func, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.checks import check_take
from speechnorms.analysis.transcribe import Recogniser
from speechnorms.analysis.verdict import Verdict
from speechnorms.collector.models import Chunk, Presentation, Take, now
from speechnorms.collector.review.decision import reopen
from speechnorms.collector.store import archive
from speechnorms.collector.store.storage import Storage

log = logging.getLogger(__name__)

UNFILED = (Take.file_sha256.is_(None), Take.finished_at.is_not(None))

_FILE_WITHIN = timedelta(minutes=5)  # A crowd that arrives at once has often left by then.
_CHECK_AGAIN_AFTER = timedelta(minutes=1)
# A browser keeps a finished take until it is acknowledged, and sends again what is dropped here.
_DROP_UNFINISHED_AFTER = timedelta(days=1)


def file_takes(
    session: Session, storage: Storage, must_yield: Callable[[], bool] = lambda: False
) -> None:
    """Turn acknowledged takes into files. One that fails stays whole in the database.

    While `must_yield` says so, recent takes are left for a later call.
    """
    n_failures = 0
    # The order is random, so that takes that always fail cannot hold up the rest.
    unfiled = select(Take.id, Take.finished_at > now() - _FILE_WITHIN).where(*UNFILED)
    for take_id, is_recent in session.execute(unfiled.order_by(func.random())).all():
        if is_recent and must_yield():
            continue
        take = session.scalar(_unclaimed(select(Take).where(Take.id == take_id, *UNFILED)))
        try:
            if take is not None:
                archive.file_take(session, storage, take)
        except (OSError, archive.DamagedTake) as error:
            session.rollback()
            log.error("Take %s stays in the database for now: %s", take_id, error)
            n_failures += isinstance(error, OSError)
            if n_failures == 3:  # After three failures, the storage is taken to be down or full.
                return


def most_overdue(session: Session) -> Take | None:
    """The take that has waited longest for its words to be checked."""
    due = select(Take).where(Take.check_due_at <= now()).order_by(Take.check_due_at)
    return session.scalar(_unclaimed(due.limit(1)))


def check_again(session: Session, storage: Storage, recogniser: Recogniser, take: Take) -> bool:
    """Check a take's words, and return whether its verdict is final.

    If not, it is due again soon.
    """
    # Postponing the check first claims the take, and has it retried if this process dies.
    claimed = session.scalar(
        update(Take)
        .where(Take.id == take.id, Take.check_due_at.is_not(None))
        .values(check_due_at=now() + _CHECK_AGAIN_AFTER)
        .returning(Take.id)
    )
    session.commit()
    if claimed is None:
        return True
    try:
        samples = archive.read_samples(session, storage, take)
        verdict = check_take(samples, take.rate_hz, take.prompt, recogniser)
    except Exception:
        log.exception("Could not check take %s.", take.id)
        return False
    if not verdict.pending:
        columns = verdict_columns(verdict, len(samples) / take.rate_hz, take.clock_s or 0)
        columns["flags"] += [flag for flag in take.flags if flag in Presentation.FLAGS]
        unruled = update(Take).where(Take.id == take.id, Take.overruled_at.is_(None))
        was_accepted = session.scalar(unruled.values(**columns).returning(Take.accepted_live))
        if was_accepted and not columns["accepted"]:
            reopen(session, take.id)
        session.commit()
    return not verdict.pending


def drop_unfinished(session: Session) -> None:
    """Free the chunks of recordings that were broken off and never became a take."""
    stale = Take.opened_at < now() - _DROP_UNFINISHED_AFTER
    session.execute(
        delete(Take).where(Take.file_sha256.is_(None), Take.finished_at.is_(None), stale),
        execution_options={"synchronize_session": False},
    )
    # A late copy of a chunk can arrive just as its take is being filed.
    filed = select(Take.id).where(Take.id == Chunk.take_id, Take.file_sha256.is_not(None))
    session.execute(delete(Chunk).where(filed.exists()))
    session.commit()


def _unclaimed(takes: Select[Take]) -> Select[Take]:
    """Skip the takes that another node has locked, and lock the rest until the transaction ends."""
    return takes.with_for_update(of=Take, key_share=True, skip_locked=True)


def verdict_columns(verdict: Verdict, duration_s: float, clock_s: float) -> dict[str, Any]:
    """Give the verdict as a take stores it, refusing sound that disagrees with the clock."""
    # Such samples were dropped, or are at another rate than the browser says (44.1 against 48 kHz
    # is 9%). The 0.3 s allows for audio that arrives in bursts.
    if abs(duration_s - clock_s) > max(0.3, 0.04 * clock_s):
        reason = "clock" if verdict.accepted else verdict.reason
        flags = (*verdict.flags, "clock")
        verdict = replace(verdict, accepted=False, reason=reason, flags=flags, pending=False)
    return {
        "accepted": verdict.accepted,
        "reason": verdict.reason,
        "details": dict(verdict.details),
        "flags": list(verdict.flags),
        "heard": verdict.heard,
        "check_due_at": now() if verdict.pending else None,
    }
