"""Sharing the work of large norms with one more process.

More processes would gain little, since reading and writing are not shared, and each takes 130 MB.
"""

import multiprocessing
import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from itertools import chain
from typing import Any, Self, TypeVar

from speechnorms.analysis.interrupts import ctrl_c_held

Job = TypeVar("Job")
Result = TypeVar("Result")


class SecondProcess:
    """A process that exists from `start` to the end of the `with` block, given a second core."""

    def __init__(self) -> None:
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        if self._pool:
            with ctrl_c_held():
                self._pool.shutdown(kill_workers=True)

    def start(self, module: str) -> None:
        """Have the process import the module of its jobs, which takes most of a second."""
        import loky  # Small norms need not pay for these imports.

        from speechnorms.analysis.jobs.workers import process_pool

        # A daemon, such as a worker of `multiprocessing.Pool`, may have no children.
        if self._pool or loky.cpu_count() < 2 or multiprocessing.current_process().daemon:
            return
        # A process that is starting would print a traceback at Ctrl-C. Where the system has no
        # semaphores or allows no further process, this one does all the work.
        with ctrl_c_held(), suppress(OSError, NotImplementedError):
            pool = process_pool(1)
            pool.submit(import_module, module)
            self._pool = pool

    def share(
        self,
        jobs: Sequence[Callable[..., Result]],
        *,
        here: Callable[[Callable[..., Result]], Result] = operator.call,
        on_return: Callable[[int], object] = lambda _position: None,
    ) -> list[Result]:
        """Do the jobs from the first on, while the second process does them from the last.

        It gets them pickled and calls them without arguments, whereas this process passes them to
        `here`. Another thread calls `on_return` with the position of each job that it has done.
        """
        left, results = deque(enumerate(jobs)), dict[int, Result]()
        first = left.popleft()

        def hand_over() -> None:
            with suppress(BrokenExecutor):
                for n, job in _popped(left.pop) if self._pool else ():
                    results[n] = self._pool.submit(job).result()
                    on_return(n)

        handing = ThreadPoolExecutor(1).submit(hand_over)
        try:
            for n, job in chain([first], _popped(left.popleft)):
                results[n] = here(job)
        finally:
            left.clear()
        handing.result()
        # If the second process was killed, its last job is still to be done.
        return [results[n] if n in results else here(job) for n, job in enumerate(jobs)]


def _popped(pop: Callable[[], Job]) -> Iterator[Job]:
    with suppress(IndexError):
        while True:
            yield pop()
