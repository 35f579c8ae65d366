"""Personal links, for a clinic's patients or a panel's members."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.analysis import tables
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Invitation, Speaker, Visit
from speechnorms.collector.runtime import open_study
from speechnorms.collector.store import database
from speechnorms.collector.visiting.shared_device import own_device_query

COLUMNS = ["label", "speaker", "link"]
MAX_LABEL_CHARACTERS = 200


def invite(
    folder: Path | str,
    url: str,
    labels: Iterable[str] | pd.DataFrame,
    *,
    again: bool = False,
    patients: bool = False,
    own_device: bool = False,
) -> pd.DataFrame:
    """Make a personal link for each person. A label that has a link gets the same one.

    Parameters
    ----------
    folder
        A study's folder. The study may be running.
    url
        The study's public address, such as `https://speech.example.org`.
    labels
        Your own codes for people, or the pseudonyms of earlier speakers; or a table with these
        in a column named `label`. Labels never enter a corpus.
    again
        Give those who have used their link a new one. Their visits share one speaker.
    patients
        Declare these people patients, who never enter the norms or quotas. This must agree with
        how each label was first invited. A patient's link opens its visit only once, since the
        device may be a clinic's.
    own_device
        Give patients the link for a device of their own, which opens its visit again.

    Returns
    -------
    A row for each person: `label`, `speaker` (the pseudonym) and `link`. Keep it private.

    Examples
    --------
    >>> links = invite("my-study", "https://speech.example.org", ["clinic-007"])
    """
    check_address(url)
    with open_study(folder) as (session, runtime):
        made = make_invitations(session, labels, again=again, patients=patients)
        secret = runtime.secret if patients and own_device else None
        links = [(each.label, each.speaker_pseudonym, link_of(url, each, secret)) for each in made]
    return pd.DataFrame(links, columns=COLUMNS)


def make_invitations(
    session: Session, labels: Iterable[str] | pd.DataFrame, *, again: bool, patients: bool
) -> list[Invitation]:
    """Do the work of `invite` in an open study, and commit it."""
    wanted = _distinct(labels)
    database.advisory_lock(session, "invite")
    invitations = _invitations(session, wanted, again, patients)
    session.commit()
    return invitations


def check_address(url: str) -> None:
    if not re.fullmatch(r"https?://[^\s/?#]+/?", url):
        raise SpeechnormsError(
            f"{url} is not a study's address. Give one such as https://speech.example.org."
        )


def link_of(url: str, invitation: Invitation, secret: str | None = None) -> str:
    """With the study's `secret`, this is the link for a patient's own device."""
    query = own_device_query(secret, invitation.code) if secret else {"invite": invitation.code}
    return f"{url.rstrip('/')}/?{urlencode(query)}"


def _distinct(labels: Iterable[str] | pd.DataFrame) -> list[str]:
    if isinstance(labels, pd.DataFrame):
        labels = labels[tables.require_column(labels, "label")]
    if isinstance(labels, pd.Series):
        # Otherwise one blank among numbers would turn 101 into 101.0.
        labels = labels.convert_dtypes()
    given = [labels] if isinstance(labels, str) else labels
    stripped = (str(label).strip() for label in given if not pd.isna(label))
    distinct = list(dict.fromkeys(filter(None, stripped)))
    if len(longest := max(distinct, key=len, default="")) > MAX_LABEL_CHARACTERS:
        raise SpeechnormsError(
            f"The label {longest[:30]!r}... has over {MAX_LABEL_CHARACTERS} characters. Shorten it."
        )
    return distinct


def _invitations(
    session: Session, labels: Sequence[str], again: bool, patients: bool
) -> list[Invitation]:
    """Find or make the invitations in a few statements, since on SQLite speakers wait meanwhile."""
    # A follow-up's link is left out, since its label may be a panel's ID and not the researcher's.
    unplanned = select(Invitation).filter_by(follow_up_day=None)
    earlier = session.scalars(unplanned.order_by(Invitation.created_at)).all()
    latest = {invitation.speaker_pseudonym: invitation for invitation in earlier}
    used = set(session.scalars(select(Visit.submission_id))) - {None} if again else set()
    speakers = {speaker.pseudonym: speaker for speaker in session.scalars(select(Speaker))}
    speakers |= {each.label: speakers[each.speaker_pseudonym] for each in earlier}
    if patients:  # `p017` typed for P017 must not split a patient's history.
        known = [each.label for each in earlier if speakers[each.label].is_patient]
        spelt = {label.casefold(): label for label in reversed([*known, *labels])}
        labels = [label if label in speakers else spelt[label.casefold()] for label in labels]
    unknown = [label for label in labels if label not in speakers]
    newcomers = {label: Speaker(simulated=False, is_patient=patients) for label in unknown}
    session.add_all(newcomers.values())
    session.flush()
    speakers |= newcomers

    for label in labels:
        speaker = speakers[label]
        if speaker.withdrawn_at:
            raise SpeechnormsError(f"{label} has withdrawn. Leave them out of the list.")
        if speaker.is_patient and not patients:
            raise SpeechnormsError(f"{label} is a patient. Invite them with `patients=True`.")
        if patients and not speaker.is_patient:
            raise SpeechnormsError(
                f"{label} is a reference speaker, and cannot become a patient. Choose another "
                "label. If this person is a patient, also keep their earlier visits out of the "
                "norms: hold them under Review."
            )
        last = latest.get(speaker.pseudonym)
        if last is None or last.code in used:
            latest[speaker.pseudonym] = Invitation(
                label=last.label if last else label, speaker_pseudonym=speaker.pseudonym
            )
            session.add(latest[speaker.pseudonym])
    return [latest[speakers[label].pseudonym] for label in labels]
