"""A recording that the researcher uploads for a patient. It becomes a take like any other."""

import uuid
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from speechnorms.analysis.audio import read_audio
from speechnorms.analysis.checks import check_take
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.sexes import SEX_COLUMNS, SEXES
from speechnorms.analysis.tables.columns import known_name
from speechnorms.collector.limits import MAX_RATE_HZ, MAX_TAKE_S, MIN_RATE_HZ
from speechnorms.collector.models import (
    Chunk,
    Consent,
    Speaker,
    Take,
    Visit,
    next_position,
    now,
)
from speechnorms.collector.review.decision import ELIGIBLE_DECISIONS
from speechnorms.collector.store import archive, database
from speechnorms.collector.study import Study
from speechnorms.collector.study.questions import Question
from speechnorms.collector.study.steps import Step
from speechnorms.collector.study.tasks import digest_of
from speechnorms.collector.visiting.patients import Patient, patients
from speechnorms.collector.visiting.presentations import UPLOAD

MIN_UPLOAD_S = 0.5
EARLIEST_DATE = date(1950, 1, 1)
_AGE_TOLERANCE_YEARS = 2  # A larger gap suggests another person, or a wrong date.
_CONSENT = "The researcher uploaded this visit's recordings. Consent was not taken by this study."
_SEX = Question(name="sex", label="Sex", choices={s: s.title() for s in (*SEXES, "other")})
_AGE = Question(name="age", label="Age", range=[0, 120])


@dataclass(frozen=True, kw_only=True)
class Upload:
    path: Path
    step: str  # This is a key of `steps`.
    visit: str | date  # This is an earlier visit's ID, or the date of a new visit.
    answers: Mapping[str, str]  # Its keys are sex and age. An empty answer is not given.
    device: str | None = None  # This is one of `devices`. None is another, or an unknown one.
    channel: str | None = None
    start_s: float | None = None
    end_s: float | None = None


def needed_questions(study: Study) -> tuple[Question, Question]:
    """Give the study's questions on sex and age, or our own, since a report needs both."""
    questions = study.settings.questions
    sex = next((q for name in SEX_COLUMNS for q in questions if q.name == name), _SEX)
    age = next((q for q in questions if q.name == "age" or known_name(q.name) == "age"), _AGE)
    return sex, age


def steps(study: Study) -> dict[str, Step]:
    """Give every step of every form, by names such as "vowel//2", "naming/sofa" or "story a"."""
    every = (
        Step(task=task, item=item, trial=trial + 1, place=place)
        for task in study.tasks
        for place, (item, trial) in enumerate(product(task.items, range(task.settings.trials)), 1)
    )
    return {f"{step.key} {step.task.form}".strip(): step for step in every}


def devices(session: Session, patient: Patient) -> dict[str, list[int]]:
    """Give the devices of the patient's uploads, each with the numbers of its visits.

    A take holds its device as its `browser`, so that a change of device is not called a change.
    """
    numbers = {visit.id: number for number, visit in enumerate(patient.visits, 1)}
    theirs = select(Take.browser, Take.visit_id).where(Take.visit_id.in_(numbers)).distinct()
    found = defaultdict(list)
    uploaded = theirs.where(Take.browser.startswith(UPLOAD)).order_by(Take.browser)
    for device, visit_id in session.execute(uploaded):
        found[device].append(numbers[visit_id])
    return {device: sorted(visits) for device, visits in found.items()}


def add_recording(session: Session, study: Study, pseudonym: str, upload: Upload) -> Take:
    """Store the recording as an acknowledged take, in one commit.

    The researcher vouches for it, so it is accepted. Its `reason` is what the check found.
    """
    if not (step := steps(study).get(upload.step)):
        raise SpeechnormsError(f"This study has no task {upload.step!r}. Choose one of its tasks.")
    session.commit()  # No transaction stays open while the sound is decoded and checked.
    take, chunks = _take_of(upload, step)
    try:
        patient = _locked_patient(session, pseudonym)
        _check_new(session, patient, take)
        known = devices(session, patient)
        if upload.device and upload.device not in known:
            raise SpeechnormsError("No upload of this patient is from that device. Choose again.")
        take.browser = upload.device or f"{UPLOAD} from device {len(known) + 1}"
        take.visit = _visit_for(session, patient, upload.visit, step)
        _check_fits(session, study, take.visit, step)
        take.visit.answers = _answers(study, patient, take.visit, upload.answers)
    except SpeechnormsError:
        session.rollback()
        raise
    session.add(take)
    session.flush()
    rows = [{"take_id": take.id, "number": n, "pcm": pcm} for n, pcm in enumerate(chunks)]
    session.execute(insert(Chunk), rows)
    session.commit()
    return take


