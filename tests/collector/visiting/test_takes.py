"""The recorder's calls, against the real server, database and checks."""

import hashlib
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select, update

from speechnorms.collector.limits import MAX_CHUNK_S, MAX_CHUNKS, MIN_CHUNK_S
from speechnorms.collector.models import Chunk, Take, now
from speechnorms.collector.rehearsal.client import Refused, Upload
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store import archive
from speechnorms.collector.store.archive import chunked
from speechnorms.collector.store.database import db
from speechnorms.collector.verdicts import backlog
from speechnorms.collector.web.monitoring import current_waiting_room
from tests.collector.helpers import (
    RATE_HZ,
    begin_visit,
    exported,
    performance,
    say,
    silence,
)

pytestmark = pytest.mark.both_modes


class Calls:
    """The three calls of one take, to be made in any order."""

    def __init__(self, client, task, chunks):
        self.client, self.task, self.chunks = client, task, chunks
        self.id = str(uuid.uuid4())

    def open(self, **changes):
        body = {"stimulus": self.task.stimulus, "rate_hz": RATE_HZ, "capture": {}}
        return self.client.put(f"takes/{self.id}", body | changes)["n_chunks"]

    def chunk(self, number, pcm=None):
        pcm = self.chunks[number] if pcm is None else pcm
        self.client.put(f"takes/{self.id}/chunks/{number}", pcm)

    def send_all(self):
        for number in range(self.open(), len(self.chunks)):
            self.chunk(number)

    def end(self, **changes):
        pcm = b"".join(self.chunks)
        body = {
            "n_chunks": len(self.chunks),
            "sha256": hashlib.sha256(pcm).hexdigest(),
            "clock_s": len(pcm) / 2 / RATE_HZ,
        }
        return self.client.put(f"takes/{self.id}/end", body | changes)


@pytest.fixture
def take(server, study):
    vowel = study.tasks[0]
    chunks = chunked(performance(vowel.prompt), RATE_HZ, MIN_CHUNK_S)
    return Calls(begin_visit(server.url, study), vowel, chunks)


def refusal(call, *arguments, **changes):
    with pytest.raises(Refused) as error:
        call(*arguments, **changes)
    return error.value.code


def stored_pcm(server, take_id):
    with server.app.app_context():
        backlog.file_takes(db.session(), server.runtime.storage)
        stored = db.session.get(Take, take_id, populate_existing=True)
        return archive.decode(archive.read_flac(db.session(), server.runtime.storage, stored))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.data())
def test_any_samples_in_any_order_with_repeats_are_stored_exactly(server, study, data):
    chunk = st.binary(min_size=1, max_size=200).map(lambda half: half * 2)
    chunks = data.draw(st.lists(chunk, min_size=1, max_size=5))
    numbers = list(range(len(chunks)))
    order = data.draw(st.permutations(numbers + data.draw(st.lists(st.sampled_from(numbers)))[:4]))
    task = data.draw(st.sampled_from(study.tasks))
    take = Calls(begin_visit(server.url, study), task, chunks)
    take.open()
    for number in order:
        take.chunk(number)
    assert not take.end()["verdict"]["accepted"]  # a few milliseconds do no task
    assert stored_pcm(server, take.id) == b"".join(chunks)


def test_a_take_with_a_gap_is_not_acknowledged_until_it_is_whole(take, study):
    take.open()
    for number in set(range(len(take.chunks))) - {3}:
        take.chunk(number)
    assert refusal(take.end) == "incomplete"
    assert exported(study, all_takes=True) == []
    assert take.open() == 3
    take.chunk(3)
    assert take.end()["verdict"]["accepted"]


def test_sound_that_differs_from_the_checksum_is_not_acknowledged(take, study):
    take.open()
    take.chunk(0, b"\1\2")
    assert refusal(take.chunk, 0) == "conflict"
    take.send_all()
    assert refusal(take.end) == "conflict"
    assert exported(study, all_takes=True) == []


def test_an_acknowledged_take_cannot_be_altered(take, server):
    take.send_all()
    first = take.end()
    assert stored_pcm(server, take.id) == b"".join(take.chunks)
    take.chunk(0, b"\1\2")
    assert refusal(take.end, sha256="0" * 64) == "conflict"
    assert refusal(take.open, rate_hz=8000) == "conflict"
    assert take.end() == first
    assert stored_pcm(server, take.id) == b"".join(take.chunks)


def test_a_take_sent_four_times_at_once_counts_once(take, study):
    def deliver(_):
        take.send_all()
        return take.end()

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(deliver, range(4)))
    assert all(reply == replies[0] for reply in replies)
    state = replies[0]["visit"]["tasks"]["max_phonation"]
    assert state == {"takes_left": 3, "has_accepted": True, "settled": True}
    [row] = exported(study, all_takes=True)
    assert (row["reason"], row["samples"].tobytes()) == ("ok", b"".join(take.chunks))


