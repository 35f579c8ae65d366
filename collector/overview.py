"""How a study is going. Simulated speakers are counted apart and appear in no other figure."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import RowMapping, String, cast, func, select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Speaker, Stimulus, Take, Visit
from speechnorms.collector.study import Study


@dataclass(frozen=True, kw_only=True)
class Overview:
    n_started: int
    n_simulated: int
    tasks: Sequence[RowMapping]  # task, takes, refused, unchecked
    to_review: Sequence[RowMapping]  # speaker, task, takes
    completed: Sequence[RowMapping]  # speaker, code, finished, browser; newest first


def overview(session: Session, study: Study) -> Overview:
    real = Speaker.simulated.is_(False)
    visits = select(Visit).join(Visit.speaker).where(real)
    takes = (
        select(Stimulus.task, func.count().label("takes"))
        .select_from(Take)
        .join(Take.stimulus)
        .join(Take.visit)
        .join(Visit.speaker)
        .where(real, Take.finished_at.is_not(None))
        .group_by(Stimulus.task)
    )
    by_task = takes.add_columns(
        func.count().filter(Take.accepted.is_(False)).label("refused"),
        func.count(Take.check_due_at).label("unchecked"),
    )
    # The speaker went on without a good take: out of retakes, or refused by a later check.
    to_review = (
        takes.add_columns(Visit.speaker_pseudonym.label("speaker"))
        .group_by(Visit.id)
        .having(
            func.count().filter(Take.accepted.is_(True)) == 0,
            (func.count() > study.settings.retakes)
            | (func.count().filter(Take.accepted_live.is_(True)) > 0),
        )
    )
    completed = (
        visits.with_only_columns(
            Visit.speaker_pseudonym.label("speaker"),
            Visit.completion_code.label("code"),
            func.substr(cast(Visit.completed_at, String), 1, 16).label("finished"),
            Visit.browser,
        )
        .where(Visit.completed_at.is_not(None))
        .order_by(Visit.completed_at.desc())
    )
    return Overview(
        n_started=session.scalars(select(func.count()).select_from(visits.subquery())).one(),
        n_simulated=session.scalars(select(func.count()).where(Speaker.simulated)).one(),
        tasks=session.execute(by_task).mappings().all(),
        to_review=session.execute(to_review).mappings().all(),
        completed=session.execute(completed).mappings().all(),
    )
