"""The Google engine, against a stand-in on loopback."""

import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import soundfile

from speechnorms.analysis.transcribe import EngineRecogniser, RecogniserError
from tests.signals import vowel

pytest.importorskip("speech_recognition", reason="SpeechRecognition is not installed")
NOTHING = '{"result":[]}\n'


@pytest.fixture
def engine():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.query = parse_qs(urlsplit(self.path).query)
            server.audio = self.rfile.read(int(self.headers["Content-Length"]))
            if server.answer is None:
                finished.wait()
                return
            status, body = server.answer
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    finished = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/recognize"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        finished.set()
        server.shutdown()


def transcribe(engine, timeout_s=10):
    recogniser = EngineRecogniser("google", timeout_s, key="test-key", endpoint=engine.url)
    return recogniser.transcribe(vowel(1), "pt-BR")


def test_the_audio_language_and_key_are_sent_and_the_words_come_back(engine):
    words = {"result": [{"alternative": [{"transcript": "um dois"}], "final": True}]}
    engine.answer = 200, NOTHING + json.dumps(words)
    assert transcribe(engine) == "um dois"
    assert (engine.query["lang"], engine.query["key"]) == (["pt-BR"], ["test-key"])
    samples, rate_hz = soundfile.read(io.BytesIO(engine.audio))
    assert rate_hz == 16_000
    assert samples == pytest.approx(vowel(1), abs=1e-4)


def test_no_words_is_an_answer(engine):
    engine.answer = 200, NOTHING
    assert transcribe(engine) == ""


@pytest.mark.parametrize("answer", [(500, ""), (200, "<html>Sign in</html>"), (200, "{}"), None])
def test_a_failure_or_a_hang_raises(engine, answer):
    engine.answer = answer
    with pytest.raises(RecogniserError, match="did not answer"):
        transcribe(engine, timeout_s=0.2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"engine": "google", "endpoint": "http://speech.invalid/"}, "unencrypted"),
        ({"engine": "wit"}, "needs a key"),
        ({"engine": "sphinx"}, "choose google or wit"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_sent(settings, message):
    with pytest.raises(RecogniserError, match=message):
        EngineRecogniser(**settings)
