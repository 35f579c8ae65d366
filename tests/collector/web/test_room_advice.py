"""The microphone test's sound is judged after consent, within limits, and is not kept."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from speechnorms.analysis.audio import RATE_HZ, resample
from speechnorms.collector import limits
from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.store.database import db
from speechnorms.collector.verdicts.microphone_test import MicrophoneTests
from speechnorms.collector.web import create_app
from tests.analysis.checks.spoken import whispered
from tests.benchmarks.degraded import simulated_room
from tests.collector.browser.person import HELLO
from tests.collector.helpers import bearer, performance
from tests.signals import noise, vowel


def pcm(samples):
    return np.round(32767 * np.clip(samples, -1, 1)).astype("<i2").tobytes()


def in_a_room(speech, gain=1, noise_rms=2e-4):
    padded = np.pad(gain * 0.05 * speech / speech.std(), RATE_HZ // 2)
    return padded + noise(len(padded) / RATE_HZ, rms=noise_rms)


@pytest.fixture
def client(study):
    with (study.folder / "wording.toml").open("w", encoding="utf-8") as file:
        file.write('[room]\nnoise = "Es ist zu laut hier."\n')
    app = create_app(study.folder)
    yield app.test_client()
    app.extensions["speechnorms"].checks.close()
    with app.app_context():
        db.engine.dispose()


def consent(client, study):
    client.put("/api/visit", json={"consent": study.consent_digest}, headers=bearer())


def send(client, body):
    return client.post("/api/visit/microphone/sound", data=body, headers=bearer())


def test_each_fault_is_named_and_no_voice_is_taken_for_a_bad_room(client, study):
    hello = performance(HELLO)
    hall = simulated_room(1.0, -5, np.random.default_rng(0))
    cases = {
        "plain": (in_a_room(hello), None),
        "whispered": (in_a_room(whispered(hello), 0.3), None),
        "slow": (in_a_room(resample(hello, 10_000)), None),
        "hoarse": (in_a_room(vowel(2, jitter_pct=3, shimmer_pct=15, hnr_db=4)), None),
        "weak": (in_a_room(hello, 0.03), "faint"),
        "in noise": (in_a_room(hello, noise_rms=0.01), "noise"),
        "in a hall": (in_a_room(signal.fftconvolve(hello, hall)), "echo"),
        "too loud": (in_a_room(hello, 20), "clipping"),
        "at 8 kHz": (resample(resample(in_a_room(hello), RATE_HZ, 8000), 8000), "narrow_band"),
    }
    consent(client, study)
    replies = {name: send(client, pcm(sound)).json for name, (sound, _) in cases.items()}
    assert {name: each["fault"] for name, each in replies.items()} == {
        name: fault for name, (_, fault) in cases.items()
    }
    assert all(bool(each["advice"]) == bool(each["fault"]) for each in replies.values())
    assert replies["in noise"]["advice"] == "Es ist zu laut hier."


def test_it_needs_consent_and_a_fitting_size_and_stores_nothing(client, study):
    def stored():
        files = (path for path in study.folder.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if not path.name.endswith("-shm")}

    longest = pcm(np.resize(in_a_room(performance(HELLO)), limits.MAX_TEST_S * RATE_HZ))
    assert send(client, longest).status_code == 401
    consent(client, study)
    before = stored()
    bodies = (longest, b"", b"odd", longest + bytes(2), bytes(limits.MAX_REQUEST_BYTES + 2))
    assert [send(client, body).status_code for body in bodies] == [200, 422, 422, 422, 413]
    assert stored() == before


def test_a_visit_and_a_node_are_each_limited_for_a_minute():
    def n_judged(visits):
        count = 0
        for visit in visits:
            try:
                tests.judge(str(visit), bytes(2))
                count += 1
            except RequestRefused as refusal:
                assert refusal.status == 429  # noqa: PT017
        return count

    now_s = 0
    tests = MicrophoneTests(lambda: now_s)
    own = n_judged(["eager"] * 200)
    assert own == limits.MAX_VISIT_TESTS_PER_MINUTE
    assert n_judged(range(limits.MAX_SPEAKERS)) == limits.MAX_SPEAKERS
    assert own + limits.MAX_SPEAKERS + n_judged(range(1000)) == limits.MAX_TESTS_PER_MINUTE
    now_s = 60
    assert n_judged(["eager"]) == 1


@settings(max_examples=25)
@given(st.binary(min_size=1, max_size=400), st.integers(1, 100))
def test_any_samples_get_an_answer(pattern, repeats):
    fault = MicrophoneTests().judge("visit", 2 * repeats * pattern)
    assert fault in (None, "noise", "echo", "faint", "clipping", "narrow_band")
