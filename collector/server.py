"""Serving a study: the web server, and beside it the chores that follow each take."""

import logging
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import waitress
from waitress import wasyncore

from speechnorms.analysis import checks
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.transcribe import Recogniser, RecogniserError, WhisperRecogniser
from speechnorms.collector import catch_up, duplicates
from speechnorms.collector.database import db
from speechnorms.collector.limits import MAX_REQUEST_BYTES
from speechnorms.collector.site import Site
from speechnorms.collector.web import create_app
from speechnorms.collector.web.dashboard import sign_in_path

log = logging.getLogger(__name__)


class Server:
    """Serves the study in `folder` from background threads while its `with` block runs.

    Port 0 takes any free port.
    """

    def __init__(
        self,
        folder: Path | str,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        recogniser: Recogniser | None = None,
    ) -> None:
        self.app = create_app(folder, recogniser=recogniser)
        self.site: Site = self.app.extensions["speechnorms"]
        self.recogniser_ready = threading.Event()  # set when it has loaded, or failed to
        try:
            listening = socket.create_server((host, port), backlog=1024)
        except OSError as error:
            raise SpeechnormsError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
            ) from None
        self.url = f"http://{host.replace('0.0.0.0', '127.0.0.1')}:{listening.getsockname()[1]}"
        self._sockets: dict[int, object] = {}
        self._web = waitress.create_server(
            self.app,
            map=self._sockets,
            sockets=[listening],
            threads=32,  # a request that waits for the recogniser holds one
            connection_limit=500,  # select() on Windows watches at most 512 sockets
            max_request_body_size=MAX_REQUEST_BYTES,
            recv_bytes=64 * 1024,  # a whole chunk in one read
        )
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._web.run, daemon=True),
            threading.Thread(target=self._repeat, args=[self._tidy], daemon=True),
            threading.Thread(target=self._repeat, args=[self._check_overdue], daemon=True),
            threading.Thread(target=self._repeat, args=[self._find_duplicates, 10], daemon=True),
        ]

    @property
    def dashboard_url(self) -> str:
        return self.url + sign_in_path(self.app)

    def __enter__(self) -> Self:
        threading.Thread(target=self._warm_up, daemon=True).start()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopping.set()
        self._web.task_dispatcher.shutdown()  # lets running requests end
        self._web.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self.site.checks.close()
        for thread in self._threads:
            thread.join(timeout=5)
        with self.app.app_context():
            self._tidy()
            db.session.remove()
            db.engine.dispose()

    def _warm_up(self) -> None:
        try:
            checks.warm_up()
            recogniser = self.site.checks.recogniser
            recogniser.warm_up()
            if isinstance(recogniser, WhisperRecogniser):  # says so now if it lacks the language
                recogniser.transcribe(np.zeros(RATE_HZ, "f4"), self.site.study.settings.language)
        except RecogniserError as error:
            log.warning("%s Speakers can go on; their words will be checked later.", error)
        finally:
            self.recogniser_ready.set()

    def _repeat(self, chore: Callable[[], bool], idle_s: float = 1) -> None:
        """Run `chore` until the server stops: again at once if it says there is more to do."""
        rest_s = 0.0
        while not self._stopping.wait(rest_s):
            try:
                with self.app.app_context():
                    rest_s = 0 if chore() else idle_s
            except Exception:
                log.exception("A background chore failed, and will be tried again.")
                rest_s = 10

    def _tidy(self) -> bool:
        self.site.checks.forget_abandoned()
        catch_up.file_takes(db.session(), self.site.storage)
        catch_up.drop_unfinished(db.session())
        return False

    def _check_overdue(self) -> bool:
        site, session = self.site, db.session()
        if site.checks.busy or not self.recogniser_ready.is_set():
            return False
        take = catch_up.most_overdue(session)
        if take is None:
            return False
        return catch_up.check_again(session, site.storage, site.checks.recogniser, take)

    def _find_duplicates(self) -> bool:
        for take_id in duplicates.pending(db.session()):
            while self.site.checks.busy and not self._stopping.wait(0.2):
                pass  # a speaker is waiting for a verdict
            if self._stopping.is_set():
                break
            duplicates.check(db.session(), self.site.storage, take_id)
        return False
