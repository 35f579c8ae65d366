"""Progress bars on standard error, for work that lasts a second. `TQDM_DISABLE=1` hides them."""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

DELAY_S = 1.0
REDRAW_S = 0.5
LOG_REDRAW_S = 15  # A log keeps every redraw.

Item = TypeVar("Item")

# Each step under way has its start time here. They share one line, which shows the innermost.
_steps: dict[threading.Event, float] = {}
# A process without a terminal sets this. In place of a bar, it gets the step, count and total.
listener: Callable[[str, int, int | None], object] | None = None


@contextmanager
def working(
    doing: str, *, total: int | None = None, unit: str | None = None
) -> Iterator[Callable[[int], object]]:
    """Show the elapsed time, and with a `unit` a count. Yield the function that adds to the count.

    Only the main thread shows anything, because a server does its work in the others.
    """
    if tell := listener:
        n_done = 0

        def add(n: int) -> None:
            nonlocal n_done
            tell(doing, n_done := n_done + n, total)

        add(0)
        yield add
        return
    if getattr(sys.stderr, "closed", True) or threading.current_thread() != threading.main_thread():
        yield lambda _n: None
        return
    on_terminal, outer, finished = sys.stderr.isatty(), list(_steps), threading.Event()
    is_log = not on_terminal and "ipykernel" not in sys.modules
    _steps[finished] = time.monotonic()
    bar = tqdm(
        desc=doing,
        total=total,
        unit=unit or "",
        bar_format=_bar_format(total, unit),
        # The delay counts from the outermost step, so that many short steps still show.
        delay=DELAY_S - (_steps[finished] - min(_steps.values())),
        leave=not (on_terminal or outer),  # A log or a notebook keeps a line for each slow step.
        ncols=None if on_terminal else 80,
        position=0,
        miniters=0,
        mininterval=REDRAW_S,
        smoothing=0,
    )

    def redraw() -> None:  # tqdm draws only when it is updated, and one item may take minutes.
        while not finished.wait(REDRAW_S):
            if list(_steps)[-1:] == [finished] and bar.update(0) and is_log:
                bar.mininterval = LOG_REDRAW_S

    clock = threading.Thread(target=redraw, daemon=True)
    clock.start()
    try:
        yield bar.update
    finally:
        while finished in _steps:  # An error can leave an inner step's generator unclosed.
            _steps.popitem()[0].set()
        clock.join()
        if not outer:  # Inner steps may have had the line until now.
            bar.update(0)
        bar.close()


def counted(
    items: Iterable[Item], doing: str, *, unit: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`, and show how many are done."""
    with working(doing, total=len(items) if isinstance(items, Sized) else total, unit=unit) as add:
        for item in items:
            yield item
            add(1)


def _bar_format(total: int | None, unit: str | None) -> str:
    """Each format fills the line, and so erases another step's text. `{bar:b}` is a blank bar."""
    if unit and total:
        return "{desc}: |{bar}| {unit} {n}/{total} [{elapsed}, {remaining} left]"
    return "{desc}: {unit} {n} [{elapsed}]{bar:b}" if unit else "{desc} [{elapsed}]{bar:b}"
