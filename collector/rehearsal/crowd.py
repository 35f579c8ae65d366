"""Many simulated speakers at once."""

import re
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.progress import counted, working
from speechnorms.collector.rehearsal.client import Client
from speechnorms.collector.rehearsal.speaker import VisitLog, visit
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.study import Study, load_study


@dataclass(frozen=True, kw_only=True)
class Rehearsal:
    speakers: int
    completed: int
    waited_in_line: int
    calls_retried: int
    takes_acknowledged: int
    takes_refused: int
    takes_checked_later: int
    verdict_p50_ms: float | None  # from Stop; None without any take
    verdict_p95_ms: float | None
    errors: dict[str, int]  # what ended a visit early, and how often


def rehearse(
    folder: Path | str,
    url: str,
    *,
    speakers: int,
    fast: bool = False,
    at_once: int = 200,
    first_seed: int = 0,
    day: int = 0,
) -> Rehearsal:
    """Send simulated speakers through a running study. Exports leave their takes out by default.

    Parameters
    ----------
    folder
        The study that is being served. Its secret marks the visits as simulated.
    url
        The speakers' link.
    speakers
        How many visits to make.
    fast
        Send sound as fast as the server takes it, not at speaking pace.
    at_once
        The most visits that are under way at a time.
    first_seed
        Each speaker's voice follows from a seed, counted up from this.
    day
        Above 0, the speakers with these seeds come back, as if that many days had passed since
        their first visit. They do the tasks of the follow-up on that day, or else all tasks.

    Returns
    -------
    Counts and waiting times. A visit that fails is counted in `errors`, and the rest go on.

    Examples
    --------
    >>> from speechnorms.collector.serving.server import Server
    >>> with Server("my-study", port=0) as server:
    ...     rehearse("my-study", server.url, speakers=1, fast=True).completed
    1
    """
    if day < 0:
        raise SpeechnormsError(f"`day` is {day}. Give the days since the first visit, such as 7.")
    study = load_study(folder)
    check_served(study, url)
    logs = [VisitLog() for _ in range(speakers)]
    clients = [Client(url) for _ in range(speakers)]
    pool = ThreadPoolExecutor(at_once)
    try:
        visits = [
            pool.submit(_visit, client, study, Voice.random(seed).on_day(day), log, fast)
            for seed, (client, log) in enumerate(zip(clients, logs, strict=True), first_seed)
        ]
        done = counted(as_completed(visits), "Rehearsing", unit="visit", total=speakers)
        return _summary(logs, clients, [future.result() for future in done])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for client in clients:
            client.close()  # After Ctrl-C, this ends each visit at its next call.


def check_served(study: Study, url: str) -> None:
    if not re.match(r"https?://", url):
        raise SpeechnormsError(
            f"{url} is not a link. Give one that starts with http:// or https://."
        )
    with closing(Client(url)) as client, working("Waiting for the server"):
        served = client.call("GET", "study", patience_s=5)
    if served.get("version") != study.version:
        raise SpeechnormsError(
            f"{url} serves another study than {study.folder}, or that one as it was before an "
            "edit. Name the folder that is served, or restart `serve`."
        )


def _visit(client: Client, study: Study, voice: Voice, log: VisitLog, fast: bool) -> str | None:
    try:
        with closing(client):
            visit(client, study, voice, log, fast=fast)
    except SpeechnormsError as error:
        return str(error)
    return None


def _summary(
    logs: list[VisitLog], clients: list[Client], errors: Iterable[str | None]
) -> Rehearsal:
    verdicts = [verdict for log in logs for verdict in log.verdicts]
    waits_ms = [1000 * wait_s for log in logs for wait_s in log.waits_s]
    p50, p95 = np.percentile(waits_ms, [50, 95]).round(1).tolist() if waits_ms else (None, None)
    return Rehearsal(
        speakers=len(logs),
        completed=sum(log.completion_code is not None for log in logs),
        waited_in_line=sum(client.has_waited for client in clients),
        calls_retried=sum(client.n_retries for client in clients),
        takes_acknowledged=len(verdicts),
        takes_refused=sum(not verdict["accepted"] for verdict in verdicts),
        takes_checked_later=sum(verdict["pending"] for verdict in verdicts),
        verdict_p50_ms=p50,
        verdict_p95_ms=p95,
        errors=dict(Counter(filter(None, errors))),
    )
