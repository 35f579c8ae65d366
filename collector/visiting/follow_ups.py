"""Who is due for a follow-up, and the personal links of those who came by link."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Literal

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.models import Invitation, now
from speechnorms.collector.recruiters import link
from speechnorms.collector.recruiters.arrival import Arrival
from speechnorms.collector.review.summary import VisitSummary, first_visits, summaries
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import database
from speechnorms.collector.study import Study
from speechnorms.collector.study.settings import FollowUp
from speechnorms.collector.visiting.invitations import check_address, link_of

State = Literal["overdue", "due", "coming"]
Route = Literal["personal_link", "panel", "anonymous", "prolific", "mturk"]
COLUMNS = ["label", "speaker", "route", "follow_up_day", "days_since_first", "state", "link"]
# Each text says why those who came by this route get no link.
WITHOUT_LINK: dict[Route, str] = {
    "anonymous": "They came by the open link with no ID, so they cannot be reached.",
    "prolific": "They came from Prolific. `speechnorms launch --follow-ups` invites them there.",
    "mturk": "They came from MTurk, where follow-ups are not supported.",
}


@dataclass(frozen=True, kw_only=True)
class Recall:
    """The follow-up that one speaker is to do next."""

    first: VisitSummary  # The days count from this visit.
    visits: list[VisitSummary]  # These are all of the speaker's visits.
    follow_up: FollowUp
    last_day: int
    days_since_first: int

    @property
    def state(self) -> State:
        if self.days_since_first < self.follow_up.day:
            return "coming"
        return "due" if self.days_since_first <= self.last_day else "overdue"

    @property
    def route(self) -> Route:
        if self.first.recruiter in recruiters.PLATFORMS:
            return "prolific" if self.first.recruiter == "prolific" else "mturk"
        if self.first.submission_id or self.first.is_patient:  # A patient's may be an upload.
            return "personal_link"
        arrival = Arrival(recruiter="link", participant_id=self.first.participant_id)
        return "panel" if link.panel_id(arrival) else "anonymous"

    @property
    def label(self) -> str:
        """The researcher's or the panel's name for the person, or "" if they get no link."""
        return "" if self.route in WITHOUT_LINK else self.first.participant_id or ""


def list_follow_ups(folder: Path | str, url: str, *, own_device: bool = False) -> pd.DataFrame:
    """List who is overdue, due or coming due for a follow-up, with links where they are due.

    Parameters
    ----------
    folder
        A study that plans follow-ups. It may be running.
    url
        The study's public address, such as `https://speech.example.org`.
    own_device
        Give patients the link for a device of their own, and not the one for a clinic's.

    Returns
    -------
    A row for each speaker with a follow-up still to do. `route` says how they came. `link` is
    empty until they are due, and for those who came anonymously or from a platform. The same
    speaker and follow-up always get the same link. Keep the table private.

    Examples
    --------
    >>> due = list_follow_ups("my-study", "https://speech.example.org")
    """
    check_address(url)
    with open_study(folder) as (session, runtime):
        require_plan(runtime.study)
        found = recalls(session, runtime.study)
        links = personal_links(session, found, url, runtime.secret if own_device else None)
    rows = [
        (
            *(each.label, each.first.speaker, each.route, each.follow_up.day),
            *(each.days_since_first, each.state, links.get(each.first.speaker, "")),
        )
        for each in found
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def require_plan(study: Study) -> None:
    if not study.settings.follow_ups:
        raise SpeechnormsError(
            "study.toml plans no follow-up. Add a [[follow_ups]] section, such as one with day = 7."
        )


def recalls(session: Session, study: Study) -> list[Recall]:
    """Find each real speaker's next follow-up. Those whose window ends first come first."""
    visits, settings, moment = summaries(session), study.settings, now()
    by_speaker = defaultdict(list)
    for visit in visits:
        by_speaker[visit.speaker].append(visit)
    found = []
    for first in first_visits(visits):
        days, theirs = max(0, (moment - first.consented_at).days), by_speaker[first.speaker]
        # A follow-up that was missed lapses when the next one begins.
        since = max((each.day for each in settings.follow_ups if each.day <= days), default=0)
        for each in settings.follow_ups:
            if each.day >= since and not any(_fulfils(visit, each, first) for visit in theirs):
                recall = Recall(
                    first=first,
                    visits=theirs,
                    follow_up=each,
                    last_day=settings.last_day(each),
                    days_since_first=days,
                )
                found.append(recall)
                break
    return sorted(found, key=lambda each: each.last_day - each.days_since_first)


def personal_links(
    session: Session, found: list[Recall], url: str, secret: str | None = None
) -> dict[str, str]:
    """Find or make a link for each who is due or overdue and can be reached, by pseudonym.

    With the study's `secret`, a patient's link is the one for their own device.
    """
    wanted = {
        (each.first.speaker, each.follow_up.day): each.label
        for each in found
        if each.label and each.state != "coming"
    }
    database.advisory_lock(session, "invite")
    stored = select(Invitation).where(Invitation.follow_up_day.is_not(None))
    # The oldest link comes last, and so stays the one that is shown.
    newest_first = session.scalars(stored.order_by(Invitation.created_at.desc()))
    made = {(each.speaker_pseudonym, each.follow_up_day): each for each in newest_first}
    for speaker, day in wanted.keys() - made.keys():
        label = wanted[speaker, day]
        made[speaker, day] = Invitation(label=label, speaker_pseudonym=speaker, follow_up_day=day)
        session.add(made[speaker, day])
    session.flush()
    secret_of = {each.first.speaker: secret for each in found if each.first.is_patient}
    links = {name: link_of(url, made[name, day], secret_of.get(name)) for name, day in wanted}
    session.commit()
    return links


def _fulfils(visit: VisitSummary, follow_up: FollowUp, first: VisitSummary) -> bool:
    """A finished visit does if it was for this follow-up, or began on its day or later."""
    is_late_enough = visit.consented_at - first.consented_at >= timedelta(days=follow_up.day)
    is_for_it = visit.follow_up_day == follow_up.day
    return visit.completed_at is not None and (is_for_it or is_late_enough)
