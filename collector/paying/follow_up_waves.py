"""What a launch of follow-ups would post: for each follow-up, an allowlist of the newly due.

A published allowlist is never changed. Those who come due later get a posting of their own.
"""

from collections import Counter, defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Invitee, Posting, Speaker, Submission, Visit
from speechnorms.collector.paying.reconcile import refresh
from speechnorms.collector.paying.waves import Wave, follow_up_of
from speechnorms.collector.review.decision import ELIGIBLE_DECISIONS
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.study import Study
from speechnorms.collector.study.tasks import digest_of
from speechnorms.collector.verdicts import duplicates
from speechnorms.collector.visiting.follow_ups import Recall, recalls, require_plan


def follow_ups_to_launch(session: Session, runtime: Runtime, on: str, url: str) -> tuple[Wave, str]:
    """Plan the postings, and say who else there is. This stores no posting, and posts nothing."""
    study = runtime.study
    if on != "prolific":
        raise SpeechnormsError("Follow-ups can be launched only on Prolific, and not on MTurk.")
    require_plan(study)
    ours = select(Posting).where(Posting.platform == on, Posting.follow_up_day.is_not(None))
    stored = list(session.scalars(ours.order_by(Posting.created_at)))
    for posting in stored:
        follow_up_of(study, posting)  # Under a changed day, its invitees would be invited again.
    # Nobody is invited on an old reading, since they may have returned the study since.
    refresh(session, {on: recruiters.connect(on)})
    duplicates.check_pending(session, runtime.storage)

    # No draft is published before its ID is stored, so a posting without an ID is not live.
    live = [p for p in stored if p.published_at or (p.remote_id and p.state != "draft")]
    due, others = _newly_due(session, study, on, live)
    drafts = [posting for posting in stored if posting not in live]
    kept = [
        posting
        for posting in drafts
        if posting.request_digest == _digest(study, posting.follow_up_day, url)
        and _invitees(posting) <= due[posting.follow_up_day]
    ]
    for posting in kept:
        due[posting.follow_up_day] -= _invitees(posting)
    number = 1 + max((posting.wave for posting in stored), default=0)
    planned = [
        Posting.planned(
            platform=on,
            wave=number,
            quota="",
            follow_up_day=each.day,
            request_digest=_digest(study, each.day, url),
            url=url,
            places=len(due[each.day]),
            reward_cents=each.reward_cents,
            minutes=each.minutes or study.settings.paid.minutes,
            invitees=[Invitee(participant_id=name) for name in sorted(due[each.day])],
        )
        for each in study.settings.follow_ups
        if due[each.day]
    ]
    wave = Wave(
        postings=[*(p for p in live if not p.published_at), *kept, *planned],
        earlier=[],
        is_new=bool(planned),
        replaces=[posting for posting in drafts if posting not in kept],
    )
    counts = "; ".join(f"{n} {why}" for why, n in sorted(others.items()))
    return wave, counts and f"Not invited now: {counts}."


def _newly_due(
    session: Session, study: Study, on: str, live: list[Posting]
) -> tuple[defaultdict[int | None, set[str]], Counter[str]]:
    """Return the participants to invite by the follow-up's day, and count the others by reason."""
    invited = {(posting.follow_up_day, name) for posting in live for name in _invitees(posting)}
    # Someone who declines consent to a follow-up returns it without a visit.
    has_ended = Submission.status.in_(["returned", "rejected"])
    ended: set[str | None] = set(
        session.scalars(select(Submission.participant_id).where(has_ended))
    )
    # Whoever has withdrawn once is not asked back, even if they took part again afterwards.
    has_withdrawn = Visit.verified & Speaker.withdrawn_at.is_not(None)
    ended |= set(session.scalars(select(Visit.participant_id).join(Speaker).where(has_withdrawn)))
    due: defaultdict[int | None, set[str]] = defaultdict(set)
    others: Counter[str] = Counter()
    for recall in recalls(session, study):
        day, name = recall.follow_up.day, recall.first.participant_id or ""
        if recall.route != on or recall.first.status is None:  # It has no submission there.
            continue
        if (day, name) in invited:
            others["invited already"] += 1
        elif why := _why_not(study, recall, has_ended=name in ended):
            others[why] += 1
        else:
            due[day].add(name)
    return due, others


def _why_not(study: Study, recall: Recall, *, has_ended: bool) -> str | None:
    if not recall.first.is_usable(study):
        return "with an answer that keeps them out of the norms"
    if has_ended or any(
        visit.decision not in ELIGIBLE_DECISIONS or visit.is_denied_pay for visit in recall.visits
    ):
        return "with another visit that is withdrawn, returned, rejected, held or in doubt"
    return {"coming": "not due yet", "overdue": "past the follow-up's last_day"}.get(recall.state)


def _invitees(posting: Posting) -> set[str]:
    return {each.participant_id for each in posting.invitees}


def _digest(study: Study, day: int | None, url: str) -> str:
    settings = study.settings
    terms = (url, settings.title, settings.paid, settings.follow_up(day))
    return digest_of(repr(terms).encode())
