"""Settings for the processes that are ours alone: a command, and each of its workers."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager


def tune_process() -> None:
    """Save the processor time that is wasted as the libraries load, and again at exit."""
    # Imports make many objects and little garbage.
    gc.set_threshold(max(gc.get_threshold()[0], 20_000))
    atexit.register(gc.freeze)
    # Idle threads of OpenBLAS spin for two to this power cycles, and by default for a thousand
    # times as long.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Stop Python's search for garbage during a step that keeps nearly all that it makes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()  # Freezing and thawing makes every object old, so none is searched at once.
            gc.unfreeze()
            gc.enable()
