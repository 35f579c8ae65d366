"""Deciding about submissions on their platform: approving, which pays the reward, and the rest."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted
from speechnorms.collector.models import Submission, Visit
from speechnorms.collector.paying.after_restore import forgotten_visits
from speechnorms.collector.paying.cases import READY, Case, Names, cases, cases_named
from speechnorms.collector.paying.money import format_totals, spending_lock
from speechnorms.collector.paying.postings import Platforms, connect_platforms
from speechnorms.collector.paying.reconcile import reconcile
from speechnorms.collector.recruiters.platform import SCREENED_OUT_REASON, Platform, PlatformError
from speechnorms.collector.review.decision import (
    Decision,
    needs_platform,
    record,
    returned_speakers,
    why_forbidden,
)
from speechnorms.collector.review.voices import Pair, voices
from speechnorms.collector.runtime import open_study
from speechnorms.collector.verdicts import voiceprints

RETURN_REASON = (
    "We are sorry: your recordings did not reach us in a form that we can use. This is not a "
    "rejection. Please return the study. We will pay for any part of it that did reach us."
)


@dataclass(frozen=True, kw_only=True)
class Change:
    """One decision on one submission."""

    submission: Submission
    case: Case  # As it was before the change.
    decision: Decision
    reward_cents: int  # What the change pays.
    is_sent: bool  # Whether it is made on the platform, and not only recorded here.

    @property
    def key(self) -> str:
        """Identify the change by everything that a person confirms in a preview."""
        return f"{self.submission.id} {self.case.finding} {self.decision} {self.reward_cents}"


@dataclass(frozen=True, kw_only=True)
class Review:
    cases: list[Case]  # Their findings are from before any change.
    changes: list[Change]  # These are only planned, unless `yes`.
    n_returned: int  # Speakers who returned the study, and whom `withdraw_returned` would erase.
    notice: str  # What else a person should know before they decide.
    voice_pairs: list[Pair]  # These await an answer on the dashboard, the most similar first.

    @property
    def approved(self) -> list[Submission]:
        """Those whose reward is paid."""
        return self._sent("approved")

    @property
    def asked_to_return(self) -> list[Submission]:
        return self._sent("asked_to_return")

    @property
    def rejected(self) -> list[Submission]:
        return self._sent("rejected")

    def _sent(self, decision: Decision) -> list[Submission]:
        return [c.submission for c in self.changes if c.is_sent and c.decision == decision]


def review(
    folder: Path | str,
    *,
    approve: Names | None = None,
    hold: Names | None = None,
    request_return: Names | None = None,
    reject: Names | None = None,
    message: str = "",
    yes: bool = False,
    only: Collection[str] | None = None,
) -> Review:
    """Set the platform's submissions beside the visits and, with `yes`, decide about them.

    By default that approves every finished visit with nothing doubtful in it.

    Parameters
    ----------
    folder
        A study that has been launched.
    approve, hold, request_return, reject
        Submissions, participants or pseudonyms. If any of the four is given, even as an empty
        list, only those named are acted on. Nothing is rejected unless named.
    message
        What those rejected or asked to return will read. A rejection on a platform needs one.
    yes
        Do it, which pays the rewards. Without it no decision is made.
    only
        The `key` of each change that a person confirmed after a preview. No other is made.

    Returns
    -------
    Review
        `cases` has the findings on each submission and visit. `changes` has the decisions, which
        were made only if `yes` was given.

    Examples
    --------
    >>> keys = [change.key for change in review("my-study").changes]
    >>> done = review("my-study", yes=True, only=keys)
    """
    named: dict[Decision, Names | None] = {
        "approved": approve,
        "held": hold,
        "asked_to_return": request_return,
        "rejected": reject,
    }
    with open_study(folder) as (session, runtime), spending_lock(session, runtime):
        platforms = connect_platforms(session)
        reconcile(session, runtime, platforms)
        uncompared = voiceprints.check_pending(session, runtime.storage)
        found = cases(session, runtime.study)
        if all(names is None for names in named.values()):
            ready = [case.submission for case in found if case.finding in READY]
            named["approved"] = [submission.id for submission in ready if submission]
        changes = [each for each in _plan(found, named) if only is None or each.key in only]
        if yes and changes:
            changes = _carry_out(session, platforms, changes, message)
        return Review(
            cases=found,
            changes=changes,
            n_returned=len(returned_speakers(session)),
            notice="\n".join(filter(None, [forgotten_visits(session), uncompared])),
            voice_pairs=voices(session).unanswered,
        )


def _plan(cases: list[Case], named: dict[Decision, Names | None]) -> list[Change]:
    planned: dict[str, Change] = {}
    for decision, names in named.items():
        for name, theirs in cases_named(cases, [] if names is None else names).items():
            # If a person has several submissions, their name means those that await review.
            waiting = [each for each in theirs if each[0].status == "submitted"]
            if len({each.posting.follow_up_day for each, _ in waiting or theirs}) > 1:
                ids = ", ".join(each.id for each, _ in waiting or theirs)
                raise SpeechnormsError(f"{name} came more than once. Name the submission: {ids}.")
            for submission, case in waiting or theirs[-1:]:
                change = _change(name, submission, case, decision)
                if planned.setdefault(submission.id, change).decision != decision:
                    raise SpeechnormsError(f"{name} is named for two decisions. Choose one.")
    return [
        change
        for _, change in sorted(planned.items())
        if change.is_sent
        or (change.case.visit and change.case.visit.own_decision != change.decision)
    ]


def _change(name: str, submission: Submission, case: Case, decision: Decision) -> Change:
    pays = decision == "approved" and submission.status == "submitted"
    why = why_forbidden(
        decision, submission, is_finished=bool(case.visit and case.visit.completed_at)
    )
    if pays and case.part_pay_sent_cents:
        why = "It was paid by a bonus already. Ask for a return, and then pay what is still owed."
    if decision == "rejected" and case.visit and case.visit.is_screened_out:
        why = "They were screened out, which is no ground for a rejection."
    if decision == "held" and case.visit is None:
        why = "It has no visit here to hold, and is approved only if you name it."
    if why:
        raise SpeechnormsError(f"{name}: {why} Nothing was changed.")
    is_asked_already = decision == "asked_to_return" and submission.return_requested
    return Change(
        submission=submission,
        case=case,
        decision=decision,
        reward_cents=submission.posting.reward_cents if pays else 0,
        is_sent=pays or (needs_platform(decision, submission) and not is_asked_already),
    )


def _carry_out(
    session: Session, platforms: Platforms, changes: list[Change], message: str
) -> list[Change]:
    """Make the changes, approvals last, so that nothing is paid if the platform refuses one."""
    if not message.strip() and any(c.is_sent and c.decision == "rejected" for c in changes):
        raise SpeechnormsError("A rejection needs a message, which the participant will read.")
    done: list[Change] = []
    in_order = sorted(changes, key=lambda change: change.decision == "approved")
    for change in counted(in_order, "Deciding", unit="submission"):
        visit = change.case.visit
        # Someone may have decided otherwise on the dashboard since the plan was made.
        if (
            visit
            and session.scalar(select(Visit.decision).filter_by(id=visit.visit_id))
            != visit.own_decision
        ):
            continue
        try:
            if change.is_sent:
                _send(platforms[change.submission.posting.platform], change, message)
        except PlatformError as error:
            paid = format_totals((each.reward_cents, each.submission) for each in done)
            cost = f", paying {paid}" if paid else ""
            raise type(error)(
                f"{error} It stopped at {change.submission.id}. Done before that: {len(done)} of "
                f"{len(changes)}{cost}. Repeat the request, which pays nobody twice."
            ) from None
        if visit:  # An approval must not overwrite a hold that was made during the call.
            planned_from = visit.own_decision if change.decision == "approved" else None
            record(session, visit.visit_id, change.decision, unless_changed_from=planned_from)
        session.commit()
        done.append(change)
    return done


def _send(platform: Platform, change: Change, message: str) -> None:
    submission = change.submission
    if change.decision == "approved":
        platform.approve(submission.id)
        submission.status = "approved"
    elif change.decision == "rejected":
        platform.reject(submission.id, message)
        submission.status = "rejected"
    else:
        visit = change.case.visit
        reason = SCREENED_OUT_REASON if visit and visit.is_screened_out else RETURN_REASON
        platform.request_return(submission.id, message.strip() or reason)
        submission.return_requested = True
