"""The recorder's HTTP calls, made from Python and retried as the recorder retries them."""

import secrets
import threading
import time
import uuid
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import urllib3

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.store.archive import pcm_sha256
from speechnorms.collector.visiting.waiting_room import ASK_AGAIN_S

Reply = dict[str, Any]
_PATIENCE_S = 600  # A browser retries a call for ever, but a command must end.
_NO_PROCESSING = {"echoCancellation": False, "noiseSuppression": False, "autoGainControl": False}


class Refused(SpeechnormsError):
    def __init__(self, status: int, reply: Reply) -> None:
        super().__init__(f"The server answered {status}: {reply['message']}")
        self.code = reply["code"]


class Unreachable(SpeechnormsError):
    """The server gave no usable answer, even after retries."""


class Client:
    """One visit's connection."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._pool = urllib3.PoolManager(retries=False, timeout=30)
        self._closed = threading.Event()
        self.has_waited = False  # whether it had to wait in line
        self.n_retries = 0  # calls that failed, which a speaker would see as a lost connection
        self._headers = {
            "Authorization": f"Bearer {secrets.token_hex(24)}",
            "User-Agent": "speechnorms-rehearsal",
        }

    def fetch(self, method: str, path: str, *, patience_s: float = _PATIENCE_S, **body: Any) -> Any:
        give_up_at_s = time.monotonic() + patience_s
        rest_s = 0.25
        self.pause(0)
        while True:
            try:
                url = f"{self._url}/{path}"
                response = self._pool.request(method, url, headers=self._headers, **body)
                if response.status == 429 and b'"wait"' in response.data:
                    self.has_waited = True
                    self.pause(ASK_AGAIN_S)
                    give_up_at_s = time.monotonic() + patience_s
                    continue
                if response.status < 500 and response.status not in (408, 429):
                    return response
                trouble = f"status {response.status}"
            except urllib3.exceptions.HTTPError as error:
                trouble = str(error.__cause__ or error)
            self.n_retries += 1
            if time.monotonic() > give_up_at_s:
                raise Unreachable(f"{self._url} does not answer ({trouble}). Is `serve` running?")
            self.pause(rest_s)
            rest_s = min(2 * rest_s, 3)

    def pause(self, seconds: float) -> None:
        """Sleep, but raise Unreachable as soon as the client is closed, as it is after Ctrl-C."""
        if self._closed.wait(seconds):
            raise Unreachable("The rehearsal was stopped.")

    def put(self, path: str, content: Reply | bytes | None = None) -> Reply:
        if isinstance(content, bytes):
            return self.call("PUT", path, body=content)
        return self.call("PUT", path, json=content or {})

    def call(self, method: str, path: str, **options: Any) -> Reply:
        response = self.fetch(method, f"api/{path}", **options)
        if response.headers.get("Content-Type") != "application/json":
            raise Unreachable(f"{self._url} is not a speechnorms study. Check the address.")
        if response.status >= 400:
            raise Refused(response.status, response.json())
        return response.json()

    def close(self) -> None:
        self._closed.set()
        self._pool.clear()


class Upload:
    """One take on its way to the server."""

    def __init__(
        self, client: Client, stimulus: str, rate_hz: int, *, item: str = "", trial: int = 1
    ) -> None:
        self._client = client
        self._id = uuid.uuid4()
        self._path = f"takes/{self._id}"
        self._settings = {"stimulus": stimulus, "item": item, "trial": trial}
        self._settings |= {"rate_hz": rate_hz, "capture": _NO_PROCESSING}
        self._n_sent: int | None = None

    def claim(self, key: str) -> None:
        """Fetch a scored step's stimulus, and claim the step for this take, as the page does."""
        query = urlencode({"step": key, "stimulus": self._settings["stimulus"]})
        for name in self._client.call("GET", f"presentation?{query}")["files"]:
            self._client.fetch("GET", f"api/presentation/{name}?{query}")
        self._client.put(f"presentation/{self._id}?{query}")

    def send(self, chunks: Sequence[bytes]) -> None:
        """Send those of the chunks so far that the server lacks."""
        if self._n_sent is None:
            self._n_sent = int(self._client.put(self._path, self._settings)["n_chunks"])
        for number in range(self._n_sent, len(chunks)):
            self._client.put(f"{self._path}/chunks/{number}", chunks[number])
        self._n_sent = len(chunks)

    def finish(self, chunks: Sequence[bytes], clock_s: float, cue_s: float | None = None) -> Reply:
        """End the take, with a call that carries its last chunk."""
        ending = {"n_chunks": len(chunks), "sha256": pcm_sha256(chunks), "clock_s": clock_s}
        query = urlencode(ending if cue_s is None else ending | {"cue_s": cue_s})
        while True:
            try:
                self.send(chunks[:-1])
                return self._client.put(f"{self._path}/end?{query}", chunks[-1])
            except Refused as refusal:
                if refusal.code not in ("not_open", "incomplete"):
                    raise
                self._n_sent = None
