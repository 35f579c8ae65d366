"""Whose voice a take holds, when two visits' takes have the same sound.

A copy cannot come before its original. So the earlier take is cleared once its visit is approved
or the later one is turned down, while the later take is cleared only by approving its own visit.
Nothing clears a later take once the earlier one's speaker has withdrawn. Where a speaker has
replayed their own take, only the later one is in doubt.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from speechnorms.collector.models import REPEATED_TAKE_IDS, Duplicate, LoneDuplicate, Take, Visit
from speechnorms.collector.review.decision import DECISION, HAS_REVOKED_CONSENT, reopen

# Approving the visit clears "shared" and "maybe_withdrawn", but never "withdrawn_copy".
Doubt = Literal["shared", "maybe_withdrawn", "withdrawn_copy"]


@dataclass(frozen=True, kw_only=True)
class Twin:
    """Another visit's take that holds the same sound."""

    take: Take
    speaker: str
    likeness: float
    is_earlier: bool


class _Side(NamedTuple):
    is_approved: bool
    is_turned_down: bool
    has_revoked_consent: bool
    speaker: str | None = None


def doubts(session: Session) -> dict[str, Doubt]:
    """Give the doubt about each take that shares its sound and is not cleared, by the take's ID."""
    sides, pairs = _sides_and_pairs(session)
    lone = dict(session.execute(select(LoneDuplicate.take_id, LoneDuplicate.is_later)).all())
    found: dict[str, Doubt] = {}
    unsure = [take_id for take_id, is_later in lone.items() if not is_later]
    copies = [take_id for take_id, is_later in lone.items() if is_later]
    later_than = defaultdict(list)
    for later, earlier in pairs:
        later_than[earlier].append(later)
        found[later] = "shared"
        if sides[earlier].has_revoked_consent:
            copies.append(later)
        is_replay = sides[later].speaker and sides[later].speaker == sides[earlier].speaker
        if not (is_replay or sides[later].is_turned_down):
            found[earlier] = "shared"
            if sides[later].has_revoked_consent:
                unsure.append(earlier)
    found |= dict.fromkeys(unsure, "maybe_withdrawn")
    found = {take_id: doubt for take_id, doubt in found.items() if not sides[take_id].is_approved}
    while copies:  # A copy of a copy holds the same voice.
        found[copy := copies.pop()] = "withdrawn_copy"
        copies += later_than.pop(copy, [])
    return found


def keep_doubts(session: Session, erased: Collection[str], uncompared: Collection[str]) -> None:
    """Before takes are erased, mark those of others that may hold the same voice.

    `uncompared` are takes that could not be compared, and now never can be with the `erased`.
    """
    sides, pairs = _sides_and_pairs(session)
    is_later = dict.fromkeys(uncompared, False)
    for later, earlier in pairs:
        if earlier in erased:
            is_later[later] = True
        elif later in erased and not (sides[earlier].is_approved or sides[later].is_turned_down):
            is_later.setdefault(earlier, False)
    others = select(Take.id).where(Take.id.in_(is_later.keys() - erased))
    for take_id in session.scalars(others).all():
        lone = session.get(LoneDuplicate, take_id) or LoneDuplicate(take_id=take_id)
        lone.is_later = lone.is_later or is_later[take_id]
        session.add(lone)
        if take_id in uncompared:
            reopen(session, take_id)
    session.flush()


def twins_of(session: Session, visit_id: str) -> dict[str, list[Twin]]:
    """List the twins of each of a visit's takes, by its ID. An empty list means an erased twin."""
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
        is_earlier = theirs is Duplicate.earlier_take_id
        for take_id, take, speaker, likeness in session.execute(query):
            twin = Twin(take=take, speaker=speaker, likeness=likeness, is_earlier=is_earlier)
            found[take_id].append(twin)
    lone = select(Take.id).join(LoneDuplicate).where(Take.visit_id == visit_id)
    return {take_id: [] for take_id in session.scalars(lone)} | found


def _sides_and_pairs(session: Session) -> tuple[dict[str, _Side], list[tuple[str, str]]]:
    """What is known of each take that shares its sound, and the pairs as later and earlier."""
    pairs = session.execute(select(Duplicate.take_id, Duplicate.earlier_take_id)).all()
    is_refused = Take.overruled_at.is_not(None) & Take.accepted.is_(False)
    query = select(
        Take.id, is_refused, Visit.decision, DECISION, HAS_REVOKED_CONSENT, Visit.speaker_pseudonym
    ).join(Take.visit)
    # A running server may add or erase a pair between these queries. Its takes are then in doubt.
    sides: dict[str, _Side] = defaultdict(lambda: _Side(False, False, False))
    for take_id, refused, own, decision, has_revoked_consent, speaker in session.execute(
        query.where(Take.id.in_(REPEATED_TAKE_IDS))
    ):
        sides[take_id] = _Side(
            is_approved=own == "approved",
            is_turned_down=refused or bool({own, decision} & {"asked_to_return", "rejected"}),
            has_revoked_consent=has_revoked_consent,
            speaker=speaker,
        )
    return sides, [(later, earlier) for later, earlier in pairs]
