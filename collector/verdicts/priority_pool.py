"""A thread pool for the recogniser, which first serves takes whose speaker has stopped."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any


class TakeExecutor(Executor):
    """Submits one take's jobs to a PriorityPool."""

    def __init__(self, pool: "PriorityPool") -> None:
        self._pool = pool
        self.prioritised_at_s = math.inf

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._pool.add(self, lambda: fn(*args, **kwargs))

    def prioritise(self) -> None:
        """Put this take's jobs, queued and to come, before those of any take still being spoken."""
        self.prioritised_at_s = time.monotonic()


class PriorityPool:
    def __init__(self, workers: int) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="recogniser")
        self._queued: list[tuple[TakeExecutor, Future[Any], Callable[[], Any]]] = []
        self._unfinished: set[Future[Any]] = set()
        self._lock = threading.Lock()

    @property
    def is_idle(self) -> bool:
        return not self._unfinished

    def add(self, executor: TakeExecutor, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            self._threads.submit(self._run_most_urgent)
            self._queued.append((executor, future, job))
            self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def close(self) -> None:
        with self._lock:
            self._threads.shutdown(wait=False, cancel_futures=True)
            queued, self._queued = self._queued, []
        for _, future, _ in queued:
            future.cancel()

    def _run_most_urgent(self) -> None:
        with self._lock:
            if not self._queued:
                return
            entry = min(self._queued, key=lambda entry: entry[0].prioritised_at_s)
            self._queued.remove(entry)
        _, future, job = entry
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
