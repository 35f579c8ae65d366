"""What a launch would post: the wave that was cut short, a new one, or nothing."""

import math
from dataclasses import dataclass, field, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Posting
from speechnorms.collector.paying.reconcile import refresh_where_possible
from speechnorms.collector.recruiters.platform import Offer, ScreenOut
from speechnorms.collector.review.summary import quota_counts, summaries
from speechnorms.collector.study import Study
from speechnorms.collector.study.settings import FollowUp
from speechnorms.collector.study.tasks import digest_of


@dataclass(frozen=True, kw_only=True)
class Wave:
    postings: list[Posting]  # one for each quota, or for each follow-up
    earlier: list[Posting]  # the postings of earlier waves, whose participants are kept out
    is_new: bool  # whether it is only planned, and not yet in the database
    replaces: list[Posting] = field(default_factory=list)  # a launch that never went live

    @property
    def unpublished(self) -> list[Posting]:
        return [posting for posting in self.postings if posting.published_at is None]


def wave_to_launch(
    session: Session, study: Study, on: str, *, places: int, url: str, again: bool
) -> Wave:
    """Choose the wave to launch. This stores no posting, and changes nothing on the platform."""
    as_planned = select(Posting).order_by(Posting.created_at, Posting.quota)
    every = list(session.scalars(as_planned.filter_by(platform=on, follow_up_day=None)))
    number = max((posting.wave for posting in every), default=0)
    last = Wave(
        postings=[posting for posting in every if posting.wave == number],
        earlier=[posting for posting in every if posting.wave != number],
        is_new=False,
    )
    if last.unpublished:
        if last.postings[0].request_digest == _digest(study, places, url):
            return last
        _refuse_if_live(on, last.postings)
        planned = _plan(session, study, on, number + 1, places, url)
        return Wave(postings=planned, earlier=last.earlier, is_new=True, replaces=last.postings)
    if every and not again:
        return last
    planned = _plan(session, study, on, number + 1, places, url)
    return Wave(postings=planned, earlier=every, is_new=True)


def shares(places: int, wanted: dict[str, int]) -> dict[str, int]:
    """Divide the places in proportion to `wanted`, by the largest remainder method."""
    parts = {name: divmod(places * n, sum(wanted.values())) for name, n in wanted.items()}
    n_odd = places - sum(whole for whole, _ in parts.values())
    favoured = sorted(parts, key=lambda name: -parts[name][1])[:n_odd]
    return {name: whole + (name in favoured) for name, (whole, _) in parts.items()}


def follow_up_of(study: Study, posting: Posting) -> FollowUp | None:
    follow_up = study.settings.follow_up(day := posting.follow_up_day)
    if day and follow_up is None:
        raise SpeechnormsError(
            f"People were invited to a follow-up of day {day}, which study.toml no longer has. "
            "Put it back, so that nobody is invited to the same visit twice."
        )
    return follow_up


def offer_of(study: Study, posting: Posting, earlier: list[Posting]) -> Offer:
    paid = study.settings.paid
    quotas = {"": None} | {quota.name: quota for quota in study.settings.quotas}
    if posting.quota not in quotas:
        raise SpeechnormsError(
            f"The study was launched with the quota {posting.quota}, which study.toml no longer "
            "has. Put it back, or stop this wave and launch another."
        )
    offer = Offer(
        key=posting.key,
        title=study.settings.title,
        description=paid.description,
        url=posting.url,
        places=posting.places,
        reward_cents=posting.reward_cents,
        minutes=posting.minutes,
        completion_code=posting.completion_code,
        no_consent_code=posting.no_consent_code,
        no_microphone_code=posting.no_microphone_code,
        quota=quotas[posting.quota],
        filters=paid.filters,
        excluded_studies=[*paid.exclude_studies, *(p.remote_id for p in earlier if p.remote_id)],
        project=paid.project,
        screen_out=_screen_out(posting),
    )
    if (follow_up := follow_up_of(study, posting)) is None:
        return offer
    # The invitees have passed the filters once, and a birthday must not shut one of them out.
    return replace(
        offer,
        title=f"{offer.title}: follow-up, day {follow_up.day}",
        description=follow_up.description,
        filters={},
        excluded_studies=[],
        follow_up_day=follow_up.day,
        allowlist=tuple(each.participant_id for each in posting.invitees),
    )


def _screen_out(posting: Posting) -> ScreenOut | None:
    if posting.screen_out_code is None:
        return None
    return ScreenOut(
        code=posting.screen_out_code,
        reward_cents=posting.screen_out_cents or 0,
        places=posting.screen_out_places or 0,
    )


def _digest(study: Study, places: int, url: str) -> str:
    settings = study.settings.model_dump_json(include={"title", "paid", "quotas"})
    settings += " screens" if study.settings.screens else ""
    return digest_of(f"{places} {url} {settings}".encode())


def _refuse_if_live(on: str, postings: list[Posting]) -> None:
    platform = recruiters.connect(on)

    def may_be_live(posting: Posting) -> bool:
        if posting.remote_id is None:  # No draft is published before its ID is stored.
            return not platform.has_drafts
        return platform.study(posting.remote_id).state != "draft"

    if any(map(may_be_live, postings)):
        raise SpeechnormsError(
            "An earlier launch was cut short, and part of it may be live. Finish it first: run "
            f"again with `places={sum(p.places for p in postings)}` and "
            f'`url="{postings[0].url}"`, and study.toml as it was then.'
        )


def _plan(
    session: Session, study: Study, on: str, number: int, places: int, url: str
) -> list[Posting]:
    paid = study.settings.paid
    refresh_where_possible(session)  # Whoever has returned an earlier wave no longer counts.
    counts = quota_counts(study, summaries(session))
    wanted = {quota.name: quota.speakers - n for quota, n in counts if n < quota.speakers}
    if counts and not wanted:
        raise SpeechnormsError("Every quota in study.toml is filled. Raise one to recruit more.")
    # MTurk has no smaller reward, so those who are screened out there submit as others do.
    screens = study.settings.screens and on == "prolific"
    n_screened = places if paid.screen_out_places is None else paid.screen_out_places
    return [
        Posting.planned(
            platform=on,
            wave=number,
            quota=quota,
            request_digest=_digest(study, places, url),
            url=url,
            places=share,
            reward_cents=paid.reward_cents,
            minutes=paid.minutes,
            screen_out_cents=paid.screen_out_cents if screens else None,
            screen_out_places=math.ceil(n_screened * share / places) if screens else None,
        )
        for quota, share in shares(places, wanted or {"": 1}).items()
        if share
    ]
