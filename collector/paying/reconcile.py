"""Setting the platform's submissions beside our visits. The two records stay apart."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from speechnorms.collector import recruiters
from speechnorms.collector.models import Payment, Speaker, Submission, Visit
from speechnorms.collector.oversight.standing import Standing, standings
from speechnorms.collector.paying.postings import launched
from speechnorms.collector.store import database
from speechnorms.collector.store.storage import Storage
from speechnorms.collector.verdicts import duplicates
from speechnorms.collector.visiting.admission import verified_speaker

Finding = Literal[
    "ready",
    "needs_a_look",
    "unfinished",
    "no_data",
    "paid_by_bonus",
    "left_with_work",
    "no_submission",
    "working",
    "settled",
]
# What each is called, and what to do about it.
FINDINGS: dict[Finding, tuple[str, str]] = {
    "ready": ("Finished, and ready to approve", "Run review --yes"),
    "needs_a_look": ("Finished, with poor or repeated audio", "Listen, in the dashboard's Review"),
    "unfinished": ("Submitted without finishing", "Consider review --request-return, then pay"),
    "no_data": ("Submitted, with no visit here", "Consider review --request-return"),
    "paid_by_bonus": ("Submitted, but paid already by a bonus", "Use review --request-return"),
    "left_with_work": ("Returned or timed out after some work", "Run pay"),
    "no_submission": ("A visit here, with no submission read from the platform", ""),
    "working": ("Still working", ""),
    "settled": ("Settled", ""),
}
WORK = "work"  # the label of a bonus that stands in for the reward


@dataclass(frozen=True, kw_only=True)
class Case:
    submission: Submission | None
    visit: Standing | None
    finding: Finding


def refresh(session: Session) -> None:
    """Read every submission from the platforms, and confirm the visits that they bear out."""
    known = {each.id: each for each in session.scalars(select(Submission))}
    for posting, remote_id, platform in launched(session):
        for remote in platform.submissions(remote_id):
            submission = known.setdefault(remote.id, Submission(id=remote.id, posting=posting))
            for name in ("participant_id", "status", "seconds_taken", "return_requested"):
                setattr(submission, name, getattr(remote, name))
            session.add(submission)
        session.commit()
    borne_out = (Submission.id == Visit.submission_id) & (
        Submission.participant_id == Visit.participant_id
    )
    unverified = select(Visit).join(Submission, borne_out).where(Visit.verified.is_(False))
    database.take_turn(session, "withdrawal")  # no visit joins a speaker who is being erased
    for visit in session.scalars(unverified.order_by(Visit.consented_at)).all():
        speaker = verified_speaker(session, visit.recruiter, visit.participant_id)
        own = session.get_one(Speaker, visit.speaker_pseudonym, populate_existing=True)
        if speaker and own.withdrawn_at is None:
            visit.speaker = speaker
        session.execute(update(Visit).filter_by(id=visit.id).values(verified=True))
    session.commit()


def reconciled(session: Session, storage: Storage) -> list[Case]:
    """The cases as they are now, with every take checked for repeated audio."""
    refresh(session)
    duplicates.check_pending(session, storage)
    return cases(session)


def cases(session: Session) -> list[Case]:
    """As of the last `refresh`: every submission, and every platform visit that has none."""
    visits = {
        (visit.submission_id, visit.participant_id): visit
        for visit in standings(session)
        if visit.recruiter in recruiters.PLATFORMS
    }
    work = select(Payment.submission_id).filter_by(label=WORK).where(Payment.state != "declined")
    paid_for_work = set(session.scalars(work))
    found = []
    for submission in session.scalars(select(Submission).order_by(Submission.id)):
        visit = visits.pop((submission.id, submission.participant_id), None)
        finding = _finding(submission, visit, submission.id in paid_for_work)
        found.append(Case(submission=submission, visit=visit, finding=finding))
    return found + [
        Case(submission=None, visit=v, finding="no_submission") for v in visits.values()
    ]


def _finding(submission: Submission, visit: Standing | None, paid_for_work: bool) -> Finding:
    match submission.status:
        case "working":
            return "working"
        case "left" if visit and not paid_for_work:
            return "left_with_work"
        case "submitted" if paid_for_work:
            return "paid_by_bonus"
        case "submitted" if visit is None:
            return "no_data"
        case "submitted" if visit and visit.completed_at is None and not visit.approved:
            return "unfinished"
        case "submitted":
            return "needs_a_look" if visit and visit.needs_a_look else "ready"
    return "settled"
