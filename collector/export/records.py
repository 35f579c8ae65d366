"""What the study remembers of an export: whom it held, and what it called each task."""

from collections.abc import Sequence

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from speechnorms.collector.models import (
    ExportedVisit,
    ExportRecord,
    Stimulus,
    Take,
    TaskVersion,
    now,
)
from speechnorms.collector.store import database


def record(
    session: Session, place: str | None, takes: Sequence[Take]
) -> tuple[int, dict[str, str]]:
    """Record an export, and return its ID and every exported stimulus's name, oldest first.

    A task edited in mid-study is another stimulus, so it gets another name: `rainbow-v2`.
    An export with no `place` stays inside the study, so only its names are kept.
    """
    database.advisory_lock(session, "export")
    session.add(export := ExportRecord(place=place or ""))
    session.flush()  # On SQLite, this first write makes any other export wait.
    if place is None:
        session.delete(export)
    elif visits := {take.visit for take in takes}:
        held = [{"visit_id": each.id, "pseudonym": each.speaker_pseudonym} for each in visits]
        session.execute(insert(ExportedVisit).values(export_id=export.id), held)
    versions, names = list(session.scalars(select(TaskVersion))), task_names(session)
    unnamed = [take for take in takes if take.stimulus_digest not in names]
    for take in sorted(unnamed, key=lambda take: (take.visit.speaker.simulated, take.position)):
        if take.stimulus_digest not in names:
            versions.append(version := _next_version(take.stimulus, versions))
            session.add(version)
            names[take.stimulus_digest] = version.name
    session.commit()
    return export.id, names


def task_names(session: Session) -> dict[str, str]:
    """Give the name of each stimulus that has been exported, oldest first."""
    versions = session.scalars(select(TaskVersion).order_by(TaskVersion.id))
    return {version.stimulus_digest: version.name for version in versions}


def mark_replaced(session: Session, place: str, by_id: int) -> None:
    earlier = update(ExportRecord).filter_by(place=place, replaced_at=None)
    session.execute(earlier.where(ExportRecord.id < by_id).values(replaced_at=now()))
    session.commit()


def _next_version(stimulus: Stimulus, versions: Sequence[TaskVersion]) -> TaskVersion:
    """Number each form's versions apart. A version without forms shares its name with none."""
    task, form = stimulus.task, stimulus.form
    taken = [v.number for v in versions if v.task == task and (not form or v.form in ("", form))]
    number = max(taken, default=0) + 1
    return TaskVersion(stimulus_digest=stimulus.digest, task=task, form=form, number=number)
