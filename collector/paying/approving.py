"""Approving finished work, and what a person may decide about the rest."""

from dataclasses import dataclass
from pathlib import Path

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted, working
from speechnorms.collector.models import Submission
from speechnorms.collector.paying.money import spending
from speechnorms.collector.paying.postings import Platforms, platforms_of
from speechnorms.collector.paying.reconcile import (
    Case,
    Names,
    reconciled,
    refresh,
    submissions_named,
)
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
    approve: Names | None = None,
    request_return: Names | None = None,
    reject: Names | None = None,
    message: str = "",
    yes: bool = False,
) -> Review:
    """Set the platform's submissions beside the visits and, with `yes`, approve.

    By default that approves every finished visit with nothing doubtful in it.

    Parameters
    ----------
    folder
        A study that has been launched.
    approve, request_return, reject
        Submissions, participants or pseudonyms. If any of the three is given, even as an empty
        list, only those named are acted on. Nothing is rejected unless named.
    message
        What those rejected or asked to return will read. A rejection needs one.
    yes
        Do it, which pays the rewards. Without it nothing changes on the platform.

    Returns
    -------
    Review
    """
    if reject is not None and not message:
        raise SpeechnormsError("A rejection needs --message, which the participant will read.")
    with opened(folder) as (session, site), spending(session, site):
        platforms = platforms_of(session)
        cases = reconciled(session, site.storage, platforms)
        if approve is None and request_return is None and reject is None:
            approve = [c.submission.id for c in cases if c.submission and c.finding == "ready"]
        plan = _plan(cases, approve, request_return, reject)
        if yes and (plan.approved or plan.asked_to_return or plan.rejected):
            _carry_out(plan, platforms, message)
            refresh(session, platforms)
        return plan


def _plan(cases: list[Case], *decisions: Names | None) -> Review:
    approved, asked, rejected = (
        set() if names is None else _awaiting(cases, names) for names in decisions
    )
    if twice := (approved & asked) | (approved & rejected) | (asked & rejected):
        raise SpeechnormsError(f"{twice.pop().id} is named for two decisions. Choose one.")
    if paid := approved & {case.submission for case in cases if case.finding == "paid_by_bonus"}:
        raise SpeechnormsError(
            f"{paid.pop().id} was paid by a bonus already. Use --request-return; `pay` then "
            "sends whatever is still owed."
        )
    in_order = [case.submission for case in cases if case.submission]
    return Review(
        cases=cases,
        approved=[each for each in in_order if each in approved],
        asked_to_return=[each for each in in_order if each in asked and not each.return_requested],
        rejected=[each for each in in_order if each in rejected],
    )


def _awaiting(cases: list[Case], names: Names) -> set[Submission]:
    chosen: set[Submission] = set()
    for name, theirs in submissions_named(cases, names).items():
        waiting = {submission for submission in theirs if submission.status == "submitted"}
        if not waiting:
            raise SpeechnormsError(
                f"{name} is not awaiting review: it is {theirs[-1].status}. Leave it out."
            )
        chosen |= waiting
    return chosen


def _carry_out(plan: Review, platforms: Platforms, message: str) -> None:
    """Approvals go last, so that a message or request that the platform refuses costs nothing."""
    for each in counted(plan.asked_to_return, "Asking to return", unit="submission"):
        platforms[each.posting.platform].request_return(each.id, message or RETURN_REASON)
    for each in counted(plan.rejected, "Rejecting", unit="submission"):
        platforms[each.posting.platform].reject(each.id, message)
    for name, platform in platforms.items():
        theirs = [each.id for each in plan.approved if each.posting.platform == name]
        size = platform.approval_batch
        with working("Approving", total=len(theirs), unit="submission") as add:
            for batch in (theirs[at : at + size] for at in range(0, len(theirs), size)):
                platform.approve(batch)
                add(len(batch))
