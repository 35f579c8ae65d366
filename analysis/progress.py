"""Showing on standard error that slow work goes on. `TQDM_DISABLE=1` turns it off."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

QUIET_S = 1.0  # quick work shows nothing
REDRAW_S = 0.25
LOG_LINE_S = 15.0
BREAK_S = 2.0  # steps closer together than this are one wait to whoever watches

Item = TypeVar("Item")


class _Wait:
    """What the steps of one wait share, so that short ones do not add up to a long silence."""

    busy_at = -math.inf
    shown_from = next_line_at = 0.0

    def begin(self) -> float:
        """Returns the seconds of quiet that are left."""
        now = time.monotonic()
        if now - self.busy_at > BREAK_S:
            self.shown_from = self.next_line_at = now + QUIET_S
        self.busy_at = now
        return max(0.0, self.shown_from - now)


_wait = _Wait()
_steps: list[object] = []  # those under way. A log is told only of the innermost


def start_waiting() -> None:
    """Count the quiet from now, as a command's user waits through its imports too."""
    _wait.begin()


@contextmanager
def working(
    doing: str, *, total: int | None = None, unit: str | None = None
) -> Iterator[Callable[[int], object]]:
    """Show a clock, and with a `unit` a count, which the function that is yielded adds to.

    A terminal gets a bar that goes when the work ends; a log or a notebook gets a line now and
    then. Other threads than the main one show nothing, as a server's work is done in those.
    """
    on_terminal = _on_terminal()
    if on_terminal is None or threading.current_thread() is not threading.main_thread():
        yield lambda _n: None
        return
    quiet_s = _wait.begin()
    bar = tqdm(
        desc=doing,
        total=total,
        unit=unit or "",
        bar_format=_layout(total, unit, on_terminal),
        delay=quiet_s if on_terminal else math.inf,
        leave=False,
        miniters=0,
        smoothing=0,
    )
    ended = threading.Event()

    def tick() -> None:  # tqdm draws only when told of progress, and one step may take minutes
        while not bar.disable and not ended.wait(REDRAW_S):
            _wait.busy_at = now = time.monotonic()
            if on_terminal:
                bar.update(0)
            elif now >= _wait.next_line_at and _steps[-1:] == [ended]:
                _wait.next_line_at = now + LOG_LINE_S
                print(bar, file=sys.stderr, flush=True)

    clock = threading.Thread(target=tick, daemon=True)
    with bar:
        clock.start()
        _steps.append(ended)
        try:
            yield bar.update
        finally:
            _steps.remove(ended)
            ended.set()
            clock.join()


def _on_terminal() -> bool | None:
    """None if there is no standard error to write to, as under `pythonw` or `2>&-`."""
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        return None


def _layout(total: int | None, unit: str | None, on_terminal: bool) -> str:
    if not unit:
        return "{desc} [{elapsed}]"
    if not total:
        return "{desc}: {unit} {n} [{elapsed}]"
    bar = " |{bar:30}|" if on_terminal else ""
    return "{desc}:" + bar + " {unit} {n}/{total} [{elapsed}, {remaining} left]"


def counted(
    items: Iterable[Item], doing: str, *, unit: str, total: int | None = None
) -> Iterator[Item]:
    """`items`, with their progress shown."""
    with working(doing, total=len(items) if isinstance(items, Sized) else total, unit=unit) as add:
        for item in items:
            yield item
            add(1)
