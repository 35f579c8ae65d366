"""Letting a speaker in: to a new visit at the moment of consent, or back into their own."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import timedelta
from http import HTTPStatus

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from speechnorms.collector import recruiters
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.models import Invitation, Invitee, Posting, Speaker, Token, Visit, now
from speechnorms.collector.recruiters import link
from speechnorms.collector.recruiters.arrival import Arrival, bad_link
from speechnorms.collector.recruiters.platform import PlatformError
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.store import database
from speechnorms.collector.study.secret import hashed
from speechnorms.collector.visiting import forms, shared_device, takes, visits
from speechnorms.collector.visiting.waiting_room import WaitingRoom

log = logging.getLogger(__name__)

_PLACE_HELD = timedelta(hours=2)  # An unfinished visit on the open link holds its place this long.
_ON_OPEN_LINK = (Visit.recruiter == "link", Visit.submission_id.is_(None))
_MAX_VISITS_OF_ONE_PERSON = 2  # A panel ID with more visits is taken for a placeholder.


@dataclass(frozen=True, kw_only=True)
class Caller:
    token: str
    client: int  # a number that stands for their network in the waiting room
    query: Mapping[str, str]  # their link's query
    consent: str | None  # the digest of the text that they agreed to
    browser: str
    anew: bool  # they say that an earlier visit with their link's panel ID is someone else's


class _LostRace(Exception):
    """Another device has just begun a visit with the same panel ID."""


def admit(session: Session, runtime: Runtime, waiting_room: WaitingRoom, caller: Caller) -> Visit:
    """Open the caller's visit, or begin it if they have consented. Asking twice gives one visit.

    Without consent nothing new is stored, and a newcomer hears whether they would be refused.
    """
    # A repeat of this call, or the same person's other device, may store the visit first, and may
    # take the last place with it. The second attempt then finds that visit.
    for is_last_attempt in (False, True):
        try:
            return _open_or_begin(session, runtime, waiting_room, caller)
        except (IntegrityError, _LostRace):
            session.rollback()
        except RequestRefused as refusal:
            if refusal.code == "full" and not is_last_attempt:
                continue
            if refusal.code not in ("wait", "no_visit"):  # Any other refusal is final.
                waiting_room.leave(caller.token)
            raise
    raise RequestRefused(HTTPStatus.SERVICE_UNAVAILABLE, "busy", "Try again.")


def may_refuse(runtime: Runtime, arrival: Arrival) -> bool:
    """Whether a newcomer could be turned away, so that their page must ask before consent."""
    return arrival != Arrival(recruiter="link") or runtime.study.settings.link.places is not None


def _open_or_begin(
    session: Session, runtime: Runtime, waiting_room: WaitingRoom, caller: Caller
) -> Visit:
    arrival = recruiters.arrival_of(caller.query)
    if visit := visits.find(session, caller.token):
        return _follow_assignment(session, visit, caller.token, arrival)
    is_shared = shared_device.is_shared(session, runtime.secret, caller.query)
    if visit := _visit_of_personal_link(session, arrival):
        if is_shared and not visits.find(session, caller.token):  # It may be this call's repeat.
            shared_device.check_reopening(session, runtime.secret, visit, caller.query)
        return _grant_token(session, visit, caller.token, is_guest=is_shared)

    unfinished = None if caller.anew else _visit_of_panel_id(session, arrival)
    if unfinished is None:
        _check_link(session, runtime, arrival, caller.query)
    _check_consent(session, arrival, caller.consent)
    waiting_room.enter(caller.token, caller.client)
    visit = unfinished or _new_visit(session, runtime, arrival, caller)
    return _grant_token(session, visit, caller.token, is_guest=is_shared or unfinished is not None)


def _grant_token(session: Session, visit: Visit, token: str, *, is_guest: bool) -> Visit:
    """Let the token open the visit, and commit both."""
    takes.refuse_withdrawn(session, visit.id, lock=True)
    session.add(Token(sha256=hashed(token), visit_id=visit.id, is_guest=is_guest))
    session.commit()
    return visit


def _visit_of_panel_id(session: Session, arrival: Arrival, *, besides: str = "") -> Visit | None:
    """Find the unfinished visit with this link's panel ID, or refuse if one has ended."""
    if (panel_id := link.panel_id(arrival)) is None:
        return None
    counts = Visit.has_ended | Speaker.withdrawn_at.is_(None)
    theirs = select(Visit).join(Speaker).where(*_ON_OPEN_LINK, counts, Visit.id != besides)
    theirs = theirs.where(Visit.participant_id == panel_id).order_by(Visit.position.desc())
    found = session.scalars(theirs.limit(_MAX_VISITS_OF_ONE_PERSON + 1)).all()
    if not 0 < len(found) <= _MAX_VISITS_OF_ONE_PERSON:
        return None
    if any(visit.has_ended for visit in found):
        raise _taken_part()
    return found[0]


