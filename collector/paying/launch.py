"""Publishing a study on a platform, once."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session, object_session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Posting, now
from speechnorms.collector.oversight.standing import quota_counts, standings
from speechnorms.collector.paying.money import shown, spending
from speechnorms.collector.paying.public_url import url_problem
from speechnorms.collector.paying.restored import last_restore
from speechnorms.collector.recruiters.platform import (
    Declined,
    Offer,
    Platform,
    PlatformError,
    Quote,
)
from speechnorms.collector.site import Site, opened
from speechnorms.collector.study import Study


@dataclass(frozen=True, kw_only=True)
class Launch:
    offers: list[Offer]  # those not published before this call
    quote: Quote | None  # None if the platform could not be asked
    problems: list[str]  # anything that stops the launch
    notice: str
    published: list[str]  # the platform's IDs, from this call or an earlier one


def launch(
    folder: Path | str, on: str, *, places: int, url: str, yes: bool = False, again: bool = False
) -> Launch:
    """Preview a launch or, with `yes` and no problems, publish it.

    A launch that was cut short is finished, and a finished one is not repeated.
    `again` starts a further wave once the last has ended, and keeps its participants out.
    """
    with opened(folder) as (session, site), spending(session, site):
        as_planned = select(Posting).order_by(Posting.created_at, Posting.quota)
        earlier = list(session.scalars(as_planned.filter_by(platform=on)))
        last = max((posting.wave for posting in earlier), default=0)
        wave = [posting for posting in earlier if posting.wave == last]
        unfinished = any(posting.published_at is None for posting in wave)
        abandoned = (
            wave
            if unfinished and wave[0].request_digest != _digest(site.study, places, url)
            else []
        )
        if abandoned:
            _check_only_drafts(on, abandoned)
            earlier = [posting for posting in earlier if posting not in abandoned]
        if not wave or abandoned or (again and not unfinished):
            wave = _plan(session, site.study, on, last + 1, places, url)
        todo = [posting for posting in wave if posting.published_at is None]
        before = [posting for posting in earlier if posting not in wave]
        offers = [offer_of(site.study, posting, before) for posting in todo]
        notice, quote = recruiters.notice(on), None
        problems: list[str] = []
        if todo:
            platform, quote, problems = _vet(site, on, todo, offers, before)
            if not any(map(object_session, todo)):
                problems += _forgotten_launch(session, on, again)
            if yes and platform and quote and not problems:
                for posting in abandoned:
                    session.delete(posting)
                _publish(session, platform, todo, offers, quote.currency)
        published = [p.remote_id for p in wave if p.published_at and p.remote_id]
        return Launch(
            offers=offers, quote=quote, problems=problems, notice=notice, published=published
        )


def _forgotten_launch(session: Session, on: str, again: bool) -> list[str]:
    restore = last_restore(session)
    if restore is None or again:
        return []
    return [
        f"This study was restored as of {restore.backed_up_at:%Y-%m-%d %H:%M} UTC, and knows of "
        f"no launch after that. Look on {on}. If it has none, add --again."
    ]


def _digest(study: Study, places: int, url: str) -> str:
    settings = study.settings.model_dump_json(include={"title", "paid", "quotas"})
    return hashlib.sha256(f"{places} {url} {settings}".encode()).hexdigest()[:16]


def _check_only_drafts(on: str, wave: list[Posting]) -> None:
    """A changed launch may replace one that was cut short only if none of that can be live."""
    platform = recruiters.connect(on)
    if not all(p.remote_id and platform.study(p.remote_id).state == "draft" for p in wave):
        raise SpeechnormsError(
            "An earlier launch was cut short, and part of it may be live. Finish it first: run "
            f"again with --places {sum(p.places for p in wave)} --url {wave[0].url}, and "
            "study.toml as it was then."
        )


def _plan(
    session: Session, study: Study, on: str, wave: int, places: int, url: str
) -> list[Posting]:
    paid = study.settings.paid
    counts = quota_counts(study, standings(session))
    wanted = {quota.name: quota.speakers - n for quota, n in counts if n < quota.speakers}
    if counts and not wanted:
        raise SpeechnormsError("Every quota in study.toml is filled. Raise one to recruit more.")
    return [
        Posting.planned(
            platform=on,
            wave=wave,
            quota=quota,
            request_digest=_digest(study, places, url),
            url=url,
            places=share,
            reward_cents=paid.reward_cents,
            minutes=paid.minutes,
        )
        for quota, share in shares(places, wanted or {"": 1}).items()
        if share
    ]


def shares(places: int, wanted: dict[str, int]) -> dict[str, int]:
    """In proportion to what each quota lacks, the odd places going to the largest remainders."""
    parts = {name: divmod(places * n, sum(wanted.values())) for name, n in wanted.items()}
    n_odd = places - sum(whole for whole, _ in parts.values())
    favoured = sorted(parts, key=lambda name: -parts[name][1])[:n_odd]
    return {name: whole + (name in favoured) for name, (whole, _) in parts.items()}


def offer_of(study: Study, posting: Posting, before: list[Posting]) -> Offer:
    paid = study.settings.paid
    quotas = {"": None} | {quota.name: quota for quota in study.settings.quotas}
    if posting.quota not in quotas:
        raise SpeechnormsError(
            f"A launch for the quota {posting.quota} was cut short. Put that quota back in "
            "study.toml, so that it can be finished."
        )
    return Offer(
        key=posting.key,
        title=study.settings.title,
        description=paid.description,
        url=posting.url,
        places=posting.places,
        reward_cents=posting.reward_cents,
        minutes=posting.minutes,
        completion_code=posting.completion_code,
        quota=quotas[posting.quota],
        filters=paid.filters,
        excluded_studies=[*paid.exclude_studies, *(p.remote_id for p in before if p.remote_id)],
        project=paid.project,
    )


def _vet(
    site: Site, on: str, todo: list[Posting], offers: list[Offer], before: list[Posting]
) -> tuple[Platform | None, Quote | None, list[str]]:
    first = offers[0]
    if not first.reward_cents:
        return (
            None,
            None,
            ["study.toml has no reward. Add one under [paid], such as reward = 2.00."],
        )
    try:
        platform = recruiters.connect(on)
        states = [platform.study(p.remote_id).state for p in before if p.remote_id]
        # What is out already has been paid for, though a crash kept us from noting it.
        is_out = [bool(p.remote_id and platform.study(p.remote_id).state != "draft") for p in todo]
        unpaid = [offer for offer, out in zip(offers, is_out, strict=True) if not out]
        quote = platform.quote(unpaid or offers)
    except PlatformError as error:
        return None, None, [str(error)]
    if not unpaid:
        return platform, quote, []
    hourly, least = (
        first.reward_cents * 60 / first.minutes,
        platform.least_hourly_cents(quote.currency),
    )
    problems = [*quote.problems, url_problem(site, first.url, local_will_do=platform.is_local)]
    if hourly < least:
        problems.append(
            f"The pay is {shown(hourly, quote.currency)} an hour, under the platform's least of "
            f"{shown(least, quote.currency)}. Raise reward in study.toml to "
            f"{shown(-(-least * first.minutes // 60), '')} or more."
        )
    # After a lost reply, the balance may be short because the places have been paid for.
    is_new = not any(map(object_session, todo))
    if is_new and quote.balance_cents is not None and quote.balance_cents < quote.total_cents:
        lacking = shown(quote.total_cents - quote.balance_cents, quote.currency)
        problems.append(f"The balance is {lacking} short. Add funds, or ask for fewer places.")
    if any(state != "finished" for state in states):
        problems.append("An earlier wave is still open. Stop it first, or add places to it.")
    return platform, quote, [problem for problem in problems if problem]


def _publish(
    session: Session, platform: Platform, todo: list[Posting], offers: list[Offer], currency: str
) -> None:
    # Each fact is committed before the next call, so that a second run finds what the first did.
    for posting in todo:
        posting.currency = currency
    session.add_all(todo)
    session.commit()
    for posting, offer in zip(todo, offers, strict=True):
        try:
            posting.remote_id = posting.remote_id or platform.draft(offer)
        except Declined:
            _forget_undrafted(session, todo)
            raise
        session.commit()
    for posting in todo:
        platform.publish(posting.remote_id or "")
        posting.published_at = now()
        session.commit()


def _forget_undrafted(session: Session, todo: list[Posting]) -> None:
    """A plan that the platform refuses outright must not bind the next, mended, launch."""
    if not any(posting.remote_id for posting in todo):
        for posting in todo:
            session.delete(posting)
        session.commit()
