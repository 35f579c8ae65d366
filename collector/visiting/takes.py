"""Opening a take, and finishing it once its chunks are in. Each call is safe to repeat.

A chunk is never changed once stored, and a take is acknowledged only when the chunks in the
database match the checksum that the browser made of the whole.
"""

from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any

from sqlalchemy import Row, bindparam, func, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from speechnorms.analysis.verdict import Verdict
from speechnorms.collector.errors import RequestRefused, conflict
from speechnorms.collector.limits import MAX_SPARE_TAKES, MAX_STEPS, MAX_TAKE_S
from speechnorms.collector.models import Chunk, Speaker, Stimulus, Take, Visit, next_position, now
from speechnorms.collector.store import database
from speechnorms.collector.store.archive import pcm_sha256, read_chunks
from speechnorms.collector.study import Study
from speechnorms.collector.study.steps import step_key
from speechnorms.collector.verdicts.backlog import verdict_columns
from speechnorms.collector.visiting import answers, presentations, visits

# Building a statement costs more than running it, so those of every take are built once.
_WITHDRAWN_AT = select(Speaker.withdrawn_at).join(Visit).where(Visit.id == bindparam("visit_id"))
_LOCKED_WITHDRAWN_AT = _WITHDRAWN_AT.with_for_update(read=True, of=Speaker)
_TAKE = select(Take).where(Take.id == bindparam("id")).execution_options(populate_existing=True)
_N_TAKES = select(func.count()).where(Take.visit_id == bindparam("visit_id"))
_CHUNK_NUMBERS = select(Chunk.number).where(Chunk.take_id == bindparam("id"))
_FINISH = (
    update(Take.metadata.tables["takes"])  # The columns to set come with each call.
    .where(Take.id == bindparam("take_id"), Take.finished_at.is_(None))
    .values(position=next_position("takes"))
    .returning(Take.id)
)
_OTHERS_OF_STEP = (
    select(Take.position, Take.accepted_live)
    .join(Take.stimulus)
    .where(Take.visit_id == bindparam("visit_id"), Stimulus.task == bindparam("task"))
    .where(Take.item == bindparam("item"), Take.trial == bindparam("trial"))
    .where(Take.id != bindparam("id"), Take.finished_at.is_not(None))
)


def refuse_withdrawn(session: Session, visit_id: str, *, lock: bool = False) -> None:
    """Refuse a withdrawn speaker. With `lock`, they cannot withdraw until the transaction ends."""
    when = _LOCKED_WITHDRAWN_AT if lock else _WITHDRAWN_AT
    if session.scalar(when, {"visit_id": visit_id}) is not None:
        session.rollback()
        raise withdrawn()


def withdrawn() -> RequestRefused:
    return RequestRefused(HTTPStatus.FORBIDDEN, "withdrawn", "This speaker has withdrawn.")


def find(session: Session, visit: Visit, take_id: str) -> Take:
    take = session.scalar(_TAKE, {"id": take_id})
    if take is None or take.visit_id != visit.id:
        refuse_withdrawn(session, visit.id)
        raise not_open()
    return take


def not_open() -> RequestRefused:
    return RequestRefused(
        HTTPStatus.NOT_FOUND, "not_open", "No such take in this visit. Open it first."
    )


def claim(session: Session, visit: Visit, key: str, take_id: str) -> bool:
    """Reserve a scored step for a take that is about to begin, and return whether it is first."""
    visit_id = visit.id
    is_first = presentations.claim(session, visit_id, key, take_id)
    refuse_withdrawn(session, visit_id, lock=True)
    session.commit()
    return is_first


def open_take(
    session: Session,
    study: Study,
    visit: Visit,
    take_id: str,
    *,
    stimulus: str,
    rate_hz: int,
    capture: dict[str, Any],
    browser: str,
    item: str = "",
    trial: int = 1,
    presented_s: float | None = None,
) -> int:
    """Open a take, and return the number of the first chunk that the browser must still send."""
    answers.refuse_unscreened(study, visit)
    if session.scalar(_TAKE, {"id": take_id}) is None:
        task = visits.find_stimulus(session, stimulus)
        _check_room(session, study, visit, _known_step(task, item, trial))
        settings = {"stimulus": task, "rate_hz": rate_hz, "capture": capture}
        settings |= {"item": item, "trial": trial}
        take = Take(id=take_id, visit_id=visit.id, browser=browser, **settings)
        _insert(session, take, presented_s)
    take = find(session, visit, take_id)
    if (take.stimulus_digest, take.item, take.trial, take.rate_hz) != (
        stimulus,
        item,
        trial,
        rate_hz,
    ):
        raise conflict("This take was opened for another task, item, trial or sample rate.")
    if take.n_chunks is not None:
        return take.n_chunks
    numbers = set(session.scalars(_CHUNK_NUMBERS, {"id": take_id}))
    return min(set(range(len(numbers) + 1)) - numbers)