def _take_of(upload: Upload, step: Step) -> tuple[Take, list[bytes]]:
    samples, rate_hz = _sound(upload)
    chunks = archive.chunked(samples, rate_hz)
    take = Take(
        id=str(uuid.uuid4()),
        stimulus_digest=step.task.stimulus,
        item=step.item.name,
        trial=step.trial,
        rate_hz=rate_hz,
        capture={},
        finished_at=now(),
        position=next_position("takes"),
        n_chunks=len(chunks),
        n_samples=len(samples),
        clock_s=len(samples) / rate_hz,
        pcm_sha256=archive.pcm_sha256(chunks),
        accepted=True,
        accepted_live=True,
        overruled_at=now(),
        reason=check_take(samples, rate_hz, step.prompt, None).reason,
    )
    return take, chunks


def _sound(upload: Upload) -> tuple[np.ndarray, int]:
    read = partial(
        read_audio, upload.path, channel=upload.channel, start_s=upload.start_s, end_s=upload.end_s
    )
    recording = read(low_memory=True)  # A small file can hold an hour of sound.
    if not MIN_UPLOAD_S <= recording.duration_s <= MAX_TAKE_S:
        raise SpeechnormsError(
            f"The recording lasts {recording.duration_s:.1f} s, and a take lasts from "
            f"{MIN_UPLOAD_S} to {MAX_TAKE_S} s. Give the part that holds the task."
        )
    rate_hz = (recording.resampled_from or recording).rate_hz
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise SpeechnormsError(
            f"The sample rate is {rate_hz:,} Hz, and a take has from {MIN_RATE_HZ:,} to "
            f"{MAX_RATE_HZ:,} Hz. Upload another recording."
        )
    samples = (read() if recording.resampled_from else recording).samples
    if not np.ptp(samples) >= 2**-15:
        raise SpeechnormsError("The recording is wholly silent. Check the file and its channel.")
    # A decoder may overshoot full scale, and 16 bits would clip that.
    return samples / max(1, np.abs(samples).max()), rate_hz


def _locked_patient(session: Session, pseudonym: str) -> Patient:
    """Read the patient, and keep a withdrawal or another upload waiting until the commit."""
    database.advisory_lock(session, "upload")
    present = update(Speaker).filter_by(pseudonym=pseudonym, is_patient=True, withdrawn_at=None)
    if not session.scalar(present.values(is_patient=True).returning(Speaker.pseudonym)):
        raise SpeechnormsError("This patient has withdrawn, so nothing is stored for them.")
    session.expire_all()
    return patients(session, pseudonym)[0]


def _check_new(session: Session, patient: Patient, take: Take) -> None:
    """One recording at two visits would read as an unchanged voice, and for two people is wrong."""
    ids = [visit.id for visit in patient.visits]
    same = select(Take).filter_by(pcm_sha256=take.pcm_sha256, accepted=True)
    if other := session.scalar(same.where(Take.visit_id.not_in(ids))):
        whose = other.visit.participant_id if other.visit.speaker.is_patient else "another speaker"
        raise SpeechnormsError(
            f"This recording is stored already, for {whose}. If that is wrong, open their visit "
            "and refuse the take first."
        )
    if earlier := session.scalar(same):
        raise SpeechnormsError(
            f"This recording is stored already, as {earlier.step_key} of visit "
            f"{ids.index(earlier.visit_id) + 1}. If that is wrong, open that visit and refuse "
            "the take first."
        )


def _visit_for(session: Session, patient: Patient, which: str | date, step: Step) -> Visit:
    counted = [each for each in patient.visits if each.decision in ELIGIBLE_DECISIONS]
    if isinstance(which, date):
        # The tasks of one day are one visit, unless a step is done again.
        theirs = session.scalars(select(Take).where(Take.visit_id.in_([v.id for v in counted])))
        have_step = {take.visit_id for take in theirs if take.step_key == step.key}
        same_day = (v for v in counted if (v.recruiter, v.consented_at.date()) == (UPLOAD, which))
        visit = next((each for each in same_day if each.id not in have_step), None)
        return visit or _new_visit(session, patient, which)
    if not (visit := next((each for each in patient.visits if each.id == which), None)):
        raise SpeechnormsError(
            "This patient has no such visit. Choose one of theirs, or a new one."
        )
    if visit not in counted:
        raise SpeechnormsError(
            f"That visit is {visit.decision}, so the report would leave the recording out. Open "
            "the visit and press Undo first, or choose a new visit."
        )
    return visit


