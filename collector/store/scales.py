"""Keeping a scale's scoring as it was served, since its stored answers are bare numbers."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from speechnorms.collector.models import Deployment, Speaker, Visit
from speechnorms.collector.study import Study, StudyError
from speechnorms.collector.study.questions import Question


def register_scales(session: Session, study: Study) -> None:
    """Note each scale's scoring, and refuse a change to one that real speakers have answered."""
    known = session.scalars(select(Deployment.scales)).one()
    scales = dict(known)
    for scale in (each for each in study.settings.questions if each.items):
        before, scoring = known.get(scale.name, {}), _scoring(scale)
        changed = [part for part in scoring if before.get(part, scoring[part]) != scoring[part]]
        if changed and _is_answered(session, scale):
            raise StudyError(
                f'{study.folder / "study.toml"} changes {changed[0]} in the scale "{scale.name}", '
                "which speakers have already answered. Its columns would mix two meanings. Undo "
                "the change, or give the changed scale a new name."
            )
        scales[scale.name] = scoring if changed else before | scoring
    if scales != known:
        session.execute(update(Deployment).values(scales=scales))
    session.commit()


def _scoring(scale: Question) -> dict[str, object]:
    """Name each fact that gives a stored number its meaning. A reworded text is a new fact."""
    scoring: dict[str, object] = {}
    scoring |= {f'the place of "{item}"': number for number, item in enumerate(scale.items, 1)}
    scoring |= {f'the value of "{label}"': value for value, label in scale.choices.items()}
    for total in scale.totals:
        items = sorted(-number if number in scale.reversed else number for number in total.items)
        scoring[f"the sum {total.name}"] = [items, list(total.range)]
    return scoring


def _is_answered(session: Session, scale: Question) -> bool:
    real = select(Visit.answers).join(Speaker).where(~Speaker.simulated)
    return any(scale.fields[0].name in (answers or {}) for answers in session.scalars(real).all())