def finish(
    session: Session,
    study: Study,
    visit: Visit,
    take_id: str,
    judge: Callable[[Take, Sequence[bytes]], Verdict],
    *,
    n_chunks: int,
    sha256: str,
    clock_s: float,
    cue_s: float | None = None,
) -> tuple[Take, bool]:
    """Check that the take is whole, judge it, and commit both. On return it is acknowledged.

    The result is the take with its verdict, and whether this call gave that, or an earlier one.
    """
    chunks = read_chunks(session, take_id, 0, n_chunks)
    # The take is read after its chunks, as a repeat of this call may have finished and filed it.
    take = find(session, visit, take_id)
    is_first = False
    if take.finished_at is None:
        _check_whole(chunks, n_chunks, sha256)
        n_samples = sum(map(len, chunks)) // 2
        if n_samples > (MAX_TAKE_S + 2) * take.rate_hz:
            message = f"A take lasts at most {MAX_TAKE_S} s."
            raise RequestRefused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", message)
        session.commit()  # This frees the connection, as the words may take seconds.
        verdict = judge(take, chunks)
        columns = verdict_columns(verdict, n_samples / take.rate_hz, clock_s)
        columns |= {
            "n_chunks": n_chunks,
            "n_samples": n_samples,
            "clock_s": clock_s,
            # A cue outside the recording would give a false latency, so it is left unknown.
            "cue_s": cue_s if abs(cue_s or 0) <= n_samples / take.rate_hz else None,
            "pcm_sha256": sha256,
        }
        if take.stimulus.kind.is_scored:
            answer_s = n_samples / take.rate_hz - (columns["cue_s"] or 0)
            columns["flags"] += presentations.flags(session, take, answer_s)
            if "second_attempt" in columns["flags"]:
                columns["cue_s"] = None
        columns["accepted_live"] = columns["accepted"]
        is_first = _acknowledge(session, study, take, columns)
        take = find(session, visit, take_id)
    if take.pcm_sha256 != sha256:
        raise conflict("This take was finished with other sound.")
    return take, is_first


def follows_accepted(session: Session, take: Take) -> bool:
    """Whether an earlier take of the same step was accepted, in any of the visit's browsers."""
    others = _others_of_step(session, take)
    return any(other.accepted_live and other.position < take.position for other in others)


def _acknowledge(session: Session, study: Study, take: Take, columns: dict[str, Any]) -> bool:
    """Commit the take as finished, or return False if another call has done so meanwhile."""
    database.advisory_lock(session, f"takes of {take.visit_id}")
    updated = session.scalar(_FINISH, {"take_id": take.id, "finished_at": now(), **columns})
    # Two tabs can have takes open at once, so the step's limits are checked again here.
    if updated and _is_one_too_many(session, study, take):
        session.rollback()
        raise _no_takes_left()
    session.commit()
    return updated is not None


def _check_whole(chunks: Sequence[bytes], n_chunks: int, sha256: str) -> None:
    if len(chunks) < n_chunks:
        message = f"Chunk {len(chunks)} has not arrived. Send it, then finish again."
        raise RequestRefused(HTTPStatus.CONFLICT, "incomplete", message)
    if pcm_sha256(chunks) != sha256:
        raise conflict("The chunks here do not match the checksum.")


def _is_one_too_many(session: Session, study: Study, take: Take) -> bool:
    verdicts = [other.accepted_live for other in _others_of_step(session, take)]
    is_answered = take.stimulus.kind.is_scored and any(verdicts)
    return is_answered or len(verdicts) > study.settings.retakes


def _others_of_step(session: Session, take: Take) -> Sequence[Row[Any, Any]]:
    """Give the visit's other finished takes of this take's step, whatever their stimulus."""
    step = {"task": take.stimulus.task, "item": take.item, "trial": take.trial}
    return session.execute(_OTHERS_OF_STEP, {"id": take.id, "visit_id": take.visit_id} | step).all()


def _no_takes_left() -> RequestRefused:
    message = "This step has its answer, or its retakes are used up."
    return RequestRefused(HTTPStatus.FORBIDDEN, "no_takes_left", message)


def _known_step(stimulus: Stimulus, item: str, trial: int) -> str:
    """Give the step's key, or refuse an item or a trial that the task does not have."""
    if item not in stimulus.item_names:
        names = ", ".join(stimulus.item_names)
        remedy = f"Send one of: {names}." if names else "Send none."
        message = f"The task {stimulus.task} has no item {item!r}. {remedy}"
    elif trial > stimulus.n_trials:
        message = f"The task {stimulus.task} has no trial {trial}. Its last is {stimulus.n_trials}."
    else:
        return step_key(stimulus.task, item, trial)
    raise RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "bad_request", message)


def _check_room(session: Session, study: Study, visit: Visit, key: str) -> None:
    states = visits.progress(session, study, visit, visits.steps(study, visit))
    if key in states and not states[key].takes_left:
        raise _no_takes_left()
    # A step that the study has dropped still counts if it was recorded, up to the limit of a plan.
    most = min(len(states), MAX_STEPS) * (1 + study.settings.retakes) + MAX_SPARE_TAKES
    if session.scalars(_N_TAKES, {"visit_id": visit.id}).one() >= most:
        message = f"A visit to this study has at most {most} takes, finished or not."
        raise RequestRefused(HTTPStatus.FORBIDDEN, "too_many_takes", message)


def _insert(session: Session, take: Take, presented_s: float | None) -> None:
    """Insert a take, unless a repeat of the request has done so already."""
    visit_id = take.visit_id
    session.add(take)
    try:
        session.flush()
    except IntegrityError:
        session.rollback()
    else:
        if take.stimulus.kind.is_scored:
            presentations.note_recording(session, take, presented_s)
    # A withdrawal is either seen by this check, or waits for the commit and then erases the take.
    refuse_withdrawn(session, visit_id, lock=True)
    session.commit()
