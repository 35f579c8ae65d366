"""The calls that the recorder makes. The visit's token comes as `Authorization: Bearer`."""

from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar
from uuid import UUID

from flask import Blueprint, Response, request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from werkzeug.exceptions import HTTPException, NotFound

from speechnorms.analysis.prompts import Prompt
from speechnorms.analysis.transcribe import Recogniser
from speechnorms.collector import limits, recruiters
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.models import Take, Visit
from speechnorms.collector.runtime import current_runtime
from speechnorms.collector.store import archive
from speechnorms.collector.store.database import chunk_connection, db
from speechnorms.collector.study import Step
from speechnorms.collector.study.secret import derived_key, link_key
from speechnorms.collector.visiting import admission, answers, chunks, presentations, takes, visits
from speechnorms.collector.visiting.waiting_room import ASK_AGAIN_S, MustWait
from speechnorms.collector.web.browsers import Touch, identify
from speechnorms.collector.web.clients import current_client
from speechnorms.collector.web.monitoring import count_verdict, current_waiting_room
from speechnorms.collector.web.speaker import media_response

blueprint = Blueprint("api", __name__, url_prefix="/api")

Reply = dict[str, Any]
_MIN_TOKEN_CHARACTERS = 32
_PACKED = "application/x-packed-samples"


class _Body(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_max_length=2000)


class _FromDevice(_Body):
    touch: Touch = "none"

    @property
    def browser(self) -> str:
        return identify(request.user_agent.string, self.touch).name


class _Start(_FromDevice):
    consent: str | None = None  # Without it, only an earlier visit is opened.
    arrival: dict[str, str] = {}  # the link's query
    anew: bool = False  # The earlier visit with the link's panel ID is someone else's.


class _Answers(_Body):
    answers: dict[str, str]


class _Capture(_Body):
    """The browser's `getSettings()`, less device names and IDs. An absent key means unknown."""

    echoCancellation: bool | str | None = None
    noiseSuppression: bool | None = None
    autoGainControl: bool | None = None
    voiceIsolation: bool | None = None
    sampleRate: float | None = None
    sampleSize: int | None = None
    channelCount: int | None = None
    latency: float | None = None


class _Open(_FromDevice):
    stimulus: str
    item: str | None = None
    trial: int | None = Field(default=None, ge=1)
    rate_hz: int = Field(ge=limits.MIN_RATE_HZ, le=limits.MAX_RATE_HZ)
    capture: _Capture
    presented_s: float | None = Field(default=None, ge=0)  # from the claim to the recording


class _Finish(_Body):
    n_chunks: int = Field(ge=1, le=limits.MAX_CHUNKS)
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    clock_s: float = Field(ge=0)
    cue_s: float | None = None


Body = TypeVar("Body", bound=_Body)


@blueprint.get("/study")
def identify_study() -> Reply:
    """Let `launch` check that an address leads to this study."""
    runtime = current_runtime()
    return {"id": derived_key(runtime.secret, "id"), "version": runtime.study.version}


@blueprint.put("/visit")
def start_visit() -> Reply:
    body = _body(_Start)
    caller = admission.Caller(
        token=_token(),
        client=current_client(),
        query=body.arrival,
        consent=body.consent,
        browser=body.browser,
        anew=body.anew,
    )
    return _state(admission.admit(db.session(), current_runtime(), current_waiting_room(), caller))


@blueprint.get("/visit")
def show_visit() -> Reply:
    return _state(_visit())


@blueprint.put("/visit/answers")
def answer() -> Reply:
    visit, given, study = _visit(), _body(_Answers).answers, current_runtime().study
    are_tasks_done = not visits.unsettled(db.session(), study, visit)
    answers.answer(db.session(), study, visit, given, token=_token(), are_tasks_done=are_tasks_done)
    return _state(visit)


@blueprint.put("/visit/microphone")
def pass_microphone_test() -> Reply:
    visit = _visit()
    visits.pass_microphone_test(db.session(), visit)
    return _state(visit)


@blueprint.post("/visit/microphone/sound")
def advise_on_room() -> Reply:
    visit_id, runtime = _visit().id, current_runtime()
    db.session.close()  # No database connection is held while the sound is judged.
    fault = runtime.checks.microphone_tests.judge(visit_id, request.get_data())
    return {"fault": fault, "advice": fault and runtime.study.wording["room"][fault]}


