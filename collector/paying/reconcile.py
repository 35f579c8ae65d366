"""Reading the platforms, and bringing our visits and decisions into line with what they say."""

import logging
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.progress import working
from speechnorms.collector import recruiters
from speechnorms.collector.erasure import record_withdrawals
from speechnorms.collector.models import (
    Posting,
    Speaker,
    Submission,
    Visit,
    Withdrawal,
    now,
)
from speechnorms.collector.paying.postings import Platforms, RemotePosting, remote_postings
from speechnorms.collector.recruiters.platform import PlatformError, RemoteStudy
from speechnorms.collector.review.decision import ELIGIBLE_DECISIONS, IS_ITS_SUBMISSION, record
from speechnorms.collector.review.summary import summaries
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.store import database
from speechnorms.collector.verdicts import duplicates
from speechnorms.collector.visiting.visits import verified_speaker

log = logging.getLogger(__name__)

STALE_AFTER = timedelta(minutes=5)


def reconcile(session: Session, runtime: Runtime, platforms: Platforms) -> None:
    """Read the platforms and check every take for repeated audio, before anyone is paid."""
    refresh(session, platforms)
    duplicates.check_pending(session, runtime.storage)


def refresh(session: Session, platforms: Platforms) -> dict[str, RemoteStudy]:
    """Read every submission from these platforms, and confirm the visits that match one.

    The result has each posting as its platform has just described it, by the platform's ID.
    """
    with working("Reading submissions"):
        postings = remote_postings(session, platforms)
        studies = {each.remote_id: _read(session, each) for each in postings}
        _follow_assignments(session)
        _confirm_visits(session)
        _follow_approvals(session)
    return studies


def refresh_where_possible(
    session: Session, *which: ColumnElement[bool]
) -> dict[str, PlatformError]:
    """Read the platforms of these postings, and return the error of any that fails, by name."""
    failures = {}
    names = select(Posting.platform).where(Posting.remote_id.is_not(None), *which).distinct()
    for name in session.scalars(names).all():
        try:
            refresh(session, {name: recruiters.connect(name)})
        except PlatformError as error:
            failures[name] = error
    return failures


def refresh_if_stale(session: Session) -> None:
    """Keep a running study's dashboard current, for as long as anything can change."""
    is_open = exists().where(
        Submission.posting_key == Posting.key, Submission.status.in_(["working", "submitted"])
    )
    is_stale = func.coalesce(Posting.read_at, Posting.published_at) < now() - STALE_AFTER
    can_change = Posting.state.is_distinct_from("finished") | is_open
    for name, error in refresh_where_possible(session, is_stale, can_change).items():
        kind = type(error).__name__  # Its text may hold a participant's ID.
        log.warning("The submissions could not be read: %s gave %s.", name, kind)


def _read(session: Session, remote_posting: RemotePosting) -> RemoteStudy:
    posting, remote_id, platform = remote_posting
    while True:
        last_read_at = session.scalar(select(Posting.read_at).filter_by(key=posting.key))
        session.commit()
        study, remotes = platform.study(remote_id), platform.submissions(remote_id)
        unread = update(Posting).filter_by(key=posting.key, read_at=last_read_at)
        news = unread.values(state=study.state, reward_cents=study.reward_cents, read_at=now())
        if session.scalar(news.returning(Posting.key)):
            break  # Otherwise another process stored a reading meanwhile, so we read again.
    session.refresh(posting)
    stored = select(Submission).execution_options(populate_existing=True)
    known = {each.id: each for each in session.scalars(stored)}
    newly_asked = []
    for remote in remotes:
        submission = known.get(remote.id) or Submission(id=remote.id, posting=posting)
        if remote.return_requested and not submission.return_requested:
            newly_asked.append(remote.id)
        for name in ("participant_id", "status", "seconds_taken", "return_requested"):
            setattr(submission, name, getattr(remote, name))
        session.add(submission)
    # A return request made on the platform's site, or by a completion code, counts as ours.
    is_asked = exists().where(IS_ITS_SUBMISSION, Submission.id.in_(newly_asked))
    asked = update(Visit).where(is_asked, Visit.decision.in_(ELIGIBLE_DECISIONS))
    session.execute(asked.values(decision="asked_to_return"))
    session.commit()
    return study


def _follow_approvals(session: Session) -> None:
    """Adopt the platform's approvals, except for visits that are in doubt.

    Prolific approves by itself after 21 days, so an approval there clears no doubt.
    """
    is_paid = exists().where(IS_ITS_SUBMISSION, Submission.status == "approved")
    unreturned = update(Visit).where(is_paid, Visit.decision == "asked_to_return")
    session.execute(unreturned.values(decision="held"))
    session.commit()
    if paid := set(session.scalars(select(Visit.id).where(is_paid, Visit.decision == "undecided"))):
        for visit in summaries(session):
            if visit.visit_id in paid and not (visit.has_doubtful_audio or visit.repeats_audio):
                record(session, visit.visit_id, "approved", unless_changed_from="undecided")
        session.commit()


def _follow_assignments(session: Session) -> None:
    """Give an MTurk submission without a visit the one that its worker finished for that HIT.

    Reloading an old tab can move a visit back to an expired assignment, which would not be paid.
    """
    visited = set(map(tuple, session.execute(select(Visit.submission_id, Visit.participant_id))))
    theirs = (
        select(Visit, Submission.id)
        .join(Submission, Submission.participant_id == Visit.participant_id)
        .join(Submission.posting)
        .where(Posting.remote_id == Visit.remote_study_id)
        .where(Visit.recruiter == "mturk", ~Visit.verified, Visit.has_ended)
    )
    for visit, submission_id in session.execute(theirs.order_by(Visit.completed_at)).all():
        if (claim := (submission_id, visit.participant_id)) not in visited:
            visit.submission_id = submission_id
            visited.add(claim)
    session.commit()


def _confirm_visits(session: Session) -> None:
    """Mark the visits that match a submission as verified, and join each person's visits."""
    to_confirm = (Visit.verified.is_(False), exists().where(IS_ITS_SUBMISSION))
    # No visit may join a speaker who is being erased.
    database.advisory_lock(session, "withdrawal")
    # Most people came once. Confirming them together keeps speakers' writes from waiting long.
    came_once = (
        select(Visit.participant_id).group_by(Visit.participant_id).having(func.count() == 1)
    )
    alone = update(Visit).where(*to_confirm, Visit.participant_id.in_(came_once))
    session.execute(alone.values(verified=True), execution_options={"synchronize_session": False})
    unverified = select(Visit).where(*to_confirm)
    for visit in session.scalars(unverified.order_by(Visit.position)).all():
        speaker = verified_speaker(session, visit.recruiter, visit.participant_id)
        session.execute(update(Visit).filter_by(id=visit.id).values(verified=True))
        _share_withdrawal(session, visit)
        own = session.get_one(Speaker, visit.speaker_pseudonym, populate_existing=True)
        if speaker and not (own.withdrawn_at or speaker.withdrawn_at):
            visit.speaker = speaker
    session.commit()


def _share_withdrawal(session: Session, visit: Visit) -> None:
    """Let a withdrawal cover the person's visits that were not yet known to be theirs.

    A visit that began after the withdrawal rests on a new consent, and stays.
    """
    theirs = select(Visit.speaker_pseudonym).filter_by(
        recruiter=visit.recruiter, participant_id=visit.participant_id, verified=True
    )
    made = select(Speaker.withdrawn_at, Withdrawal.by).join(Withdrawal)
    for withdrawn_at, by in session.execute(made.where(Speaker.pseudonym.in_(theirs))).all():
        earlier = theirs.where(Visit.consented_at < withdrawn_at)
        record_withdrawals(session, session.scalars(earlier).all(), by=by)
