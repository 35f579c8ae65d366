"""Whatever is sent to the recorder's calls, in whatever order: a 4xx, or no harm."""

import hashlib
import json
import secrets
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from speechnorms.collector.limits import MAX_CHUNK_S, MAX_CHUNKS, MAX_REQUEST_BYTES, MIN_RATE_HZ
from speechnorms.collector.models import Take
from speechnorms.collector.store import archive
from speechnorms.collector.store.database import db
from speechnorms.collector.verdicts import backlog
from speechnorms.collector.visiting import takes
from speechnorms.collector.web import create_app
from tests.collector.helpers import ANSWERS, bearer
from tests.collector.stored import meanwhile

pytestmark = pytest.mark.both_modes

FULL_CHUNK_BYTES = 2 * int(MAX_CHUNK_S * MIN_RATE_HZ)
with_one_study = settings(suppress_health_check=list(HealthCheck))


@pytest.fixture
def app(study, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_MAX_SPEAKERS", "10000")
    app = create_app(study.folder)
    yield app
    app.extensions["speechnorms"].checks.close()
    with app.app_context():
        db.engine.dispose()


class Visitor:
    """Makes each call once, where the rehearsal's client would retry a 5xx out of sight."""

    def __init__(self, app):
        self.app, self.runtime = app, app.extensions["speechnorms"]
        self.token = secrets.token_hex(24)

    def begin(self):
        assert self.put("visit", {"consent": self.runtime.study.consent_digest}).status_code == 200
        return self

    def put(self, path, body=b"", method="PUT", **headers):
        response = self.app.test_client().open(
            f"/api/{path}",
            method=method,
            data=body if isinstance(body, bytes) else json.dumps(body),
            headers=bearer(self.token) | headers,
        )
        assert response.status_code < 500
        assert response.status_code != 429  # which would say nothing about the call itself
        return response

    def outcome(self, path, body):
        response = self.put(path, body)
        return "ok" if response.status_code == 200 else response.json["code"]

    def opening(self, task=0, rate_hz=MIN_RATE_HZ):
        stimulus = self.runtime.study.tasks[task].stimulus
        return {"stimulus": stimulus, "rate_hz": rate_hz, "capture": {"latency": 0.01}}

    def sounds(self, take_ids):
        """The samples of those of these takes that are on record as acknowledged."""
        finished = select(Take).where(Take.id.in_(take_ids), Take.finished_at.is_not(None))
        with self.app.app_context():
            return {
                take.id: archive.decode(archive.read_flac(db.session(), self.runtime.storage, take))
                for take in db.session.scalars(finished).all()
            }

    def file_takes(self):
        with self.app.app_context():
            backlog.file_takes(db.session(), self.runtime.storage)


def ending(chunks):
    sha256 = hashlib.sha256(b"".join(chunks)).hexdigest()
    return {"n_chunks": len(chunks), "sha256": sha256, "clock_s": 1}


@dataclass
class Expected:
    """What the server should hold of one take."""

    owner: Visitor
    task: int
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    chunks: dict[int, bytes] = field(default_factory=dict)
    acknowledged: list[bytes] | None = None

    def run(self):
        """The chunks as far as the first gap."""
        gap = min(set(range(len(self.chunks) + 1)) - set(self.chunks))
        return [self.chunks[number] for number in range(gap)]


samples = st.binary(min_size=1, max_size=8).map(lambda half: half * 2)
good_chunks = samples | st.just(FULL_CHUNK_BYTES // 2).map(lambda n: b"\1\2" * n)
BAD_SIZES = [0, 1, 7, FULL_CHUNK_BYTES + 2, MAX_REQUEST_BYTES + 2]
BAD_NUMBERS = [MAX_CHUNKS, 2**31, 2**63, "9" * 400, "9" * 5000, -1, 0.5, "%00"]


class Uploads(RuleBasedStateMachine):
    takes = Bundle("takes")

    def __init__(self, owner, stranger):
        super().__init__()
        self.owner, self.stranger = owner, stranger
        self.expected = []

    @initialize(target=takes, chunks=st.lists(good_chunks, min_size=1, max_size=3))
    def begin(self, chunks):
        take = self.open(task=0)
        for number, pcm in enumerate(chunks):
            self.send(take, number, pcm)
        return take

    @rule(target=takes, task=st.integers(0, 3))
    def open(self, task):
        earlier = [take for take in self.expected if take.task == task]
        if len(earlier) > self.owner.runtime.study.settings.retakes:
            return earlier[0]
        take = Expected(self.owner, task)
        assert self.owner.outcome(f"takes/{take.id}/chunks/0", b"\0\0") == "not_open"
        assert self.owner.put(f"takes/{take.id}", self.owner.opening(task)).json["n_chunks"] == 0
        self.expected.append(take)
        return take

    @rule(take=takes)
    def open_again(self, take):
        path, opening = f"takes/{take.id}", self.owner.opening
        assert self.owner.outcome(path, opening(take.task, 48_000)) == "conflict"
        assert self.owner.outcome(path, opening(take.task - 1)) == "conflict"
        n_chunks = self.owner.put(path, opening(take.task)).json["n_chunks"]
        assert n_chunks == len(take.acknowledged or take.run())

    @rule(take=takes, number=st.integers(0, 4) | st.just(MAX_CHUNKS - 1), pcm=good_chunks)
    def send(self, take, number, pcm):
        outcome = self.owner.outcome(f"takes/{take.id}/chunks/{number}", pcm)
        if take.acknowledged:
            assert outcome in ("ok", "conflict")
        else:
            assert outcome == ("ok" if take.chunks.setdefault(number, pcm) == pcm else "conflict")

    @rule(take=takes, order=st.randoms())
    def send_all_again(self, take, order):
        for number in order.sample(sorted(take.chunks), len(take.chunks)):
            self.send(take, number, take.chunks[number])

    @rule(take=takes, number=st.integers(0, 4))
    def send_bad_chunks(self, take, number):
        calls = [(number, bytes(size)) for size in BAD_SIZES]
        for place, pcm in [*calls, *((bad, b"\1\2") for bad in BAD_NUMBERS)]:
            assert self.owner.put(f"takes/{take.id}/chunks/{place}", pcm).status_code >= 400

    @rule(take=takes, n_left_out=st.integers(0, 1))
    def finish(self, take, n_left_out):
        chunks = take.run()[: len(take.run()) - n_left_out]
        outcome = self.owner.outcome(f"takes/{take.id}/end", ending(chunks))
        if chunks:
            take.acknowledged = take.acknowledged or chunks
            assert outcome == ("ok" if chunks == take.acknowledged else "conflict")
        else:
            assert outcome == "bad_request"

    @rule(take=takes, other=samples)
    def finish_with_other_sound(self, take, other):
        path, run = f"takes/{take.id}/end", take.run()
        too_soon = self.owner.outcome(path, ending([*run, other]))
        assert too_soon == ("conflict" if take.acknowledged else "incomplete")
        if run:
            assert self.owner.outcome(path, ending([*run[:-1], run[-1] + other])) == "conflict"

    @rule(take=takes, pcm=samples)
    def call_from_another_visit(self, take, pcm):
        for path, body in [
            ("", self.owner.opening(take.task)),
            (f"/chunks/{len(take.run())}", pcm),
            ("/end", ending(take.run() or [pcm])),
        ]:
            assert self.stranger.outcome(f"takes/{take.id}{path}", body) == "not_open"

    @rule()
    def file(self):
        self.owner.file_takes()

    @invariant()
    def the_takes_on_record_are_those_acknowledged(self):
        assert self.owner.sounds([take.id for take in self.expected]) == {
            take.id: b"".join(take.acknowledged) for take in self.expected if take.acknowledged
        }

    @invariant()
    def each_acknowledged_take_counts_once(self):
        study = self.owner.runtime.study
        states = self.owner.put("visit", method="GET").json["tasks"]
        for place, task in enumerate(study.tasks):
            n_used = sum(take.task == place for take in self.expected if take.acknowledged)
            assert states[task.name]["takes_left"] == 1 + study.settings.retakes - n_used


def test_no_order_of_calls_changes_an_acknowledged_take(app):
    stranger = Visitor(app).begin()
    run_state_machine_as_test(
        lambda: Uploads(Visitor(app).begin(), stranger),
        settings=settings(with_one_study, max_examples=15, stateful_step_count=25),
    )


def test_takes_opened_side_by_side_get_no_more_retakes(app, study):
    visitor, chunks, allowed = Visitor(app).begin(), [b"\1\2"], 1 + study.settings.retakes
    take_ids = [str(uuid.uuid4()) for _ in range(allowed + 3)]
    for take_id in take_ids:
        assert visitor.outcome(f"takes/{take_id}", visitor.opening()) == "ok"
        assert visitor.outcome(f"takes/{take_id}/chunks/0", chunks[0]) == "ok"

    def finish(take_id):
        return visitor.outcome(f"takes/{take_id}/end", ending(chunks))

    with ThreadPoolExecutor(len(take_ids)) as pool:
        outcomes = list(pool.map(finish, take_ids))
    assert sorted(outcomes) == ["no_takes_left"] * 3 + ["ok"] * allowed
    assert list(map(finish, take_ids)) == outcomes
    assert len(visitor.sounds(take_ids)) == allowed


@pytest.mark.only_mode("shared")
def test_two_takes_cannot_both_be_counted_as_the_last_retake(app, study, monkeypatch):
    visitor, chunks = Visitor(app).begin(), [b"\1\2"]
    paths = [f"takes/{uuid.uuid4()}" for _ in range(study.settings.retakes + 2)]
    for path in paths:
        assert visitor.outcome(path, visitor.opening()) == "ok"
        assert visitor.outcome(f"{path}/chunks/0", chunks[0]) == "ok"
    *in_turn, rival = (partial(visitor.outcome, f"{path}/end", ending(chunks)) for path in paths)
    count, counted, rivals = takes._is_one_too_many, [], []

    def count_and_let_the_rival_finish(*arguments):
        counted.append(count(*arguments))
        if len(counted) == len(in_turn):  # The last retake is counted, but not yet committed.
            monkeypatch.setattr(takes, "_is_one_too_many", count)
            rivals.append(meanwhile(rival))
        return counted[-1]

    monkeypatch.setattr(takes, "_is_one_too_many", count_and_let_the_rival_finish)
    assert [finish() for finish in in_turn] == ["ok"] * len(in_turn)
    assert rivals[0].result() == "no_takes_left"


# As JSON text, since Python's encoder cannot write them all.
ODD_VALUES = [
    *(r'"\u0000"', r'"a\u0000b"', r'"\ud800"', '""', f'"{"9" * 1999}"', f'"{"x" * 100_000}"'),
    *("-1", "0", "0.5", str(2**31), str(2**63), "9" * 400, "9" * 5000, "1e308", "1e999", "NaN"),
    *("null", "true", "[]", "{}", r'{"\u0000": "\u0000"}', '"²"', '"-٣"', '"{0}%s"'),
    *("[" * 50_000 + "]" * 50_000, '{"a":' * 20_000 + "1" + "}" * 20_000),
]
ARRIVALS = [
    *({name: "a"} for name in ("id", "invite", "rehearsal")),
    dict.fromkeys(["PROLIFIC_PID", "STUDY_ID", "SESSION_ID"], "a"),
    dict.fromkeys(["assignmentId", "workerId", "hitId", "turkSubmitTo"], "a"),
]


def with_a_hole(body):
    """The body, once for each value in it at any depth, with "HOLE" in that value's place."""
    yield "HOLE"
    if isinstance(body, dict):
        for key, value in body.items():
            yield from (body | {key: holed} for holed in with_a_hole(value))


def spoilt(body):
    for holed in with_a_hole(body):
        for value in ODD_VALUES:
            yield json.dumps(holed).replace('"HOLE"', value).encode()


def test_an_odd_value_in_any_field_of_a_new_visit_is_refused_or_harmless(app, study):
    for arrival in ARRIVALS:
        consent = json.dumps(study.consent_digest).encode()
        for query in spoilt(arrival):
            Visitor(app).put("visit", b'{"consent": %b, "arrival": %b}' % (consent, query))
    for body in spoilt({"consent": study.consent_digest}):
        assert Visitor(app).put("visit", body).status_code >= 400


def test_an_odd_answer_changes_none_that_is_needed(app):
    visitor = Visitor(app).begin()
    for body in spoilt({"answers": {"age": "44", "symptoms": "no"}}):
        assert visitor.put("visit/answers", body).status_code == 422
    assert visitor.put("visit", method="GET").json["needs_answers"]


def test_a_take_opened_or_finished_with_an_odd_value_is_refused_or_whole(app):
    visitor, chunks = Visitor(app).begin(), [b"\1\2\3\4"]
    capture = {"echoCancellation": False, "sampleRate": 8000, "sampleSize": 16}
    opening, acknowledged = visitor.opening() | {"capture": capture}, []
    attempts = [(body, ending(chunks)) for body in spoilt(opening)]
    attempts += [(opening, body) for body in spoilt(ending(chunks))]
    take_ids = [str(uuid.uuid4())]
    for first, last in attempts:
        path = f"takes/{take_ids[-1]}"
        if visitor.outcome(path, first) == "ok":
            assert visitor.outcome(f"{path}/chunks/0", chunks[0]) == "ok"
            if visitor.outcome(f"{path}/end", last) == "ok":
                acknowledged.append(take_ids[-1])
                take_ids.append(str(uuid.uuid4()))
                visitor = Visitor(app).begin()  # with retakes to spare
    visitor.file_takes()
    assert acknowledged
    assert visitor.sounds(take_ids) == dict.fromkeys(acknowledged, chunks[0])


header_text = st.text(st.characters(min_codepoint=32, max_codepoint=255), max_size=80)


def test_any_bytes_sent_to_any_call_leave_an_acknowledged_take_alone(app):
    visitor, take_id, chunks = Visitor(app).begin(), str(uuid.uuid4()), [b"\1\2", b"\3\4"]
    take = f"takes/{take_id}"
    calls = {"visit/answers": {"answers": ANSWERS}, take: visitor.opening()}
    calls |= {f"{take}/chunks/{number}": pcm for number, pcm in enumerate(chunks)}
    calls |= {f"{take}/end": ending(chunks)}
    assert {visitor.outcome(path, body) for path, body in calls.items()} == {"ok"}

    @settings(with_one_study, max_examples=100)
    @given(
        path=st.sampled_from([*calls, "visit", "visit/microphone", "visit/completion", "takes/0"]),
        method=st.sampled_from(["PUT", "PUT", "GET", "POST", "DELETE"]),
        body=st.binary(),
        headers=st.dictionaries(
            st.sampled_from(["Authorization", "Content-Type", "Content-Encoding", "User-Agent"]),
            header_text | header_text.map("Bearer {}".format),
        ),
    )
    @example(path="visit", method="PUT", body=b'{"consent": "\xff\0"}', headers={})
    def check(path, method, body, headers):
        visitor.put(path, body, method, **headers)
        assert visitor.sounds([take_id]) == {take_id: b"".join(chunks)}

    check()
