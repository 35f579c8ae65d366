"""Approving finished work, and what a person may decide about the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Submission
from speechnorms.collector.paying.money import spending
from speechnorms.collector.paying.reconcile import Case, reconciled, refresh
from speechnorms.collector.site import opened

RETURN_REASON = (
    "We are sorry: your recordings did not reach us in a form that we can use. This is not a "
    "rejection. Please return the study. We will pay for any part of it that did reach us."
)


@dataclass(frozen=True, kw_only=True)
class Review:
    cases: list[Case]  # their findings are from before any change
    approved: list[Submission]  # these three are only planned, unless `yes`
    asked_to_return: list[Submission]
    rejected: list[Submission]


def review(
    folder: Path | str,
    *,
    approve: Sequence[str] = (),
    request_return: Sequence[str] = (),
    reject: Sequence[str] = (),
    message: str = "",
    yes: bool = False,
) -> Review:
    """Reconcile the platform's submissions with the visits and, with `yes`, act.

    By default that approves every finished visit with nothing doubtful in it. Given submissions'
    IDs or speakers' pseudonyms, it acts on those alone. Nothing is rejected unless named.
    """
    if reject and not message:
        raise SpeechnormsError("A rejection needs --message, which the participant will read.")
    with opened(folder) as (session, site), spending(session, site):
        found = reconciled(session, site.storage)
        approved, asked, rejected = (
            _named(found, ids) for ids in (approve, request_return, reject)
        )
        named = [submission.id for submission in [*approved, *asked, *rejected]]
        if len(set(named)) < len(named):
            raise SpeechnormsError("A submission is named for two decisions. Choose one.")
        for case in found:
            if case.finding == "paid_by_bonus" and case.submission in approved:
                raise SpeechnormsError(
                    f"{case.submission and case.submission.id} was paid by a bonus already. Use "
                    "--request-return; `pay` then sends whatever is still owed."
                )
        if not (approve or request_return or reject):
            approved = [
                case.submission for case in found if case.submission and case.finding == "ready"
            ]
        asked = [submission for submission in asked if not submission.return_requested]
        if yes:
            _act(session, approved, asked, rejected, message)
        return Review(cases=found, approved=approved, asked_to_return=asked, rejected=rejected)


def submissions_named(found: list[Case], name: str) -> list[Submission]:
    """By a submission's ID, a participant's, or a speaker's pseudonym."""
    matches = [
        case.submission
        for case in found
        if case.submission
        and name
        in (case.submission.id, case.submission.participant_id, case.visit and case.visit.speaker)
    ]
    if not matches:
        raise SpeechnormsError(f"No submission, participant or speaker is called {name}.")
    return matches


def _named(found: list[Case], names: Sequence[str]) -> list[Submission]:
    chosen: dict[str, Submission] = {}
    for name in names:
        matches = submissions_named(found, name)
        waiting = [submission for submission in matches if submission.status == "submitted"]
        if not waiting:
            raise SpeechnormsError(f"{name} is not awaiting review: it is {matches[-1].status}.")
        chosen |= {submission.id: submission for submission in waiting}
    return list(chosen.values())


def _act(
    session: Session,
    approved: list[Submission],
    asked: list[Submission],
    rejected: list[Submission],
    message: str,
) -> None:
    for name in {submission.posting.platform for submission in [*approved, *asked, *rejected]}:
        platform = recruiters.connect(name)
        if ids := [each.id for each in approved if each.posting.platform == name]:
            platform.approve(ids)
        for submission in (each for each in asked if each.posting.platform == name):
            platform.request_return(submission.id, message or RETURN_REASON)
        for submission in (each for each in rejected if each.posting.platform == name):
            platform.reject(submission.id, message)
    if approved or asked or rejected:
        refresh(session)