@blueprint.put("/visit/completion")
def complete() -> Reply:
    visit = _visit()
    visits.complete(db.session(), current_runtime().study, visit, _token())
    return _state(visit)


@blueprint.get("/presentation")
def describe_stimulus() -> Reply:
    step, is_spent = _stimulus()
    item = step.item
    return {
        "text": "" if is_spent else item.shown,
        "files": [name for name in ("picture", "audio") if getattr(item, name) and not is_spent],
        "example": item.example and item.example.digest,
        "is_heard": item.audio is not None,
        "is_spent": is_spent,
    }


@blueprint.get("/presentation/<any(picture, audio):name>")
def send_stimulus(name: str) -> Response:
    step, is_spent = _stimulus()
    if is_spent:
        raise RequestRefused(HTTPStatus.FORBIDDEN, "spent", "This is presented only once.")
    if (file := getattr(step.item, name)) is None:
        raise NotFound
    return media_response(file)


@blueprint.put("/presentation/<uuid:take_id>")
def claim_stimulus(take_id: UUID) -> Reply:
    step = _scored_step(visit := _visit())
    current_waiting_room().touch(_token(), current_client())
    return {"is_first": takes.claim(db.session(), visit, step.key, str(take_id))}


@blueprint.put("/takes/<uuid:take_id>")
def open_take(take_id: UUID) -> Reply:
    visit, body, study = _visit(), _body(_Open), current_runtime().study
    settings = body.model_dump(exclude={"touch"}, exclude_none=True)
    settings["browser"] = body.browser
    n_chunks = takes.open_take(db.session(), study, visit, str(take_id), **settings)
    n_speakers, _ = current_waiting_room().count()
    return {"n_chunks": n_chunks, "min_chunk_s": chunks.min_chunk_s(n_speakers)}


@blueprint.put("/takes/<uuid:take_id>/chunks/<int:number>")
def add_chunk(take_id: UUID, number: int) -> Reply:
    take, pcm = _store_chunk(str(take_id), number)
    if not take.is_finished:
        current_waiting_room().touch(_token(), current_client())
        current_runtime().checks.feed(
            take.take_id,
            take.rate_hz,
            number,
            pcm,
            check=partial(_check_of, take.take_id),
            earlier=partial(_earlier_chunks, take.take_id),
        )
    return {}


@blueprint.put("/takes/<uuid:take_id>/end")
def finish_take(take_id: UUID) -> Reply:
    """The details are the body, or else they are the query and the body is the last chunk."""
    query = request.args.to_dict() if "n_chunks" in request.args else None
    visit, body = _visit(), _body(_Finish, query).model_dump()
    if query:
        _store_chunk(str(take_id), body["n_chunks"] - 1)
    study, judge = current_runtime().study, current_runtime().checks.judge
    take, is_first = takes.finish(db.session(), study, visit, str(take_id), judge, **body)
    if is_first:
        count_verdict(take)
        if take.check_due_at and current_runtime().checks.busy:
            current_waiting_room().note_overload()
    return {"verdict": _verdict(take), "visit": _state(visit)}


@blueprint.errorhandler(RequestRefused)
def refuse(error: RequestRefused) -> tuple[Reply, int]:
    return {"code": error.code, "message": str(error)}, error.status


@blueprint.errorhandler(MustWait)
def ask_to_wait(error: MustWait) -> tuple[Reply, int, dict[str, str]]:
    reply, status = refuse(error)
    return reply | {"place": error.place}, status, {"Retry-After": str(ASK_AGAIN_S)}


@blueprint.errorhandler(HTTPException)
def fail(error: HTTPException) -> tuple[Reply, int]:
    return {"code": "http", "message": error.description}, error.code or 500


def _body(model: type[Body], query: dict[str, str] | None = None) -> Body:
    try:
        if query:
            return model.model_validate(query)
        return model.model_validate_json(request.get_data())
    except ValidationError as error:
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}."
        raise RequestRefused(HTTPStatus.UNPROCESSABLE_ENTITY, "bad_request", message) from None


def _token() -> str:
    token = request.authorization and request.authorization.token
    if not token or len(token) < _MIN_TOKEN_CHARACTERS:
        message = f"Send a random token of {_MIN_TOKEN_CHARACTERS} characters or more as Bearer."
        raise RequestRefused(HTTPStatus.UNAUTHORIZED, "no_visit", message)
    return token


