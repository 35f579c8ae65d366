"""Pausing, resuming and stopping a launched study, and giving it more places."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Posting
from speechnorms.collector.oversight.standing import quota_counts, standings
from speechnorms.collector.paying.launch import offer_of, shares
from speechnorms.collector.paying.money import shown, spending
from speechnorms.collector.paying.postings import launched
from speechnorms.collector.recruiters.platform import Action, Platform, State
from speechnorms.collector.site import opened
from speechnorms.collector.study import Study
from speechnorms.collector.verdicts import duplicates

_ACTS_ON: dict[Action, tuple[State, ...]] = {
    "pause": ("active",),
    "resume": ("paused",),
    "stop": ("active", "paused"),
}


@dataclass(frozen=True, kw_only=True)
class Recruiting:
    remote_id: str
    quota: str
    state: State
    places: int
    n_to_come: int  # places that are free, or held by someone still working
    n_usable: int | None  # the quota's speakers with usable takes; None without a quota
    n_wanted: int | None
    more_places: int = 0  # planned or just added
    more_cents: int = 0
    currency: str


def steer(folder: Path | str, action: Action | None = None) -> list[Recruiting]:
    """Pause, resume or stop the latest wave, where that applies, and say how it then stands."""
    with opened(folder) as (session, site):
        wave = _latest(session)
        for _, remote_id, platform in wave:
            if action and platform.study(remote_id).state in _ACTS_ON[action]:
                platform.act(remote_id, action)
        return _recruiting(session, site.study, wave)


def set_places(
    folder: Path | str, total: int | None = None, *, yes: bool = False
) -> list[Recruiting]:
    """Raise the latest wave's places to `total`, or without one to what its quotas still need.

    The target is absolute, so running this twice adds nothing more. Without `yes`, only prices it.
    """
    with opened(folder) as (session, site), spending(session, site):
        wave = _latest(session)
        duplicates.check_pending(session, site.storage)  # which decides who counts as usable
        rows = _recruiting(session, site.study, wave)
        planned = []
        for row, more, (posting, _, platform) in zip(rows, _more(rows, total), wave, strict=True):
            offer = replace(offer_of(site.study, posting, []), places=more)
            quote = platform.quote([offer]) if more else None
            if quote and quote.problems:
                raise SpeechnormsError(" ".join(quote.problems))
            planned.append(
                replace(row, more_places=more, more_cents=quote.total_cents if quote else 0)
            )
            lacking = sum(each.more_cents for each in planned) - (
                (quote and quote.balance_cents) or 0
            )
            if quote and quote.balance_cents is not None and lacking > 0:
                raise SpeechnormsError(
                    f"The balance is at least {shown(lacking, quote.currency)} short. Add funds."
                )
        for row, (posting, remote_id, platform) in zip(planned, wave, strict=True):
            if yes and row.more_places:
                platform.set_places(remote_id, row.places + row.more_places)
                posting.places = row.places + row.more_places
                session.commit()
        return planned


def _more(rows: list[Recruiting], total: int | None) -> list[int]:
    if total is not None:
        current = sum(row.places for row in rows)
        if total < current:
            raise SpeechnormsError(f"The study has {current} places, and places can only rise.")
        return list(shares(total - current, {row.remote_id: row.places for row in rows}).values())
    if all(row.n_wanted is None for row in rows):
        raise SpeechnormsError("study.toml has no [[quotas]] to fill. Give the total of places.")
    return [max(0, (row.n_wanted or 0) - (row.n_usable or 0) - row.n_to_come) for row in rows]


def _latest(session: Session) -> list[tuple[Posting, str, Platform]]:
    every = launched(session)
    newest = max(every, key=lambda each: each[0].created_at)[0]
    return [
        each for each in every if (each[0].platform, each[0].wave) == (newest.platform, newest.wave)
    ]


def _recruiting(
    session: Session, study: Study, wave: list[tuple[Posting, str, Platform]]
) -> list[Recruiting]:
    visits = standings(session)
    counts = {quota.name: (n, quota.speakers) for quota, n in quota_counts(study, visits)}
    ended = {visit.submission_id for visit in visits if visit.completed_at}
    rows = []
    for posting, remote_id, platform in wave:
        remote = platform.study(remote_id)
        statuses = Counter(
            # A finished visit is counted already, whether or not it has been submitted yet.
            "submitted" if each.status == "working" and each.id in ended else each.status
            for each in platform.submissions(remote_id)
        )
        n_usable, n_wanted = counts.get(posting.quota, (None, None))
        rows.append(
            Recruiting(
                remote_id=remote_id,
                quota=posting.quota,
                state=remote.state,
                places=remote.places,
                n_to_come=max(0, remote.places - statuses["submitted"] - statuses["approved"]),
                n_usable=n_usable,
                n_wanted=n_wanted,
                currency=posting.currency,
            )
        )
    return rows
