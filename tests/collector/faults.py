"""Faults done to real `speechnorms serve` processes while simulated speakers take a study.

The oracle is on the speakers' side: the ID and checksum of each take that was acknowledged.
"""

import hashlib
import io
import itertools
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from unittest import mock
from urllib.parse import parse_qsl

import soundfile
import urllib3
from sqlalchemy import func, select

from speechnorms.collector.models import Chunk, Take, Visit
from speechnorms.collector.rehearsal.client import Client, Unreachable
from speechnorms.collector.rehearsal.crowd import rehearse
from speechnorms.collector.runtime import open_study
from tests.collector.forked import ForkedCommand
from tests.collector.helpers import COMMAND, eventually
from tests.servers import free_port


class Program:
    """A server on loopback that can be killed and started again, with its output in `log`."""

    def __init__(self, command, port, log, **options):
        self.url, self._log = f"http://127.0.0.1:{port}", log
        self._command, self._options = list(map(str, command)), options
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_error):
        self.stop()

    def launch(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)

    def start(self):
        self.launch()
        eventually(self._answers, 120)

    def stop(self):
        """As by `kill -9`."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, self._log.read_text(errors="replace")[-3000:]
        with suppress(urllib3.exceptions.HTTPError):
            return urllib3.request("GET", self.url, retries=False, timeout=5).status < 500


class _ForkedProgram(Program):
    def launch(self):
        self.process = ForkedCommand(*self._command[1:], log=self._log)


def node(folder, *, forked=True):
    """Return `speechnorms serve` on a free port. It starts sooner if it is `forked`."""
    port = free_port()
    command = [COMMAND, "serve", folder, "--port", port]
    program = _ForkedProgram if forked else Program
    return program(command, port, folder.parent / f"node-{port}.log")


@dataclass(frozen=True, kw_only=True)
class Outcome:
    visits: int
    finished: int
    acknowledged: int  # takes
    lost: int
    doubled: int  # takes, files and visits on record beyond those that the speakers know of
    damaged: int
    unchecked: int
    unfiled: int
    calls_retried: int
    errors: dict  # what ended a visit early, and how often

    @property
    def is_sound(self):
        harm = self.lost + self.doubled + self.damaged + self.unchecked + self.unfiled
        return self.acknowledged > 0 and self.finished == self.visits and not harm


class Crowd:
    """One speaker after another in each lane, until the `with` block ends and the last finish.

    With several `urls`, each call of a visit goes to another than the call before.
    """

    def __init__(self, folder, *urls, fast_lanes=1, paced_lanes=0):
        self.folder, self._urls = folder, urls
        self._lanes = [True] * fast_lanes + [False] * paced_lanes
        self._seeds, self._leaving = itertools.count(), threading.Event()
        self._rehearsals = []
        self._chunk_stored = threading.Event()
        self.acknowledged = {}  # checksums, by the take's ID

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(mock.patch.object(Client, "put", self._watching(Client.put)))
            pool = stack.enter_context(ThreadPoolExecutor(len(self._lanes)))
            stack.callback(self._leaving.set)
            self._running = [pool.submit(self._lane, fast) for fast in self._lanes]
            eventually(lambda: self.acknowledged, 120)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_error):
        self._stack.close()
        for lane in self._running:
            lane.result()

    def wait_for_a_chunk(self):
        """Returns in mid-take."""
        self._chunk_stored.clear()
        assert self._chunk_stored.wait(120), "no speaker got through"

    def backlog(self):
        """How many acknowledged takes lack their final verdict, and how many their file."""
        with open_study(self.folder) as (session, _):
            return _backlog(session)

    def outcome(self, patience_s=150):
        """Gives the running nodes time to catch up, then compares what is stored."""
        assert len(self.acknowledged) == self._total("takes_acknowledged")
        deadline_s = time.monotonic() + patience_s
        with open_study(self.folder) as (session, runtime):
            while any(backlog := _backlog(session)) and time.monotonic() < deadline_s:
                session.rollback()
                time.sleep(0.2)
            takes = session.scalars(select(Take).where(Take.finished_at.is_not(None))).all()
            stored = {take.id: _checksum(session, runtime.storage, take) for take in takes}
            files = set(runtime.storage.keys()) - {take.storage_key for take in takes}
            n_visits, n_finished = session.execute(
                select(func.count(Visit.id), func.count(Visit.completed_at))
            ).one()
        sent, visits = self.acknowledged, self._total("speakers")
        return Outcome(
            visits=visits,
            finished=min(n_finished, self._total("completed")),
            acknowledged=len(sent),
            lost=sum(stored.get(take_id) is None for take_id in sent),
            doubled=len(stored.keys() - sent.keys()) + len(files) + max(0, n_visits - visits),
            damaged=sum(stored.get(take_id) not in (None, sent[take_id]) for take_id in sent),
            unchecked=backlog[0],
            unfiled=backlog[1],
            calls_retried=self._total("calls_retried"),
            errors=dict(sum((Counter(each.errors) for each in self._rehearsals), Counter())),
        )

    def _total(self, figure):
        return sum(getattr(each, figure) for each in self._rehearsals)

    def _lane(self, fast):
        while not self._leaving.is_set():
            options = {"speakers": 1, "fast": fast, "first_seed": next(self._seeds)}
            with suppress(Unreachable):  # raised only before the visit begins
                self._rehearsals.append(rehearse(self.folder, self._urls[0], **options))

    def _watching(self, put):
        def watched(client, path, content=None):
            client._url = self._urls[self._urls.index(client._url) - 1]
            reply = put(client, path, content)
            if "/end?" in path:
                self.acknowledged[path.split("/")[1]] = dict(parse_qsl(path))["sha256"]
            elif "/chunks/" in path:
                self._chunk_stored.set()
            return reply

        return watched


def _backlog(session):
    counts = select(func.count(Take.check_due_at), func.count() - func.count(Take.file_sha256))
    return tuple(session.execute(counts.where(Take.finished_at.is_not(None))).one())


def _checksum(session, storage, take):
    """Of the samples as stored, whatever the take's row says of them. None if there are none."""
    if take.file_sha256 is None:
        chunks = select(Chunk.pcm).filter_by(take_id=take.id).order_by(Chunk.number)
        pcm = b"".join(session.scalars(chunks))
    else:
        try:
            samples, _ = soundfile.read(io.BytesIO(storage.get(take.storage_key)), dtype="int16")
        except FileNotFoundError:
            return None
        except soundfile.LibsndfileError:
            return "not a sound file"
        pcm = samples.astype("<i2").tobytes()
    return hashlib.sha256(pcm).hexdigest() if pcm else None


def kill_repeatedly(server, crowd, n_kills, *, seed=0):
    """Kill at random moments: mostly while takes arrive, and one time in five during the start."""
    chance, start_s = random.Random(seed), None
    for _ in range(n_kills):
        if start_s is not None and chance.random() < 0.2:
            server.launch()
            time.sleep(chance.uniform(0, start_s))
        else:
            if server.process.poll() is not None:
                launched_s = time.monotonic()
                server.start()
                start_s = time.monotonic() - launched_s
            crowd.wait_for_a_chunk()
            time.sleep(chance.uniform(0, 1.5))
        assert server.process.poll() is None, "the server ended by itself"
        server.stop()
    server.start()


@contextmanager
def without(service, crowd):
    """Stop a service in mid-take, and start it again after the block."""
    crowd.wait_for_a_chunk()
    service.stop()
    try:
        yield
    finally:
        service.start()
