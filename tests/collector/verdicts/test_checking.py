"""Our failure is never the speaker's."""

import threading
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import pytest
import urllib3

from speechnorms.analysis.prompts import BUILT_IN
from speechnorms.analysis.transcribe import RecogniserError, WhisperRecogniser
from speechnorms.collector.review.overview import tallies
from speechnorms.collector.review.summary import summaries
from speechnorms.collector.serving.server import Server
from speechnorms.collector.store.archive import chunked
from speechnorms.collector.store.database import db
from speechnorms.collector.study import create_study, load_study
from speechnorms.collector.verdicts import backlog, live
from tests.collector.helpers import (
    ANSWERS,
    bearer,
    begin_visit,
    eventually,
    exported,
    performance,
    say,
)


class Faulty:
    """The real recogniser, but hanging or crashing until it is mended."""

    def __init__(self, real, fault):
        self.warm_up, self.fault, self.mended = real.warm_up, fault, threading.Event()
        for name in ("transcribe", "support", "transcribe_excerpt", "support_excerpt"):
            setattr(self, name, partial(self._call, getattr(real, name)))

    def _call(self, method, *arguments, **options):
        if self.fault == "crashing" and not self.mended.is_set():
            raise MemoryError
        self.mended.wait(60)
        return method(*arguments, **options)


@pytest.mark.parametrize("fault", ["hanging", "crashing"])
def test_the_speaker_goes_on_and_the_take_is_checked_later(tmp_path, whisper, monkeypatch, fault):
    monkeypatch.setattr(live, "WORDS_WAIT_S", 0.2)
    monkeypatch.setattr(backlog, "_CHECK_AGAIN_AFTER", timedelta(0))
    study = create_study(tmp_path / "study")
    grandfather, rainbow = study.tasks[4:6]
    recogniser = Faulty(whisper, fault)
    with Server(study.folder, port=0, recogniser=recogniser) as server, server.app.app_context():
        client = begin_visit(server.url, study, answers=ANSWERS | {"dialect": "other"})
        for task in (rainbow, grandfather):
            reply = say(client, task, performance(grandfather.prompt))
            assert (reply["verdict"]["accepted"], reply["verdict"]["pending"]) == (True, True)
        recogniser.mended.set()
        eventually(lambda: not any(t.n_unchecked for t in tallies(db.session, study)[0].values()))
        assert [visit.poor_tasks for visit in summaries(db.session)] == [["rainbow"]]
        assert client.put("visit/microphone")["tasks"]["rainbow"]["settled"]
    rows = exported(study, all_takes=True)
    assert [row["reason"] for row in rows] == ["wrong_text", "ok"]


def test_export_checks_what_a_server_without_a_recogniser_left(study, tmp_path, whisper):
    (tmp_path / "no_model").mkdir()
    absent = WhisperRecogniser(str(tmp_path / "no_model"))
    with Server(study.folder, port=0, recogniser=absent) as server:
        assert say(begin_visit(server.url, study), study.tasks[2])["verdict"]["pending"]
    assert [row["reason"] for row in exported(study)] == ["ok"]


def test_a_company_hears_only_those_who_agreed_to_it(study, tmp_path, monkeypatch):
    sent = []

    class Company:  # This stands in for the engine, so that nothing leaves the machine.
        def __init__(self, *_, **__):
            self.warm_up = lambda: None

        def __getattr__(self, name):
            sent.append(name)
            raise RecogniserError("The company does not answer.")

    monkeypatch.setattr(live, "EngineRecogniser", Company)
    (tmp_path / "no_model").mkdir()
    absent = WhisperRecogniser(str(tmp_path / "no_model"))
    with Server(study.folder, port=0, recogniser=absent) as server:
        assert say(begin_visit(server.url, study), study.tasks[2])["verdict"]["pending"]
    with (study.folder / "study.toml").open("a", encoding="utf-8") as file:
        file.write('\n[recogniser]\nengine = "google"\n')
    assert [row["reason"] for row in exported(study)] == ["ok"]
    with Server(study.folder, port=0) as server:
        say(begin_visit(server.url, study), study.tasks[2])  # This page was opened before.
        assert not sent
        say(begin_visit(server.url, load_study(study.folder)), study.tasks[2])
        eventually(lambda: sent)


def test_newcomers_wait_once_a_check_is_put_off_in_a_crowd(study, whisper, monkeypatch):
    monkeypatch.setenv("SPEECHNORMS_MAX_SPEAKERS", "3")

    def arrive(token):
        body, url = {"consent": study.consent_digest}, f"{server.url}/api/visit"
        return urllib3.request("PUT", url, json=body, headers=bearer(token), retries=False).status

    with Server(study.folder, port=0, recogniser=Faulty(whisper, "crashing")) as server:
        assert say(begin_visit(server.url, study), study.tasks[2])["verdict"]["pending"]
        second = begin_visit(server.url, study)  # A failure without a crowd is no overload.
        monkeypatch.setattr(live.LiveChecks, "busy", True)
        assert say(second, study.tasks[2])["verdict"]["pending"]
        assert arrive("t" * 32) == 429


def test_filing_waits_only_while_the_recogniser_works_for_a_crowd(whisper, monkeypatch):
    monkeypatch.setattr(live, "_WORKERS", 1)
    monkeypatch.setattr(live, "_SPEAKING_WITHIN_S", 600)
    recogniser, prompt = Faulty(whisper, "hanging"), BUILT_IN["rainbow"]
    checks = live.LiveChecks(live.Recognisers(recogniser, recogniser))
    speech = b"".join(chunked(performance(prompt, 16_000), 16_000))
    try:
        checks.feed("reader", 16_000, 0, speech, lambda: (prompt, recogniser), None)
        assert not checks.is_recognising_crowd
        for number in range(7):
            checks.feed(
                f"silent {number}", 16_000, 0, bytes(3200), lambda: (prompt, recogniser), None
            )
        assert checks.is_recognising_crowd
        recogniser.mended.set()
        eventually(lambda: not checks.is_recognising_crowd)
        assert checks.busy
    finally:
        recogniser.mended.set()
        checks.close()


def test_a_chunk_that_its_end_overtook_does_not_start_the_check_again():
    checks, asked = live.LiveChecks(live.Recognisers(None, None)), []
    take = SimpleNamespace(id="take", rate_hz=16_000, prompt=BUILT_IN["max_phonation"])
    checks.judge(take, [bytes(3200)] * 3)
    checks.feed(
        take.id, 16_000, 1, bytes(3200), lambda: (take.prompt, None), lambda *at: asked.append(at)
    )
    checks.close()
    assert asked == []