def _visit_of_personal_link(session: Session, arrival: Arrival) -> Visit | None:
    if not arrival.is_personal:
        return None
    theirs = select(Visit).filter_by(
        recruiter=arrival.recruiter, submission_id=arrival.submission_id
    )
    # MTurk gives a returned assignment's ID to the next worker.
    by_platform = arrival.recruiter in recruiters.PLATFORMS
    return session.scalar(
        theirs.filter_by(participant_id=arrival.participant_id) if by_platform else theirs
    )


def _follow_assignment(session: Session, visit: Visit, token: str, arrival: Arrival) -> Visit:
    """An MTurk worker whose time ran out accepts the HIT again, under a new assignment's ID.

    Their visit moves to it, so that the work can be submitted and paid. Only its token can move
    it, since anyone can type a worker's ID.
    """
    earlier = _arrival_at(visit)
    is_same_hit = arrival == replace(earlier, submission_id=arrival.submission_id)
    if visit.recruiter != "mturk" or arrival == earlier or not is_same_hit:
        return visit
    if begun_elsewhere := _visit_of_personal_link(session, arrival):
        session.merge(Token(sha256=hashed(token), visit_id=begun_elsewhere.id))
    elif not _is_confirmed(visit):
        visit.submission_id = arrival.submission_id
    session.commit()
    return begun_elsewhere or visit


def _check_link(
    session: Session, runtime: Runtime, arrival: Arrival, query: Mapping[str, str]
) -> None:
    """Make the checks that need no call to a platform, so that nobody waits in line in vain."""
    if arrival.recruiter == "rehearsal":
        if not link.is_rehearsal_key(runtime.secret, query):
            raise bad_link("The rehearsal's key is another study's. Name the folder being served.")
    elif arrival.recruiter in recruiters.PLATFORMS:
        if any(visit.verified for visit in _finished_visits(session, arrival)):
            raise _taken_part()
        _check_launched(session, arrival)
        _check_invited(session, arrival)
    elif arrival.is_personal:
        if session.get(Invitation, arrival.submission_id) is None:
            raise bad_link("No invitation has this code.")
    elif (places := runtime.study.settings.link.places) is not None:
        _check_places(session, places - 1)


def _check_consent(session: Session, arrival: Arrival, consent: str | None) -> None:
    """Refuse a caller who has not consented, first telling them if they have taken part."""
    if consent is None:
        _check_first_time(session, arrival)
        raise RequestRefused(HTTPStatus.UNAUTHORIZED, "no_visit", "No visit yet. Send the consent.")
    visits.find_consent(session, consent)


def _check_first_time(session: Session, arrival: Arrival) -> None:
    """Refuse a participant who has a finished visit that the platform confirms.

    An unconfirmed visit does not count, since it may be someone else's and can never be paid.
    """
    on_platform = arrival.recruiter in recruiters.PLATFORMS
    if on_platform and any(map(_is_confirmed, _finished_visits(session, arrival))):
        raise _taken_part()


def _new_visit(session: Session, runtime: Runtime, arrival: Arrival, caller: Caller) -> Visit:
    """Write the visit and, unless the person is known, a new speaker. The caller commits."""
    _check_first_time(session, arrival)
    visit = Visit(browser=caller.browser, consent_digest=caller.consent, **asdict(arrival))
    speaker = _identify(session, visit, arrival, caller.query)
    visit.speaker = speaker or Speaker(simulated=arrival.recruiter == "rehearsal")
    session.add(visit)
    session.flush()
    if arrival.is_open_link:
        # These checks run again under the lock, now that the visit is written, so that two callers
        # at once cannot share the last place or one panel ID.
        database.advisory_lock(session, "places")
        if not caller.anew and _visit_of_panel_id(session, arrival, besides=visit.id):
            raise _LostRace
        if (places := runtime.study.settings.link.places) is not None:
            _check_places(session, places)
    forms.deal(session, runtime.study, visit)
    return visit


