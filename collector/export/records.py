"""What the study remembers of an export: whom it held, and what it called each task."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from speechnorms.collector.models import ExportedVisit, ExportRecord, Take, TaskVersion, now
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
    else:
        session.add_all(
            ExportedVisit(export_id=export.id, visit_id=visit.id, pseudonym=visit.speaker_pseudonym)
            for visit in {take.visit for take in takes}
        )
    versions = session.scalars(select(TaskVersion).order_by(TaskVersion.id)).all()
    names = {version.stimulus_digest: version.name for version in versions}
    counts = Counter(version.task for version in versions)
    for take in sorted(takes, key=lambda take: (take.visit.speaker.simulated, take.position)):
        if take.stimulus_digest not in names:
            digest, task = take.stimulus_digest, take.stimulus.task
            counts[task] += 1
            version = TaskVersion(stimulus_digest=digest, task=task, number=counts[task])
            session.add(version)
            names[digest] = version.name
    session.commit()
    return export.id, names


def mark_replaced(session: Session, place: str, by_id: int) -> None:
    earlier = update(ExportRecord).filter_by(place=place, replaced_at=None)
    session.execute(earlier.where(ExportRecord.id < by_id).values(replaced_at=now()))
    session.commit()
