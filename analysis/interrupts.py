"""Deferring Ctrl-C during the few steps that must not stop half-way, and never losing one."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ctrl_c_held() -> Iterator[None]:
    """Defer Ctrl-C until the block ends. On POSIX, processes started in it never get it."""
    if threading.current_thread() is not threading.main_thread():  # Only it gets Ctrl-C.
        yield
        return
    held = []
    handler = signal.signal(signal.SIGINT, lambda number, _frame: held.append(number))
    if sys.platform != "win32":
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def ctrl_c_kept() -> Iterator[None]:
    """Repeat a Ctrl-C that lands in a finaliser, where Python would only print it and go on."""
    usual = sys.unraisablehook

    def hook(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            # Raised at once, it would land in this hook and be lost again.
            threading.Timer(0.02, _thread.interrupt_main).start()
        else:
            usual(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual
