"""Serving a study with waitress, which needs no set-up and runs on every system."""

import copy
import errno
import socket
import threading
from pathlib import Path
from typing import Self

import waitress
from flask import Flask
from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import working
from speechnorms.analysis.transcribe import Recogniser
from speechnorms.collector.limits import MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from speechnorms.collector.runtime import Runtime
from speechnorms.collector.serving.background import BackgroundJobs
from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import has_signed_in, sign_in_path


class _Channel(HTTPChannel):
    def writable(self) -> bool:
        """Wait for a thread that is sending a reply. Waitress would busy-wait, and slow it down."""
        if not super().writable():
            return False
        with self.outbuf_lock:
            return super().writable()


def _channel_class(app: Flask) -> type[HTTPChannel]:
    """Let only a researcher send a file. Waitress stores a whole body before the app sees it."""

    class Parser(HTTPRequestParser):
        adj: Adjustments

        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            is_large = self.content_length >= MAX_REQUEST_BYTES
            if is_large and has_signed_in(app, self.headers.get("COOKIE", "")):
                self.adj = copy.copy(self.adj)
                self.adj.max_request_body_size = MAX_UPLOAD_BYTES + 1

    return type("Channel", (_Channel,), {"parser_class": Parser})


class Server:
    """Serve the study in `folder` from background threads while a `with` block runs.

    Parameters
    ----------
    folder
        A study's folder. It is read once, here.
    host
        The address to listen on. Browsers on other machines record only through an HTTPS proxy.
    port
        The port to listen on. With 0, any free port is used.
    recogniser
        Checks the words, in place of the one that `study.toml` names.
    measure
        Whether spare processor time goes to measuring finished visits, for the norms to come.

    Attributes
    ----------
    url
        The speakers' link.
    dashboard_url
        Signs in whoever opens it, so keep it private.
    recogniser_ready
        An event, set when the recogniser has loaded or failed to. Until then, words are left to
        be checked later.

    Examples
    --------
    >>> with Server("my-study", port=0) as server:
    ...     link = server.url
    """

    def __init__(
        self,
        folder: Path | str,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        recogniser: Recogniser | None = None,
        measure: bool = True,
    ) -> None:
        self.app = create_app(folder, recogniser=recogniser)
        self.runtime: Runtime = self.app.extensions["speechnorms"]
        self._jobs = BackgroundJobs(self.app, measure=measure)
        self.recogniser_ready = self._jobs.recogniser_ready
        try:
            listening = socket.create_server((host, port), backlog=1024)
        except OSError as error:
            option = "--port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "--host"
            raise SpeechnormsError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with {option}."
            ) from None
        self.url = f"http://{host.replace('0.0.0.0', '127.0.0.1')}:{listening.getsockname()[1]}"
        self._sockets: dict[int, object] = {}
        self._web = waitress.create_server(
            self.app,
            map=self._sockets,
            sockets=[listening],
            threads=32,  # A request that waits for the recogniser holds a thread.
            connection_limit=500,  # select() on Windows watches at most 512 sockets
            max_request_body_size=MAX_REQUEST_BYTES,
            recv_bytes=MAX_REQUEST_BYTES,  # A whole chunk arrives in one read.
            # Anyone may say that a request came by HTTPS, since that only adds safeguards.
            trusted_proxy="*",
            trusted_proxy_headers={"x-forwarded-proto"},
            # The application decides whether to believe X-Forwarded-For, as it does on gunicorn.
            clear_untrusted_proxy_headers=False,
        )
        self._web.channel_class = _channel_class(self.app)
        # `__exit__` pulls the trigger under its lock, which waitress 3.1 then takes again.
        self._web.trigger.lock = threading.RLock()
        self._thread = threading.Thread(target=self._web.run, daemon=True)

    @property
    def dashboard_url(self) -> str:
        return self.url + sign_in_path(self.app)

    def __enter__(self) -> Self:
        self._jobs.start()
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        with working("Stopping"):
            self._web.task_dispatcher.shutdown()  # This lets running requests end.
            trigger = self._web.trigger
            # A loop that is awake already could close the trigger before it is pulled.
            with trigger.lock:
                trigger.thunks.append(lambda: wasyncore.close_all(self._sockets))
                trigger.pull_trigger()
            self._thread.join(timeout=5)
            self._jobs.stop()
