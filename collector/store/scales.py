"""Keeping a scale's scoring as it was served, since its stored answers are bare numbers."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import Scale, Speaker, Visit
from speechnorms.collector.study import Study, StudyError
from speechnorms.collector.study.questions import Question


def scales_to_serve(session: Session, study: Study) -> list[Scale]:
    """Give each scale's row, and refuse a change to one that real speakers have answered."""
    known, rows = dict(session.execute(select(Scale.name, Scale.scoring)).all()), []
    for scale in (each for each in study.settings.questions if each.items):
        before, scoring = known.get(scale.name, {}), _scoring(scale)
        changed = [part for part in scoring if before.get(part, scoring[part]) != scoring[part]]
        if changed and _is_answered(session, scale):
            raise StudyError(
                f'{study.folder / "study.toml"} changes {changed[0]} in the scale "{scale.name}", '
                "which speakers have already answered. Its columns would mix two meanings. Undo "
                "the change, or give the changed scale a new name."
            )
        rows.append(Scale(name=scale.name, scoring=scoring if changed else before | scoring))
    return rows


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
