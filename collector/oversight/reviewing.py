"""A researcher's review of visits. Every decision is safe to repeat, and none alters audio."""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select, update
from sqlalchemy.orm import Session, aliased

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Duplicate, LoneDuplicate, Take, Visit, now
from speechnorms.collector.oversight.standing import Standing, standings

MAX_TRANSCRIPT_CHARACTERS = 10_000


@dataclass(frozen=True, kw_only=True)
class Twin:
    """Another speaker's take that holds the same sound."""

    take: Take
    speaker: str
    likeness: float


def queue(session: Session, *, simulated: bool = False, search: str = "") -> list[Standing]:
    """Visits that need a look, oldest first, and then the rest, newest first.

    `search` is any part of a pseudonym, a completion code or a platform's ID, in either case.
    """
    visits = standings(session, simulated=simulated)
    if wanted := search.strip().casefold():
        visits = [visit for visit in visits if wanted in _names(visit)]
    rest = [visit for visit in reversed(visits) if not visit.needs_a_look]
    return [visit for visit in visits if visit.needs_a_look] + rest


def next_to_review(session: Session, current: Visit) -> Standing | None:
    """The next other visit that needs a look, going round to those that were skipped."""
    visits = standings(session, simulated=current.speaker.simulated)
    place = [visit.visit_id for visit in visits].index(current.id)
    return next((each for each in visits[place + 1 :] + visits[:place] if each.needs_a_look), None)


def takes_of(session: Session, visit_id: str) -> list[Take]:
    """The acknowledged takes, in the order spoken."""
    finished = select(Take).where(Take.visit_id == visit_id, Take.finished_at.is_not(None))
    return list(session.scalars(finished.order_by(Take.finished_at)))


def twins_of(session: Session, visit_id: str) -> dict[str, list[Twin]]:
    """By the ID of this visit's take, whether it came first or second. None is left if erased."""
    own, found = aliased(Take), defaultdict(list)
    sides = (Duplicate.take_id, Duplicate.earlier_take_id)
    for ours, theirs in (sides, sides[::-1]):
        query = (
            select(own.id, Take, Visit.speaker_pseudonym, Duplicate.likeness)
            .select_from(Duplicate)
            .join(own, own.id == ours)
            .join(Take, Take.id == theirs)
            .join(Take.visit)
            .where(own.visit_id == visit_id)
        )
        for take_id, take, speaker, likeness in session.execute(query):
            found[take_id].append(Twin(take=take, speaker=speaker, likeness=likeness))
    lone = select(Take.id).join(LoneDuplicate).where(Take.visit_id == visit_id)
    return {take_id: [] for take_id in session.scalars(lone)} | found


def overrule(session: Session, take_id: str, *, accepted: bool) -> None:
    """The check's reason stays on record, and no later check undoes this."""
    decision = update(Take).values(accepted=accepted, overruled_at=now(), check_due_at=None)
    session.execute(decision.where(Take.id == take_id))
    session.commit()


def correct_transcript(session: Session, take_id: str, typed: str) -> None:
    """Nothing typed removes the correction."""
    text = " ".join(typed.replace("\0", "").split())
    if len(text) > MAX_TRANSCRIPT_CHARACTERS:
        raise SpeechnormsError(
            f"A transcript has at most {MAX_TRANSCRIPT_CHARACTERS:,} characters. Shorten it."
        )
    session.execute(update(Take).where(Take.id == take_id).values(transcript=text or None))
    session.commit()


def approve(session: Session, visit: Visit, *, approved: bool) -> None:
    """Only marks the visit. Money moves with `paying.review`."""
    visit.approved_at = (visit.approved_at or now()) if approved else None
    session.commit()


def _names(visit: Standing) -> str:
    names = (visit.speaker, visit.completion_code, visit.participant_id, visit.submission_id)
    return "\n".join(filter(None, [*names, visit.visit_id])).casefold()