def _check_fits(session: Session, study: Study, visit: Visit, step: Step) -> None:
    """A visit has one answer to a scored step, and one form of a task and of its delayed recall."""
    sources = {each.name: (each.recalled or each).name for each in study.tasks}
    with session.no_autoflush:
        takes = session.scalars(select(Take).filter_by(visit_id=visit.id, accepted=True)).all()
    if step.task.kind.is_scored and any(t.is_usable and t.step_key == step.key for t in takes):
        raise SpeechnormsError(
            f"That visit has an answer to {step.key}, and the first answer counts. If it is wrong, "
            "open the visit and refuse that take first."
        )
    for other in (take.stimulus for take in takes):
        if sources.get(other.task) == sources[step.task.name] and other.form != step.task.form:
            raise SpeechnormsError(
                f"That visit has form {other.form or 'none'} of {other.task}. Choose that form "
                "or another visit, or first refuse the takes that are wrong."
            )


def _new_visit(session: Session, patient: Patient, day: date) -> Visit:
    """Begin a finished visit, and put it in its place among the patient's others."""
    if not EARLIEST_DATE <= day <= now().date() + timedelta(days=1):  # East of UTC it is later.
        raise SpeechnormsError(f"The date is {day}. Give the day on which the recording was made.")
    # With the first visit's time of day, a whole number of days lies between the two.
    moment = datetime.combine(
        day, patient.visits[0].consented_at.time() if patient.visits else time()
    )
    consent = session.merge(Consent(digest=digest_of(_CONSENT.encode()), text=_CONSENT))
    session.flush()
    visit = Visit(
        speaker=patient.speaker,
        recruiter=UPLOAD,
        participant_id=patient.label,
        browser=UPLOAD,
        consent_digest=consent.digest,
        consented_at=moment,
        completed_at=moment,
    )
    session.add(visit)
    session.flush()
    later = [each for each in patient.visits if each.consented_at.date() > day]
    positions = sorted(each.position for each in (visit, *later))
    for each, position in zip((visit, *later), positions, strict=True):
        each.position = position
    return visit


def _answers(
    study: Study, patient: Patient, visit: Visit, given: Mapping[str, str]
) -> dict[str, str]:
    """Give the visit's answers with a sex and an age: its own, those given, or another visit's."""
    answers = dict(visit.answers or {})
    sex, age = needed_questions(study)
    # A visit may have been rejected for the very reason that its sex or age is wrong.
    counted = [each for each in patient.visits if each.decision in ELIGIBLE_DECISIONS]
    by_distance = sorted(counted, key=lambda v: abs(v.consented_at - visit.consented_at))
    for question, word in ((sex, "sex"), (age, "age")):
        name, typed = question.name, given.get(word, "").strip()
        nearest = next((each for each in by_distance if (each.answers or {}).get(name)), None)
        known = (nearest.answers or {})[name] if nearest else ""
        is_years = question is age and not age.choices and known.isdecimal()
        if nearest and is_years:
            years = round((visit.consented_at - nearest.consented_at).days / 365.25)
            known = str(max(0, int(known) + years))
        if typed:
            _check_answer(question, word, typed, answers.get(name))
            if is_years and abs(int(typed) - int(known)) > _AGE_TOLERANCE_YEARS:
                raise SpeechnormsError(
                    f"By their other visits, this patient was about {known} on that day, and not "
                    f"{typed}. Check the patient and the date, or reject the visit that is wrong."
                )
        elif not (answers.get(name) or known):
            raise SpeechnormsError(f"This patient’s {word} is not known yet. Give it.")
        answers[name] = typed or answers.get(name) or known
    return answers


def _check_answer(question: Question, word: str, typed: str, own: str | None) -> None:
    if own and own != typed:
        raise SpeechnormsError(f"That visit has the {word} {own}. Leave the {word} empty.")
    if question.choices and typed not in question.choices:
        raise SpeechnormsError(f"The {word} must be one of {', '.join(question.choices)}.")
    if not question.choices and word == "age" and typed not in map(str, range(121)):
        raise SpeechnormsError("The age must be whole years, from 0 to 120.")
