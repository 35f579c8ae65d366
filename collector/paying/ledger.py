"""Paying bonuses at most once.

A platform pays again whenever it is asked again, and a reply can be lost. So each bonus is written
down as `sending` before the call, and one whose outcome is unknown is never sent again unasked.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted, working
from speechnorms.collector import recruiters
from speechnorms.collector.models import Payment, Posting, Submission, now
from speechnorms.collector.paying import owed
from speechnorms.collector.paying.money import spending
from speechnorms.collector.paying.owed import Due
from speechnorms.collector.paying.reconcile import reconciled
from speechnorms.collector.paying.restored import last_restore, paid_unrecorded
from speechnorms.collector.recruiters.platform import Bonus, Declined, Platform
from speechnorms.collector.site import opened

SETTLED_AFTER = timedelta(hours=1)  # by when a platform shows a bonus that it has taken


@dataclass(frozen=True, kw_only=True)
class Payout:
    due: list[Due]  # paid by this call if `yes`
    n_paid_before: int
    unsure: list[Payment]  # of unknown outcome, and not sent again
    held_back: list[Submission]  # left unpaid, with audio that another account has too
    unrecorded: dict[Submission, list[int]]  # left unpaid, having had bonuses that a restore forgot


def pay(
    folder: Path | str,
    *,
    bonus_cents: int | None = None,
    label: str = "bonus",
    to: Sequence[str] = (),
    top_up: bool = False,
    resend: bool = False,
    even_if_paid: bool = False,
    yes: bool = False,
) -> Payout:
    """List the bonuses due and, with `yes`, pay them.

    By default these are for work that the platform left unpaid. With `bonus_cents` they are that
    amount for everyone approved, or those named in `to`, once for each `label`. With `top_up` they
    make up the least hourly pay. `resend` also sends those of unknown outcome that the platform
    still does not show after an hour.

    A restored study skips anyone with a bonus that its ledger lacks, unless `even_if_paid`.
    """
    if (bonus_cents is None and to) or (bonus_cents is not None and top_up):
        raise SpeechnormsError("--to goes with --bonus, and --top-up goes alone.")
    if even_if_paid and bonus_cents is None:
        raise SpeechnormsError("--even-if-paid goes with --bonus.")
    with opened(folder) as (session, site), spending(session, site):
        found = reconciled(session, site.storage)
        payments = session.scalars(select(Payment).order_by(Payment.id))
        ledger = {(row.submission_id, row.label): row for row in payments}
        unsure = _settle(session, ledger.values())
        if bonus_cents is not None:
            wanted = owed.bonuses(found, bonus_cents, label, to)
            paid = {key for key, row in ledger.items() if row.state != "declined"}
            due = [each for each in wanted if (each.submission.id, each.label) not in paid]
        else:
            wanted = owed.top_ups(found) if top_up else owed.for_unpaid_work(site.study, found)
            due = owed.remainders(wanted, ledger.values())
        n_paid = len(wanted) - len(due)
        # A second bonus in the air would hide what became of the first.
        in_doubt = {payment.submission_id for payment in unsure}
        due = [each for each in due if each.submission.id not in in_doubt]
        if resend:
            lost = {row.submission_id: row for row in unsure if _is_overdue(row)}.values()
            due += [owed.again(row) for row in lost]
            unsure = [row for row in unsure if row not in lost]
        unrecorded = {}
        if due and not even_if_paid and (restore := last_restore(session)):
            ready_at = restore.restored_at + SETTLED_AFTER
            if yes and now() < ready_at:
                raise SpeechnormsError(
                    "This study has just been restored, and the platform may not yet show bonuses "
                    f"that were sent before that. Pay after {ready_at:%H:%M} UTC."
                )
            unrecorded = paid_unrecorded((each.submission for each in due), ledger.values())
            due = [each for each in due if each.submission not in unrecorded]
        if yes:
            _send_all(session, due, ledger)
        held = [] if bonus_cents is not None or top_up else owed.held_back(found)
        return Payout(
            due=due, n_paid_before=n_paid, unsure=unsure, held_back=held, unrecorded=unrecorded
        )


def _settle(session: Session, payments: Iterable[Payment]) -> list[Payment]:
    """Look on the platform for each bonus that it has yet to show, and return the doubtful ones.

    Even one that was accepted may fail later, as the platform pays in its own time.
    """
    unsure = []
    unshown = [payment for payment in payments if payment.state in ("sending", "sent")]
    for payment in counted(unshown, "Confirming", unit="bonus"):
        platform = recruiters.connect(payment.submission.posting.platform)
        shown = platform.bonuses_paid(payment.submission_id).count(payment.amount_cents)
        if shown > payment.n_alike_before:
            payment.state = "shown"
            session.commit()
        elif payment.state == "sending" or _is_overdue(payment):
            unsure.append(payment)
    return unsure


def _is_overdue(payment: Payment) -> bool:
    return now() - payment.tried_at > SETTLED_AFTER


def _send_all(session: Session, due: list[Due], ledger: dict[tuple[str, str], Payment]) -> None:
    by_posting: dict[Posting, list[Due]] = defaultdict(list)
    for each in due:
        by_posting[each.submission.posting].append(each)
    with working("Paying", total=len(due), unit="bonus") as add:
        for posting, theirs in by_posting.items():
            platform = recruiters.connect(posting.platform)
            for start in range(0, len(theirs), platform.bonus_batch):
                batch = theirs[start : start + platform.bonus_batch]
                _send(session, platform, posting.remote_id or "", batch, ledger)
                add(len(batch))


def _send(
    session: Session,
    platform: Platform,
    remote_id: str,
    batch: list[Due],
    ledger: dict[tuple[str, str], Payment],
) -> None:
    alike = [_n_alike(platform, each, ledger) for each in batch]
    # A resent bonus keeps its key, so a platform that remembers keys cannot pay it twice.
    earlier = [ledger.get((each.submission.id, each.label)) for each in batch]
    keys = [payment.key if payment else secrets.token_hex(16) for payment in earlier]
    send = platform.prepare_bonuses(
        remote_id,
        [
            Bonus(
                key=key,
                submission_id=each.submission.id,
                participant_id=each.submission.participant_id,
                amount_cents=each.amount_cents,
                reason=each.reason,
            )
            for each, key in zip(batch, keys, strict=True)
        ],
    )
    payments = []
    for each, key, n_alike in zip(batch, keys, alike, strict=True):
        payment = ledger.get((each.submission.id, each.label)) or Payment(
            submission=each.submission, label=each.label
        )
        payment.key, payment.amount_cents, payment.n_alike_before = key, each.amount_cents, n_alike
        payment.state, payment.tried_at = "sending", now()
        payments.append(payment)
    session.add_all(payments)
    session.commit()
    try:
        send()
    except Declined:
        _mark(session, payments, "declined")
        raise
    _mark(session, payments, "sent")


def _n_alike(platform: Platform, due: Due, ledger: dict[tuple[str, str], Payment]) -> int:
    """Bonuses of this amount so far: by the platform, or by us if it has yet to show one."""
    ours = [row for (submission, _), row in ledger.items() if submission == due.submission.id]
    others = [row for row in ours if row.label != due.label and row.state != "declined"]
    sent = [row for row in others if row.amount_cents == due.amount_cents]
    shown = platform.bonuses_paid(due.submission.id).count(due.amount_cents)
    return max([shown, *(row.n_alike_before + 1 for row in sent)])


def _mark(session: Session, payments: list[Payment], state: str) -> None:
    for payment in payments:
        payment.state = state
    session.commit()
