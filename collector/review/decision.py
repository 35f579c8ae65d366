"""The decision on a visit: what it is, what it allows, and how it changes."""

from typing import Literal

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Speaker, Submission, Take, Visit

Decision = Literal["undecided", "approved", "held", "asked_to_return", "rejected", "returned"]

LABELS: dict[Decision, str] = {
    "undecided": "Undecided",
    "approved": "Approved",
    "held": "Held",
    "asked_to_return": "Asked to return",
    "rejected": "Rejected",
    "returned": "Returned by the speaker",
}
# Only these earn the reward, count towards a quota and enter a corpus.
ELIGIBLE_DECISIONS: tuple[Decision, ...] = ("undecided", "approved")

# MTurk gives a returned assignment's ID to the next worker, so the ID alone is not enough.
IS_ITS_SUBMISSION = (Submission.id == Visit.submission_id) & (
    Submission.participant_id == Visit.participant_id
)
_ITS_STATUS = select(Submission.status).where(IS_ITS_SUBMISSION).correlate(Visit)
# This is a visit's decision in a query. A return or a rejection on the platform overrides the
# researcher's decision, which stays on record because it still says whether part pay is due.
DECISION = func.coalesce(
    _ITS_STATUS.where(Submission.status.in_(["returned", "rejected"])).scalar_subquery(),
    Visit.decision,
)
# Version 0.1.0 stored "left" for both returned and timed out, until the platform is read again.
MAY_HAVE_RETURNED = _ITS_STATUS.where(Submission.status == "left").exists()
IS_WITHDRAWN = Visit.speaker.has(Speaker.withdrawn_at.is_not(None))
HAS_REVOKED_CONSENT = IS_WITHDRAWN | (DECISION == "returned") | MAY_HAVE_RETURNED
# No export or result may rest on a barred visit.
IS_BARRED = HAS_REVOKED_CONSENT | DECISION.not_in(ELIGIBLE_DECISIONS)


def submission_of(session: Session, visit_id: str) -> Submission | None:
    """The visit's submission as last read from its platform, if it has one."""
    theirs = select(Submission).join(Visit, IS_ITS_SUBMISSION)
    return session.scalar(theirs.where(Visit.id == visit_id))


def returned_speakers(session: Session) -> list[str]:
    """Those who have returned every visit of theirs, and whose data has not been erased."""
    stored = select(Speaker.pseudonym).join(Visit).where(Speaker.withdrawn_at.is_(None))
    returned = stored.where(DECISION == "returned").except_(stored.where(DECISION != "returned"))
    return sorted(session.scalars(returned))


def why_forbidden(
    decision: Decision, submission: Submission | None, *, is_finished: bool
) -> str | None:
    """Why the researcher cannot make this decision, or None if they can."""
    status = submission and submission.status
    if status == "rejected" and decision != "rejected":
        return "It was rejected on the platform, and can be reversed only there."
    if status == "approved" and decision in ("asked_to_return", "rejected"):
        return "It was approved and paid. Hold it to keep it out of the corpus."
    is_early = decision in ("asked_to_return", "rejected") or (
        decision == "approved" and not is_finished
    )
    if status == "working" and is_early:
        return "It has not been submitted yet. Hold it until then."
    if decision == "asked_to_return" and status != "submitted":
        return "It is not awaiting review, so there is nothing to return."
    return None


def needs_platform(decision: Decision, submission: Submission | None) -> bool:
    """Whether the decision is made by a call that the participant sees, as in `paying.review`."""
    is_waiting = submission is not None and submission.status == "submitted"
    return is_waiting and decision in ("asked_to_return", "rejected")


def choices(visit: Visit, submission: Submission | None) -> list[Decision]:
    """What `decide` can change this visit's decision to."""
    unwanted = {visit.decision, "returned"}
    if submission and (submission.return_requested or submission.status == "approved"):
        unwanted.add("undecided")  # The request or the payment cannot be taken back.
    if visit.remote_study_id and not (submission and submission.has_left):
        unwanted.add("rejected")  # The platform must be told, or it would go on to approve.
    if visit.screened_out_at is not None:
        unwanted.add("rejected")  # They did nothing wrong, and a rejection would stop their pay.
    is_finished = visit.completed_at is not None
    if visit.remote_study_id and submission is None and not is_finished:
        unwanted.add("approved")  # They may still be working, and then submit nothing.
    return [
        each
        for each in LABELS
        if each not in unwanted
        and not why_forbidden(each, submission, is_finished=is_finished)
        and not needs_platform(each, submission)
    ]


def decide(session: Session, visit: Visit, decision: Decision) -> None:
    """Record a decision that moves no money and tells nobody. Safe to repeat."""
    submission = submission_of(session, visit.id)
    if decision != visit.decision and decision not in choices(visit, submission):
        why = why_forbidden(decision, submission, is_finished=visit.completed_at is not None)
        why = why or "Load its page again to see what can be done."
        raise SpeechnormsError(f"This visit cannot be marked “{LABELS[decision]}”. {why}")
    record(session, visit.id, decision)
    session.commit()


def reopen(session: Session, take_id: str) -> None:
    """Undo the approval of a take's visit, since it was given before a doubt about that take."""
    theirs = Visit.id.in_(select(Take.visit_id).where(Take.id == take_id))
    approved = update(Visit).where(theirs, Visit.decision == "approved")
    session.execute(approved.values(decision="undecided"))


def record(
    session: Session, visit_id: str, decision: Decision, *, unless_changed_from: str | None = None
) -> bool:
    """Write the researcher's decision, without committing. Returns whether it was written."""
    change = update(Visit).filter_by(id=visit_id).values(decision=decision)
    if unless_changed_from:
        change = change.filter_by(decision=unless_changed_from)
    return session.scalar(change.returning(Visit.id)) is not None
