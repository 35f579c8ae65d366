"""Personal links, for a clinic's patients or a panel's members."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Invitation, Speaker, Visit
from speechnorms.collector.site import opened
from speechnorms.collector.store import database

COLUMNS = ["label", "speaker", "link"]
MAX_LABEL_CHARACTERS = 200


def invite(
    folder: Path | str, url: str, labels: Sequence[str], *, again: bool = False
) -> pd.DataFrame:
    """A link for each label, which is the researcher's own name for a person, or a pseudonym.

    A label that has a link gets the same one. With `again`, those who have used theirs get a new
    one, and their visits share one speaker.
    """
    for label in (label for label in labels if len(label) > MAX_LABEL_CHARACTERS):
        raise SpeechnormsError(
            f"The label {label[:30]!r}... has over {MAX_LABEL_CHARACTERS} characters. Shorten it."
        )
    with opened(folder) as (session, _):
        database.take_turn(session, "invite")
        invitations = [_invitation(session, label, again) for label in dict.fromkeys(labels)]
        session.commit()
        links = [
            (i.label, i.speaker_pseudonym, f"{url.rstrip('/')}/?invite={i.code}")
            for i in invitations
        ]
    return pd.DataFrame(links, columns=COLUMNS)


def _invitation(session: Session, label: str, again: bool) -> Invitation:
    theirs = (Invitation.label == label) | (Invitation.speaker_pseudonym == label)
    last = session.scalar(select(Invitation).where(theirs).order_by(Invitation.created_at.desc()))
    speaker = session.get(Speaker, last.speaker_pseudonym if last else label)
    if speaker and speaker.withdrawn_at:
        raise SpeechnormsError(f"{label} has withdrawn. Leave them out of the list.")
    if last and not (again and session.scalar(select(Visit).filter_by(submission_id=last.code))):
        return last
    if speaker is None:
        session.add(speaker := Speaker(simulated=False))
        session.flush()
    invitation = Invitation(
        label=last.label if last else label, speaker_pseudonym=speaker.pseudonym
    )
    session.add(invitation)
    session.flush()
    return invitation
