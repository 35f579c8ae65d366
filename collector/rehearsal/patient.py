"""A simulated patient, who comes twice by personal links and is hoarser the second time."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from sqlalchemy import select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Invitation, Speaker, Visit
from speechnorms.collector.rehearsal.client import Client
from speechnorms.collector.rehearsal.crowd import check_served
from speechnorms.collector.rehearsal.speaker import VisitLog, visit
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import load_study
from speechnorms.collector.visiting.invitations import make_invitations


def rehearse_patient(
    folder: Path | str,
    url: str,
    *,
    label: str = "Simulated patient",
    day: int = 90,
    seed: int = 1000,
) -> str:
    """Send a simulated patient through a running study twice, with a worse voice the second time.

    Parameters
    ----------
    folder, url
        The study that is being served, and its link.
    label
        The patient's label, which nobody may have yet.
    day
        The first visit is dated this many days ago.
    seed
        The voice follows from it. An even seed gives a woman.

    Returns
    -------
    The patient's pseudonym.

    Examples
    --------
    >>> from speechnorms.collector.serving.server import Server
    >>> with Server("my-study", port=0) as server:
    ...     pseudonym = rehearse_patient("my-study", server.url)
    """
    if day < 1:
        raise SpeechnormsError(f"`day` is {day}. Give the days between the visits, such as 90.")
    study, voice = load_study(folder), Voice.random(seed)
    check_served(study, url)
    with open_study(folder) as (session, _):
        if session.scalar(select(Invitation).filter_by(label=label.strip())) or not label.strip():
            raise SpeechnormsError(f"`label` {label!r} is taken or empty. Choose another.")
        session.add(speaker := Speaker(simulated=True, is_patient=True))
        session.flush()
        pseudonym = speaker.pseudonym
        session.add(Invitation(label=label.strip(), speaker_pseudonym=pseudonym))
        for today in (voice, worsened(voice.on_day(day))):
            [invitation] = make_invitations(session, [pseudonym], again=True, patients=True)
            arrival = {"invite": invitation.code}
            session.commit()
            with closing(Client(url)) as client:
                visit(client, study, today, VisitLog(), fast=True, arrival=arrival)
            if today is voice:
                first = session.scalars(select(Visit).filter_by(speaker_pseudonym=pseudonym)).one()
                for moment in ("consented_at", "microphone_tested_at", "completed_at"):
                    setattr(first, moment, getattr(first, moment) - timedelta(days=day))
                session.commit()
    return pseudonym


def worsened(voice: Voice) -> Voice:
    """Make a voice rougher, breathier and slower, by far more than it varies from day to day."""
    return replace(
        voice,
        jitter=4 * voice.jitter,
        shimmer=3.5 * voice.shimmer,
        breath_db=voice.breath_db + 12,
        words_per_minute=0.7 * voice.words_per_minute,
    )
