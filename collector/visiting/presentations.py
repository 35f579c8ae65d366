"""Presenting a scored step's stimulus, and telling a first attempt from any other.

A page fetches the stimulus ahead, and claims the step for a take just before it presents it. Only
the take with the first claim is a first attempt. Nothing here commits.
"""

from collections.abc import Sequence
from datetime import timedelta
from http import HTTPStatus

from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.models import Presentation, Take, Visit, now
from speechnorms.collector.study import Step, Study
from speechnorms.collector.study.steps import step_key
from speechnorms.collector.visiting import answers, visits

UPLOAD = "upload"  # This is the recruiter of a visit that an upload began.
_COUNTDOWN_SLACK_S = 1  # A take may fall short of its countdown by this much, and still be whole.


def find_step(study: Study, visit: Visit, key: str, stimulus: str) -> Step:
    answers.refuse_unscreened(study, visit)
    for step in visits.steps(study, visit):
        if (step.key, step.task.stimulus) == (key, stimulus) and step.task.kind.is_scored:
            return step
    message = "This visit has no such scored step. Load the study's page again."
    raise RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "other_study", message)


def is_spent(session: Session, visit: Visit, step: Step, take_id: str | None) -> bool:
    """Whether a stimulus that is given only once has been.

    A page that claimed it, but was reloaded before the reply came, names that claim's `take_id`.
    """
    if step.task.kind.presentation != "once" or step.task.recalled:
        return False
    first = session.get(Presentation, (visit.id, step.key))
    return first is not None and (first.take_id != take_id or first.ended_at is not None)


def claim(session: Session, visit_id: str, key: str, take_id: str) -> bool:
    """Note that presenting starts now, and return whether this take has the first claim."""
    first = _first_claim(session, visit_id, key, take_id)
    is_unused = first.take_id == take_id and first.ended_at is None
    if is_unused:
        first.started_at = now()  # A page claims again only if it has had no reply.
    return is_unused


def note_recording(session: Session, take: Take, presented_s: float | None) -> None:
    """Note that a take has begun, `presented_s` after its claim. Without a claim, this is one.

    The page's own count is used where there is one, since a take may reach the server late.
    """
    first = _first_claim(session, take.visit_id, take.step_key, take.id)
    if first.take_id == take.id and first.ended_at is None:
        waited_s = (now() - first.started_at).total_seconds()
        seconds = waited_s if presented_s is None else min(presented_s, waited_s)
        first.ended_at = first.started_at + timedelta(seconds=seconds)


def flags(session: Session, take: Take, answer_s: float) -> list[str]:
    """Say what keeps a take from being a fair answer. `answer_s` is its length after the cue."""
    definition, kind = take.stimulus.definition, take.stimulus.kind
    first = session.get(Presentation, (take.visit_id, take.step_key))
    is_short = kind.runs_to_end and answer_s < definition["seconds"] - _COUNTDOWN_SLACK_S
    # A story that was broken off cannot be recalled in full, however good the memory.
    story = session.get(Presentation, _story_of(take)) if "recalls" in definition else None
    found = {
        "second_attempt": first is not None and first.take_id != take.id,
        "cut_short": is_short or (story is not None and story.ended_at is None),
    }
    return [flag for flag, applies in found.items() if applies]


def recall_delays_s(session: Session, takes: Sequence[Take]) -> dict[str, float]:
    """Give the time from the end of the story to the start of each retelling, by the take's ID.

    A take is left out if it is no retelling, if it is an upload, whose time is unknown, or if its
    story was never presented to the end.
    """
    recorded = (take for take in takes if not take.browser.startswith(UPLOAD))
    retellings = [take for take in recorded if take.stimulus.kind.name == "recall"]
    if not retellings:
        return {}
    rows = session.scalars(select(Presentation).where(Presentation.ended_at.is_not(None)))
    by_step = {(row.visit_id, row.step): row for row in rows}
    delays_s = {}
    for take in retellings:
        story, own = by_step.get(_story_of(take)), by_step.get(take.visit_step)
        began_at = own.ended_at if own and own.take_id == take.id else take.opened_at
        if story and story.ended_at and began_at and began_at >= story.ended_at:
            delays_s[take.id] = (began_at - story.ended_at).total_seconds()
    return delays_s


def _story_of(take: Take) -> tuple[str, str]:
    """Give the visit and the step that presented what this take retells."""
    task = take.stimulus.definition.get("recalls", take.stimulus.task)
    return take.visit_id, step_key(task, take.item)


def _first_claim(session: Session, visit_id: str, key: str, take_id: str) -> Presentation:
    insert = sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert
    row = insert(Presentation).values(visit_id=visit_id, step=key, take_id=take_id)
    session.execute(row.on_conflict_do_nothing())
    return session.get_one(Presentation, (visit_id, key), populate_existing=True)