@pytest.mark.only_mode("local")
def test_bad_calls_are_refused_clearly(take):
    assert refusal(take.chunk, 0) == "not_open"
    assert refusal(take.open, stimulus="unknown") == "other_study"
    assert refusal(take.open, rate_hz=1) == "bad_request"
    take.open()
    assert refusal(take.chunk, 0, b"odd") == "bad_chunk"
    assert refusal(take.chunk, 0, b"") == "bad_chunk"
    assert refusal(take.chunk, 0, bytes(6 * RATE_HZ)) == "too_large"
    assert refusal(take.chunk, MAX_CHUNKS, b"\0\0") == "too_large"
    assert refusal(take.end, n_chunks=0) == "bad_request"


def test_the_call_that_ends_a_take_may_carry_its_last_chunk(take, server):
    take.open()
    for number in range(1, len(take.chunks) - 1):
        take.chunk(number)
    pcm = b"".join(take.chunks)
    query = f"n_chunks={len(take.chunks)}&sha256={hashlib.sha256(pcm).hexdigest()}&clock_s="
    path = f"takes/{take.id}/end?{query}{len(pcm) / 2 / RATE_HZ}"
    assert refusal(take.client.put, f"{path}&cue_s=nan", take.chunks[-1]) == "bad_request"
    assert refusal(take.client.put, path, take.chunks[-1]) == "incomplete"  # It overtook a chunk.
    take.chunk(0)
    first = take.client.put(path, take.chunks[-1])
    assert first["verdict"]["accepted"]
    assert take.client.put(path, b"\1\2") == take.end() == first
    assert stored_pcm(server, take.id) == pcm


