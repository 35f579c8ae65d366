"""Reading or copying many takes at once, so that waits for S3 or the disk overlap."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

from sqlalchemy import Connection, Engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from speechnorms.analysis.progress import counted
from speechnorms.collector.models import Take
from speechnorms.collector.store.archive import read_flac
from speechnorms.collector.store.storage import Storage

Item = TypeVar("Item")
Result = TypeVar("Result")

_N_THREADS = 16  # The connection pools of the database and of S3 are larger than this.
_BATCH = 1000  # A future for every take of a large study would need more memory than the takes.
# Threads make a job slower if it takes less than this, since they then mostly wait for the GIL.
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

    Each batch starts in the calling thread, and goes to the pool once its jobs prove slow.
    """
    pool = ThreadPoolExecutor(_N_THREADS)

    def results() -> Iterator[Result]:
        for start in range(0, len(items), _BATCH):
            batch, began = iter(items[start : start + _BATCH]), time.perf_counter()
            for n_done, item in enumerate(batch, 1):
                yield job(item)
                if time.perf_counter() - began > _GRACE_S + n_done * _QUICK_S:
                    yield from pool.map(job, batch)

    try:
        return list(counted(results(), doing, unit=unit, total=len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
