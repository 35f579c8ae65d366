"""Finding takes of different visits that hold one recording. The database says what is left."""

import logging
from collections import Counter, defaultdict

import numpy as np
from sqlalchemy import insert, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from speechnorms.analysis.progress import counted
from speechnorms.collector.errors import DataLost
from speechnorms.collector.models import Duplicate, Fingerprint, Mark, Speaker, Take, Visit
from speechnorms.collector.review.decision import reopen
from speechnorms.collector.store import archive
from speechnorms.collector.store.storage import Storage
from speechnorms.collector.study.tasks import item_definition

log = logging.getLogger(__name__)

# These keep the cost of a take flat as the study grows.
_MAX_TAKES_PER_KEY = 16
_MAX_CANDIDATES = 4
_MIN_SHARED_MARKS = 2
_ONLY_BACKGROUND = ("silent", "no_voice", "noisy")
_LEAK_S = 1  # A stimulus from a loudspeaker can reach this far into a take.


def check_pending(session: Session, storage: Storage) -> int:
    """Compare the waiting takes with all others, and return how many were done.

    Commits as it goes, and is safe beside a running server. A damaged take is logged and stays in
    `pending`. An outage of the storage raises OSError, since no copy could be ruled out.
    """
    take_ids = counted(pending(session), "Looking for repeated audio", unit="take")
    return sum(check(session, storage, take_id) for take_id in take_ids)


def pending(session: Session) -> list[str]:
    """The IDs of real speakers' acknowledged takes that are still to compare, oldest first."""
    # EXCEPT reads two indexes, where NOT EXISTS would read every take's row.
    compared = select(Fingerprint.take_id).where(Fingerprint.compared)
    waiting = (
        select(Take.id)
        .join(Visit)
        .join(Speaker)
        .where(Take.finished_at.is_not(None), ~Speaker.simulated)
        .where(Take.id.in_(select(Take.id).except_(compared)))
    )
    return list(session.scalars(waiting.order_by(Take.position)))


def check(session: Session, storage: Storage, take_id: str) -> bool:
    """Index one take, record its duplicates, and return whether that succeeded."""
    is_done = select(Fingerprint.compared).where(Fingerprint.take_id == take_id)
    for tries_left in (2, 1, 0):
        try:
            if session.scalar(is_done):  # Another thread or node got here first.
                return True
            take = session.get(Take, take_id)
            return take is not None and _check(session, storage, take)
        except (OperationalError, DataLost):
            raise
        # The failure may be temporary, as when another process erases or indexes the take.
        except Exception as error:
            session.rollback()
            if isinstance(error, OSError):
                storage.check()
            if not tries_left:
                log.error("Take %s is not yet compared with others: %s", take_id, error)
    return False


def _check(session: Session, storage: Storage, take: Take) -> bool:
    from speechnorms.analysis.acoustics import fingerprint

    samples = own_sound(session, storage, take)
    marks = fingerprint.marks_of(samples, take.rate_hz)
    # Indexing before looking means that of two copies checked at once, one finds the other.
    _index(session, take, marks.kept)
    candidates = _candidates(session, take, marks.sought)
    sound = fingerprint.comparable(samples, take.rate_hz) if candidates else samples
    for other, lag_s in candidates:
        other_samples = own_sound(session, storage, other)
        other_sound = fingerprint.comparable(other_samples, other.rate_hz)
        if likeness := fingerprint.likeness(sound, other_sound, lag_s):
            earlier, later = sorted([take, other], key=lambda each: (each.position, each.id))
            _record(session, later, earlier, likeness)
    session.execute(update(Fingerprint).where(Fingerprint.take_id == take.id).values(compared=True))
    session.commit()
    return True


def own_sound(session: Session, storage: Storage, take: Take) -> np.ndarray:
    """Read a take without what honest speakers can share: a stimulus, or mere background."""
    from speechnorms.analysis.acoustics.sound import SoundStream

    nothing = np.zeros(0, "f4")
    if not take.accepted and take.reason in _ONLY_BACKGROUND:
        return nothing
    samples = archive.read_samples(session, storage, take)
    if not take.stimulus.kind.is_scored:
        return samples
    if "audio" in item_definition(take.stimulus.definition, take.item):
        samples = samples[_LEAK_S * take.rate_hz :]
    # No answer is an answer too, so the check has accepted such a take without hearing a voice.
    blocks = SoundStream(take.rate_hz, detect_speech=True).feed(samples, last=True)
    return samples if any(is_speech.any() for _, is_speech in blocks) else nothing


def _record(session: Session, later: Take, earlier: Take, likeness: float) -> None:
    if session.get(Duplicate, (later.id, earlier.id)) is None:
        session.add(Duplicate(take_id=later.id, earlier_take_id=earlier.id, likeness=likeness))
        reopen(session, later.id)
    session.commit()


def _index(session: Session, take: Take, marks: dict[int, int]) -> None:
    if session.scalar(select(Fingerprint.id).where(Fingerprint.take_id == take.id)):
        return
    uses = Counter(session.scalars(select(Mark.key).where(Mark.key.in_(marks))))
    entry = Fingerprint(take_id=take.id)
    session.add(entry)
    session.flush()
    rows = [
        {"key": key, "fingerprint_id": entry.id, "step": step}
        for key, step in marks.items()
        if uses[key] < _MAX_TAKES_PER_KEY
    ]
    if rows:
        session.execute(insert(Mark), rows)
    session.commit()


def _candidates(session: Session, take: Take, marks: dict[int, int]) -> list[tuple[Take, float]]:
    """Other visits' takes that share the most marks at one lag, each with that lag."""
    from speechnorms.analysis.acoustics import fingerprint

    lags = defaultdict(list)
    shared = select(Mark.fingerprint_id, Mark.key, Mark.step).where(Mark.key.in_(marks))
    for fingerprint_id, key, step in session.execute(shared):
        lags[fingerprint_id].append(marks[key] - step)
    ranked = [
        (*fingerprint.best_lag(steps), fingerprint_id)
        for fingerprint_id, steps in lags.items()
        if len(steps) >= _MIN_SHARED_MARKS
    ]
    others = select(Take).join(Fingerprint).join(Visit).where(Visit.id != take.visit_id)
    # A replay of one's own take would inflate reliability, to which a patient adds nothing.
    if take.visit.speaker.is_patient:
        others = others.where(Visit.speaker_pseudonym != take.visit.speaker_pseudonym)
    candidates: list[tuple[Take, float]] = []
    for n_shared, lag_s, fingerprint_id in sorted(ranked, reverse=True):
        if n_shared < _MIN_SHARED_MARKS or len(candidates) == _MAX_CANDIDATES:
            break
        if other := session.scalar(others.where(Fingerprint.id == fingerprint_id)):
            candidates.append((other, lag_s))
    return candidates
