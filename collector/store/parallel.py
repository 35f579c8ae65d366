"""Reading or copying many takes at once, so that waits for S3 or the disk overlap."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, cast

from sqlalchemy import Connection, Engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from speechnorms.analysis.progress import working
from speechnorms.collector.models import Take
from speechnorms.collector.store.archive import read_flac
from speechnorms.collector.store.storage import Storage

Item = TypeVar("Item")
Result = TypeVar("Result")

_N_THREADS = 16  # The connection pools of the database and of S3 are larger than this.
_BATCH = 1000  # The number of threads is chosen anew for so many jobs.
# Over two threads make a job slower if it takes less than this, as they mostly wait for the GIL.
_QUICK_S = 0.0005
_GRACE_S = 0.01  # One pause of this length does not make a batch of quick jobs count as slow.


def flac_reader(engine: Engine | Connection, storage: Storage) -> Callable[[Take], bytes]:
    """Make a `read_flac` for any thread. It opens a session only for a take that needs one."""
    session = scoped_session(sessionmaker(engine))

    def read(take: Take) -> bytes:
        try:
            return read_flac(cast(Session, session), storage, take)
        finally:
            if session.registry.has():
                session.remove()

    return read


def map_in_threads(
    job: Callable[[Item], Result], items: Sequence[Item], doing: str, unit: str = "take"
) -> list[Result]:
    """Return each item's result, in order. After an error or Ctrl-C, only running jobs finish.

    Each batch starts in this thread and one other. More join in once its jobs prove slow.
    """
    results: dict[int, Result] = {}
    left: deque[int] = deque()

    def positions() -> Iterator[int]:
        with suppress(IndexError):
            while True:
                yield left.popleft()

    def help_out() -> None:
        try:
            for n in positions():
                results[n] = job(items[n])
        finally:
            left.clear()

    with ThreadPoolExecutor(_N_THREADS) as pool, working(doing, total=len(items), unit=unit) as add:
        try:
            for start in range(0, len(items), _BATCH):
                left.extend(range(start, min(start + _BATCH, len(items))))
                began, n_shown, helpers = time.perf_counter(), start, [pool.submit(help_out)]
                for n_done, n in enumerate(positions(), 1):
                    results[n] = job(items[n])
                    add(n + 1 - n_shown)
                    n_shown = n + 1
                    if time.perf_counter() - began > _GRACE_S + n_done * _QUICK_S:
                        helpers += [
                            pool.submit(help_out) for _ in range(len(helpers), _N_THREADS - 1)
                        ]
                for helper in helpers:
                    helper.result()
                add(len(results) - n_shown)
        finally:
            left.clear()
    return [results[n] for n in range(len(items))]
