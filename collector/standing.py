"""What each real visit has given: the one account that quotas, review and the dashboard share."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Duplicate, Speaker, Stimulus, Take, Visit
from speechnorms.collector.study import Study
from speechnorms.collector.study.settings import Quota


@dataclass(kw_only=True)
class Standing:
    visit_id: str
    speaker: str
    recruiter: str
    participant_id: str | None
    submission_id: str | None
    remote_study_id: str | None
    completed_at: datetime | None
    approved: bool  # by the researcher
    withdrawn: bool
    microphone_tested: bool
    sex: str
    age: float | None
    has_symptoms: bool
    n_tasks_tried: int = 0
    poor_tasks: list[str] = field(default_factory=list)  # tried, with no take fit to use
    repeats_audio: bool = False  # shares a recording with another speaker

    @property
    def needs_a_look(self) -> bool:
        doubtful = bool(self.poor_tasks or self.repeats_audio)
        return self.completed_at is not None and doubtful and not self.approved

    @property
    def is_usable(self) -> bool:
        """Whether this visit counts towards a quota, as one that norms can be made from."""
        sound = not self.poor_tasks and (self.approved or not self.repeats_audio)
        return self.completed_at is not None and sound and not (self.withdrawn or self.has_symptoms)


def standings(session: Session) -> list[Standing]:
    """In the order of arrival."""
    columns = (
        *(Visit.id, Visit.speaker_pseudonym, Visit.recruiter, Visit.participant_id),
        *(Visit.submission_id, Visit.remote_study_id, Visit.completed_at, Visit.approved_at),
        *(Visit.microphone_tested_at, Visit.answers, Speaker.withdrawn_at),
    )
    real = select(*columns).join(Speaker).where(Speaker.simulated.is_(False))
    found = {}
    for row in session.execute(real.order_by(Visit.consented_at)):
        answers = row.answers or {}
        age = answers.get("age", "")
        found[row.id] = Standing(
            visit_id=row.id,
            speaker=row.speaker_pseudonym,
            recruiter=row.recruiter,
            participant_id=row.participant_id,
            submission_id=row.submission_id,
            remote_study_id=row.remote_study_id,
            completed_at=row.completed_at,
            approved=row.approved_at is not None,
            withdrawn=row.withdrawn_at is not None,
            microphone_tested=row.microphone_tested_at is not None,
            sex=answers.get("sex") or answers.get("gender", ""),
            age=float(age) if age.isdecimal() else None,
            has_symptoms=answers.get("symptoms") == "yes",
        )
    _add_takes(session, found)
    for side in (Duplicate.take_id, Duplicate.earlier_take_id):
        for visit_id in session.scalars(select(Take.visit_id).join(Duplicate, side == Take.id)):
            if visit_id in found:
                found[visit_id].repeats_audio = True
    return list(found.values())


def quota_counts(study: Study, visits: list[Standing]) -> list[tuple[Quota, int]]:
    """Each quota with its speakers who have usable takes, going by their own answers."""
    speakers: dict[str, set[str]] = defaultdict(set)
    for visit in (visit for visit in visits if visit.is_usable):
        for quota in study.settings.quotas:
            if quota.holds(visit.sex, visit.age):
                speakers[quota.name].add(visit.speaker)
    return [(quota, len(speakers[quota.name])) for quota in study.settings.quotas]


def _add_takes(session: Session, found: dict[str, Standing]) -> None:
    finished = Take.finished_at.is_not(None)
    tried = select(Take.visit_id, func.count(Stimulus.task.distinct())).join(Take.stimulus)
    for visit_id, n_tasks in session.execute(tried.where(finished).group_by(Take.visit_id)):
        if visit_id in found:
            found[visit_id].n_tasks_tried = n_tasks
    poor = (
        select(Take.visit_id, Stimulus.task)
        .join(Take.stimulus)
        .where(finished)
        .group_by(Take.visit_id, Stimulus.task)
        .having(func.count().filter(Take.is_usable) == 0)
    )
    for visit_id, task in session.execute(poor):
        if visit_id in found:
            found[visit_id].poor_tasks.append(task)
