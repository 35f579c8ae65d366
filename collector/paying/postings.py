"""A study's published postings, and the platforms that they are on."""

from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Posting
from speechnorms.collector.recruiters.platform import Platform

Platforms = dict[str, Platform]  # by name
TITLES = {"prolific": "Prolific", "mturk": "MTurk"}


class RemotePosting(NamedTuple):
    posting: Posting
    remote_id: str
    platform: Platform


def connect_platforms(session: Session) -> Platforms:
    """One connection to each platform that the study is on, for all of a command's calls."""
    names = session.scalars(select(Posting.platform).distinct())
    return {name: recruiters.connect(name) for name in names}


def latest_wave(session: Session) -> list[Posting]:
    """The postings of the last launch of first visits that reached a platform."""
    known = select(Posting).where(Posting.remote_id.is_not(None), Posting.follow_up_day.is_(None))
    newest = session.scalar(known.order_by(Posting.created_at.desc()).limit(1))
    if newest is None:
        return []
    return list(session.scalars(known.filter_by(platform=newest.platform, wave=newest.wave)))


def follow_up_postings(session: Session) -> list[Posting]:
    known = Posting.remote_id.is_not(None) & Posting.follow_up_day.is_not(None)
    return list(session.scalars(select(Posting).where(known).order_by(Posting.created_at)))


def remote_postings(session: Session, platforms: Platforms) -> list[RemotePosting]:
    """Each posting that one of these platforms knows of, by follow-up and then oldest first."""
    theirs = select(Posting).where(Posting.platform.in_(platforms))
    in_order = (Posting.follow_up_day.nulls_first(), Posting.wave, Posting.quota)
    postings = session.scalars(theirs.order_by(*in_order))
    found = [RemotePosting(p, p.remote_id, platforms[p.platform]) for p in postings if p.remote_id]
    if not found:
        raise SpeechnormsError(
            "This study has not been launched on a platform. Run `speechnorms launch` first. "
            "Visits by link are reviewed on the dashboard."
        )
    return found
