"""Keeping a restored study from spending again what it spent after its backup was made."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.progress import counted
from speechnorms.collector import recruiters
from speechnorms.collector.models import Payment, Restore, Submission


def last_restore(session: Session) -> Restore | None:
    return session.scalar(select(Restore).order_by(Restore.restored_at.desc()).limit(1))


def paid_unrecorded(
    submissions: Iterable[Submission], ledger: Iterable[Payment]
) -> dict[Submission, list[int]]:
    """The cents of each bonus that the platform shows and the ledger does not account for."""
    recorded: dict[str, Counter[int]] = defaultdict(Counter)
    for payment in ledger:
        if payment.state == "shown":
            recorded[payment.submission_id][payment.amount_cents] += 1
    found = {}
    for submission in counted(dict.fromkeys(submissions), "Comparing", unit="submission"):
        shown = recruiters.connect(submission.posting.platform).bonuses_paid(submission.id)
        if unrecorded := Counter(shown) - recorded[submission.id]:
            found[submission] = sorted(unrecorded.elements())
    return found
