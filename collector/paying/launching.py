"""Publishing a study on a platform, once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import working
from speechnorms.collector import recruiters
from speechnorms.collector.models import Posting, now
from speechnorms.collector.paying.after_restore import forgotten_launch
from speechnorms.collector.paying.follow_up_waves import follow_ups_to_launch
from speechnorms.collector.paying.money import format_money, spending_lock
from speechnorms.collector.paying.waves import Wave, offer_of, wave_to_launch
from speechnorms.collector.recruiters.http_client import Blocked, HttpClient, NoAnswer
from speechnorms.collector.recruiters.platform import (
    Declined,
    Offer,
    Platform,
    PlatformError,
    Quote,
    is_loopback,
)
from speechnorms.collector.runtime import Runtime, open_study
from speechnorms.collector.study.secret import derived_key

_SCREENING_ON_MTURK = (
    "MTurk has no smaller reward: a worker who is screened out uses a place, and is paid in full."
)


@dataclass(frozen=True, kw_only=True)
class Launch:
    offers: list[Offer]  # those not published before this call
    quote: Quote | None  # None if the platform could not be asked
    problems: list[str]  # anything that stops the launch
    notice: str
    published: list[str]  # the platform's IDs, from this call or an earlier one


def launch(
    folder: Path | str,
    on: str,
    *,
    places: int | None = None,
    url: str,
    yes: bool = False,
    again: bool = False,
    follow_ups: bool = False,
) -> Launch:
    """Preview a paid study or, with `yes` and no problems, publish it.

    A launch that was cut short is finished, and a finished one is not repeated.

    Parameters
    ----------
    folder
        The study. Its `study.toml` gives the reward, filters and quotas.
    on
        "prolific" or "mturk". The credentials come from the environment.
    places
        How many participants to pay for, over all quotas.
    url
        The public address at which this study is being served.
    yes
        Spend the money. Without it nothing changes.
    again
        Start a further wave once the last has ended, keeping its participants out.
    follow_ups
        Instead, invite the earlier participants who are due for a follow-up and have not been
        invited to it. Each gets one place, so leave `places` out.

    Returns
    -------
    Launch
        With the price in `quote`. If it has `problems`, nothing was published.

    Examples
    --------
    >>> preview = launch("my-study", "prolific", places=20, url="https://speech.example.org")
    """
    on = on.lower()
    if on not in recruiters.PLATFORMS:
        raise SpeechnormsError(f"on is {on!r}. Choose {' or '.join(recruiters.PLATFORMS)}.")
    if follow_ups and places is not None:
        raise SpeechnormsError("A follow-up has a place for each who is due. Leave `places` out.")
    if not follow_ups and places is None:
        raise SpeechnormsError("Give `places`, the number to pay for, or else `follow_ups=True`.")
    if places is not None and (places < 1 or places != int(places)):
        raise SpeechnormsError(f"places is {places}. Give a whole number from 1.")
    with (
        working(f"Asking {on}"),
        open_study(folder) as (session, runtime),
        spending_lock(session, runtime),
    ):
        study, notice = runtime.study, recruiters.notice(on)
        if places is None:
            wave, notice = follow_ups_to_launch(session, runtime, on, url)
        else:
            wave = wave_to_launch(session, study, on, places=int(places), url=url, again=again)
            if study.settings.screens and on == "mturk":
                notice += f"\n{_SCREENING_ON_MTURK}"
        offers = [offer_of(study, posting, wave.earlier) for posting in wave.unpublished]
        quote, problems = _quote_and_problems(runtime, on, wave, offers) if offers else (None, [])
        if wave.is_new and not again:
            problems += forgotten_launch(session, on)
        if yes and quote and not problems:
            _store(session, wave, quote.currency)
            _publish(session, recruiters.connect(on), wave.unpublished, offers)
        return Launch(
            offers=offers,
            quote=quote,
            problems=problems,
            notice=notice,
            published=[p.remote_id for p in wave.postings if p.published_at and p.remote_id],
        )


def _quote_and_problems(
    runtime: Runtime, on: str, wave: Wave, offers: list[Offer]
) -> tuple[Quote | None, list[str]]:
    """Get the price, and list the problems that stop the launch."""
    for offer in offers:
        if not offer.reward_cents:
            section = _section(offer.follow_up_day)
            return None, [
                f"study.toml has no reward. Add one under {section}, such as reward = 2.00."
            ]
    try:
        platform = recruiters.connect(on)
        # A posting that is live has been paid for, even if a crash kept us from recording that.
        unpaid = [
            offer
            for offer, posting in zip(offers, wave.unpublished, strict=True)
            if not posting.remote_id or platform.study(posting.remote_id).state == "draft"
        ]
        quote = platform.quote(unpaid or offers)
        return quote, list(_problems(runtime, platform, wave, quote)) if unpaid else []
    except PlatformError as error:
        return None, [str(error)]


def _problems(runtime: Runtime, platform: Platform, wave: Wave, quote: Quote) -> Iterator[str]:
    last = wave.postings[-1]
    yield from quote.problems
    if problem := url_problem(runtime, last.url, local_will_do=platform.is_local):
        yield problem
    least_cents = platform.least_hourly_cents(quote.currency)
    for day, posting in {each.follow_up_day: each for each in wave.postings}.items():
        if (hourly_cents := posting.reward_cents * 60 / posting.minutes) < least_cents:
            least_reward_cents = math.ceil(least_cents * posting.minutes / 60)
            yield (
                f"The pay is {format_money(hourly_cents, quote.currency)} an hour, under the "
                f"platform's least of {format_money(least_cents, quote.currency)}. Raise reward in "
                f"study.toml to {format_money(least_reward_cents, '')} or more, under "
                f"{_section(day)}."
            )
    # After a lost reply, the balance may be short because the places have been paid for.
    if wave.is_new and quote.balance_cents is not None and quote.balance_cents < quote.total_cents:
        lacking = format_money(quote.total_cents - quote.balance_cents, quote.currency)
        before = "" if quote.has_fees else ", before fees"
        fewer = "" if last.follow_up_day else ", or ask for fewer places"
        yield f"The balance is {lacking} short{before}. Add funds{fewer}."
    if any(platform.study(p.remote_id).state != "finished" for p in wave.earlier if p.remote_id):
        yield "An earlier wave is still open. Stop it first, or add places to it."


def _section(follow_up_day: int | None) -> str:
    return f"the [[follow_ups]] of day {follow_up_day}" if follow_up_day else "[paid]"


def _store(session: Session, wave: Wave, currency: str) -> None:
    for posting in wave.replaces:
        session.delete(posting)
    for posting in wave.unpublished:
        posting.currency = currency
        session.add(posting)
    session.commit()


def _publish(
    session: Session, platform: Platform, postings: list[Posting], offers: list[Offer]
) -> None:
    """Each fact is committed before the next call, so a second run finds what the first did."""
    for posting, offer in zip(postings, offers, strict=True):
        try:
            posting.remote_id = posting.remote_id or platform.draft(offer)
        except Declined:
            _forget_undrafted(session, postings)
            raise
        session.commit()
    for posting in postings:
        platform.publish(posting.remote_id or "")
        posting.published_at = now()
        session.commit()


def _forget_undrafted(session: Session, postings: list[Posting]) -> None:
    """Delete a plan that the platform refused outright, so that a corrected one can follow."""
    if not any(posting.remote_id for posting in postings):
        for posting in postings:
            session.delete(posting)
        session.commit()


def url_problem(runtime: Runtime, url: str, *, local_will_do: bool) -> str | None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        return f"{url} is not a plain web address. Give one such as https://speech.example.org/."
    if is_loopback(url) and not local_will_do:
        return f"{url} works on this machine only. Give the study's public HTTPS address."
    if parts.scheme != "https" and not is_loopback(url):
        return f"{url} is not HTTPS, so browsers would refuse the microphone."
    try:
        reply = HttpClient(url, url.rstrip("/")).request("GET", "/api/study", timeout_s=10)
        found = reply.json() if reply.status_code == 200 else None
    except Blocked as error:
        return str(error)
    except NoAnswer as error:
        return f"The study's address does not answer. {error} Start `serve` behind it."
    except ValueError:
        found = None
    if not isinstance(found, dict) or found.get("id") != derived_key(runtime.secret, "id"):
        return f"{url} answers, but not with this study. Serve this folder there."
    if found.get("version") != runtime.study.version:
        return f"{url} serves this study as it was before an edit. Restart `serve`."
    return None
