"""Working out which bonuses are due, and paying those that have not been sent."""

import math
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import WORK, Payment, Submission
from speechnorms.collector.paying.after_restore import forgotten_bonuses
from speechnorms.collector.paying.cases import Case, Names, cases, cases_named
from speechnorms.collector.paying.ledger import DueBonus, Ledger, is_overdue
from speechnorms.collector.paying.money import format_money, spending_lock
from speechnorms.collector.paying.postings import Platforms, connect_platforms
from speechnorms.collector.paying.reconcile import reconcile
from speechnorms.collector.runtime import open_study

TOP_UP = "top-up"
_MAX_REWARDS = 3  # A bonus of more rewards than this is probably cents typed as dollars.
_LEAST_CAP_CENTS = 500


@dataclass(frozen=True, kw_only=True)
class Payout:
    cases: list[Case]  # from before any payment
    due: list[DueBonus]  # paid by this call if `yes`
    n_paid_before: int
    unsure: list[Payment]  # bonuses of unknown outcome, which are not sent again
    held_back: list[Submission]  # unpaid, because they are held or share audio
    # These are left unpaid, because the platform shows bonuses that a restore lost.
    unrecorded: dict[Submission, list[int]]

    @cached_property
    def case_of(self) -> dict[Submission | None, Case]:
        return {case.submission: case for case in self.cases}


def pay(
    folder: Path | str,
    *,
    bonus_cents: int | None = None,
    label: str = "bonus",
    to: Names | None = None,
    top_up: bool = False,
    resend: bool = False,
    even_if_paid: bool = False,
    yes: bool = False,
    only: Collection[str] | None = None,
) -> Payout:
    """List the bonuses due and, with `yes`, pay each at most once.

    By default these are for the work of people who returned the study or timed out.

    Parameters
    ----------
    folder
        A study that has been launched.
    bonus_cents
        Instead, pay this many cents or pence to everyone who is approved.
    label
        What that bonus is for. Nobody gets a label twice, in any letter case.
    to
        Pay that bonus only to these submissions, participants or pseudonyms. An empty list means
        nobody.
    top_up
        Instead, make up the platform's minimum hourly pay, at the median time taken.
    resend
        Also send the bonuses that the platform still does not show after an hour.
    even_if_paid
        In a restored study, do not skip those who have a bonus that its ledger lacks.
    yes
        Spend the money. Without it nothing is paid.
    only
        The `key` of each bonus that a person confirmed after a preview. No other is paid.

    Returns
    -------
    Payout
        `due` lists the bonuses, which were paid only if `yes` was given. `unsure` lists earlier
        payments whose outcome is unknown.

    Examples
    --------
    >>> due = pay("my-study", bonus_cents=50).due  # yes=True would pay them
    """
    if bonus_cents is None and (to is not None or label != "bonus" or even_if_paid):
        raise SpeechnormsError(
            "`to`, `label` and `even_if_paid` go with `bonus_cents`. Add the amount."
        )
    if bonus_cents is not None and top_up:
        raise SpeechnormsError("Pay `bonus_cents` and `top_up` one after the other.")
    with open_study(folder) as (session, runtime), spending_lock(session, runtime):
        platforms = connect_platforms(session)
        reconcile(session, runtime, platforms)
        found = cases(session, runtime.study)
        ledger = Ledger(session, platforms)
        if bonus_cents is not None:
            wanted = _flat_bonuses(found, bonus_cents, label, to)
        elif top_up:
            wanted = _top_ups(found, platforms)
        else:
            wanted = _part_pay(found)
        unsent, in_doubt = _unsent(wanted, ledger), ledger.settle()
        due, unsure = _hold_back_unsure(unsent, in_doubt, resend)
        denied = {c.submission: c.visit for c in found if c.visit and c.visit.is_denied_pay}
        if to:  # Those named for a bonus get it, whatever the decision on their visit.
            denied = {}
        held_back = [
            each.submission
            for each in due
            if each.submission in denied and denied[each.submission].own_decision != "rejected"
        ]
        due = [each for each in due if each.submission not in denied]
        due = [each for each in due if only is None or each.key in only]
        unrecorded = {} if even_if_paid else forgotten_bonuses(session, ledger, due, is_paying=yes)
        due = [each for each in due if each.submission not in unrecorded]
        if yes:
            ledger.send(due)
    still_open = {each.submission for each in unsent} | {each.submission for each in in_doubt}
    return Payout(
        cases=found,
        due=due,
        n_paid_before=len({each.submission for each in wanted} - still_open),
        unsure=unsure,
        held_back=held_back,
        unrecorded=unrecorded,
    )


