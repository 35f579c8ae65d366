"""Showing on standard error that slow work goes on. `TQDM_DISABLE=1` turns it off."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

QUIET_S = 1.0  # quick work shows nothing
REDRAW_S = 0.5
LOG_LINE_S = 30.0

Item = TypeVar("Item")


@contextmanager
def working(
    doing: str, *, total: int | None = None, unit: str | None = None
) -> Iterator[Callable[[int], object]]:
    """Show a clock, and with a `unit` a count, which the function that is yielded adds to.

    A terminal gets a bar that goes when the work ends; a log or a notebook gets a line now and
    then. Other threads than the main one show nothing, as a server's work is done in those.
    """
    if threading.current_thread() is not threading.main_thread():
        yield lambda _n: None
        return
    on_terminal = sys.stderr.isatty()
    bar = tqdm(
        desc=doing,
        total=total,
        unit=unit or "",
        bar_format=_layout(total, unit, on_terminal),
        delay=QUIET_S if on_terminal else math.inf,
        leave=False,
        miniters=0,
        smoothing=0,
    )
    ended = threading.Event()

    def tick() -> None:  # tqdm draws only when told of progress, and one step may take minutes
        wait_s = QUIET_S
        while not bar.disable and not ended.wait(wait_s):
            if on_terminal:
                bar.update(0)
            else:
                print(bar, file=sys.stderr, flush=True)
            wait_s = REDRAW_S if on_terminal else LOG_LINE_S

    clock = threading.Thread(target=tick, daemon=True)
    with bar:
        clock.start()
        try:
            yield bar.update
        finally:
            ended.set()
            clock.join()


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