def _identify(
    session: Session, visit: Visit, arrival: Arrival, query: Mapping[str, str]
) -> Speaker | None:
    """Note on a new visit what its platform or invitation says, and find its speaker if known."""
    if arrival.recruiter in recruiters.PLATFORMS:
        if posting := _follow_up_posting(session, arrival):
            visit.follow_up_day = posting.follow_up_day
        visit.verified = _verify(arrival)
        if visit.verified:
            return visits.verified_speaker(session, arrival.recruiter, arrival.participant_id)
    elif arrival.is_personal:
        invitation = session.get_one(Invitation, arrival.submission_id)
        visit.participant_id = invitation.label
        visit.follow_up_day = invitation.follow_up_day
        return session.get(Speaker, invitation.speaker_pseudonym)
    elif arrival.recruiter == "rehearsal" and (day := link.rehearsed_day(query)):
        visit.follow_up_day = day
        return _rehearsed_speaker(session, arrival)
    return None


def _rehearsed_speaker(session: Session, arrival: Arrival) -> Speaker:
    """Find the simulated speaker who last came with this voice."""
    theirs = select(Visit).filter_by(recruiter="rehearsal", participant_id=arrival.participant_id)
    if visit := session.scalar(theirs.order_by(Visit.position.desc())):
        return visit.speaker
    raise bad_link("This simulated speaker has made no first visit. Rehearse those first.")


def _follow_up_posting(session: Session, arrival: Arrival) -> Posting | None:
    ours = select(Posting).filter_by(platform=arrival.recruiter, remote_id=arrival.remote_study_id)
    return session.scalar(ours.where(Posting.follow_up_day.is_not(None)))


def _check_invited(session: Session, arrival: Arrival) -> None:
    """A follow-up admits only those on its allowlist, even when the platform cannot be asked."""
    if posting := _follow_up_posting(session, arrival):
        if session.get(Invitee, (posting.key, arrival.participant_id)) is None:
            raise bad_link("This follow-up is only for those who were invited to it.")
        if visits.verified_speaker(session, arrival.recruiter, arrival.participant_id) is None:
            raise takes.withdrawn()


def _check_launched(session: Session, arrival: Arrival) -> None:
    if session.scalar(select(Posting).filter_by(platform=arrival.recruiter).limit(1)) is None:
        raise bad_link(f"This study has not been launched on {arrival.recruiter}.")
    ours = select(Posting).filter_by(remote_id=arrival.remote_study_id)
    # A launch that was cut short may not have stored its ID.
    unnamed = select(Posting).filter_by(remote_id=None, follow_up_day=None)
    if not (session.scalar(ours) or session.scalar(unnamed)):
        raise bad_link("The link is another study's.")


def _verify(arrival: Arrival) -> bool:
    """Ask the platform to confirm an arrival, and refuse if it denies it.

    The result is False if the platform cannot be asked, since its outage must turn nobody away.
    """
    try:
        if recruiters.connect(arrival.recruiter).verify(arrival):
            return True
    except PlatformError as error:
        kind = type(error).__name__  # Its text may hold the participant's ID.
        log.warning("An arrival is unverified until `review`: %s gave %s.", arrival.recruiter, kind)
        return False
    raise bad_link("The platform knows no such submission by this participant.")


def _is_confirmed(visit: Visit) -> bool:
    """Whether the platform confirms, or has confirmed, that the submission is this person's."""
    try:
        return visit.verified or recruiters.connect(visit.recruiter).verify(_arrival_at(visit))
    except PlatformError:
        return False


def _arrival_at(visit: Visit) -> Arrival:
    return Arrival(**{field.name: getattr(visit, field.name) for field in fields(Arrival)})


def _finished_visits(session: Session, arrival: Arrival) -> Sequence[Visit]:
    """Find the visits that bar this one: any, or for a follow-up those to the same follow-up."""
    theirs = select(Visit).filter_by(
        recruiter=arrival.recruiter, participant_id=arrival.participant_id
    )
    if posting := _follow_up_posting(session, arrival):
        theirs = theirs.filter_by(follow_up_day=posting.follow_up_day)
    return session.scalars(theirs.where(Visit.has_ended)).all()


def _taken_part() -> RequestRefused:
    return RequestRefused(HTTPStatus.FORBIDDEN, "taken_part", "This participant has taken part.")


def _check_places(session: Session, most_taken: int) -> None:
    holding = Visit.completed_at.is_not(None) | (Visit.consented_at > now() - _PLACE_HELD)
    holding &= Visit.screened_out_at.is_(None)
    n_taken = select(func.count()).where(*_ON_OPEN_LINK, holding, Visit.decision != "rejected")
    if session.scalars(n_taken).one() > most_taken:
        session.rollback()
        raise RequestRefused(HTTPStatus.FORBIDDEN, "full", "The open link's places are taken.")