@pytest.mark.only_mode("local")
def test_a_packed_chunk_is_unpacked_only_within_limits(take, server):
    def send(packed):
        headers = take.client._headers | {"Content-Type": "application/x-packed-samples"}
        path = f"/api/takes/{take.id}/chunks/0"
        return server.app.test_client().put(path, data=packed, headers=headers).json.get("code")

    take.open()
    # The samples 1, -1, 300 differ by 1, -2, 301, which zigzag to 2, 3, 602.
    packed = zlib.compress(bytes([2, 3, 602 % 256, 0, 0, 602 // 256]))
    broken = [b"", b"not zlib", packed[:-1], zlib.compress(b"odd"), zlib.compress(b"")]
    assert set(map(send, broken)) == {"bad_chunk"}
    assert send(zlib.compress(bytes(8000))) == "too_large"
    assert send(zlib.compress(bytes(10**6)).ljust(10**5, b"\0")) == "too_large"
    assert send(packed) is None
    take.chunks = [np.array([1, -1, 300], "<i2").tobytes()]
    take.end()
    assert stored_pcm(server, take.id) == take.chunks[0]


@pytest.mark.only_mode("local")
def test_a_crowd_is_asked_for_long_chunks(take, server):
    body = {"stimulus": take.task.stimulus, "rate_hz": RATE_HZ, "capture": {}}
    assert take.client.put(f"takes/{take.id}", body)["min_chunk_s"] == MIN_CHUNK_S
    with server.app.app_context():
        for speaker in range(50):
            current_waiting_room().touch(str(speaker))
    assert take.client.put(f"takes/{take.id}", body)["min_chunk_s"] == MAX_CHUNK_S


def test_one_speaker_cannot_touch_another_s_take(take, server, study):
    take.send_all()
    take.client = begin_visit(server.url, study)
    assert {refusal(take.open), refusal(take.chunk, 0), refusal(take.end)} == {"not_open"}


@pytest.mark.only_mode("local")
def test_retakes_are_capped_kept_and_flagged_for_review(server, study):
    client, vowel = begin_visit(server.url, study), study.tasks[0]
    for takes_left in (3, 2, 1, 0):
        reply = say(client, vowel, silence())
        assert reply["verdict"]["reason"] == "silent"
        state = reply["visit"]["tasks"][vowel.name]
        assert state == {"takes_left": takes_left, "has_accepted": False, "settled": not takes_left}
    assert refusal(say, client, vowel) == "no_takes_left"
    assert [row["take"] for row in exported(study, all_takes=True)] == ["1", "2", "3", "4"]
    assert exported(study) == []


@pytest.mark.only_mode("local")
def test_a_long_file_with_no_speech_earns_nothing(server, study):
    hiss = np.random.default_rng(0).normal(0, 0.003, 30 * RATE_HZ)
    assert not say(begin_visit(server.url, study), study.tasks[3], hiss)["verdict"]["accepted"]


@pytest.mark.only_mode("local")
def test_samples_that_disagree_with_the_clock_are_refused_with_advice(take, study):
    advice = study.wording["flags"]["clock"]
    take.send_all()
    seconds = len(b"".join(take.chunks)) / 2 / RATE_HZ
    reply = take.end(clock_s=seconds * 48_000 / 44_100)
    refused = {"accepted": False, "pending": False, "follows_accepted": False}
    assert reply["verdict"] == refused | {"reason": "clock", "advice": advice, "notes": []}
    assert not reply["visit"]["tasks"][take.task.name]["settled"]
    assert exported(study) == []

    silent = Calls(take.client, take.task, chunked(silence(2), RATE_HZ))
    silent.send_all()
    verdict = silent.end(clock_s=3)["verdict"]
    assert (verdict["reason"], verdict["notes"]) == ("silent", [advice])
    say(take.client, take.task)
    assert [(row["take"], row["flags"]) for row in exported(study)] == [("3", "")]
    assert [row["flags"] for row in exported(study, all_takes=True)] == ["clock", "clock", ""]


@pytest.mark.only_mode("local")
def test_unchecked_words_are_called_saved_even_once_a_later_check_refuses_them(study, whisper):
    class Broken:
        def warm_up(self):
            pass

        def transcribe(self, *_arguments, **_options):
            raise MemoryError

    task = study.tasks[2]
    other_word = performance(replace(task.prompt, text="impossibility"))
    with Server(study.folder, port=0, recogniser=Broken()) as server:
        take = Calls(begin_visit(server.url, study), task, chunked(other_word, RATE_HZ))
        take.send_all()
        first = take.end()["verdict"]
        with server.app.app_context():
            stored = db.session.get(Take, take.id)
            assert backlog.check_again(db.session(), server.runtime.storage, whisper, stored)
            assert db.session.scalar(select(Take.reason)) == "wrong_word"
        again = take.end()["verdict"]
    saved = study.wording["page"]["saved"]
    assert (first["accepted"], first["advice"], first["pending"]) == (True, saved, True)
    assert again == first | {"pending": False}


@pytest.mark.only_mode("local")
def test_each_take_names_the_browser_that_opened_it(server, study):
    chrome = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
    safari = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.4 Safari/605.1.15"
    devices = {
        "Chrome on Windows": (f"(Windows NT 10.0; Win64; x64) {chrome}", "primary"),
        "Chrome on Linux": (f"(X11; Linux x86_64) {chrome}", "secondary"),
        "Chrome on Android": (f"(X11; Linux x86_64) {chrome}", "primary"),
        "Safari on Mac OS X": (f"(Macintosh; Intel Mac OS X 10_15_7) {safari}", "none"),
        "Safari on iOS": (f"(Macintosh; Intel Mac OS X 10_15_7) {safari}", "primary"),
    }
    client = server.app.test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {'t' * 40}"
    client.put("/api/visit", json={"consent": study.consent_digest})
    body = {"stimulus": study.tasks[0].stimulus, "rate_hz": RATE_HZ, "capture": {}}
    for name, (agent, touch) in devices.items():
        take_id, headers = str(uuid.uuid4()), {"User-Agent": f"Mozilla/5.0 {agent}"}
        client.put(f"/api/takes/{take_id}", json=body | {"touch": touch}, headers=headers)
        with server.app.app_context():
            assert db.session.get(Take, take_id).browser == name


@pytest.mark.only_mode("local")
def test_a_fading_vowel_is_accepted_and_blamed_on_the_device(server, study):
    vowel = performance(study.tasks[0].prompt)
    gain_db = np.interp(np.arange(len(vowel)) / RATE_HZ, [2.4, 2.9], [0, -24])
    reply = say(begin_visit(server.url, study), study.tasks[0], vowel * 10 ** (gain_db / 20))
    assert reply["verdict"]["accepted"]
    assert "turned the sound down" in reply["verdict"]["notes"][0]
    assert exported(study)[0]["flags"] == "fade"


def test_applied_settings_are_stored_without_the_device_s_name(take, server, study):
    take.open(capture={"noiseSuppression": True, "deviceId": "abc", "label": "My own headset"})
    take.send_all()
    take.end()
    with server.app.app_context():
        assert db.session.get(Take, take.id).capture == {"noiseSuppression": True}
    assert exported(study)[0]["processing"] == "noise_suppression"


@pytest.mark.only_mode("local")
def test_a_take_stays_in_the_database_while_its_file_cannot_be_written(take, server, study):
    obstacle = study.data_folder / "audio"
    obstacle.touch()
    take.send_all()
    assert take.end()["verdict"]["accepted"]
    assert exported(study)[0]["samples"].tobytes() == b"".join(take.chunks)
    obstacle.unlink()
    assert stored_pcm(server, take.id) == b"".join(take.chunks)


def test_a_take_dropped_as_broken_off_is_sent_again_by_its_browser(take, server, study):
    upload = Upload(take.client, take.task.stimulus, RATE_HZ)
    upload.send(take.chunks)
    with server.app.app_context():
        db.session.execute(update(Take).values(opened_at=now() - timedelta(days=2)))
        db.session.commit()
        backlog.drop_unfinished(db.session())
        assert db.session.scalar(select(func.count(Chunk.number))) == 0
    upload.finish(take.chunks, len(b"".join(take.chunks)) / 2 / RATE_HZ)
    assert exported(study)[0]["samples"].tobytes() == b"".join(take.chunks)
