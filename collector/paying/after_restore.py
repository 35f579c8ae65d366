"""Keeping a restored study from spending again what it spent after its backup was made."""

from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted
from speechnorms.collector.models import Restore, Submission, now
from speechnorms.collector.paying.ledger import SETTLED_AFTER, DueBonus, Ledger


def forgotten_launch(session: Session, on: str) -> list[str]:
    """Warn that a restored study may have been launched since its backup was made."""
    restore = _last_restore(session)
    if restore is None:
        return []
    return [
        f"{_restored_as_of(restore)}, and knows of no launch after that. Look on {on}. "
        "If it has none, give `again=True`."
    ]


def forgotten_visits(session: Session) -> str:
    """Warn that a restore may have lost visits. The text is empty if there was no restore."""
    restore = _last_restore(session)
    if restore is None:
        return ""
    return (
        f"{_restored_as_of(restore)}. Whoever came after that shows as having no visit, "
        "and may be owed for their work."
    )


def forgotten_bonuses(
    session: Session, ledger: Ledger, due: list[DueBonus], *, is_paying: bool
) -> dict[Submission, list[int]]:
    """The cents of each bonus that the platform shows for those `due`, and the ledger lacks."""
    restore = _last_restore(session)
    if restore is None or not due:
        return {}
    ready_at = restore.restored_at + SETTLED_AFTER
    if is_paying and now() < ready_at:
        raise SpeechnormsError(
            "This study has just been restored, and the platform may not yet show bonuses "
            f"that were sent before that. Pay after {ready_at:%H:%M} UTC."
        )
    found = {}
    for submission in counted([each.submission for each in due], "Comparing", unit="submission"):
        recorded = [row.amount_cents for row in ledger.sent_to(submission) if row.state == "shown"]
        if unrecorded := Counter(ledger.shown_for(submission)) - Counter(recorded):
            found[submission] = sorted(unrecorded.elements())
    return found


def _restored_as_of(restore: Restore) -> str:
    return f"This study was restored as of {restore.backed_up_at:%Y-%m-%d %H:%M} UTC"


def _last_restore(session: Session) -> Restore | None:
    return session.scalar(select(Restore).order_by(Restore.restored_at.desc()).limit(1))
