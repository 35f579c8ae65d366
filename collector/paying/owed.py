"""Which bonuses are due."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Payment, Submission
from speechnorms.collector.paying.money import shown
from speechnorms.collector.paying.reconcile import WORK, Case
from speechnorms.collector.paying.review import submissions_named
from speechnorms.collector.study import Study

TOP_UP = "top-up"
_MAX_REWARDS = 3  # a larger bonus is more likely cents typed for dollars
_LEAST_CAP_CENTS = 500


@dataclass(frozen=True, kw_only=True)
class Due:
    submission: Submission
    label: str
    amount_cents: int
    reason: str  # for the participant


def for_unpaid_work(study: Study, cases: list[Case]) -> list[Due]:
    """Those who left unpaid get the share of the reward that they worked for.

    Consent, the questions and the microphone test count as one task, so that someone whose
    microphone failed is paid too. A poor take counts like a good one.
    """
    due = []
    for case in cases:
        submission, visit = case.submission, case.visit
        if not (submission and visit) or submission.status != "left" or _is_held(case):
            continue
        share = (
            1 if visit.completed_at else min(1, (1 + visit.n_tasks_tried) / (1 + len(study.tasks)))
        )
        amount_cents = math.ceil(round(share * submission.posting.reward_cents, 6))
        reason = "For the part of the study that you did. Thank you."
        due.append(Due(submission=submission, label=WORK, amount_cents=amount_cents, reason=reason))
    return due


def held_back(cases: list[Case]) -> list[Submission]:
    left = [case for case in cases if case.finding == "left_with_work" and _is_held(case)]
    return [case.submission for case in left if case.submission]


def _is_held(case: Case) -> bool:
    return bool(case.visit and case.visit.repeats_audio and not case.visit.approved)


def remainders(totals: list[Due], ledger: Iterable[Payment]) -> list[Due]:
    """What is left of each total after earlier payments, which are labelled `work`, `work 2`..."""
    earlier = defaultdict(list)
    for row in (row for row in ledger if row.state != "declined"):
        earlier[row.submission_id, row.label.split()[0]].append(row.amount_cents)
    due = []
    for total in totals:
        paid = earlier[total.submission.id, total.label]
        if (left_cents := total.amount_cents - sum(paid)) > 0:
            label = f"{total.label} {len(paid) + 1}" if paid else total.label
            due.append(replace(total, label=label, amount_cents=left_cents))
    return due


def again(payment: Payment) -> Due:
    return Due(
        submission=payment.submission,
        label=payment.label,
        amount_cents=payment.amount_cents,
        reason="A payment for our study that did not reach you. Thank you.",
    )


def top_ups(cases: list[Case]) -> list[Due]:
    """What brings approved work up to the platform's least hourly pay, at the median time taken."""
    approved = _approved(cases)
    due = []
    for posting in {submission.posting for submission in approved}:
        theirs = [submission for submission in approved if submission.posting is posting]
        times_s = [each.seconds_taken for each in theirs if each.seconds_taken]
        least = recruiters.connect(posting.platform).least_hourly_cents(posting.currency)
        lacking = math.ceil(least * statistics.median(times_s or [0]) / 3600) - posting.reward_cents
        reason = "The study took longer than we estimated. Thank you."
        if lacking > 0:
            due += [
                Due(submission=s, label=TOP_UP, amount_cents=lacking, reason=reason) for s in theirs
            ]
    return due


def bonuses(cases: list[Case], amount_cents: int, label: str, to: Sequence[str]) -> list[Due]:
    """For those named, each once, or else for everyone approved."""
    if (label.split() or [WORK])[0] in (WORK, TOP_UP):
        raise SpeechnormsError(f"The label {label!r} cannot be used. Choose another.")
    chosen = [submissions_named(cases, name)[-1] for name in to] or _approved(cases)
    for posting in {submission.posting for submission in chosen}:
        most = max(_LEAST_CAP_CENTS, _MAX_REWARDS * posting.reward_cents)
        if amount_cents > most:
            raise SpeechnormsError(
                f"A bonus of {shown(amount_cents, posting.currency)} each is over this study's "
                f"limit of {shown(most, posting.currency)}. "
                "Amounts are in dollars or pounds, such as 0.50."
            )
    reason = "A bonus for taking part. Thank you."
    return [
        Due(submission=submission, label=label, amount_cents=amount_cents, reason=reason)
        for submission in dict.fromkeys(chosen)
    ]


def _approved(cases: list[Case]) -> list[Submission]:
    return [c.submission for c in cases if c.submission and c.submission.status == "approved"]