def _visit() -> Visit:
    if visit := visits.find(db.session(), _token()):
        if visit.speaker.withdrawn_at is not None:
            raise takes.withdrawn()
        return visit
    raise RequestRefused(HTTPStatus.UNAUTHORIZED, "no_visit", "No visit has this token. Start one.")


def _store_chunk(take_id: str, number: int) -> tuple[chunks.ChunkTarget, bytes]:
    """Store the request's sound, unless its take is finished. Give the take and the samples."""
    token, body = _token(), request.get_data()
    pcm = chunks.unpack(body) if request.mimetype == _PACKED else body
    with chunk_connection() as connection:
        take = chunks.find_target(connection, token, take_id)
        if take and (chunks.add_chunk(connection, take, number, pcm) or take.is_finished):
            return take, pcm
    _visit()  # This refuses a stranger, and a speaker who has withdrawn.
    raise takes.not_open()


def _scored_step(visit: Visit) -> Step:
    key, stimulus = request.args.get("step", ""), request.args.get("stimulus", "")
    return presentations.find_step(current_runtime().study, visit, key, stimulus)


def _stimulus() -> tuple[Step, bool]:
    """Give the step that the query names, and whether its stimulus is spent."""
    step = _scored_step(visit := _visit())
    return step, presentations.is_spent(db.session(), visit, step, request.args.get("take"))


def _check_of(take_id: str) -> tuple[Prompt, Recogniser]:
    # The session is closed at once, so that a chunk that waits holds no database connection.
    with db.session() as session:
        return current_runtime().checks.check_of(session.get_one(Take, take_id))


def _earlier_chunks(take_id: str, start: int, stop: int) -> list[bytes]:
    with db.session() as session:
        return archive.read_chunks(session, take_id, start, stop)


def _state(visit: Visit) -> Reply:
    takes.refuse_withdrawn(db.session(), visit.id)
    if visit.has_ended:
        current_waiting_room().leave(_token())
    else:
        current_waiting_room().touch(_token(), current_client())
    is_guest = visits.is_guest(db.session(), _token())
    study = current_runtime().study
    steps = visits.steps(study, visit)
    tasks = visits.progress(db.session(), study, visit, steps)
    completion = recruiters.completion(db.session(), study, visit)
    return {
        "needs_answers": answers.needs_answers(study, visit),
        "questions": answers.questions_to_ask(db.session(), study, visit),
        "closing_questions": answers.questions_to_ask(db.session(), study, visit, after_tasks=True),
        "messages": answers.messages(study, visit, _token()),
        "screened_out": visit.screened_out_at is not None,
        "microphone_tested": visit.microphone_tested_at is not None,
        "tasks": {name: asdict(state) for name, state in tasks.items()},
        "steps": list(map(_step, steps)),
        "is_guest": is_guest,
        "withdrawal_key": None if is_guest else link_key(current_runtime().secret, visit.id),
        "completion_code": completion and completion.code,
        "return": completion
        and completion.url
        and {"url": completion.url, "fields": completion.fields},
    }


def _step(step: Step) -> Reply:
    return {
        "key": step.key,
        "task": step.task.name,
        "stimulus": step.task.stimulus,
        "item": step.item.name,
        "trial": step.trial,
        "n_trials": step.task.settings.trials,
        "place": step.place,
        "n_places": step.n_places,
    }


def _verdict(take: Take) -> Reply:
    """A take that was accepted stays so on a repeated call, even if a later check refuses it."""
    wording = current_runtime().study.wording
    reason = "ok" if take.accepted_live else take.reason or "ok"
    is_pending = take.check_due_at is not None
    notes = {flag: wording["flags"][flag] for flag in take.flags if flag in wording["flags"]}
    if take.accepted_live and (is_pending or not take.accepted):
        advice = wording["page"]["saved"]
    else:
        advice = notes.pop(reason, "") or wording["advice"][reason].format(**take.details)
    return {
        "accepted": take.accepted_live,
        "reason": reason,
        "advice": advice,
        "notes": list(notes.values()),
        "pending": is_pending,
        "follows_accepted": takes.follows_accepted(db.session(), take),
    }
