"""A speaker's way through a study. Every step is safe to repeat, since replies get lost."""

import secrets
from dataclasses import dataclass
from http import HTTPStatus

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session, joinedload

from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.models import Consent, Speaker, Stimulus, Take, Token, Visit, now
from speechnorms.collector.study import Step, Study
from speechnorms.collector.study.secret import hashed
from speechnorms.collector.study.steps import plan, step_key
from speechnorms.collector.visiting.answers import needs_answers

_CODE_LETTERS = "ACDEFHJKMNPRTWXY34679"  # No letter here is easily read as another.

# Building a statement costs more than running it, so those of nearly every call are built once.
_IS_TOKEN = Token.sha256 == bindparam("token")
_FIND = (
    select(Visit).join(Token).where(_IS_TOKEN).options(joinedload(Visit.speaker, innerjoin=True))
)
_IS_GUEST = select(Token.is_guest).where(_IS_TOKEN)
_VERDICTS = (
    select(Stimulus.task, Take.item, Take.trial, Take.accepted_live)
    .join(Take.stimulus)
    .where(Take.visit_id == bindparam("visit_id"), Take.finished_at.is_not(None))
)


@dataclass(frozen=True, kw_only=True)
class StepProgress:
    takes_left: int
    has_accepted: bool  # The speaker was told so, whatever a later check has found.
    settled: bool  # a take was accepted or the retakes are used up, so the speaker may go on


def find(session: Session, token: str) -> Visit | None:
    return session.scalar(_FIND, {"token": hashed(token)})


def is_guest(session: Session, token: str) -> bool:
    """Whether the token is a guest's. A token that has just been revoked counts as one."""
    return session.scalar(_IS_GUEST, {"token": hashed(token)}) is not False


def find_consent(session: Session, digest: str) -> Consent:
    if consent := session.get(Consent, digest):
        return consent
    raise _other_study("consent text")


def find_stimulus(session: Session, digest: str) -> Stimulus:
    if stimulus := session.get(Stimulus, digest):
        return stimulus
    raise _other_study("task")


def pass_microphone_test(session: Session, visit: Visit) -> None:
    visit.microphone_tested_at = visit.microphone_tested_at or now()
    session.commit()


def steps(study: Study, visit: Visit) -> list[Step]:
    """List the recordings that the visit asks for, in its own order."""
    return plan(study, seed=visit.id, follow_up_day=visit.follow_up_day, forms=visit.forms or {})


def progress(
    session: Session, study: Study, visit: Visit, planned: list[Step]
) -> dict[str, StepProgress]:
    """Give the progress by step key, also for steps that the study dropped during this visit."""
    verdicts: dict[str, list[bool | None]] = {step.key: [] for step in planned}
    scored = {step.key for step in planned if step.task.kind.is_scored}
    for task, item, trial, accepted in session.execute(_VERDICTS, {"visit_id": visit.id}):
        verdicts.setdefault(step_key(task, item, trial), []).append(accepted)
    allowed = 1 + study.settings.retakes
    return {
        key: StepProgress(
            takes_left=0 if key in scored and any(given) else max(0, allowed - len(given)),
            has_accepted=any(given),
            settled=any(given) or len(given) >= allowed,
        )
        for key, given in verdicts.items()
    }


def unsettled(session: Session, study: Study, visit: Visit) -> list[str]:
    """List the keys of the steps that the speaker has yet to do."""
    planned = steps(study, visit)
    states = progress(session, study, visit, planned)
    return [step.key for step in planned if not states[step.key].settled]


def complete(session: Session, study: Study, visit: Visit, token: str) -> None:
    """Give the visit its completion code, if the takes on record earn it.

    Every guest but the one who asks is shut out, so that none can wait there for the code.
    """
    if visit.has_ended:
        return
    missing = ["the questions"] if needs_answers(study, visit) else []
    missing += unsettled(session, study, visit)
    missing += ["the closing questions"] if needs_answers(study, visit, after_tasks=True) else []
    if missing:
        raise RequestRefused(
            HTTPStatus.CONFLICT, "unfinished", f"Still to do: {', '.join(missing)}."
        )
    code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
    session.execute(
        update(Visit)
        .where(Visit.id == visit.id, ~Visit.has_ended)
        .values(completed_at=now(), completion_code=code)
    )
    others = Token.is_guest & (Token.sha256 != hashed(token))
    if not visit.speaker.is_patient:  # A clinic's other device may still have a take to send.
        session.execute(delete(Token).where(Token.visit_id == visit.id, others))
    session.commit()
    session.refresh(visit)


def _other_study(what: str) -> RequestRefused:
    message = f"This server's study has no such {what}. Load the study's page again."
    return RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "other_study", message)


def verified_speaker(
    session: Session, recruiter: str, participant_id: str | None
) -> Speaker | None:
    """Find the speaker of a participant's earlier verified visits, so that a person counts once."""
    theirs = (Visit.recruiter == recruiter, Visit.participant_id == participant_id, Visit.verified)
    query = select(Speaker).join(Visit).where(*theirs, Speaker.withdrawn_at.is_(None))
    return session.scalar(query.order_by(Visit.position))
