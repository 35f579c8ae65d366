"""Refusing to serve an edit that would change what earlier speakers answered or agreed to."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from speechnorms.collector.models import ServedSetting, Speaker, Visit
from speechnorms.collector.store import database
from speechnorms.collector.study import Study, StudyError
from speechnorms.collector.study.questions import Question

_REAL_ANSWERS = select(Visit.answers).join(Speaker).where(~Speaker.simulated)


def register_settings(session: Session, study: Study) -> None:
    """Note the engine and each scale's scoring, unless real speakers depend on other ones."""
    database.advisory_lock(session, "deployment")  # Two nodes may start at once.
    _register_engine(session, study)
    for scale in (each for each in study.settings.questions if each.items):
        _register_scale(session, study, scale)
    session.commit()


def _register_engine(session: Session, study: Study) -> None:
    """An open visit, or a take whose words are still to be checked, would go to the new engine."""
    engine = study.settings.recogniser.engine
    served = session.get(ServedSetting, "engine")
    is_new_company = served is not None and engine not in ("whisper", served.value)
    if is_new_company and session.scalar(select(_REAL_ANSWERS.exists())):
        raise StudyError(
            f'{study.folder / "study.toml"} now has engine = "{engine}", but earlier speakers did '
            "not agree to have their speech sent to that company. Undo the change, or collect "
            "from the next speakers in a new study."
        )
    session.merge(ServedSetting(name="engine", value=engine))


def _register_scale(session: Session, study: Study, scale: Question) -> None:
    """A scale's stored answers are bare numbers, whose meaning comes from its scoring."""
    served = session.get(ServedSetting, name := f"scale {scale.name}")
    before, scoring = served.value if served else {}, _scoring(scale)
    changed = [part for part in scoring if before.get(part, scoring[part]) != scoring[part]]
    if changed and _is_answered(session, scale):
        raise StudyError(
            f'{study.folder / "study.toml"} changes {changed[0]} in the scale "{scale.name}", '
            "which speakers have already answered. Its columns would mix two meanings. Undo "
            "the change, or give the changed scale a new name."
        )
    session.merge(ServedSetting(name=name, value=scoring if changed else before | scoring))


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
    given = session.scalars(_REAL_ANSWERS).all()
    return any(scale.fields[0].name in (answers or {}) for answers in given)
