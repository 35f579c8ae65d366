"""Each of a platform's submissions beside its visit: what it has been paid, and what is to do."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import WORK, Payment, Submission
from speechnorms.collector.review.decision import ELIGIBLE_DECISIONS
from speechnorms.collector.review.summary import VisitSummary, summaries
from speechnorms.collector.study import Study
from speechnorms.collector.study.steps import task_of
from speechnorms.collector.verdicts.voiceprints import uncompared_visits

Finding = Literal[
    "bonus_in_doubt",
    "ready",
    "screened_out_on_mturk",
    "screened_out_unpaid",
    "needs_a_look",
    "voice_in_doubt",
    "voice_uncompared",
    "unfinished",
    "no_data",
    "paid_by_bonus",
    "left_with_work",
    "screened_out_late",
    "held",
    "asked_to_return",
    "no_submission",
    "screened_out",
    "working",
    "settled",
]
# Each finding has a heading, and advice on what to do.
FINDINGS: dict[Finding, tuple[str, str]] = {
    "bonus_in_doubt": (
        "Sent a bonus that the platform does not show",
        "Pay again later to settle it",
    ),
    "ready": ("Ready to approve", ""),
    "screened_out_on_mturk": ("Screened out on MTurk, and ready to approve", ""),
    "screened_out_unpaid": (
        "Screened out, but submitted with another code",
        "Ask for a return, then pay",
    ),
    "needs_a_look": ("With poor or repeated audio", "Listen to what the visit has, and decide"),
    "voice_in_doubt": (
        "With a doubt about whose voice it is",
        "Listen and answer on the dashboard, or decide",
    ),
    "voice_uncompared": (
        "With a voice that is yet to be compared",
        "Review again later, or approve by name",
    ),
    "unfinished": ("Submitted without finishing", "Consider asking for a return, then pay"),
    "no_data": ("Submitted, with no visit here", "Consider asking for a return"),
    "paid_by_bonus": ("Submitted, but paid already by a bonus", "Ask for a return"),
    "left_with_work": ("Returned or timed out after some work", "Pay for that work"),
    "screened_out_late": (
        "Screened out and timed out, but may still enter the code",
        "Pay once the study has finished",
    ),
    "held": (
        "Held",
        "We pay nothing more until you approve, but the platform "
        "itself approves what is still unreviewed after some weeks",
    ),
    "asked_to_return": ("Asked to return", "Held until they do, or you approve"),
    "no_submission": ("A visit here, with no submission read from the platform", ""),
    "screened_out": ("Screened out, and paid", ""),
    "working": ("Still working", ""),
    "settled": ("Settled", ""),
}
READY: tuple[Finding, ...] = ("ready", "screened_out_on_mturk")  # These are approved by default.
Names = str | Iterable[str]  # These name submissions, participants or speakers.
_SENT = select(Payment).where(Payment.state != "declined").order_by(Payment.id)


@dataclass(kw_only=True)
class Case:
    submission: Submission | None
    visit: VisitSummary | None
    bonuses: list[Payment]  # Those that were paid, or may have been.
    part_pay_cents: int  # What their work is worth if they left without the reward, and else 0.
    is_voice_uncompared: bool
    finding: Finding = field(init=False)  # It stays as it was when the case was made.

    def __post_init__(self) -> None:
        self.finding = _finding(self)

    def matches(self, search: str) -> bool:
        """Whether `search` is part of any of its IDs, ignoring letter case."""
        if self.visit:
            return self.visit.matches(search)
        ids = self.submission and f"{self.submission.id} {self.submission.participant_id}"
        return search.strip().casefold() in (ids or "").casefold()

    @property
    def reward_paid_cents(self) -> int:
        return self.submission.reward_paid_cents if self.submission else 0

    @property
    def paid_cents(self) -> int:
        """The reward and the bonuses that the platform has taken on."""
        return (
            self.reward_paid_cents
            + sum(each.amount_cents for each in self.bonuses)
            - self.unsure_cents
        )

    @property
    def unsure_cents(self) -> int:
        """Bonuses that were sent without an answer, and that the platform has yet to show."""
        return sum(each.amount_cents for each in self.bonuses if each.state == "sending")

    @property
    def part_pay_sent_cents(self) -> int:
        return sum(each.amount_cents for each in self.bonuses if each.purpose == WORK)


def cases(session: Session, study: Study) -> list[Case]:
    """Make a case for every submission as last read, and for every platform visit without one."""
    visits = {
        (visit.submission_id, visit.participant_id): visit
        for visit in summaries(session)
        if visit.recruiter in recruiters.PLATFORMS
    }
    bonuses = defaultdict(list)
    for bonus in session.scalars(_SENT):
        bonuses[bonus.submission_id].append(bonus)
    case = partial(_case, study, uncompared_visits(session))
    found = [
        case(each, visits.pop((each.id, each.participant_id), None), bonuses[each.id])
        for each in session.scalars(select(Submission).order_by(Submission.id))
    ]
    return found + [case(None, visit, []) for visit in visits.values()]


def case_of(
    session: Session, study: Study, submission: Submission | None, visit: VisitSummary
) -> Case:
    theirs = _SENT.filter_by(submission_id=submission and submission.id)
    bonuses = list(session.scalars(theirs))
    return _case(study, uncompared_visits(session), submission, visit, bonuses)


def cases_named(found: list[Case], names: Names) -> dict[str, list[tuple[Submission, Case]]]:
    """The submissions that each name stands for."""
    known = defaultdict(list)
    for case in found:
        if submission := case.submission:
            for name in {
                submission.id,
                submission.participant_id,
                case.visit and case.visit.speaker,
            }:
                known[name].append((submission, case))
    named = {name: known[name] for name in ([names] if isinstance(names, str) else names)}
    if unknown := [str(name) for name, theirs in named.items() if not theirs]:
        raise SpeechnormsError(
            f"No submission, participant or speaker is called {', '.join(unknown)}. "
            "The dashboard's Submissions finds them by part of an ID."
        )
    return named


def _case(
    study: Study,
    uncompared: set[str],
    submission: Submission | None,
    visit: VisitSummary | None,
    bonuses: list[Payment],
) -> Case:
    cents = _part_pay_cents(study, submission, visit) if submission and visit else 0
    return Case(
        submission=submission,
        visit=visit,
        bonuses=bonuses,
        part_pay_cents=cents,
        is_voice_uncompared=visit is not None and visit.visit_id in uncompared,
    )


def _part_pay_cents(study: Study, submission: Submission, visit: VisitSummary) -> int:
    if not submission.has_left or _may_enter_code(submission, visit):
        return 0
    posting = submission.posting
    # Consent, the questions and the microphone test count as one task, so that someone whose
    # microphone failed is paid too. A poor take counts like a good one.
    n_tasks = len(study.settings.task_names(posting.follow_up_day))
    share = 1 if visit.completed_at else min(1, (1 + _tasks_done(study, visit)) / (1 + n_tasks))
    cents = math.ceil(round(share * posting.reward_cents, 6))
    if visit.is_screened_out:
        offered = posting.screen_out_cents or study.settings.paid.screen_out_cents
        return 0 if submission.status == "screened_out" else offered or cents
    return max(0, cents - submission.reward_paid_cents)


def _may_enter_code(submission: Submission, visit: VisitSummary) -> bool:
    """Whether the platform could still pay a screen-out by itself, on top of any bonus of ours.

    Prolific lets someone who timed out submit late, for as long as the study has a place for them.
    """
    posting = submission.posting
    is_open = bool(posting.screen_out_places) and posting.state != "finished"
    return is_open and visit.is_screened_out and submission.status == "timed_out"


def _tasks_done(study: Study, visit: VisitSummary) -> float:
    """Count a task with several items or trials by the share of them that was tried."""
    return sum(
        min(1, n_tried / min((form.n_steps for form in study.forms_of(task)), default=1))
        for task, n_tried in Counter(map(task_of, visit.steps_tried)).items()
    )


def _finding(case: Case) -> Finding:
    submission, visit = case.submission, case.visit
    if submission is None:
        return "no_submission"
    if submission.status == "working":
        return "working"
    if submission.status == "submitted":
        return _awaiting_review(case, submission, visit)
    if case.unsure_cents:
        return "bonus_in_doubt"
    if visit is None:
        return "settled"
    is_owed = case.part_pay_cents > case.part_pay_sent_cents
    if is_owed and not visit.is_denied_pay:
        return "left_with_work"
    if visit.has_doubtful_audio:
        return "needs_a_look"
    is_held = visit.decision == "held" or (is_owed and visit.own_decision != "rejected")
    if is_held:
        return "held"
    if _may_enter_code(submission, visit) and not case.part_pay_sent_cents:
        return "screened_out_late"
    return "screened_out" if visit.is_screened_out and case.paid_cents else "settled"


def _awaiting_review(case: Case, submission: Submission, visit: VisitSummary | None) -> Finding:
    if visit.decision == "asked_to_return" if visit else submission.return_requested:
        return "asked_to_return"
    if case.part_pay_sent_cents:
        return "paid_by_bonus"
    if visit is None:
        return "no_data"
    if visit.decision not in ELIGIBLE_DECISIONS:
        return "held"
    if visit.is_screened_out and visit.decision != "approved":
        # MTurk can pay them only by the reward, and a rejection would harm their record.
        return "screened_out_on_mturk" if visit.recruiter == "mturk" else "screened_out_unpaid"
    if visit.completed_at is None and visit.decision != "approved":
        return "unfinished"
    if visit.has_doubtful_audio:
        return "needs_a_look"
    if visit.waits_for_voice:
        return "voice_in_doubt"
    is_unchecked = case.is_voice_uncompared and visit.decision != "approved"
    return "voice_uncompared" if is_unchecked else "ready"
