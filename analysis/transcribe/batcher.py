"""Joining the calls of several threads into one, for work that is cheaper in a batch."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any


class Batcher:
    """Runs `work(key, items)`, which gives a result for each item, in `n_lanes` threads at most.

    No call waits for a batch to fill. A batch is whatever has gathered while the lanes were taken.
    """

    def __init__(self, work: Callable[[Any, Sequence[Any]], Sequence[Any]], n_lanes: int) -> None:
        self._work, self._n_free = work, n_lanes
        self._gathered: dict[Hashable, dict[Future[Any], Any]] = {}
        self._changed = threading.Condition()

    def run(self, key: Hashable, item: Any) -> Any:
        """Return the item's result. Only items with the same key share a batch."""
        own: Future[Any] = Future()
        with self._changed:
            batch = self._gathered.setdefault(key, {})
            batch[own] = item
            if is_first := len(batch) == 1:
                self._changed.wait_for(lambda: self._n_free)
                self._n_free -= 1
                del self._gathered[key]
        if is_first:
            self._lead(key, batch)
        return own.result()

    def _lead(self, key: Hashable, batch: dict[Future[Any], Any]) -> None:
        try:
            results = self._work(key, list(batch.values()))
        except BaseException as error:  # Every caller raises it, this one too.
            for future in batch:
                future.set_exception(error)
        else:
            for future, result in zip(batch, results, strict=True):
                future.set_result(result)
        finally:
            with self._changed:
                self._n_free += 1
                self._changed.notify()
