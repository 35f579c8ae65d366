"""Which takes a server has yet to measure ahead of need, and keeping what it has measured.

The values are entries of a result cache, whose keys name all that decides them. So a stale entry
is never used, and the `method` here only says when to measure a take again.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from speechnorms.analysis.jobs.installation import (
    ANSWERS,
    LANGUAGE,
    TRANSCRIBING,
    digest,
)
from speechnorms.analysis.transcribe.transcript import DEFAULT_MODEL
from speechnorms.collector.models import OWN_NORMS, Measurement, Result, Speaker, Take, Visit, now
from speechnorms.collector.review.decision import IS_BARRED
from speechnorms.collector.store import database

_BROKEN_OFF_AFTER = timedelta(minutes=10)  # A corpus holds the takes of unfinished visits too.
_RETRY_AFTER = timedelta(days=1)
_FAILED = ""  # This is the method of a take that was not measured in full.


@dataclass(frozen=True, kw_only=True)
class MeasuredShare:
    """Counts of the usable takes that can enter norms."""

    n_takes: int
    n_measured: int
    n_failed: int


def model_of(session: Session) -> str | None:
    """Name the recogniser that the study's norms were asked to use, unless it is the default."""
    options = session.scalar(select(Result.options).filter_by(name=OWN_NORMS))
    return (options or {}).get("model")


def method_of(model: str | None) -> str:
    # The first covers the acoustic measures too.
    codes = (LANGUAGE, TRANSCRIBING, ANSWERS)
    return digest([model or DEFAULT_MODEL, *(each.identity for each in codes)])


def measured_share(session: Session) -> MeasuredShare:
    methods = select(Measurement.method, func.count()).select_from(Take).outerjoin(Measurement)
    counts = dict(session.execute(_of_reference(methods).group_by(Measurement.method)).all())
    return MeasuredShare(
        n_takes=sum(counts.values()),
        n_measured=counts.get(method_of(model_of(session)), 0),
        n_failed=counts.get(_FAILED, 0),
    )


def owed_visits(session: Session, started_at: datetime, *, limit: int) -> dict[str, str]:
    """Give the oldest visits that are over and have a take to measure, each with its speaker.

    What failed, or was measured by other code, is owed again when a node starts, and after a day.
    So a take that always fails keeps no node busy, and nor do two nodes that differ.
    """
    method = method_of(model_of(session))
    is_recent = Measurement.made_at > max(started_at, now() - _RETRY_AFTER)
    done = select(Measurement.take_id).where((Measurement.method == method) | is_recent)
    other = aliased(Take)
    is_active = exists().where(
        other.visit_id == Visit.id, other.opened_at > now() - _BROKEN_OFF_AFTER
    )
    visits = (
        _of_reference(select(Visit.id, Visit.speaker_pseudonym).select_from(Take))
        # EXCEPT reads two indexes, where NOT EXISTS would read every take's row.
        .where(Take.id.in_(select(Take.id).except_(done)))
        .where(Visit.completed_at.is_not(None) | ~is_active)
        .group_by(Visit.id)
    )
    return dict(session.execute(visits.order_by(Visit.position).limit(limit)).all())


def usable_takes(session: Session, visit_ids: Collection[str]) -> list[str]:
    takes = _of_reference(select(Take.id)).where(Visit.id.in_(visit_ids))
    return list(session.scalars(takes))


def store(
    session: Session, method: str, packed: Mapping[str, bytes | None], complete: Collection[str]
) -> None:
    """Note that these takes were tried, by their IDs. One that gave nothing keeps what it had."""
    # A withdrawal comes either before this commit, and is seen here, or after, and finds the rows.
    database.advisory_lock(session, "withdrawal")
    for take_id in session.scalars(_of_reference(select(Take.id)).where(Take.id.in_(packed))).all():
        row = session.get(Measurement, take_id) or Measurement(take_id=take_id)
        row.method, row.made_at = method if take_id in complete else _FAILED, now()
        row.packed = packed[take_id] or row.packed
        session.add(row)
    session.commit()


def _of_reference(takes: Select) -> Select:
    """Keep the usable takes of real speakers who are no patients, in visits that may be used."""
    of_speakers = takes.join(Take.visit).join(Visit.speaker)
    return of_speakers.where(
        ~Speaker.simulated,
        ~Speaker.is_patient,
        ~IS_BARRED,
        Visit.screened_out_at.is_(None),
        Take.finished_at.is_not(None),
        Take.is_usable,
    )