def _hold_back_unsure(
    due: list[DueBonus], unsure: list[Payment], resend: bool
) -> tuple[list[DueBonus], list[Payment]]:
    """Return the bonuses that may be sent, and the payments that stay in doubt.

    Someone with a bonus in doubt gets no other, which would hide what became of the first.
    """
    in_doubt = {row.submission_id for row in unsure}
    lost = {row.submission_id: row for row in unsure if resend and is_overdue(row)}
    return (
        [each for each in due if each.submission.id not in in_doubt]
        + [_resent(row) for row in lost.values()],
        [row for row in unsure if lost.get(row.submission_id) is not row],
    )


def _part_pay(cases: list[Case]) -> list[DueBonus]:
    """Those who left without the reward get the share of it that they worked for."""
    reason = "For the part of the study that you did. Thank you."
    return [
        DueBonus(
            submission=case.submission, label=WORK, amount_cents=case.part_pay_cents, reason=reason
        )
        for case in cases
        if case.submission and case.part_pay_cents
    ]


def _unsent(wanted: list[DueBonus], ledger: Ledger) -> list[DueBonus]:
    """Subtract what has been sent.

    A label is paid once, but part pay and top-ups can grow. The difference then gets a new label,
    such as `work 2`.
    """
    due = []
    for each in wanted:
        sent = ledger.sent_to(each.submission)
        if each.label in (WORK, TOP_UP):
            paid = [row.amount_cents for row in sent if row.purpose == each.label]
            if (left_cents := each.amount_cents - sum(paid)) > 0:
                label = f"{each.label} {len(paid) + 1}" if paid else each.label
                due.append(replace(each, label=label, amount_cents=left_cents))
        elif all(row.label != each.label for row in sent):
            due.append(each)
    return due


def _resent(payment: Payment) -> DueBonus:
    return DueBonus(
        submission=payment.submission,
        label=payment.label,
        amount_cents=payment.amount_cents,
        reason="A payment for our study that did not reach you. Thank you.",
    )


def _top_ups(cases: list[Case], platforms: Platforms) -> list[DueBonus]:
    """What brings approved work up to the platform's least hourly pay, at the median time taken."""
    approved = _approved(cases)
    due = []
    for posting in {submission.posting for submission in approved}:
        theirs = [submission for submission in approved if submission.posting is posting]
        times_s = [each.seconds_taken for each in theirs if each.seconds_taken]
        least = platforms[posting.platform].least_hourly_cents(posting.currency)
        lacking = math.ceil(least * statistics.median(times_s or [0]) / 3600) - posting.reward_cents
        reason = "The study took longer than we estimated. Thank you."
        if lacking > 0:
            due += [
                DueBonus(submission=s, label=TOP_UP, amount_cents=lacking, reason=reason)
                for s in theirs
            ]
    return due


def _flat_bonuses(
    cases: list[Case], amount_cents: int, label: str, to: Names | None
) -> list[DueBonus]:
    """Give the same bonus once to each person named, or else to everyone approved."""
    if amount_cents < 1 or amount_cents != int(amount_cents):
        raise SpeechnormsError(f"bonus_cents is {amount_cents}. Give whole cents: 50 for 0.50.")
    label = " ".join(label.casefold().split())  # `Bonus` and `bonus` are one label.
    if (label.split() or [WORK])[0] in (WORK, TOP_UP):
        raise SpeechnormsError(f"The label {label!r} cannot be used. Choose another.")
    labelled = {each.submission for case in cases for each in case.bonuses if each.label == label}

    def rank(submission: Submission) -> tuple[bool, bool, int]:
        """Prefer the submission that has this bonus, so that a follow-up earns no second one."""
        is_approved = submission.status == "approved"
        return submission in labelled, is_approved, -(submission.posting.follow_up_day or 0)

    names = [each.participant_id for each in _approved(cases)] if to is None else to
    people = cases_named(cases, names).values()
    chosen = [max((each for each, _ in reversed(theirs)), key=rank) for theirs in people]
    for posting in {submission.posting for submission in chosen}:
        most = max(_LEAST_CAP_CENTS, _MAX_REWARDS * posting.reward_cents)
        if amount_cents > most:
            raise SpeechnormsError(
                f"A bonus of {format_money(amount_cents, posting.currency)} each is over this "
                f"study's limit of {format_money(most, posting.currency)}. "
                "Amounts are in dollars or pounds, such as 0.50."
            )
    reason = "A bonus for taking part. Thank you."
    return [
        DueBonus(submission=submission, label=label, amount_cents=int(amount_cents), reason=reason)
        for submission in dict.fromkeys(chosen)
    ]


def _approved(cases: list[Case]) -> list[Submission]:
    return [c.submission for c in cases if c.submission and c.submission.status == "approved"]
