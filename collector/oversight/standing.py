"""What each real visit has given: the one account that quotas, review and the dashboard share."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from speechnorms.analysis.choices import SEX_SPELLINGS
from speechnorms.collector.models import REPEATED_TAKE_IDS, Speaker, Stimulus, Take, Visit
from speechnorms.collector.study import Study
from speechnorms.collector.study.settings import Quota


@dataclass(kw_only=True, slots=True)
class Standing:
    visit_id: str
    speaker: str
    recruiter: str
    participant_id: str | None
    submission_id: str | None
    remote_study_id: str | None
    browser: str
    consented_at: datetime
    completed_at: datetime | None
    completion_code: str | None
    approved: bool  # by the researcher
    withdrawn: bool
    answered: bool
    microphone_tested: bool
    sex: str
    age: float | None
    has_symptoms: bool
    tasks_tried: tuple[str, ...] = ()
    poor_tasks: list[str] = field(default_factory=list)  # tried, with no take fit to use
    repeats_audio: bool = False  # shares a recording with another speaker

    @property
    def n_tasks_tried(self) -> int:
        return len(self.tasks_tried)

    @property
    def needs_a_look(self) -> bool:
        doubtful = bool(self.poor_tasks or self.repeats_audio)
        return self.completed_at is not None and doubtful and not self.approved

    @property
    def is_usable(self) -> bool:
        """Whether this visit counts towards a quota, as one that norms can be made from."""
        sound = not self.poor_tasks and (self.approved or not self.repeats_audio)
        return self.completed_at is not None and sound and not (self.withdrawn or self.has_symptoms)


def standings(session: Session, *, simulated: bool = False) -> list[Standing]:
    """Of the real visits, or else of the simulated ones, in the order of arrival."""
    found = _visits(session, Speaker.simulated.is_(simulated))
    _add_takes(session, found)
    return list(found.values())


def standing_of(session: Session, visit_id: str) -> Standing | None:
    found = _visits(session, Visit.id == visit_id)
    _add_takes(session, found, Take.visit_id == visit_id)
    return found.get(visit_id)


def quota_counts(study: Study, visits: list[Standing]) -> list[tuple[Quota, int]]:
    """Each quota with its speakers who have usable takes, going by their own answers."""
    speakers: dict[tuple[str, float | None], set[str]] = defaultdict(set)
    for visit in (visit for visit in visits if visit.is_usable):
        speakers[visit.sex, visit.age].add(visit.speaker)
    return [
        (quota, len({name for who in speakers if quota.holds(*who) for name in speakers[who]}))
        for quota in study.settings.quotas
    ]


def _visits(session: Session, which: ColumnElement[bool]) -> dict[str, Standing]:
    query = select(
        *(Visit.id, Visit.speaker_pseudonym, Visit.recruiter, Visit.participant_id),
        *(Visit.submission_id, Visit.remote_study_id, Visit.browser, Visit.consented_at),
        *(Visit.completed_at, Visit.completion_code, Visit.approved_at),
        *(Visit.microphone_tested_at, Visit.answers, Speaker.withdrawn_at),
    )
    query = query.join(Speaker).where(which).order_by(Visit.consented_at, Visit.id)
    rows = session.execute(query).all()
    found = {}
    # Unpacking a row is many times faster than reading its columns by name.
    for (
        visit_id, speaker, recruiter, participant_id,
        submission_id, remote_study_id, browser, consented_at,
        completed_at, completion_code, approved_at,
        microphone_tested_at, given, withdrawn_at,
    ) in rows:  # fmt: skip
        answers = given or {}
        age = answers.get("age", "")
        sex = (answers.get("sex") or answers.get("gender", "")).strip().lower()
        found[visit_id] = Standing(
            visit_id=visit_id,
            speaker=speaker,
            recruiter=recruiter,
            participant_id=participant_id,
            submission_id=submission_id,
            remote_study_id=remote_study_id,
            browser=browser,
            consented_at=consented_at,
            completed_at=completed_at,
            completion_code=completion_code,
            approved=approved_at is not None,
            withdrawn=withdrawn_at is not None,
            answered=given is not None,
            microphone_tested=microphone_tested_at is not None,
            sex=SEX_SPELLINGS.get(sex, sex),  # or answers such as F would never fill a quota
            age=float(age) if age.isdecimal() else None,
            has_symptoms=answers.get("symptoms") == "yes",
        )
    return found


def _add_takes(session: Session, found: dict[str, Standing], *which: ColumnElement[bool]) -> None:
    finished = (Take.finished_at.is_not(None), *which)
    # One row for each visit, read from an index alone. Most visits' rows are alike.
    digests = func.aggregate_strings(Take.stimulus_digest, " ")
    tried = select(Take.visit_id, digests).where(*finished).group_by(Take.visit_id)
    taken = dict(session.execute(tried).all())
    unfit = select(Take.visit_id, Take.stimulus_digest).where(~Take.is_usable, *finished)
    unfit_takes = session.execute(unfit).all()
    task_of = dict(session.execute(select(Stimulus.digest, Stimulus.task)).all())

    @cache
    def n_takes(stimuli: str) -> Counter[str]:
        return Counter(map(task_of.__getitem__, stimuli.split()))

    for visit_id, visit in found.items():
        visit.tasks_tried = tuple(n_takes(taken.get(visit_id, "")))
    n_unfit = Counter((visit_id, task_of[digest]) for visit_id, digest in unfit_takes)
    for (visit_id, task), n in sorted(n_unfit.items()):
        if visit_id in found and n >= n_takes(taken.get(visit_id, ""))[task]:
            found[visit_id].poor_tasks.append(task)
    for visit_id in session.scalars(select(Take.visit_id).where(Take.id.in_(REPEATED_TAKE_IDS))):
        if visit_id in found:
            found[visit_id].repeats_audio = True
    for visit_id in (visit_id for visit_id, visit in found.items() if visit.withdrawn):
        if work := session.scalar(select(Visit.erased_work).filter_by(id=visit_id)):
            found[visit_id].tasks_tried = tuple(work["tasks"])
            found[visit_id].repeats_audio = work["repeats_audio"]
